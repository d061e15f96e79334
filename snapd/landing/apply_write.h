/* Writing an apply, or its revert, to the origin. */
#pragma once

#include "snapd/landing/landing.h"
#include "snapd/landing/origin.h"
#include "snapd/landing/report.h"

enum apply_action {
    APPLY_NEW,    /* apply the ref that the origin was opened by */
    APPLY_FINISH, /* complete an apply that stopped part-way */
    APPLY_REVERT,
};

/* One request's work on an open origin. */
struct apply_job {
    struct origin *origin;
    const struct landing_request *request;
    struct report report;
    bool stopped; /* it failed after files may have changed; the caller's error says why */
};

/*
 * `earlier` is the apply to finish or revert, and may lie in the origin's record. Conflicts, and a
 * failure that sets `stopped`, are results and not errors. The caller does not hold the
 * removal_lock.
 */
int apply_write(struct apply_job *job, enum apply_action action,
                const struct apply_record *earlier);
