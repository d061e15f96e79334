/* What an update does with the files that a merge passes over: git data, and ignored files. */
#pragma once

#include "fs/merge/database.h"
#include "fs/merge/graft.h"
#include "fs/merge/selection.h"

/* The origin's HEAD has moved, in a repository where we keep our own. Commits are in hex. */
struct origin_move {
    const char *repository;
    const char *our_branch, *their_branch; /* as full refs */
    const char *ours, *theirs, *then;      /* the last is the origin's before it moved */
};

struct refresh_request {
    const struct tree *synced; /* the origin, when we last took these files from it */
    const struct tree *ours;
    struct selection *selection; /* the merge's */
    struct database_watch watch;
    /* Called once the files and objects have come, unless it is NULL. */
    int (*catch_up)(const void *context, struct graft *graft, const struct origin_move *move);
    const void *context;
    bool yields;         /* with -EAGAIN, in place of replacing an index that git has just locked */
    bool prefers_origin; /* for an ignored file that both have changed */
    uint64_t refreshed, kept; /* ignored files; the latter because we changed them too */
    bool kept_head;           /* in some repository */
};

/* Brings in from the graft's source each such file that we have not changed. */
int refresh_passed_over(struct refresh_request *request, struct graft *graft);
