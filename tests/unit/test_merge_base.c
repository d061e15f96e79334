/*
 * Merge bases, in histories that are written straight into the catalog. A state is spelled as the
 * one-character contents of the files a, b and c.
 */
#include "snapd/catalog/ancestry.h"
#include "snapd/landing/base.h"
#include "tests/unit/driver.h"

TestSuite(merge_base, .init = fixture_start, .fini = fixture_stop);

#define NONE ((struct id){""})
#define PATH(path) ((struct strings){(char *[]){path, NULL}, 1, 0})

static const char *const names[] = {"a", "b", "c"};
static const struct scope whole;

static struct id put(struct snapshot snapshot, struct scope scope)
{
    AUTO_BUF struct buf batch = {0};
    snapshot.id = id_is_set(snapshot.id) ? snapshot.id : id_random();
    snapshot.workspace = id_parse("00000000000000aa");
    snapshot.kind = snapshot.kind ?: KIND_SNAPSHOT;
    MUST(snapshot_put_merge(&batch, &snapshot, &scope));
    MUST(store_apply(fixture.store, &batch));
    return snapshot.id;
}

static struct snapshot load(struct id id)
{
    struct snapshot snapshot;
    MUST(snapshot_load(fixture.store, id, &snapshot));
    return snapshot;
}

static struct snapshot child_of(struct id first, struct id second, const char *files)
{
    struct snapshot snapshot = {.parents = {first, second}};
    AUTO_TREE struct tree tree;
    if (id_is_set(first)) {
        struct tree_state state = load(first).state;
        tree_open(fixture.pool, &state, &tree);
    } else {
        make_tree(&tree);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char text[] = {files[i], '\n', '\0'};
        if (!id_is_set(first) || !has_text(&tree, names[i], text))
            write_text(&tree, names[i], text);
    }
    MUST(tree_seal(&tree, &snapshot.state));
    return snapshot;
}

static struct id edit(struct id parent, const char *files)
{
    return put(child_of(parent, NONE, files), whole);
}

static struct id merge(struct id into, struct id from, const char *files)
{
    return put(child_of(into, from, files), whole);
}

static struct id revert(struct id parent, struct id merged, const char *files)
{
    struct snapshot snapshot = child_of(parent, NONE, files);
    snapshot.cancels = merged;
    return put(snapshot, whole);
}

static void drop_files(struct id id, bool expired, enum step_kind kind)
{
    struct snapshot snapshot = load(id);
    snapshot.state = (struct tree_state){0};
    snapshot.removed = true;
    snapshot.expired = expired;
    snapshot.kind = kind;
    put(snapshot, whole);
}

struct base {
    int found, exact; /* what base_find() and base_check_exact() returned */
    char files[COUNT_OF(names) + 1];
    struct id missing;
    struct error error;
};

static struct base base_of(struct id ours, struct id theirs)
{
    struct daemon daemon = {
        .store = fixture.store, .engine = fixture.engine, .removal_lock.rank = LOCK_REMOVAL};
    GUARD_SHARED(&daemon.removal_lock);
    AUTO_DRAFTS struct drafts drafts = {.daemon = &daemon};
    struct outer_rules no_rules = {0};
    AUTO_THREE_WAY struct three_way three_way = {.theirs = load(theirs).state, .outer = &no_rules};
    struct base base = {.found = base_find(&drafts, ours, theirs, &three_way), .files = "???"};
    if (base.found < 0)
        return base;
    base.missing = three_way.missing_base;
    base.exact =
        base_check_exact(&(struct caller){.daemon = &daemon, .error = &base.error}, &three_way);
    STORED_TREE(tree, fixture.pool, &three_way.base);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (char text[] = "0\n"; *text <= '9'; text[0]++)
            if (has_text(&tree, names[i], text))
                base.files[i] = *text;
    return base;
}

/* The base is the same whichever side asks. */
static void expect_base(struct id one, struct id other, const char *files)
{
    struct base forward = base_of(one, other), backward = base_of(other, one);
    cr_assert_str_eq(forward.files, files, "%s, not %s", forward.files, files);
    cr_assert_str_eq(backward.files, files, "backward %s, not %s", backward.files, files);
}

Test(merge_base, is_where_the_sides_parted)
{
    struct id fork = edit(edit(NONE, "000"), "100");
    struct id ours = edit(edit(fork, "110"), "120"), theirs = edit(fork, "101");
    expect_base(ours, theirs, "100");
    expect_base(ours, fork, "100");
    expect_base(ours, ours, "120");
}

Test(merge_base, does_not_exist_for_unrelated_histories)
{
    cr_assert_eq(base_of(edit(NONE, "000"), edit(NONE, "000")).found, -ENOENT);
}

Test(merge_base, moves_to_what_was_merged)
{
    struct id root = edit(NONE, "000"), theirs = edit(root, "010");
    struct id ours = merge(edit(root, "100"), theirs, "110");
    expect_base(ours, edit(theirs, "020"), "010");
}

Test(merge_base, of_a_criss_cross_is_the_merge_of_both_bases)
{
    struct id root = edit(NONE, "000"), left = edit(root, "100"), right = edit(root, "010");
    struct id ours = edit(merge(left, right, "110"), "210"),
              theirs = edit(merge(right, left, "110"), "120");
    expect_base(ours, theirs, "110");

    /* Those two are the bases of the next crossing, and only their own base lets them merge. */
    expect_base(edit(merge(ours, theirs, "220"), "320"), edit(merge(theirs, ours, "220"), "221"),
                "220");
}

Test(merge_base, moves_only_for_the_paths_of_a_partial_merge)
{
    struct id root = edit(NONE, "000"), theirs = edit(root, "111");
    struct id ours = put(child_of(root, theirs, "100"), (struct scope){.paths = PATH("a")});
    expect_base(ours, theirs, "100");

    theirs = edit(theirs, "222");
    ours = put(child_of(ours, theirs, "120"), (struct scope){.paths = PATH("b")});
    expect_base(ours, theirs, "120");
    expect_base(merge(ours, theirs, "222"), theirs, "222");
}

Test(merge_base, stays_for_the_paths_that_a_merge_left_out)
{
    struct id root = edit(NONE, "000"), theirs = edit(root, "111");
    struct id ours = put(child_of(root, theirs, "101"), (struct scope){.except = PATH("b")});
    expect_base(ours, theirs, "101");
}

Test(merge_base, goes_back_when_a_merge_is_reverted_and_forward_when_it_is_redone)
{
    struct id root = edit(NONE, "000"), theirs = edit(root, "010");
    struct id merged = merge(edit(root, "100"), theirs, "110");
    struct id reverted = revert(edit(merged, "210"), merged, "200");
    expect_base(reverted, theirs, "000");
    expect_base(merge(reverted, theirs, "210"), theirs, "010");
}

Test(merge_base, loses_a_reverted_merge_that_the_other_side_had_merged_back)
{
    struct id root = edit(NONE, "000"), work = edit(root, "010");
    struct id merged = merge(edit(root, "100"), work, "110"), theirs = merge(work, merged, "110");
    expect_base(revert(merged, merged, "100"), theirs, "100");
}

Test(merge_base, keeps_a_reverted_merge_for_a_third_side_which_must_lose_it_too)
{
    struct id root = edit(NONE, "000"), merged = merge(root, edit(root, "010"), "010");
    expect_base(revert(merged, merged, "000"), edit(merged, "011"), "010");
}

Test(merge_base, that_lost_its_files_is_refused_unless_the_user_removed_it)
{
    struct id fork = edit(edit(NONE, "000"), "100");
    struct id ours = edit(fork, "110"), theirs = edit(fork, "101");

    drop_files(fork, false, KIND_SNAPSHOT);
    struct base base = base_of(ours, theirs);
    cr_assert_str_eq(base.files, "000");
    cr_assert(id_equal(base.missing, fork));
    cr_assert_eq(base.exact, 0);

    drop_files(fork, true, KIND_SNAPSHOT);
    base = base_of(ours, theirs);
    cr_assert_eq(base.exact, -ENOTEMPTY);
    cr_assert(strstr(base.error.message, fork.text) && strstr(base.error.message, "has expired"));

    drop_files(fork, false, KIND_REMOTE);
    base = base_of(ours, theirs);
    cr_assert_eq(base.exact, -ENOTEMPTY);
    cr_assert(strstr(base.error.message, "was never pulled"));
}

Test(merge_base, is_exact_although_earlier_snapshots_have_expired)
{
    struct id root = edit(NONE, "000"), fork = edit(root, "100");
    struct id between = edit(fork, "110"), ours = edit(between, "120");
    drop_files(root, true, KIND_SNAPSHOT);
    drop_files(between, true, KIND_SNAPSHOT);
    struct base base = base_of(ours, edit(fork, "101"));
    cr_assert_str_eq(base.files, "100");
    cr_assert(!id_is_set(base.missing) && base.exact == 0);
}

/* Random histories. Nodes are numbered from 1, parents first, and a set of them is a bitmap. */
enum {
    NODES = 24
};

#define BIT(node) (UINT32_C(1) << (node))

struct graph {
    struct node_model {
        struct id id;
        unsigned first, second, cancels; /* 0 for none */
        char path;                       /* the only one that it merged, or 0 */
        bool removed;
    } nodes[NODES + 1];
    struct ancestry ancestry;
};

static void make_graph(struct graph *graph, bool with_removed)
{
    AUTO_ARRAY struct ids all = {0};
    struct node_model *nodes = graph->nodes;
    for (unsigned n = 1; n <= NODES; n++) {
        struct node_model *node = &nodes[n];
        node->first = n == 1 ? 0 : n - 1 - (unsigned)below(min_u64(n - 1, 5));
        node->second = below(2) ? (unsigned)below(n) : 0;
        node->second = node->second == node->first ? 0 : node->second;
        if (node->second && below(3) == 0)
            node->path = "ab"[below(2)];
        for (unsigned at = node->first; at && !node->second && !node->cancels; at = nodes[at].first)
            node->cancels = nodes[at].second && below(6) == 0 ? at : 0;
        node->removed = with_removed && below(6) == 0;
        char path[] = {node->path, '\0'};
        node->id = put((struct snapshot){.parents = {nodes[node->first].id, nodes[node->second].id},
                                         .cancels = nodes[node->cancels].id,
                                         .removed = node->removed},
                       *path ? (struct scope){.paths = PATH(path)} : whole);
        MUST(ARRAY_PUSH(&all, node->id));
    }
    MUST(ancestry_load(fixture.store, &all, &graph->ancestry));
}

/* The definition: whether `path` has come from `node` to one of `tips`, by merges that stand. */
static bool has_reached(const struct graph *graph, unsigned node, uint32_t tips, char path,
                        signed char *known)
{
    if (known[node])
        return known[node] > 0;
    bool reached = tips & BIT(node);
    for (unsigned n = node + 1; n <= NODES; n++) {
        const struct node_model *child = &graph->nodes[n];
        bool brings = child->second == node && (!child->path || child->path == path);
        for (unsigned later = n + 1; brings && later <= NODES; later++)
            brings =
                graph->nodes[later].cancels != n || !has_reached(graph, later, tips, path, known);
        reached |= (brings || child->first == node) && has_reached(graph, n, tips, path, known);
    }
    known[node] = reached ? 1 : -1;
    return reached;
}

static bool reaches(const struct graph *graph, unsigned node, uint32_t tips, char path)
{
    return has_reached(graph, node, tips, path, (signed char[NODES + 1]){0});
}

/* The latest nodes that both have: those with files are the bases, and the rest are `missing`. */
static uint32_t reference_bases(const struct graph *graph, unsigned ours, unsigned theirs,
                                char path, uint32_t *missing)
{
    uint32_t bases = 0;
    for (unsigned n = NODES; n; n--)
        if (reaches(graph, n, BIT(ours), path) && reaches(graph, n, BIT(theirs), path) &&
            !reaches(graph, n, bases, path))
            *(graph->nodes[n].removed ? missing : &bases) |= BIT(n);
    return bases;
}

static uint32_t set_of(const struct graph *graph, const struct ids *ids)
{
    uint32_t set = 0;
    for (unsigned n = 1; n <= NODES; n++)
        ARRAY_EACH (id, ids)
            set |= id_equal(*id, graph->nodes[n].id) ? BIT(n) : 0;
    return set;
}

static bool merged_path(void *path, const struct scope *scope)
{
    const char *only = *strings_array(&scope->paths);
    return !only || *only == *(char *)path;
}

static void compare_with_reference(struct graph *graph, unsigned seed)
{
    unsigned ours = 1 + (unsigned)below(NODES), theirs = NODES - (unsigned)below(NODES / 2);
    char path = "abc"[below(3)];
    AUTO_ARRAY struct ids bases = {0};
    struct id missing = NONE;
    MUST(ancestry_bases(&graph->ancestry, &(struct ids){&graph->nodes[ours].id, 1, 0},
                        &(struct ids){&graph->nodes[theirs].id, 1, 0},
                        (struct merge_test){merged_path, &path}, &bases, &missing));
    uint32_t lost = 0, expected = reference_bases(graph, ours, theirs, path, &lost);
    CHECK(set_of(graph, &bases) == expected && bases.count == (size_t)__builtin_popcount(expected),
          "seed %u, nodes %u and %u", seed, ours, theirs);
    CHECK(lost ? lost & set_of(graph, &(struct ids){&missing, 1, 0}) : !id_is_set(missing),
          "seed %u, nodes %u and %u", seed, ours, theirs);
}

Test(merge_base, agrees_with_its_definition_in_random_histories)
{
    for (unsigned seed = 1; seed <= rounds(100); seed++) {
        struct graph graph = {0};
        seed_random(seed);
        make_graph(&graph, true);
        for (int i = 0; i < 30; i++)
            compare_with_reference(&graph, seed);
        ancestry_release(&graph.ancestry);
    }
}

/* Retention keeps the possible bases, so one that it overlooked would expire. */
Test(merge_base, of_any_two_tips_is_among_the_possible_bases)
{
    for (unsigned seed = 1; seed <= rounds(100); seed++) {
        struct graph graph = {0};
        seed_random(seed);
        make_graph(&graph, false);
        unsigned tips[4];
        AUTO_ARRAY struct ids ids = {0}, possible = {0};
        for (size_t i = 0; i < COUNT_OF(tips); i++) {
            tips[i] = NODES - (unsigned)below(NODES / 2);
            MUST(ARRAY_PUSH(&ids, graph.nodes[tips[i]].id));
        }
        MUST(ancestry_possible_bases(&graph.ancestry, &ids, &possible));
        uint32_t kept = set_of(&graph, &ids) | set_of(&graph, &possible), lost = 0;
        for (size_t i = 0; i < COUNT_OF(tips); i++)
            for (size_t j = 0; j < i; j++)
                for (const char *path = "abc"; *path; path++)
                    CHECK(!(reference_bases(&graph, tips[i], tips[j], *path, &lost) & ~kept),
                          "seed %u, nodes %u and %u, path %c", seed, tips[i], tips[j], *path);
        ancestry_release(&graph.ancestry);
    }
}
