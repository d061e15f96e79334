#include "fs/tree/names.h"

#include "fs/base/clock.h"
#include "fs/tree/acl.h"
#include "fs/tree/file.h"
#include "fs/tree/image_ids.h"
#include "fs/tree/twins.h"

#include <stdio.h>

struct new_file own_file(const struct tree *tree, mode_t mode)
{
    return (struct new_file){.mode = mode, .uid = tree->pool->uid, .gid = tree->pool->gid};
}

/* Returns the directory of a place, which must still be able to hold names. */
static int open_place(const struct tree *tree, struct place place, struct inode *directory)
{
    TRY(entry_check_name(place.name));
    TRY(inode_get(tree, place.directory, directory));
    if (!S_ISDIR(directory->mode))
        return -ENOTDIR;
    return directory->links ? 0 : -ENOENT;
}

static int check_vacant(const struct tree *tree, struct place place, struct inode *directory)
{
    TRY(open_place(tree, place, directory));
    struct entry entry;
    int r = entry_find(tree, place.directory, place.name, &entry);
    return r == 0 ? -EEXIST : r == -ENOENT ? 0 : r;
}

/* Records in a directory that it gained (+1) or lost (-1) an entry. */
static int count_entry(struct tree *tree, file_id id, mode_t mode, int step)
{
    struct inode directory;
    TRY(inode_get(tree, id, &directory));
    directory.size += (uint64_t)step;
    if (S_ISDIR(mode))
        directory.links += (uint32_t)step;
    inode_touch(tree, &directory);
    return inode_put(tree, &directory);
}

static int add_name(struct tree *tree, struct place place, const struct inode *inode,
                    uint64_t sequence)
{
    TRY(entry_add(tree, place.directory, place.name, inode, sequence));
    return count_entry(tree, place.directory, inode->mode, +1);
}

/* Gives an inode a name and writes it back, with whatever the caller changed in it. */
static int attach(struct tree *tree, struct place place, struct inode *inode, uint64_t sequence)
{
    inode->ctime = tree_now(tree, inode->id);
    return inode_put(tree, inode) ?: add_name(tree, place, inode, sequence);
}

static int detach(struct tree *tree, const struct entry *entry)
{
    TRY(entry_delete(tree, entry));
    return count_entry(tree, entry->directory, entry->type, -1);
}

/* In an image, what the store's user makes goes to the directory's owner, but not in a /tmp. */
static uint32_t choose_owner(const struct inode *directory, uint32_t directorys, uint32_t wanted,
                             uint32_t own)
{
    return wanted == own && is_image_id(directorys, own) && !(directory->mode & S_IWOTH)
               ? directorys
               : wanted;
}

/* Stores a new file, but gives it no name. */
static int make_file(struct tree *tree, const struct inode *directory, file_id id,
                     const struct new_file *file, struct inode *out)
{
    *out = (struct inode){
        .id = id,
        .generation = tree->generation,
        .mode = file->mode | (S_ISDIR(file->mode) ? directory->mode & S_ISGID : 0),
        .uid = choose_owner(directory, directory->uid, file->uid, tree->pool->uid),
        .gid = directory->mode & S_ISGID
                   ? directory->gid
                   : choose_owner(directory, directory->gid, file->gid, tree->pool->gid),
        .links = S_ISDIR(file->mode) ? 2 : area_of(id) != AREA_LIMBO,
        .device = file->device,
    };
    int64_t now = clock_wall();
    out->atime = out->mtime = tree_time(tree, id, now);
    out->ctime = tree_time(tree, id, now);
    TRY(file->inherits ? acl_inherit(tree, directory->id, out, file->umask) : 0);
    return inode_put_alone(tree, out) ?: birth_note(tree, id, out->mtime);
}

static int create(struct tree *tree, struct place place, const struct new_file *file,
                  struct inode *out)
{
    struct inode directory, inode;
    TRY(check_vacant(tree, place, &directory));
    uint64_t number = tree_take_number(tree, place.directory, place.name);
    TRY(make_file(tree, &directory, file_id_of(area_of(place.directory), number), file, &inode));
    TRY(add_name(tree, place, &inode, number));
    if (file->target)
        TRY(file_write(tree, inode.id, 0, file->target, strlen(file->target)));
    return inode_get(tree, inode.id, out);
}

int name_create(struct tree *tree, struct place place, const struct new_file *file,
                struct inode *out)
{
    return TRANSACTION(tree, create(tree, place, file, out));
}

int name_create_unnamed(struct tree *tree, file_id directory, const struct new_file *file,
                        struct inode *out, ino_t *serial)
{
    struct inode above;
    TRY(inode_get(tree, directory, &above));
    if (area_of(directory) >= AREA_COUNT)
        return area_of(directory) == AREA_LIMBO ? -EPERM : -EROFS;
    *serial = file_id_of(area_of(directory), tree_take_number(tree, directory, ""));
    file_id id = file_id_of(AREA_LIMBO, tree->next_orphan++);
    return TRANSACTION(tree, make_file(tree, &above, id, file, out));
}

/* A restore may have brought a file of another fork, which has the number. */
static int link_unnamed(struct tree *tree, struct place place, file_id id, ino_t serial,
                        struct inode *out)
{
    struct inode directory;
    struct birth birth;
    TRY(check_vacant(tree, place, &directory));
    TRY(birth_get(tree, id, &birth));
    uint64_t sequence = tree_take_number(tree, place.directory, place.name);
    file_id named = id_in_area(serial, area_of(place.directory));
    if (inode_get(tree, named, out) != -ENOENT)
        named = file_id_of(area_of(named), sequence);
    TRY(inode_get(tree, id, out));
    out->id = named;
    out->links = 1;
    TRY(inode_put_alone(tree, out) ?: items_copy_content(tree, named, tree, id));
    birth.area = area_of(serial);
    birth.crossed = birth.area != area_of(named);
    TRY(birth_put(tree, named, birth) ?: attach(tree, place, out, sequence));
    return twin_drop(tree, &(struct inode){.id = id, .allocated = out->allocated});
}

int name_link_unnamed(struct tree *tree, struct place place, file_id id, ino_t serial,
                      struct inode *out)
{
    return TRANSACTION(tree, link_unnamed(tree, place, id, serial, out));
}

static int add_link(struct tree *tree, struct place place, const struct inode *inode,
                    struct inode *out)
{
    *out = *inode;
    if (area_of(inode->id) != area_of(place.directory))
        TRY(twin_obtain(tree, inode, area_of(place.directory), out));
    out->links++;
    return attach(tree, place, out, tree_take_number(tree, place.directory, place.name));
}

int name_link(struct tree *tree, struct place place, file_id id, struct inode *out)
{
    struct inode directory, inode;
    TRY(check_vacant(tree, place, &directory));
    TRY(inode_get(tree, id, &inode));
    if (S_ISDIR(inode.mode))
        return -EPERM;
    if (inode.links == 0)
        return -ENOENT;
    return area_of(id) == AREA_FRAME ? -EXDEV
                                     : TRANSACTION(tree, add_link(tree, place, &inode, out));
}

/* Returns 1 if the file goes on as a twin, else 0. */
static int leave_to_twin(struct tree *tree, struct inode *inode, struct orphan *orphan)
{
    struct twins twins;
    TRY(twins_find(tree, inode->id, &twins));
    if (!twins.count)
        return 0;
    inode->ctime = tree_now(tree, inode->id);
    TRY(inode_put(tree, inode) ?: twin_drop(tree, inode));
    if (orphan)
        *orphan = (struct orphan){inode->id, twins.others[0].id};
    return 1;
}

static int remove_entry(struct tree *tree, const struct entry *entry, bool directory,
                        struct orphan *orphan)
{
    struct inode inode;
    TRY(inode_get(tree, entry->id, &inode));
    if (S_ISDIR(inode.mode) != directory)
        return directory ? -ENOTDIR : -EISDIR;
    if (directory && inode.size)
        return -ENOTEMPTY;
    TRY(detach(tree, entry));
    if (!directory && --inode.links) {
        inode.ctime = tree_now(tree, inode.id);
        return inode_put(tree, &inode);
    }
    if (TRY(leave_to_twin(tree, &inode, orphan)))
        return 0;
    if (orphan) {
        TRY(inode_orphan(tree, tree, inode.id, &orphan->now));
        orphan->was = inode.id;
    }
    return inode_purge(tree, inode.id);
}

int name_remove(struct tree *tree, struct place place, bool directory, struct orphan *orphan)
{
    struct entry entry;
    TRY(entry_find(tree, place.directory, place.name, &entry));
    return TRANSACTION(tree, remove_entry(tree, &entry, directory, orphan));
}

/* A directory moved below itself would be cut off, in a loop. */
static int check_outside(const struct tree *tree, const struct entry *moved, file_id destination)
{
    if (!S_ISDIR(moved->type) || destination == moved->directory)
        return 0;
    struct entry above = {.directory = destination};
    file_id milestone = 0; /* Brent's method, should the stored links run in a circle */
    for (uint64_t steps = 1; number_of(above.directory) != ROOT_NUMBER; steps++) {
        if (above.directory == moved->id)
            return -EINVAL;
        if (above.directory == milestone)
            return -EBADMSG;
        if ((steps & (steps - 1)) == 0)
            milestone = above.directory;
        TRY(entry_first_link(tree, above.directory, &above));
    }
    return 0;
}

static int reattach(struct tree *tree, const struct entry *entry, struct place place,
                    uint64_t sequence, struct renaming *out)
{
    enum area area = area_of(place.directory);
    AUTO_ARRAY struct crossings unwanted = {0};
    if (area_of(entry->id) != area)
        TRY(crossing_move(tree, entry, area, out ? &out->crossed : &unwanted));
    struct inode inode;
    TRY(inode_get(tree, id_in_area(entry->id, area), &inode));
    return attach(tree, place, &inode, sequence);
}

/* A name that is replaced keeps its place in the listing, so a reader meets it exactly once. */
static int move(struct tree *tree, const struct entry *source, struct place to,
                const struct entry *target, struct renaming *out)
{
    TRY(check_outside(tree, source, to.directory));
    if (target)
        TRY(remove_entry(tree, target, S_ISDIR(source->type), out ? &out->orphan : NULL));
    TRY(detach(tree, source));
    return reattach(tree, source, to,
                    target ? target->sequence : tree_take_number(tree, to.directory, to.name), out);
}

static int exchange(struct tree *tree, const struct entry *a, const struct entry *b,
                    struct renaming *out)
{
    TRY(check_outside(tree, a, b->directory));
    TRY(check_outside(tree, b, a->directory));
    TRY(detach(tree, a));
    TRY(detach(tree, b));
    TRY(reattach(tree, a, (struct place){b->directory, b->name}, b->sequence, out));
    return reattach(tree, b, (struct place){a->directory, a->name}, a->sequence, out);
}

int name_rename(struct tree *tree, struct place from, struct place to, unsigned flags,
                struct renaming *out)
{
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
        return -EINVAL;
    struct entry source, target;
    struct inode directory;
    TRY(entry_find(tree, from.directory, from.name, &source));
    TRY(open_place(tree, to, &directory));

    int r = entry_find(tree, to.directory, to.name, &target);
    if (r == -ENOENT && flags != RENAME_EXCHANGE)
        return TRANSACTION(tree, move(tree, &source, to, NULL, out));
    TRY(r);
    if (flags == RENAME_NOREPLACE)
        return -EEXIST;
    if (TRY(is_one_file(tree, source.id, target.id)))
        return 0;
    return TRANSACTION(tree, flags ? exchange(tree, &source, &target, out)
                                   : move(tree, &source, to, &target, out));
}
