/* Telling inotify watchers about an edit. */
#pragma once

#include "fs/fuse/internal.h"

/* In the order in which those of one directory are sent. */
enum event_kind {
    EVENT_DELETE,
    EVENT_CREATE,
    EVENT_MODIFY,
    EVENT_ATTRIBUTES,
};

struct event {
    file_id directory; /* as it is after the edit; an orphan if it was removed */
    enum event_kind kind;
    mode_t type;
    file_id orphan; /* what a deleted file became, or 0 */
    char *name;
};

DEFINE_ARRAY(events, struct event);

/* Sends the events, as far as it can. */
void inotify_send_events(struct mount *mount, struct events *events);

/* The handlers' part, under the volume's lock. The first gives whether it has answered. */
bool inotify_answer_lookup(fuse_req_t request, struct tree *tree, const char *name);
int inotify_pretend_create(const struct tree *tree, struct place place, mode_t mode,
                           struct inode *out);
int inotify_pretend_remove(const struct mount *mount);
