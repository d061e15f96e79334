#include "fs/tree/tree.h"

#include "fs/base/clock.h"
#include "fs/base/random.h"

#include <xxhash.h>

void tree_state_encode(const struct tree_state *state, uint8_t *out)
{
    memcpy(out, state->roots, sizeof(state->roots));
    put_le64(out + sizeof(state->roots), state->next_number);
}

int tree_state_decode(const void *bytes, size_t length, struct tree_state *out)
{
    if (length != TREE_STATE_SIZE)
        return -EBADMSG;
    memcpy(out->roots, bytes, sizeof(out->roots));
    out->next_number = get_le64((const char *)bytes + sizeof(out->roots));
    return 0;
}

bool tree_state_same_files(const struct tree_state *a, const struct tree_state *b)
{
    return memcmp(a->roots, b->roots, sizeof(a->roots)) == 0;
}

void tree_open(struct pool *pool, const struct tree_state *state, struct tree *out)
{
    *out = (struct tree){.pool = pool,
                         .next_number = ROOT_NUMBER + 1,
                         .next_orphan = ROOT_NUMBER + 1,
                         .generation = random_u64()};
    for (int area = 0; area < AREA_LIMIT; area++)
        out->areas[area].pool = pool;
    if (state)
        tree_reset(out, state);
}

void tree_clone(const struct tree *tree, struct tree *out)
{
    *out = *tree;
    out->in_transaction = false;
    out->hooks = NULL;
    for (int area = 0; area < AREA_LIMIT; area++)
        btree_clone(&tree->areas[area], &out->areas[area]);
}

void tree_release(struct tree *tree)
{
    for (int area = 0; area < AREA_LIMIT; area++)
        btree_release(&tree->areas[area]);
}

static uint64_t run_hooks(const struct tree *tree, uint64_t key, uint64_t value)
{
    for (struct tree_hook *hook = tree->hooks; hook; hook = hook->next)
        value = hook->filter(hook, key, value);
    return value;
}

struct timespec tree_time(const struct tree *tree, file_id id, int64_t now)
{
    now = (int64_t)run_hooks(tree, id << 1, (uint64_t)now);
    return clock_timespec(now < 0 ? 0 : now);
}

struct timespec tree_now(const struct tree *tree, file_id id)
{
    return tree_time(tree, id, clock_wall());
}

uint64_t tree_take_number(struct tree *tree, file_id directory, const char *name)
{
    uint64_t key = tree->hooks ? XXH3_64bits_withSeed(name, strlen(name), directory) : 0;
    return run_hooks(tree, key | HOOK_KEY_NUMBER, tree->next_number++);
}

void tree_reset(struct tree *tree, const struct tree_state *state)
{
    for (int area = 0; area < AREA_COUNT; area++) {
        btree_release(&tree->areas[area]);
        tree->areas[area].root.name = state->roots[area];
    }
    tree->next_number = max_u64(tree->next_number, state->next_number);
}

int tree_seal(const struct tree *tree, struct tree_state *out)
{
    TRY(btree_seal(tree->areas, AREA_SLOTS));
    for (int area = 0; area < AREA_COUNT; area++) {
        const struct ref *root = &tree->areas[area].root;
        out->roots[area] = root->part ? root->part->name : root->name;
    }
    out->next_number = tree->next_number;
    return 0;
}

void tree_settle(struct tree *tree)
{
    for (int area = 0; area < AREA_SLOTS; area++)
        btree_settle(&tree->areas[area]);
}

bool tree_is_at(const struct tree *tree, const struct tree_state *state)
{
    for (int area = 0; area < AREA_COUNT; area++)
        if (!ref_equal(&tree->areas[area].root, &(struct ref){.name = state->roots[area]}))
            return false;
    return !tree->areas[AREA_LIMBO].root.part;
}

bool tree_begin(struct tree *tree, struct tree *backup)
{
    if (tree->in_transaction)
        return false;
    tree_clone(tree, backup);
    tree->in_transaction = true;
    return true;
}

void tree_end(struct tree *tree, struct tree *backup, int result)
{
    tree->in_transaction = false;
    if (result >= 0) {
        tree_release(backup);
        return;
    }
    tree_release(tree);
    backup->hooks = tree->hooks;
    *tree = *backup;
}
