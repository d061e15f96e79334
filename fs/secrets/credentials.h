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

DEFINE_ARRAY(credentials, struct credential);

void credentials_free(struct credentials *credentials);

/* Adds those among `suspects` that are credentials. */
int credentials_find(const struct tree *tree, const struct file_ids *suspects,
                     struct credentials *out);

/* Adds the other files that have gained one of `tokens`. */
int credentials_find_written(const struct tree *before, const struct tree *after,
                             const struct strings *tokens, struct credentials *out);

/* Adds the other files that have become copies of `originals`, the credentials of `before`. */
int credentials_find_copies(const struct tree *before, const struct credentials *originals,
                            const struct tree *after, struct credentials *out);

/* Returns 1 if `pulled` lacks a project's file that `own` has, or its tokens. Borrows the path. */
int credential_find_lacking(const struct tree *pulled, const struct tree *own, char *path,
                            struct credential *out);

/* Adds to a list of strings the values that would give it away, were they printed. */
int credential_list_values(const struct tree *tree, const struct credential *credential,
                           struct strings *values);

/* Removes the file or its tokens. No time changes, so the outcome is the same each time. */
int credential_withhold(struct tree *tree, const struct credential *credential);
