/* The credentials in a tree that git does not track, and taking them out. */
#pragma once

#include "fs/tree/path.h"

/* A file with several names has one for each. */
struct credential {
    enum area area;
    char *path;
    bool whole;    /* or else only its tokens are secret */
    bool settings; /* and those are also in lines of their own, not only in URLs */
};

void credentials_free(struct buf *credentials);

/* Adds to an array of struct credential those among `suspects`, an array of file_id. */
int credentials_find(const struct tree *tree, const struct buf *suspects, struct buf *out);

/* Adds the other files that have gained one of `tokens`, a list of strings. */
int credentials_find_written(const struct tree *before, const struct tree *after,
                             const struct buf *tokens, struct buf *out);

/* Adds the other files that have become copies of `originals`, the credentials of `before`. */
int credentials_find_copies(const struct tree *before, const struct buf *originals,
                            const struct tree *after, struct buf *out);

/* Gives 1 if `pulled` lacks a project's file that `own` has, or its tokens. Borrows the path. */
int credential_find_lacking(const struct tree *pulled, const struct tree *own, char *path,
                            struct credential *out);

/* Adds to a list of strings the values that would give it away, were they printed. */
int credential_list_values(const struct tree *tree, const struct credential *credential,
                           struct buf *values);

/* Removes the file or its tokens. No time changes, so the outcome is the same each time. */
int credential_withhold(struct tree *tree, const struct credential *credential);
