/* Steps for what the daemon did not do itself. Each is durable when the call returns. */
#pragma once

#include "snapd/history/workspace.h"

/*
 * Makes what has changed since the last step a step of its own, which `undo` takes back and whose
 * snapshot expires. Gives 1, or 0 if nothing has changed.
 */
int note_edit(struct workspace *workspace, const char *message, struct error *error);

/* Keeps a client's account of an exploration, the text of a JSON object, for `log` to give back. */
int note_exploration(struct workspace *workspace, const char *message, const char *account,
                     struct error *error);

/*
 * Gives a name for an exploration's forks, tryN, that was never given before, and that no known
 * workspace starts with. It is durable once the forks are.
 */
int note_exploration_name(struct history *history, struct phrase *out);
