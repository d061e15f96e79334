/* What an update does with the files that a merge passes over: git data, and ignored files. */
#pragma once

#include "fs/merge/database.h"
#include "fs/merge/graft.h"
#include "fs/merge/selection.h"

struct refresh_request {
    const struct tree *synced; /* the origin, when we last took these files from it */
    const struct tree *ours;
    struct selection *selection; /* the merge's */
    struct database_watch watch;
    uint64_t refreshed, kept; /* ignored files; the latter because we changed them too */
    bool kept_head;           /* in some repository */
};

/* Brings in from the graft's source each such file that we have not changed. */
int refresh_passed_over(struct refresh_request *request, struct graft *graft);
