/*
 * A run in an image with several users starts without bubblewrap, which maps one user and turns
 * setuid bits off for good. In place of bubblewrap's options comes this, and then variables for
 * snapfs-init, each NAME=VALUE with a NUL.
 */
#pragma once

#include "fs/base/id_map.h"

enum {
    RUN_GROUPS_MAX = 256
};

struct run_users {
    struct id_map uids, gids;
    uint32_t uid, gid;
    uint32_t group_count, groups[RUN_GROUPS_MAX];
    uint32_t keeps_host_groups; /* in place of those, since they may open a device */
    uint32_t maps_host_root;    /* so that the image's root can use what root has granted */
};
