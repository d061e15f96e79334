#include "fs/tree/check.h"

#include "fs/store/upkeep.h"
#include "fs/tree/cache.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"
#include "fs/tree/reach.h"
#include "fs/tree/twins.h"
#include "fs/tree/xattr.h"

enum verdict {
    UNSEEN,
    SOUND,
    DAMAGED_BELOW,
    UNREADABLE
};

void checker_release(struct checker *checker)
{
    map_free(&checker->verdicts);
    map_free(&checker->damaged);
}

static bool is_damage(int result)
{
    return result == -EBADMSG || result == -ENOENT || result == -EIO;
}

static int verify_bytes(struct pool *pool, const struct object_ref *object)
{
    char bytes[OBJECT_MAX];
    enum object_type type = object->level == LEVEL_DATA ? OBJECT_DATA : OBJECT_NODE;
    ssize_t length = store_get(pool->store, type, &object->name, bytes, sizeof(bytes));
    TRY(length);
    struct hash name;
    TRY(object_name(type, bytes, (size_t)length, &name));
    return hash_equal(&name, &object->name) ? 0 : -EBADMSG;
}

struct judgement {
    struct checker *checker;
    enum verdict verdict;
};

static int judge(struct checker *checker, const struct object_ref *object);

static int judge_link(void *context, const struct item *item, const struct object_ref *link)
{
    (void)item;
    struct judgement *above = context;
    int verdict = link ? judge(above->checker, link) : SOUND;
    TRY(verdict);
    if (verdict != SOUND)
        above->verdict = DAMAGED_BELOW;
    return 0;
}

/* Returns the verdict on an object and all below it. */
static int judge(struct checker *checker, const struct object_ref *object)
{
    struct location where = {0};
    int r = store_locate(checker->pool->store, &object->name, &where);
    struct judgement judgement = {
        checker, r == 0 ? (enum verdict)map_get(&checker->verdicts, where.position) : UNSEEN};
    if (judgement.verdict == SOUND || judgement.verdict == DAMAGED_BELOW)
        return judgement.verdict;
    judgement.verdict = SOUND;
    r = r ?: verify_bytes(checker->pool, object);
    if (r == 0 && object->level != LEVEL_DATA)
        r = reach_items(checker->pool, object, judge_link, &judgement);
    if (is_damage(r))
        return map_set(&checker->damaged, hash_prefix(&object->name) | 1, 1) ?: UNREADABLE;
    TRY(r);
    checker->objects++;
    checker->bytes += where.size;
    return map_set(&checker->verdicts, where.position, judgement.verdict) ?: (int)judgement.verdict;
}

/* One area of one state. A function returns -ECANCELED once the visitor has had enough. */
struct area_check {
    struct checker *checker;
    const struct tree *tree, *sound;
    enum area area;
    damage_visitor *visit;
    void *context;
    bool damaged, lost_nodes;
    file_id last_checked;
    struct buf path;
    struct map climbed; /* by directory: the one whose way to the root first passed it */
};

static int report(struct area_check *check, const char *path)
{
    check->damaged = true;
    int r = check->visit(check->context, (struct tree_path){check->area, path});
    return r > 0 ? -ECANCELED : r;
}

static int report_link(void *context, const struct entry *entry)
{
    struct area_check *check = context;
    AUTO_BUF struct buf path = {0};
    TRY(path_of_entry(check->tree, entry, &path));
    return report(check, path.data);
}

/* Where its names cannot be told, that is more damage, which is reported by itself. */
static int report_file(struct area_check *check, file_id id)
{
    check->damaged = true;
    int r = number_of(id) == ROOT_NUMBER ? report(check, "")
                                         : entry_list_links(check->tree, id, report_link, check);
    return is_damage(r) || r == -ETOODEEP ? 0 : r;
}

/* Follows the verdicts down to the items whose data is damaged. */
static int trace_damage(void *context, const struct item *item, const struct object_ref *link)
{
    struct area_check *check = context;
    int verdict = link ? judge(check->checker, link) : SOUND;
    if (verdict < 0 || verdict == SOUND)
        return verdict < 0 ? verdict : 0;
    check->damaged = true;
    if (verdict == DAMAGED_BELOW)
        return reach_items(check->checker->pool, link, trace_damage, check);
    if (item && link->level == LEVEL_DATA && item->key_length >= PREFIX_KIND)
        return report_file(check, file_id_of(check->area, get_be64(item->key)));
    check->lost_nodes = true;
    return 0;
}

struct counts {
    const struct tree *tree;
    uint64_t count, directories, bytes, end;
};

static int count_extent(void *context, const struct extent *extent)
{
    struct counts *counts = context;
    if (extent->start < counts->end)
        return -EBADMSG;
    counts->bytes += extent->length;
    counts->end = extent_end(extent);
    return 0;
}

/* A listed entry, or a link back to a parent, must agree with the entry that is found by name. */
static int count_entry(void *context, const struct entry *entry)
{
    struct counts *counts = context;
    struct entry named;
    struct inode inode;
    TRY(entry_find(counts->tree, entry->directory, entry->name, &named));
    TRY(inode_get(counts->tree, named.id, &inode));
    counts->count++;
    counts->directories += S_ISDIR(named.type);
    return named.id == entry->id && named.type == (inode.mode & S_IFMT) &&
                   (!entry->sequence || named.sequence == entry->sequence)
               ? 0
               : -EBADMSG;
}

static int count_listed(void *context, const struct entry *entry)
{
    const struct counts *counts = context;
    TRY(entry->sequence > ROOT_NUMBER ? entry_find_link(counts->tree, entry) : -EBADMSG);
    return count_entry(context, entry);
}

/* An entry that can be looked up but is not listed would hide from every walk. */
static int check_name_count(const struct tree *tree, file_id id, uint64_t listed)
{
    struct key start;
    key_start(&start, id, ITEM_NAME);
    AUTO_CURSOR struct cursor cursor = {0};
    int r;
    CURSOR_EACH (r, &cursor, BTREE_OF(tree, id), &start, PREFIX_KIND)
        listed--;
    return r ?: listed ? -EBADMSG : 0;
}

/* Directories in a circle agree with each other in everything, but no path leads to them. */
static int check_rooted(struct area_check *check, file_id id)
{
    for (struct entry at = {.directory = id}; number_of(at.directory) != ROOT_NUMBER;) {
        file_id climber = map_get(&check->climbed, at.directory);
        if (climber)
            return climber == id ? -EBADMSG : 0;
        TRY(map_set(&check->climbed, at.directory, id));
        TRY(entry_first_link(check->tree, at.directory, &at));
    }
    return 0;
}

/* A mount reads any one of them, so a forged twin would show a run other bytes than a diff. */
static int check_twins(const struct tree *tree, const struct inode *inode)
{
    struct twins twins;
    TRY(twins_find(tree, inode->id, &twins));
    TWINS_EACH (twin, &twins)
        if (!TRY(xattr_same(tree, inode->id, tree, twin->id)) ||
            !TRY(file_same_content(tree, inode, tree, twin)))
            return -EBADMSG;
    return 0;
}

static int check_inode(struct area_check *check, file_id id)
{
    const struct tree *tree = check->tree;
    struct inode inode;
    struct counts links = {.tree = tree}, entries = {.tree = tree}, data = {.tree = tree};
    AUTO_BUF struct buf attributes = {0};
    TRY(inode_get(tree, id, &inode));
    TRY(entry_list_links(tree, id, count_entry, &links));
    TRY(entry_list(tree, id, 0, count_listed, &entries));
    TRY(S_ISDIR(inode.mode) ? check_name_count(tree, id, entries.count) ?: check_rooted(check, id)
                            : 0);
    TRY(extent_scan(tree, id, 0, count_extent, &data));
    TRY(xattr_list(tree, id, &attributes));
    bool agrees = S_ISDIR(inode.mode)
                      ? links.count == (number_of(id) != ROOT_NUMBER) &&
                            inode.size == entries.count && inode.links == 2 + entries.directories
                      : links.count == inode.links && inode.links > 0 && entries.count == 0 &&
                            data.end <= inode.size;
    return agrees && data.bytes == inode.allocated ? check_twins(tree, &inode) : -EBADMSG;
}

/* Nothing may be left of a deleted inode, and no name may still lead to it. */
static int check_former_link(void *context, const struct entry *former)
{
    const struct area_check *check = context;
    struct entry entry;
    struct inode inode;
    int r = entry_find(check->tree, former->directory, former->name, &entry);
    return r == -ENOENT ? 0 : r ?: inode_get(check->tree, entry.id, &inode);
}

static int check_present_or_gone(struct area_check *check, file_id id)
{
    struct key start;
    key_start(&start, id, ITEM_INODE);
    AUTO_CURSOR struct cursor cursor = {0};
    int has_items = cursor_seek(&cursor, BTREE_OF(check->tree, id), &start, PREFIX_NUMBER);
    TRY(has_items);
    return has_items ? check_inode(check, id)
                     : entry_list_links(check->sound, id, check_former_link, check);
}

static int check_change(void *context, const struct item_change *change)
{
    struct area_check *check = context;
    if (change->id == check->last_checked)
        return 0;
    check->last_checked = change->id;
    int r = check_present_or_gone(check, change->id);
    return is_damage(r) ? report_file(check, change->id) : r;
}

static int skip_extent(void *context, const struct extent *extent)
{
    (void)context;
    (void)extent;
    return 0;
}

static int probe(struct area_check *check, file_id id, unsigned depth);

struct probing {
    struct area_check *check;
    unsigned depth;
};

static int probe_entry(void *context, const struct entry *entry)
{
    const struct probing *probing = context;
    struct area_check *check = probing->check;
    size_t length = check->path.length;
    struct inode named;
    TRY(path_join(&check->path, entry->name));
    int r = entry_lookup(check->tree, entry->directory, entry->name, &named);
    if (is_damage(r))
        TRY(report(check, check->path.data));
    else
        TRY(r ?: probe(check, entry->id, probing->depth + 1));
    buf_resize(&check->path, length);
    return 0;
}

/* A lost node does not say which files it held, so every path is tried. */
static int probe(struct area_check *check, file_id id, unsigned depth)
{
    struct inode inode;
    AUTO_BUF struct buf attributes = {0};
    int r = inode_get(check->tree, id, &inode) ?: xattr_list(check->tree, id, &attributes);
    if (r == 0 && depth <= DEPTH_LIMIT)
        r = S_ISDIR(inode.mode)
                ? entry_list(check->tree, id, 0, probe_entry, &(struct probing){check, depth})
                : extent_scan(check->tree, id, 0, skip_extent, NULL);
    return is_damage(r) ? report(check, buf_text(&check->path)) : r;
}

static int check_area(struct area_check *check, const struct hash *root)
{
    if (hash_is_null(root))
        return 0;
    if (!check->checker->trusts_objects)
        TRY(trace_damage(check, NULL, &(struct object_ref){*root, LEVEL_ROOT}));
    if (!check->lost_nodes)
        return tree_compare(check->sound, check->tree, check->area, check_change, check);
    cache_clear(check->checker->pool->cache); /* it may hold what the disk has lost */
    return probe(check, area_root(check->area), 0);
}

int check_state(struct checker *checker, const struct tree_state *state, damage_visitor *visit,
                void *context)
{
    AUTO_TREE struct tree tree, sound;
    tree_open(checker->pool, state, &tree);
    tree_open(checker->pool, &checker->sound, &sound);
    bool damaged = false;
    for (enum area area = 0; area < AREA_COUNT; area++) {
        struct area_check check = {.checker = checker,
                                   .tree = &tree,
                                   .sound = &sound,
                                   .area = area,
                                   .visit = visit,
                                   .context = context};
        int r = check_area(&check, &state->roots[area]);
        buf_free(&check.path);
        map_free(&check.climbed);
        if (r < 0)
            return r == -ECANCELED || is_damage(r) ? 1 : r;
        damaged |= check.damaged;
        if (!check.damaged)
            checker->sound.roots[area] = state->roots[area];
    }
    return damaged;
}
