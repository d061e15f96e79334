/* Requests about directories and the names in them. */
#include "fs/fuse/inotify_events.h"
#include "fs/tree/file.h"

#include <stdio.h>

/* In a listing, "." and ".." take the offsets that no sequence number has. */
enum {
    AFTER_DOT = 1,
    AFTER_DOTS = 2
};

/*
 * git puts back the index that it read unless it sees that the file has changed. It must see an
 * edit at once, and not only when the invalidation arrives. The lock is renamed to the index.
 */
static double time_to_cache(const char *name, mode_t mode)
{
    bool is_index = strcmp(name, "index") == 0 || strcmp(name, "index.lock") == 0;
    return is_index && S_ISREG(mode) ? 0 : FOREVER;
}

static void reply_found(fuse_req_t request, const struct tree *tree, const struct inode *inode,
                        double timeout)
{
    struct fuse_entry_param entry;
    describe_entry(fuse_req_userdata(request), tree, inode, &entry);
    entry.entry_timeout = timeout;
    fuse_reply_entry(request, &entry);
}

static void reply_entry(fuse_req_t request, const struct tree *tree, int result,
                        const struct inode *inode, const char *name)
{
    if (result != 0)
        reply_result(request, result);
    else
        reply_found(request, tree, inode, time_to_cache(name, inode->mode));
}

static int find(const struct mount *mount, const struct tree *tree, struct place place,
                struct inode *out)
{
    int r = entry_lookup(tree, place.directory, place.name, out);
    file_id instead = r == 0 ? frame_cross(&mount->frame, out->id) : 0;
    if (r < 0 && place.directory == mount->handles.root.id)
        instead = frame_find_unlisted(&mount->frame, place.name);
    return instead && (r < 0 || instead != out->id) ? inode_get(tree, instead, out) : r;
}

static void op_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    int is_watched = handover_admit(request, parent, name);
    ENTER(request);
    if (inotify_answer_lookup(request, tree, name))
        return;
    struct inode inode;
    int r = (is_watched < 0 ? is_watched : handles_reserve(&mount->handles))
                ?: find(mount, tree, (struct place){id_of(mount, parent), name}, &inode);
    if (r == -ENOENT)
        fuse_reply_entry(request, &(struct fuse_entry_param){.entry_timeout = FOREVER});
    else if (r == 0 && is_watched)
        reply_found(request, tree, &inode, 0);
    else
        reply_entry(request, tree, r, &inode, name);
}

static void op_forget_multi(fuse_req_t request, size_t count, struct fuse_forget_data *forgets)
{
    ENTER(request);
    for (size_t i = 0; i < count; i++)
        handle_forget(&mount->handles, tree, handle_of(&mount->handles, forgets[i].ino),
                      forgets[i].nlookup);
    fuse_reply_none(request);
}

static void op_forget(fuse_req_t request, fuse_ino_t node, uint64_t lookups)
{
    op_forget_multi(request, 1, &(struct fuse_forget_data){node, lookups});
}

/* The entry at a place, or NULL if there is none or no run lives. */
static const struct entry *entry_to_mark(struct mount *mount, const struct tree *tree,
                                         struct place place, struct entry *storage)
{
    return authors_any(volume_authors(mount->volume)) &&
                   entry_find(tree, place.directory, place.name, storage) == 0
               ? storage
               : NULL;
}

/* A new file's entry has the number of its inode. */
static void note_creation(struct mount *mount, writer_id writer, struct place place, file_id id)
{
    struct entry entry;
    entry.directory = place.directory;
    entry.sequence = number_of(id);
    note_effects(mount, writer, (struct write_effects){.changed = id, .added = &entry});
}

static void set_maker(struct new_file *file, fuse_req_t request, const struct tree *tree,
                      fuse_ino_t parent)
{
    owner_set_maker(request, tree, id_of(fuse_req_userdata(request), parent), file);
    file->umask = fuse_req_ctx(request)->umask;
    file->inherits = !S_ISLNK(file->mode);
}

static void make(fuse_req_t request, fuse_ino_t parent, const char *name, struct new_file file)
{
    if (!await_room(request, ENTRY_COST))
        return;
    ENTER_TO_CHANGE(request);
    set_maker(&file, request, tree, parent);
    struct place place = {id_of(mount, parent), name};
    struct inode inode;
    int r = handles_reserve(&mount->handles);
    if (r == 0)
        r = is_self_access(request) ? inotify_pretend_create(tree, place, file.mode, &inode)
                                    : name_create(tree, place, &file, &inode);
    if (r == 0 && !is_self_access(request))
        note_creation(mount, writer, place, inode.id);
    reply_entry(request, tree, r, &inode, name);
}

static void op_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device)
{
    make(request, parent, name, (struct new_file){.mode = mode, .device = device});
}

static void op_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    make(request, parent, name, (struct new_file){.mode = S_IFDIR | mode});
}

static void op_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    make(request, parent, name, (struct new_file){.mode = S_IFLNK | 0777, .target = target});
}

static void make_unnamed(fuse_req_t request, fuse_ino_t parent, struct new_file file)
{
    ENTER(request);
    set_maker(&file, request, tree, parent);
    struct inode inode;
    struct fuse_entry_param entry;
    ino_t serial = 0;
    int r = handles_reserve(&mount->handles)
                ?: name_create_unnamed(tree, id_of(mount, parent), &file, &inode, &serial);
    if (r < 0) {
        reply_result(request, r);
        return;
    }
    describe_entry(mount, tree, &inode, &entry);
    struct handle *handle = handle_of(&mount->handles, entry.ino);
    handle->shown = entry.attr.st_ino = serial;
    handle->unnamed = true;
    fuse_reply_create(request, &entry, &(struct fuse_file_info){.keep_cache = 1});
}

/* For O_TMPFILE alone (newer_requests.c). After ENOSYS the kernel makes other files by mknod. */
static void op_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    (void)file;
    if (strcmp(name, "/") != 0)
        reply_result(request, -ENOSYS);
    else if (await_room(request, ENTRY_COST))
        make_unnamed(request, parent, (struct new_file){.mode = S_IFREG | (mode & ALLPERMS)});
}

static void op_readlink(fuse_req_t request, fuse_ino_t node)
{
    ENTER(request);
    AUTO_BUF struct buf target = {0};
    int r = file_read_link(tree, id_of(mount, node), &target);
    if (r < 0)
        reply_result(request, r);
    else
        fuse_reply_readlink(request, target.data);
}

static int link_unnamed(struct mount *mount, struct tree *tree, struct place place,
                        struct handle *handle, struct inode *out)
{
    TRY(name_link_unnamed(tree, place, handle->id, handle->shown, out));
    handle_move(&mount->handles, handle, out->id);
    handle->unnamed = false;
    return 0;
}

static void op_link(fuse_req_t request, fuse_ino_t node, fuse_ino_t parent, const char *name)
{
    if (!await_room(request, ENTRY_COST))
        return;
    ENTER_TO_CHANGE(request);
    struct place place = {id_of(mount, parent), name};
    struct inode inode;
    struct entry added;
    struct handle *handle = handle_of(&mount->handles, node);
    int r = handle->unnamed ? link_unnamed(mount, tree, place, handle, &inode)
                            : name_link(tree, place, handle->id, &inode);
    if (r == 0)
        note_effects(mount, writer,
                     (struct write_effects){.added = entry_to_mark(mount, tree, place, &added)});
    reply_entry(request, tree, r, &inode, name);
}

/* The kernel handles opens alone, so an orphan is kept until its handle is forgotten. */
static void reply_removed(fuse_req_t request, struct mount *mount, struct tree *tree, int result,
                          struct orphan orphan)
{
    if (result == 0 && orphan.was) {
        struct handle *handle = handle_find(&mount->handles, orphan.was);
        if (handle)
            handle_move(&mount->handles, handle, orphan.now);
        else if (area_of(orphan.now) == AREA_LIMBO)
            inode_purge(tree, orphan.now);
    }
    reply_result(request, result);
}

static void remove_name(fuse_req_t request, fuse_ino_t parent, const char *name, bool directory)
{
    ENTER_TO_CHANGE(request);
    struct place place = {id_of(mount, parent), name};
    struct orphan orphan = {0};
    struct entry removed;
    struct write_effects effects = {.removed = entry_to_mark(mount, tree, place, &removed)};
    int r = is_self_access(request) ? inotify_pretend_remove(mount)
                                    : pins_check(mount, tree, place) ?: frame_check_removal(&mount->frame, tree, place) ?: name_remove(tree, place, directory, &orphan);
    if (r == 0 && !is_self_access(request))
        note_effects(mount, writer, effects);
    reply_removed(request, mount, tree, r, orphan);
}

static void op_unlink(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    remove_name(request, parent, name, false);
}

static void op_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    remove_name(request, parent, name, true);
}

static void follow_crossing(struct mount *mount, writer_id writer, const struct crossing *crossing)
{
    struct entry now = crossing->entry;
    now.directory = id_in_area(now.directory, crossing->to);
    now.id = id_in_area(now.id, crossing->to);
    struct handle *handle = handle_find(&mount->handles, crossing->entry.id);
    if (handle)
        handle_move(&mount->handles, handle, now.id);
    note_effects(mount, writer, (struct write_effects){.moved = &crossing->entry, .added = &now});
}

static int rename_in_frame(struct mount *mount, struct tree *tree, struct place from,
                           struct place to, unsigned flags, struct renaming *out)
{
    TRY(pins_check(mount, tree, from) ?: pins_check(mount, tree, to));
    int moves_joint = TRY(frame_check_move(mount, tree, from, to.directory));
    moves_joint |= TRY(flags == RENAME_EXCHANGE ? frame_check_move(mount, tree, to, from.directory)
                                                : frame_check_removal(&mount->frame, tree, to));
    TRY(name_rename(tree, from, to, flags, out));
    if (moves_joint)
        frame_find_joints(mount, tree);
    return 0;
}

static void op_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
    ENTER_TO_CHANGE(request);
    struct place from = {id_of(mount, parent), name}, to = {id_of(mount, new_parent), new_name};
    struct renaming done = {0};
    struct entry moved, removed, added;
    struct write_effects effects = {.moved = entry_to_mark(mount, tree, from, &moved),
                                    .removed = entry_to_mark(mount, tree, to, &removed)};
    int r = rename_in_frame(mount, tree, from, to, flags, &done);
    effects.added = entry_to_mark(mount, tree, to, &added);
    if (r == 0)
        note_effects(mount, writer, effects);
    for (size_t i = 0; r == 0 && i < done.crossed.count; i++)
        follow_crossing(mount, writer, &done.crossed.items[i]);
    ARRAY_FREE(&done.crossed);
    invalidation_note_rename(mount, parent, name);
    invalidation_note_rename(mount, new_parent, new_name);
    reply_removed(request, mount, tree, r, done.orphan);
}

struct listing {
    fuse_req_t request;
    struct mount *mount;
    const struct tree *tree;
    char *bytes;
    size_t used, size;
};

static bool fits(const struct listing *listing, const char *name)
{
    return fuse_add_direntry_plus(listing->request, NULL, 0, name, NULL, 0) <=
           listing->size - listing->used;
}

static void add_listed(struct listing *listing, const char *name,
                       const struct fuse_entry_param *entry, uint64_t next)
{
    listing->used +=
        fuse_add_direntry_plus(listing->request, listing->bytes + listing->used,
                               listing->size - listing->used, name, entry, (off_t)next);
}

/* An entry whose inode cannot be read is still listed; looking it up gives the error. */
static int list_entry(void *context, const struct entry *entry)
{
    struct listing *listing = context;
    if (!fits(listing, entry->name))
        return 1;
    struct fuse_entry_param described = {.attr = {.st_ino = entry->id, .st_mode = entry->type}};
    struct inode inode;
    if (handles_reserve(&listing->mount->handles) == 0 &&
        inode_get(listing->tree, frame_cross(&listing->mount->frame, entry->id), &inode) == 0)
        describe_entry(listing->mount, listing->tree, &inode, &described);
    described.entry_timeout = time_to_cache(entry->name, entry->type);
    add_listed(listing, entry->name, &described, entry->sequence + 1);
    return 0;
}

static int list(struct listing *listing, const struct handle *directory, uint64_t offset)
{
    struct fuse_entry_param dot = {.attr = {.st_ino = directory->shown, .st_mode = S_IFDIR}};
    if (offset < AFTER_DOT)
        add_listed(listing, ".", &dot, AFTER_DOT);
    if (offset < AFTER_DOTS) {
        struct entry above;
        if (entry_first_link(listing->tree, frame_cross_back(&listing->mount->frame, directory->id),
                             &above) == 0)
            dot.attr.st_ino = serial_of(listing->tree, above.directory);
        add_listed(listing, "..", &dot, AFTER_DOTS);
    }
    return entry_list(listing->tree, directory->id, max_u64(offset, AFTER_DOTS) - 1, list_entry,
                      listing);
}

static void op_readdirplus(fuse_req_t request, fuse_ino_t node, size_t size, off_t offset,
                           struct fuse_file_info *file)
{
    (void)file;
    ENTER(request);
    AUTO_FREE char *bytes = malloc(size);
    struct listing listing = {request, mount, tree, bytes, 0, size};
    int r = bytes ? list(&listing, handle_of(&mount->handles, node), (uint64_t)offset) : -ENOMEM;
    if (r < 0 && listing.used == 0)
        reply_result(request, r);
    else
        fuse_reply_buf(request, bytes, listing.used);
}

void ops_add_names(struct fuse_lowlevel_ops *ops)
{
    ops->lookup = op_lookup;
    ops->forget = op_forget;
    ops->forget_multi = op_forget_multi;
    ops->create = op_create;
    ops->mknod = op_mknod;
    ops->mkdir = op_mkdir;
    ops->symlink = op_symlink;
    ops->readlink = op_readlink;
    ops->link = op_link;
    ops->unlink = op_unlink;
    ops->rmdir = op_rmdir;
    ops->rename = op_rename;
    ops->readdirplus = op_readdirplus;
}
