/* Reading the git data in a project. It is untrusted: what makes no sense counts as missing. */
#pragma once

#include "fs/base/hex.h"
#include "fs/merge/content.h"

#define BRANCH_PREFIX "refs/heads/"

/* Where git 2.45 and later may keep HEAD and every ref, in tables that are not read here. */
#define REFTABLE "reftable"

enum {
    SHA1_SIZE = 20,
    SHA256_SIZE = 32,
};

/* The length of the part of a path that ends with its first .git, in any case, or 0. */
size_t repository_prefix(const char *path);

/* Whether a path is a lock file in git data. */
bool repository_is_lock(const char *path);

/* Returns 1 with the directory that a working tree's .git is or points to, or 0. */
int repository_find(const struct tree *tree, const char *worktree, struct buf *out);

/*
 * Appends a regular file's bytes, or nothing. Without a tree the directory is one of the host, here
 * and in repository_each_indexed() and repository_branch().
 */
int repository_read(const struct tree *tree, const char *directory, const char *name,
                    struct buf *out);

/* The same for a file of up to TEXT_LIMIT in a tree. */
int repository_read_text(const struct tree *tree, const char *directory, const char *name,
                         struct buf *out);

/* repository_index.c has what reads an index. */
struct index_entry {
    const char *path;
    const uint8_t *identity; /* what git stages: the mode and the object, but no times */
    size_t identity_size;
};

int repository_each_indexed(const struct tree *tree, const char *repository,
                            int (*visit)(void *context, const struct index_entry *entry),
                            void *context);

/* Of what is staged, or 0 if nothing is. */
int repository_index_digest(const struct tree *tree, const char *repository, uint64_t *out);

/* Returns 1 if a repository stages the same in both trees. */
int repository_stages_same(const struct tree *one, const struct tree *other,
                           const char *repository);

/* Returns 1 if a path is an index that stages the same in both trees, as after `git status`. */
int repository_index_was_refreshed(const struct tree *old, const struct tree *new,
                                   struct tree_path where);

/* Whether a text can be a ref's name, and so a path that stays below where it starts. */
bool repository_is_ref_name(const char *name);

/* Appends the ref that HEAD names, or nothing if it is detached. */
int repository_branch(const struct tree *tree, const char *repository, struct buf *out);

/* The name of the ref in a line of packed-refs, or NULL. Its value starts the line. */
const char *repository_packed_name(const char *line);

/* Appends what a ref holds, loose or packed, or nothing. */
int repository_ref(const struct tree *tree, const char *repository, const char *ref,
                   struct buf *out);

/* Returns 1 with the commit that HEAD is at, in hex, or 0 if there is none. */
int repository_head(const struct tree *tree, const char *repository, struct buf *out);
