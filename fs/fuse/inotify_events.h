/* Generating inotify events for an edit that did not come through the mount. */
#pragma once

#include "fs/fuse/internal.h"

/* The events of one directory are sent in this order. */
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

/* Sends the events, and skips those that fail. */
void inotify_send_events(struct mount *mount, struct events *events);

/* Called by the handlers, under the volume's lock. The first returns whether it has replied. */
bool inotify_answer_lookup(fuse_req_t request, struct tree *tree, const char *name);
int inotify_pretend_create(const struct tree *tree, struct place place, mode_t mode,
                           struct inode *out);
int inotify_pretend_remove(const struct mount *mount);
