/* Getting space back, beside whatever else is going on. */
#pragma once

#include "snapd/core/daemon.h"

enum collect_phase {
    PHASE_BEGUN,
    PHASE_EXPIRED,
    PHASE_GATHERED,
    PHASE_MARKED,
};

struct collect_request {
    int64_t older_than; /* expire all that is unlabelled and so old, or -1 */
    bool automatic;     /* spares removed workspaces, and packs that are mostly in use */
    /* Called between the phases, with no lock held that other work needs. May be NULL. */
    int (*progress)(void *context, enum collect_phase phase);
    void *context;
};

struct collect_result {
    json_int_t expired;       /* snapshots */
    json_int_t freed, stored; /* bytes */
};

int collect(struct daemon *daemon, const struct collect_request *request,
            struct collect_result *out);

/* Collects if the history has grown much, the disk is full, or the last time was long ago. */
void collect_if_due(void *context);
