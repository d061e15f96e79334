/* All that is fixed when a sandbox is built. Sandboxes of equal frames suit the same commands. */
#pragma once

#include "snapd/sandbox/cgroup.h"
#include "snapd/sandbox/view.h"

struct sandbox_config {
    struct buf mount_plan, options;
    struct strings shown; /* the host's paths */
    struct buf sources;   /* once surveyed: tells apart the files and mounts that were at those */
    struct limits limits;
    bool host_network, for_root;
};

int sandbox_config_make(const struct view *view, const struct limits *limits,
                        struct sandbox_config *out);

/* Notes what the host now has at the paths shown, unless that was done. Comparing takes this. */
int sandbox_config_stat_sources(struct sandbox_config *config);
bool sandbox_config_equal(const struct sandbox_config *a, const struct sandbox_config *b);
void sandbox_config_release(struct sandbox_config *config);
