/* All that is fixed when a sandbox is built. Sandboxes of equal frames suit the same commands. */
#pragma once

#include "snapd/sandbox/cgroup.h"
#include "snapd/sandbox/view.h"

struct frame {
    struct buf blueprint, options;
    struct buf shown;   /* of strings: the host's paths */
    struct buf sources; /* once surveyed: tells apart the files and mounts that were at those */
    struct limits limits;
    bool host_network, for_root;
};

int frame_make(const struct view *view, const struct limits *limits, struct frame *out);

/* Notes what the host now has at the paths shown, unless that was done. Comparing takes this. */
int frame_survey(struct frame *frame);
bool frame_equal(const struct frame *a, const struct frame *b);
void frame_release(struct frame *frame);
