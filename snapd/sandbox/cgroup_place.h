/* Finding and preparing the directories beneath which a daemon makes its runs' cgroups. */
#pragma once

#include "snapd/sandbox/cgroup.h"

/* A directory of the daemon's own in one hierarchy, locked for as long as the daemon lives. */
struct cgroup_place {
    int above, fd;
    char name[32];
    unsigned controllers; /* a bit for each */
    bool unified;
};

/* Returns how many places it filled: one of version 2, or up to MAX_CGROUPS of version 1. */
size_t cgroup_places_claim(struct cgroup_place *places);
void cgroup_place_leave(struct cgroup_place *place);

/* Lets the children of a version 2 cgroup use its controllers. Returns a bit for each that they
 * can. */
unsigned cgroup_enable_controllers(int directory);
