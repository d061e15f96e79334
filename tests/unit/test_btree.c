/* The B+tree against an array that says, for each possible key, which value it has. */
#include "fs/tree/btree.h"
#include "fs/tree/cache.h"
#include "tests/unit/fixture.h"

TestSuite(btree, .init = fixture_start, .fini = fixture_stop);

enum {
    KEYS = 3000
};

struct model {
    struct btree tree;
    uint16_t versions[KEYS]; /* 0 where the key is absent */
};

/* Mostly short, with some of the greatest length, to try every way of filling a node. */
static struct key key_for(unsigned number)
{
    struct key key = {.length = number % 7 ? 8 + number % 24 : KEY_MAX};
    put_be64(key.bytes, number);
    return key;
}

static size_t value_for(uint16_t version, uint8_t *out)
{
    size_t length = version % 11 ? 2U + version % 40 : VALUE_MAX;
    memset(out, version, length);
    put_le16(out, version);
    return length;
}

static void change(struct model *model, unsigned number, bool put)
{
    struct key key = key_for(number);
    uint8_t value[VALUE_MAX];
    if (put) {
        model->versions[number] = (uint16_t)(1 + below(60000));
        MUST(btree_put(&model->tree, &key, value, value_for(model->versions[number], value), NULL));
    } else {
        CHECK(btree_delete(&model->tree, &key) == (model->versions[number] ? 0 : -ENOENT), "key %u",
              number);
        model->versions[number] = 0;
    }
}

/* Short scans after lookups nearby, which a stored tree answers from its recent leaves. */
static void verify_prefixes(const struct model *model)
{
    for (unsigned number = 0; number < KEYS; number += 1 + (unsigned)below(40)) {
        AUTO_CURSOR struct cursor cursor = {0};
        struct key start = key_for(number);
        size_t prefix = 7 + below(2); /* 256 numbers, or one */
        unsigned end = (unsigned)min_u64(prefix == 7 ? (number | 255) + 1 : number + 1, KEYS);
        int more = MUST(cursor_seek(&cursor, &model->tree, &start, prefix));
        for (unsigned next = number; next < end; next++) {
            if (!model->versions[next])
                continue;
            CHECK(more && get_be64(cursor.item.key) == next, "key %u", next);
            more = MUST(cursor_next(&cursor));
        }
        CHECK(!more, "after the prefix of %u", number);
    }
}

static void verify(const struct model *model)
{
    verify_prefixes(model);
    AUTO_CURSOR struct cursor cursor = {0};
    unsigned first = below(2) ? 0 : (unsigned)below(KEYS);
    struct key start = key_for(first);
    int more = MUST(cursor_seek(&cursor, &model->tree, &start, 0));
    for (unsigned number = first; number < KEYS; number++) {
        struct key key = key_for(number);
        uint8_t expected[VALUE_MAX], found[VALUE_MAX];
        size_t length = value_for(model->versions[number], expected);
        int r = btree_get(&model->tree, &key, found, length);
        CHECK(r == (model->versions[number] ? 0 : -ENOENT), "key %u", number);
        if (r < 0)
            continue;
        CHECK(memcmp(found, expected, length) == 0, "key %u", number);
        CHECK(more && get_be64(cursor.item.key) == number, "key %u", number);
        more = MUST(cursor_next(&cursor));
    }
    CHECK(!more, "after the last key");
}

/* Applies a difference to the old versions, which must end up as the new ones. */
static int apply_difference(void *context, const struct item *old, const struct item *new)
{
    uint16_t *version = (uint16_t *)context + get_be64((old ?: new)->key);
    CHECK(*version == (old ? get_le16(old->value) : 0), "the old side");
    CHECK(*version != (new ? get_le16(new->value) : 0), "no difference");
    *version = new ? get_le16(new->value) : 0;
    return 0;
}

/* Runs of keys, rising and falling, fill and empty whole nodes. */
static void change_some(struct model *model, bool growing)
{
    unsigned number = (unsigned)below(KEYS), stride = (unsigned[]){1, KEYS - 1, 37}[below(3)];
    bool put = below(4) < (growing ? 3 : 1);
    for (uint64_t left = below(below(4) ? 20 : 900); left > 0;
         left--, number = (number + stride) % KEYS)
        change(model, number, put);
}

Test(btree, random_changes_agree_with_a_model_and_leave_clones_alone)
{
    static struct model live, past;
    live.tree.pool = fixture.pool;
    seed_random(1);
    for (unsigned round = 0; round < rounds(120); round++) {
        past = live;
        btree_clone(&live.tree, &past.tree);
        change_some(&live, round / 30 % 2 == 0);
        if (below(3) == 0)
            MUST(btree_seal(below(2) ? &past.tree : &live.tree, 1));
        change_some(&live, round / 30 % 2 == 0);
        btree_settle(&live.tree);
        verify(&live);
        verify(&past);
        MUST(btree_diff(&past.tree, &live.tree, apply_difference, past.versions));
        CHECK(memcmp(past.versions, live.versions, sizeof(live.versions)) == 0, "round %u", round);
        btree_release(&past.tree);
    }
    for (unsigned number = 0; number < KEYS; number++)
        change(&live, number, false);
    verify(&live);
    cr_assert(ref_is_null(&live.tree.root));
}

Test(btree, a_change_copies_one_path_and_sealing_frees_it)
{
    static struct model model;
    model.tree.pool = fixture.pool;
    for (unsigned number = 0; number < KEYS; number++)
        change(&model, number, true);
    MUST(btree_seal(&model.tree, 1));
    btree_settle(&model.tree);
    cr_assert_eq(fixture.pool->in_memory, 0);
    change(&model, KEYS / 2, true);
    cr_assert_lt(fixture.pool->in_memory, (size_t)10 * NODE_SIZE);
    btree_release(&model.tree);
}

Test(btree, a_malformed_node_is_damage)
{
    static const struct {
        const char *bytes;
        size_t length;
    } cases[] = {
        {"", 0},
        {"\x10\x00", 2},                                    /* too tall */
        {"\x01\x00", 2},                                    /* no children */
        {"\x00\x01\x05\x00\x00\x00x", 7},                   /* a key past the end */
        {"\x01\x01\x01\x00\x00\x00x", 7},                   /* a child with no link */
        {"\x00\x02\x01\x00\x00\x00y\x01\x00\x00\x00x", 12}, /* out of order */
        {"\x00\x00x", 3},                                   /* bytes left over */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ref ref = {0};
        struct node *node;
        MUST(store_put(fixture.store, OBJECT_NODE, cases[i].bytes, cases[i].length, &ref.name));
        cr_expect_eq(node_load(fixture.pool, &ref, ANY_LEVEL, &node), -EBADMSG, "case %zu", i);
    }
}
