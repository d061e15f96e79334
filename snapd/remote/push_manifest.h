/* What a name in a remote stands for: a snapshot, or a run between two. */
#pragma once

#include "fs/tree/reach.h"
#include "snapd/catalog/run_record.h"
#include "snapd/remote/lineage.h"
#include "snapd/remote/remote.h"

enum push_manifest_tree {
    TREE_SNAPSHOT, /* for a run, the one after it */
    TREE_BEFORE,
    TREE_LOGS,
    MANIFEST_TREES,
};

struct pushed_tree {
    struct tree_state state;
    struct id id; /* of its snapshot; empty for the logs, or if the push named none */
};

/* All zeroes is an empty one. */
struct push_manifest {
    json_int_t version;
    struct pushed_tree trees[MANIFEST_TREES];
    char *path; /* where runs see the project; NULL with an image, which says that itself */
    struct config *config;
    bool has_run;
    struct run_record run;
    bool needs_home;
    struct left_out_list left_out;
    uint64_t overwritten; /* the files that were sent without such bytes; only a push knows */
    struct lineage lineage;
    struct hashes packs;
};

#define AUTO_PUSH_MANIFEST AUTO(push_manifest_release)
void push_manifest_release(struct push_manifest *manifest);

/* Its `left_out`, for a client. */
json_t *push_manifest_left_out(const struct push_manifest *manifest);

/* Adds the roots of its trees. */
int push_manifest_roots(const struct push_manifest *manifest, struct object_refs *roots);

int push_manifest_write(struct remote *remote, const char *name,
                        const struct push_manifest *manifest, struct error *error);

/* `config` and `run` come as they were written, and have yet to be admitted. */
int push_manifest_read(struct remote *remote, const char *name, struct push_manifest *out,
                       struct error *error);
