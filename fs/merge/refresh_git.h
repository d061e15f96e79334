/* What an update does with git data. */
#pragma once

#include "fs/merge/refresh.h"

/* When a file of ours becomes what the origin has. */
enum treatment {
    IF_UNCHANGED,
    ALWAYS,
    ANEW, /* as another file, since git has the old one mapped, and compares the two */
    NEVER,
    REMOVE
};

/* What we have done to one repository. */
struct local_state {
    struct buf path, branch;
    bool own_head, own_refs;
};

/* Start with the first two, and zeroes. */
struct git_refresher {
    struct refresh_request *request;
    struct graft *graft;
    struct local_state local; /* of the repository that the walk is in */
    struct strings diverged;  /* repositories that may need the origin's branches offered */
    struct strings own_heads; /* those of them that keep their HEAD */
};

void git_refresher_release(struct git_refresher *refresher);

/* Returns the treatment of a path of git data that the origin has changed. */
int git_refresher_treat(struct git_refresher *refresher, const char *path, bool deleted);

/* Once the files have come: catches up with the origin's HEAD, and offers its branches. */
int git_refresher_finish(const struct git_refresher *refresher);
