/*
 * A snapshot has one id in every store. So that work which comes back can be merged, a push names
 * all of its ancestors and how they are related, though it sends the files of none.
 */
#pragma once

#include "snapd/catalog/records.h"

enum {
    ROOTS_LIMIT = 256 /* each adds 86 bytes to every push */
};

struct lineage_node {
    struct id id, cancels;
    struct id parents[MAX_PARENTS];
    struct scope scope;
    bool continues; /* it only continues the node before it, so its id says all */
};

DEFINE_ARRAY(lineage_nodes, struct lineage_node);

/* Two snapshots with one root are twins: either can stand for the other as a merge base. */
struct lineage_root {
    struct hash project;
    struct id id; /* empty if the pusher named none */
};

DEFINE_ARRAY(lineage_roots, struct lineage_root);

/* All zeroes is an empty one. */
struct lineage {
    struct lineage_nodes nodes; /* each after its parents */
    struct lineage_roots roots; /* up to ROOTS_LIMIT of the nodes, latest first */
    struct strings left_out;    /* paths of the project that this or an earlier push left out */
};

void lineage_release(struct lineage *lineage);

/* The snapshots before and after a run, or one twice. The caller holds the removal_lock. */
int lineage_trace(struct store *store, struct id first, struct id last, struct lineage *out);
