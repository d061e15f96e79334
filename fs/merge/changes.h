/* The changes between two states of a project, as a list of files. */
#pragma once

#include "fs/merge/content.h"
#include "fs/merge/selection.h"

struct file_change {
    char *path;
    struct inode_summary old, new;
    struct file_change *partner; /* joins the deletion and the addition that make a rename */
    unsigned similarity;         /* of a rename, in percent */
};

DEFINE_ARRAY(file_changes, struct file_change);

struct passed_over {
    uint64_t count;           /* of changed files */
    struct strings additions; /* new files, or "DIRECTORY/" for many in one that is ignored */
};

struct changes {
    const struct tree *old, *new;
    struct file_changes files;       /* sorted: regular files and symlinks */
    struct file_changes directories; /* the same: those that only one side has */
    struct passed_over *passed_over; /* may be NULL, which spares a walk through what is ignored */
    enum area area;                  /* that the trees show in the project's place */
};

#define AUTO_CHANGES AUTO(changes_release)

/*
 * Of a file's attributes, only its type and its nine permission bits can make a change. What snapfs
 * generated makes none.
 */
int changes_collect(struct changes *changes, struct selection *selection);
void changes_release(struct changes *changes);

int changes_add(struct file_changes *list, const char *path, const struct inode *old,
                const struct inode *new);

struct file_change *changes_find(const struct changes *changes, const char *path);

/* renames.c: pairs deleted and added files that are at least half the same. */
int changes_find_renames(struct changes *changes);

/*
 * moves.c: a file that was moved to where the selection passes over it would be lost. This admits
 * each such file, or withholds its deletion if its new place is barred. Returns 1 if there was any.
 */
int moves_follow(const struct changes *changes, struct selection *selection);

/* "added", "deleted", "modified", "renamed", "mode" or "type"; NULL for where a rename began. */
int change_kind(const struct changes *changes, const struct file_change *change, const char **out);
