/* What is fixed when a sandbox is built. Sandboxes with equal configs are interchangeable. */
#pragma once

#include "snapd/sandbox/cgroup.h"
#include "snapd/sandbox/filter.h"
#include "snapd/sandbox/view.h"

struct sandbox_config {
    struct buf mount_plan, options;
    struct strings shown; /* the host's paths */
    struct buf sources;   /* identifies the files and mounts at those paths, once they are read */
    struct limits limits;
    bool host_network, has_users;
    unsigned filter; /* its FILTER_ flags */
};

int sandbox_config_make(const struct view *view, const struct limits *limits,
                        struct sandbox_config *out);

/* Records what the host has at the visible paths, once. Call it before comparing. */
int sandbox_config_stat_sources(struct sandbox_config *config);
bool sandbox_config_equal(const struct sandbox_config *a, const struct sandbox_config *b);
void sandbox_config_release(struct sandbox_config *config);
