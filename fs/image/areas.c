#include "fs/image/areas.h"

#include "fs/base/map.h"
#include "fs/tree/file.h"
#include "fs/tree/xattr.h"

struct copier {
    struct tree *tree;
    struct map *copies; /* of files with several names, by their ids in the root area */
    file_id directory;  /* that is being filled */
    unsigned depth;
};

static int copy_entry(void *context, const struct entry *entry);

static int copy_attributes(struct tree *tree, const struct inode *from, file_id id)
{
    struct inode copy;
    TRY(inode_get(tree, id, &copy));
    copy.mode = from->mode;
    copy.uid = from->uid;
    copy.gid = from->gid;
    copy.atime = from->atime;
    copy.mtime = from->mtime;
    copy.ctime = from->ctime;
    return inode_put(tree, &copy);
}

static int fill(const struct copier *copier, const struct inode *from, file_id id)
{
    struct tree *tree = copier->tree;
    if (copier->depth > DEPTH_LIMIT)
        return -ETOODEEP;
    if (S_ISDIR(from->mode))
        TRY(entry_list(tree, from->id, 0, copy_entry,
                       &(struct copier){tree, copier->copies, id, copier->depth + 1}));
    else if (S_ISREG(from->mode) || S_ISLNK(from->mode))
        TRY(file_share(tree, id, 0, &(struct file_range){tree, from->id, 0, from->size}));
    return xattr_copy(tree, id, tree, from->id) ?: copy_attributes(tree, from, id);
}

static int copy_entry(void *context, const struct entry *entry)
{
    const struct copier *copier = context;
    struct tree *tree = copier->tree;
    struct place place = {copier->directory, entry->name};
    struct inode from, copy;
    TRY(inode_get(tree, entry->id, &from));
    file_id known = map_get(copier->copies, from.id);
    if (known)
        return name_link(tree, place, known, &copy) ?: copy_attributes(tree, &from, known);
    struct new_file file = own_file(tree, from.mode);
    TRY(name_create(tree, place, &file, &copy));
    if (!S_ISDIR(from.mode) && from.links > 1)
        TRY(map_set(copier->copies, from.id, copy.id));
    return fill(copier, &from, copy.id);
}

static int empty_area(struct tree *tree, enum area area)
{
    btree_release(&tree->areas[area]);
    return inode_make_root(tree, area, area == AREA_TMP ? 01777 : 0700);
}

int image_copy_to_area(struct tree *tree, file_id directory, enum area area)
{
    AUTO_MAP struct map copies = {0};
    struct inode from;
    TRY(inode_get(tree, directory, &from));
    TRY(empty_area(tree, area));
    return fill(&(struct copier){.tree = tree, .copies = &copies}, &from, area_root(area));
}

static int seed(struct tree *tree, const char *path, enum area area)
{
    struct inode from;
    int r = *path ? path_lookup(tree, (struct tree_path){AREA_ROOT, path + 1}, &from) : -ENOENT;
    if (r == 0 && S_ISDIR(from.mode))
        return image_copy_to_area(tree, from.id, area);
    return r == 0 || r == -ENOENT || r == -ENOTDIR ? empty_area(tree, area) : r;
}

int image_seed_areas(struct tree *tree)
{
    AUTO_IMAGE_CONFIG struct image_config config = {0};
    if (!image_is_present(tree))
        return 0;
    TRY(image_config_load(tree, &config, &(struct error){0}));
    return seed(tree, buf_text(&config.home), AREA_HOME) ?: seed(tree, "/tmp", AREA_TMP);
}
