#include "fs/tree/twins.h"

static bool same_but_for_links(const struct pool *pool, const struct inode *a, struct inode b)
{
    uint8_t a_bytes[INODE_SIZE], b_bytes[INODE_SIZE];
    b.links = a->links;
    inode_encode(pool, a, a_bytes);
    inode_encode(pool, &b, b_bytes);
    return memcmp(a_bytes, b_bytes, INODE_SIZE) == 0;
}

int twins_find(const struct tree *tree, file_id id, struct twins *out)
{
    out->count = 0;
    TRY(birth_get(tree, id, &out->birth));
    if (!out->birth.crossed || area_of(id) >= AREA_COUNT)
        return 0;
    struct inode inode, other;
    TRY(inode_get(tree, id, &inode));
    for (enum area area = 0; area < AREA_COUNT && !S_ISDIR(inode.mode); area++) {
        int r = area == area_of(id) ? -ENOENT : inode_get(tree, id_in_area(id, area), &other);
        if (r == 0 && same_but_for_links(tree->pool, &inode, other))
            out->others[out->count++] = other;
        TRY(ok_if_missing(r));
    }
    return 0;
}

uint32_t twins_links(const struct twins *twins, const struct inode *inode)
{
    uint32_t links = inode->links;
    TWINS_EACH (twin, twins)
        links += twin->links;
    return links;
}

int has_other_names(const struct tree *tree, const struct inode *inode)
{
    struct twins twins;
    if (S_ISDIR(inode->mode))
        return 0;
    return inode->links > 1 ? 1 : twins_find(tree, inode->id, &twins) ?: twins.count > 0;
}

int is_one_file(const struct tree *tree, file_id a, file_id b)
{
    if (a == b || number_of(a) != number_of(b))
        return a == b;
    struct twins twins;
    TRY(twins_find(tree, a, &twins));
    TWINS_EACH (twin, &twins)
        if (twin->id == b)
            return 1;
    return 0;
}

static int put_all(struct tree *tree, const struct inode *inode, const struct twins *twins,
                   struct item_span changed)
{
    TWINS_EACH (twin, twins) {
        struct inode copy = *inode;
        copy.id = twin->id;
        copy.links = twin->links;
        if (changed.kind != ITEM_INODE)
            TRY(items_delete(tree, twin->id, changed)
                    ?: items_copy(tree, twin->id, tree, inode->id, changed));
        TRY(inode_put_alone(tree, &copy));
    }
    return inode_put_alone(tree, inode);
}

int twins_put(struct tree *tree, const struct inode *inode, struct item_span changed)
{
    struct twins twins;
    twins.count = 0;
    TRY(S_ISDIR(inode->mode) ? 0 : twins_find(tree, inode->id, &twins));
    return twins.count ? TRANSACTION(tree, put_all(tree, inode, &twins, changed))
                       : inode_put_alone(tree, inode);
}

int twin_obtain(struct tree *tree, const struct inode *inode, enum area area, struct inode *out)
{
    int r = inode_get(tree, id_in_area(inode->id, area), out);
    if (r != -ENOENT)
        return r ?: !S_ISDIR(out->mode) && same_but_for_links(tree->pool, inode, *out) ? 0 : -EXDEV;
    struct birth birth;
    TRY(birth_get(tree, inode->id, &birth));
    birth.crossed = true;
    TRY(birth_put(tree, inode->id, birth));
    *out = *inode;
    out->id = id_in_area(inode->id, area);
    out->links = S_ISDIR(inode->mode) ? inode->links : 0;
    return inode_put_alone(tree, out) ?: items_copy_content(tree, out->id, tree, inode->id);
}

/* Shared data counts once as growth. */
int twin_drop(struct tree *tree, const struct inode *inode)
{
    tree->growth += (int64_t)inode->allocated;
    return inode_purge(tree, inode->id);
}
