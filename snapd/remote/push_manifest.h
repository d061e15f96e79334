/* What a name in a remote stands for: a snapshot, or a run between two. */
#pragma once

#include "fs/tree/reach.h"
#include "snapd/remote/lineage.h"
#include "snapd/remote/remote.h"

enum push_manifest_tree {
    TREE_SNAPSHOT, /* for a run, the one after it */
    TREE_BEFORE,
    TREE_LOGS,
    MANIFEST_TREES,
};

/* All zeroes is an empty one. */
struct push_manifest {
    struct tree_state trees[MANIFEST_TREES];
    json_t *project; /* where runs see it; NULL with an image, which says that itself */
    json_t *config;  /* may be NULL */
    json_t *run;     /* its record, or NULL */
    bool needs_home;
    json_t *left_out;         /* an array of {"kind", "name", "made"} */
    uint64_t overwritten;     /* the files that were sent without such bytes; only a push knows */
    struct id ids[TREE_LOGS]; /* of its snapshots; empty if the pusher named none */
    struct lineage lineage;
    struct hashes packs;
};

void push_manifest_release(struct push_manifest *manifest);

/* Adds the roots of its trees. */
int push_manifest_roots(const struct push_manifest *manifest, struct object_refs *roots);

int push_manifest_write(struct remote *remote, const char *name,
                        const struct push_manifest *manifest, struct error *error);

/* `config`, `run` and `left_out` come as they were written, and have yet to be admitted. */
int push_manifest_read(struct remote *remote, const char *name, struct push_manifest *out,
                       struct error *error);
