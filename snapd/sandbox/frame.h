/* All that is fixed when a sandbox is built. Sandboxes of equal frames suit the same commands. */
#pragma once

#include "snapd/sandbox/cgroup.h"
#include "snapd/sandbox/view.h"

struct frame {
    struct buf blueprint, options;
    struct buf
        sources; /* tells apart the host's files and mounts that have been at the paths shown */
    struct limits limits;
    bool host_network, for_root;
};

int frame_make(const struct view *view, const struct limits *limits, struct frame *out);
bool frame_equal(const struct frame *a, const struct frame *b);
void frame_release(struct frame *frame);
