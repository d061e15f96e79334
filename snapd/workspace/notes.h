/* Steps that clients describe. Each is durable when the call returns. */
#pragma once

#include "snapd/workspace/workspace.h"

/*
 * Makes what has changed since the last step a step of its own, which `undo` takes back and whose
 * snapshot expires. What live runs wrote stays theirs. Returns 1, or 0 if nothing has changed.
 */
int note_edit(struct workspace *workspace, const char *message, struct error *error);

/* Makes an edit, as a step of its own with this message. */
int note_own_edit(const struct caller *caller, struct workspace *workspace, const char *message,
                  volume_editor *edit, void *context);

/* Keeps a client's account of an exploration, the text of a JSON object, for `log` to give back. */
int note_exploration(struct workspace *workspace, const char *message, const char *summary,
                     struct error *error);

/*
 * Gives a name for an exploration's forks, tryN, that was never given before, and that no known
 * workspace starts with. It is durable once the forks are.
 */
int note_exploration_name(struct daemon *daemon, struct phrase *out);

int note_check_message(const char *message, struct error *error);

/* Gives the snapshot that an edit is counted from: that of the last step but for checkpoints. */
int note_find_start(const struct workspace *workspace, struct id *out);
