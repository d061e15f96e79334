/* Verifying stored trees: every object against its name, and every link against its way back. */
#pragma once

#include "fs/base/map.h"
#include "fs/tree/path.h"

/* What trees share is verified once. Start with all zeroes but `pool`. */
struct checker {
    struct pool *pool;
    bool trusts_objects;     /* the caller has verified them, so only the links are checked */
    uint64_t objects, bytes; /* verified so far */
    struct map verdicts;     /* by position */
    struct map damaged;      /* by the start of their names: objects that are missing or wrong */
    struct tree_state sound; /* the last state whose links held */
};

#define AUTO_CHECKER AUTO(checker_release)
void checker_release(struct checker *checker);

/* Is told of a path that damage touches, perhaps twice. Returns 1 to hear of no more. */
typedef int damage_visitor(void *context, struct tree_path where);

/* Returns 1 if the state is damaged, else 0. It costs what differs from the last sound one. */
int check_state(struct checker *checker, const struct tree_state *state, damage_visitor *visit,
                void *context);
