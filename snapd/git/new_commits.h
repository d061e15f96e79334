/* The commits that one repository is to get from another, and what they need besides git's objects.
 */
#pragma once

#include "snapd/git/command.h"

#include <stdint.h>

enum {
    GIT_ID_SIZE = 65 /* of a SHA-256 in hex, with its NUL */
};

struct git_id {
    char hex[GIT_ID_SIZE];
};

DEFINE_ARRAY(git_ids, struct git_id);

struct submodule_change {
    char *path;
    struct git_id commit; /* the submodule's */
    struct git_id holder; /* the commit that records it */
};

struct new_commits {
    struct buf list; /* a line for each, the newest first: its id, and those of its parents */
    ARRAY(struct submodule_change) submodules; /* the newest first */
    struct git_ids lfs;                        /* the LFS objects that they point to, each once */
    uint64_t unsigned_count;
};

/* `revisions` are lines for git rev-list. Those that the repository lacks are passed over. */
int new_commits_list(const struct git_command *git, const struct buf *revisions,
                     struct new_commits *out);

/* Whether a commit is one of them, and no other's parent. */
bool new_commits_has_tip(const struct new_commits *commits, const char *id);

/* Fills in the rest. */
int new_commits_examine(const struct git_command *git, struct new_commits *commits);
void new_commits_release(struct new_commits *commits);
