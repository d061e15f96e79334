/*
 * A workspace's files at one instant: one B+tree for each area.
 *
 * A tree takes no lock and checks no permission. One thread at a time uses it, but a clone costs
 * O(1) and is independent. Every call that changes a tree does all of its work or none.
 */
#pragma once

#include "fs/tree/btree.h"

enum area {
    AREA_PROJECT,
    AREA_HOME,
    AREA_TMP,
    AREA_ROOT, /* empty unless the workspace has an image */
    AREA_COUNT,
    AREA_LIMBO = AREA_COUNT, /* files that have lost their last name; in no snapshot */
    AREA_SLOTS,              /* those whose nodes are stored */
    AREA_FRAME = AREA_SLOTS, /* the directories around the others in a mount; read-only */
    AREA_LIMIT,
};

enum {
    NAME_LIMIT = 255
};

/* An inode's number within its area, and the area. See also serial_of(). */
typedef uint64_t file_id;

DEFINE_ARRAY(file_ids, file_id);

enum {
    AREA_BITS = 3,
    ROOT_NUMBER = 1
};

static inline file_id file_id_of(enum area area, uint64_t number)
{
    return number << AREA_BITS | area;
}

static inline enum area area_of(file_id id)
{
    return id & ((1 << AREA_BITS) - 1);
}

static inline uint64_t number_of(file_id id)
{
    return id >> AREA_BITS;
}

static inline file_id id_in_area(file_id id, enum area area)
{
    return file_id_of(area, number_of(id));
}

static inline file_id area_root(enum area area)
{
    return file_id_of(area, ROOT_NUMBER);
}

/* All that is needed to open a stored tree. */
struct tree_state {
    struct hash roots[AREA_COUNT];
    uint64_t next_number;
};

enum {
    TREE_STATE_SIZE = AREA_COUNT * HASH_SIZE + 8
};

void tree_state_encode(const struct tree_state *state, uint8_t *out);
int tree_state_decode(const void *bytes, size_t length, struct tree_state *out);
bool tree_state_same_files(const struct tree_state *a, const struct tree_state *b);

/* Sees each time and each number that a tree gives a file, and gives the one to use. */
struct tree_hook {
    uint64_t (*filter)(struct tree_hook *hook, uint64_t key, uint64_t value);
    struct tree_hook *next;
};

/* A key is never 0. It names a place in a directory if it has this bit, and otherwise a file. */
#define HOOK_KEY_NUMBER 1

enum {
    ENTRY_COST = 256 /* with its inode, so that a flood of empty files counts as growth */
};

struct tree {
    struct pool *pool;
    struct btree areas[AREA_LIMIT];
    uint64_t next_number; /* for inodes and directory entries alike; never runs backwards */
    uint64_t next_orphan;
    uint64_t generation; /* marks new inodes, since sibling forks hand out the same numbers */
    int64_t growth;      /* roughly, the net bytes added; a state does not have it */
    bool in_transaction;
    struct tree_hook *hooks; /* borrowed; a clone has none */
};

#define AUTO_TREE AUTO(tree_release)

/* With a NULL state, the tree has no areas yet. */
void tree_open(struct pool *pool, const struct tree_state *state, struct tree *out);

/* Declares a tree of a stored state, open until the end of the scope. */
#define STORED_TREE(name, pool, state) \
    AUTO_TREE struct tree name;        \
    tree_open(pool, state, &(name))

void tree_clone(const struct tree *tree, struct tree *out);
void tree_release(struct tree *tree);

/* The present, for one of a file's times. */
struct timespec tree_now(const struct tree *tree, file_id id);

/* The same from a reading of the clock, so that two times can be equal. A recording has both. */
struct timespec tree_time(const struct tree *tree, file_id id, int64_t now);

/* The number for a new entry of a directory, and for its inode if that is new too. */
uint64_t tree_take_number(struct tree *tree, file_id directory, const char *name);

/* Makes the files those of `state`. Files in limbo stay. */
void tree_reset(struct tree *tree, const struct tree_state *state);

/* See btree_seal() and btree_settle(). */
int tree_seal(const struct tree *tree, struct tree_state *out);
void tree_settle(struct tree *tree);

/* Whether the tree is wholly stored, as `state`. */
bool tree_is_at(const struct tree *tree, const struct tree_state *state);

/*
 * Evaluates `work`, and takes its changes back if it fails. An inner one leaves that to the outer.
 */
#define TRANSACTION(target, work)                       \
    ({                                                  \
        struct tree backup_;                            \
        bool outermost_ = tree_begin(target, &backup_); \
        int result_ = (work);                           \
        if (outermost_)                                 \
            tree_end(target, &backup_, result_);        \
        result_;                                        \
    })

bool tree_begin(struct tree *tree, struct tree *backup);
void tree_end(struct tree *tree, struct tree *backup, int result);
