#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/fuse/internal.h"
#include "fs/tree/file.h"
#include "fs/tree/generated.h"
#include "fs/tree/path.h"

#include <stdio.h>
#include <xxhash.h>

enum {
    UNLISTED_SIZE = NAME_LIMIT + 2
};

/* In the project, it is one byte longer than any file's name may be, so it can hide none. */
static const char *unlisted_name(const struct frame *frame, enum area area, char *out)
{
    static const char *const names[AREA_LIMIT] = {"project", "home", "tmp",
                                                  "root", [AREA_FRAME] = "frame"};
    if (frame->count)
        return names[area];
    int length = snprintf(out, UNLISTED_SIZE, ".snapfs-%s", names[area]);
    memset(out + length, '-', (size_t)(UNLISTED_SIZE - 1 - length));
    out[UNLISTED_SIZE - 1] = '\0';
    return out;
}

/* The joint of an area that lies within another, or NULL. */
static const struct joint *inner_joint(const struct frame *frame, enum area area)
{
    for (size_t i = 1; i < frame->count; i++)
        if (frame->joints[i].area == area)
            return &frame->joints[i];
    return NULL;
}

static bool is_mount_root(const struct frame *frame, enum area area)
{
    return !frame->count && area == AREA_PROJECT;
}

file_id frame_find_unlisted(const struct frame *frame, const char *name)
{
    char unlisted[UNLISTED_SIZE];
    for (enum area area = 0; area < AREA_LIMIT; area++)
        if (area != AREA_LIMBO && !is_mount_root(frame, area) && !inner_joint(frame, area) &&
            strcmp(name, unlisted_name(frame, area, unlisted)) == 0)
            return area_root(area);
    return 0;
}

int frame_area_path(const struct frame *frame, const struct tree *tree, enum area area,
                    struct buf *out)
{
    char unlisted[UNLISTED_SIZE];
    const struct joint *joint = inner_joint(frame, area);
    if (!joint)
        return is_mount_root(frame, area) ? 0
                                          : path_join(out, unlisted_name(frame, area, unlisted));
    if (!joint->covered)
        return -ENOENT;
    return frame_area_path(frame, tree, area_of(joint->covered), out)
               ?: path_of(tree, joint->covered, out);
}

file_id frame_cross(const struct frame *frame, file_id id)
{
    for (size_t i = 1; i < frame->count; i++)
        if (frame->joints[i].covered == id)
            return area_root(frame->joints[i].area);
    return id;
}

file_id frame_cross_back(const struct frame *frame, file_id id)
{
    const struct joint *joint = inner_joint(frame, area_of(id));
    return joint && number_of(id) == ROOT_NUMBER ? joint->covered : id;
}

/* The directory that a name leads to if a joint is at it or below it, or else 0. */
static file_id find_on_way(const struct frame *frame, const struct tree *tree, struct place place)
{
    struct entry entry;
    return map_get(&frame->on_way, place.directory) &&
                   entry_find(tree, place.directory, place.name, &entry) == 0 &&
                   map_get(&frame->on_way, entry.id)
               ? entry.id
               : 0;
}

int frame_check_removal(const struct frame *frame, const struct tree *tree, struct place place)
{
    file_id id = find_on_way(frame, tree, place);
    return id && frame_cross(frame, id) != id ? -EBUSY : 0;
}

static bool holds_joints(const struct mount *mount)
{
    return volume_authors(mount->volume)->exposed;
}

int frame_check_move(const struct mount *mount, const struct tree *tree, struct place place,
                     file_id to)
{
    file_id id = find_on_way(&mount->frame, tree, place);
    if (!id)
        return 0;
    if (frame_cross(&mount->frame, id) != id || holds_joints(mount))
        return -EBUSY;
    return area_of(to) == area_of(id) ? 1 : -EXDEV;
}

/* A joint's path in the area that it lies in. */
static struct tree_path joint_place(const struct frame *frame, const struct joint *joint)
{
    const struct joint *outer = joint - 1;
    while (outer > frame->joints && !path_is_within(joint->path, outer->path))
        outer--;
    const char *rest = joint->path + strlen(outer->path);
    return (struct tree_path){outer->area, rest + (*rest == '/')};
}

/* The directory at a joint's path, or 0. */
static file_id directory_for(const struct frame *frame, const struct tree *tree,
                             const struct joint *joint)
{
    struct inode inode;
    return path_lookup(tree, joint_place(frame, joint), &inode) == 0 && S_ISDIR(inode.mode)
               ? inode.id
               : 0;
}

static bool stays(const struct mount *mount, const struct tree *tree, const struct joint *joint)
{
    struct inode inode;
    return !holds_joints(mount) && joint->covered && inode_get(tree, joint->covered, &inode) == 0 &&
           inode.generation == joint->generation;
}

void frame_find_joints(struct mount *mount, const struct tree *tree)
{
    struct frame *frame = &mount->frame;
    map_free(&frame->on_way);
    for (struct joint *joint = frame->joints + 1; joint < frame->joints + frame->count; joint++) {
        struct inode inode;
        if (!stays(mount, tree, joint))
            joint->covered = directory_for(frame, tree, joint);
        if (joint->covered && inode_get(tree, joint->covered, &inode) == 0)
            joint->generation = inode.generation;
        struct entry at = {.directory = joint->covered};
        while (at.directory && map_set(&frame->on_way, at.directory, 1) == 0 &&
               entry_first_link(tree, at.directory, &at) == 0)
            continue;
    }
}

/* What is in the way came from a snapshot, which keeps it. */
static int force_directories(struct tree *tree, struct tree_path where)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s", where.path));
    struct inode at = {.id = area_root(where.area)};
    for (char *rest = path.data, *name; (name = strsep(&rest, "/"));) {
        struct place place = {at.id, name};
        struct new_file directory = own_file(tree, S_IFDIR | 0755);
        int r = entry_lookup(tree, place.directory, name, &at);
        if (r == 0 && !S_ISDIR(at.mode))
            r = name_remove(tree, place, false, NULL) ?: -ENOENT;
        TRY(r == -ENOENT ? name_create(tree, place, &directory, &at) : r);
    }
    return 0;
}

int frame_mend(const struct mount *mount, struct tree *tree)
{
    const struct frame *frame = &mount->frame;
    bool in_use = holds_joints(mount) || authors_any(volume_authors(mount->volume));
    for (size_t i = 1; in_use && i < frame->count; i++) {
        struct tree_path where = joint_place(frame, &frame->joints[i]);
        if (where.area != AREA_FRAME && !stays(mount, tree, &frame->joints[i]))
            TRY(force_directories(tree, where));
    }
    return 0;
}

static int check_entry(const struct tree *draft, const struct inode *present,
                       const struct frame_entry *entry)
{
    if (present->mode != entry->mode || S_ISDIR(entry->mode))
        return present->mode == entry->mode ? 0 : -EEXIST;
    AUTO_BUF struct buf content = {0};
    TRY(buf_reserve(&content, present->size));
    buf_resize(&content, present->size);
    TRY(file_read(draft, present->id, 0, content.data, content.length));
    return strcmp(buf_text(&content), entry->content) == 0 ? 0 : -EEXIST;
}

static uint64_t give_fixed_time(struct tree_hook *hook, uint64_t key, uint64_t value)
{
    (void)hook;
    return key & HOOK_KEY_NUMBER ? value : GENERATED_ONCE * SECOND;
}

/* A replay has a frame of its own, which must look like the original's. */
static struct tree_hook fixed_time = {.filter = give_fixed_time};

/* Returns -EEXIST if something else is in its place, or in that of a directory above it. */
static int add_entry(struct tree *draft, const struct frame_entry *entry)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s", entry->path + 1));
    struct inode at = {.id = area_root(AREA_PROJECT)};
    draft->hooks = &fixed_time;
    for (char *rest = path.data, *name; (name = strsep(&rest, "/"));) {
        const struct frame_entry *wanted =
            rest ? &(struct frame_entry){.mode = FRAME_DIRECTORY} : entry;
        struct place place = {at.id, name};
        struct new_file file = own_file(draft, wanted->mode);
        file.target = S_ISDIR(wanted->mode) ? NULL : wanted->content;
        int r = entry_lookup(draft, place.directory, name, &at);
        TRY(r == -ENOENT ? name_create(draft, place, &file, &at)
                         : r ?: check_entry(draft, &at, wanted));
    }
    return 0;
}

static int draft_bare(const struct frame *frame, struct pool *pool, struct tree *out)
{
    struct inode lobby;
    tree_open(pool, NULL, out);
    out->hooks = &fixed_time;
    TRY(inode_make_root(out, AREA_PROJECT, 0555)
            ?: inode_get(out, area_root(AREA_PROJECT), &lobby));
    lobby.id = id_in_area(FRAME_LOBBY, AREA_PROJECT);
    lobby.mode = S_IFDIR | 0700;
    TRY(inode_put(out, &lobby));
    for (const struct joint *joint = frame->joints + 1; joint < frame->joints + frame->count;
         joint++)
        if (joint_place(frame, joint).area == AREA_FRAME)
            TRY(add_entry(out, &(struct frame_entry){FRAME_DIRECTORY, joint->path, ""}));
    return 0;
}

static int install(void *draft, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    btree_release(&tree->areas[AREA_FRAME]);
    btree_clone(&((const struct tree *)draft)->areas[AREA_PROJECT], &tree->areas[AREA_FRAME]);
    return 0;
}

static int add_joint(struct frame *frame, enum area area, const char *path)
{
    struct joint *joint = &frame->joints[frame->count++];
    *joint = (struct joint){.area = area, .path = strdup(path)};
    return joint->path ? 0 : -ENOMEM;
}

int frame_init(struct mount *mount, struct tree *tree, const struct area_paths *paths)
{
    struct frame *frame = &mount->frame;
    if (strcmp(paths->items[0].path, "/") != 0)
        TRY(add_joint(frame, AREA_FRAME, "/"));
    for (size_t i = 0; i < paths->count; i++)
        TRY(add_joint(frame, paths->items[i].area, paths->items[i].path));
    TRY(draft_bare(frame, tree->pool, &frame->draft) ?: install(&frame->draft, tree, NULL));
    frame_find_joints(mount, tree);
    return 0;
}

void frame_release(struct frame *frame, struct tree *tree)
{
    while (frame->count)
        free(frame->joints[--frame->count].path);
    map_free(&frame->on_way);
    tree_release(&frame->draft);
    btree_release(&tree->areas[AREA_FRAME]);
}

bool mount_is_framed(const struct mount *mount)
{
    return mount->frame.count;
}

bool mount_is_in_order(const struct mount *mount)
{
    const struct frame *frame = &mount->frame;
    LOCKED_TREE(tree, mount->volume);
    for (size_t i = 1; i < frame->count; i++)
        if (frame->joints[i].covered != directory_for(frame, tree, &frame->joints[i]))
            return false;
    return true;
}

bool mount_shows(const struct mount *mount, const struct area_paths *paths)
{
    const struct frame *frame = &mount->frame;
    size_t first = frame->joints[0].area == AREA_FRAME;
    bool same = frame->count && frame->count == first + paths->count &&
                memcmp(&mount->users, &paths->users, sizeof(paths->users)) == 0;
    for (size_t i = 0; same && i < paths->count; i++)
        same = frame->joints[first + i].area == paths->items[i].area &&
               strcmp(frame->joints[first + i].path, paths->items[i].path) == 0;
    return same && mount_is_in_order(mount);
}

static uint64_t hash_entries(const struct frame_entries *entries)
{
    uint64_t hash = 0;
    ARRAY_EACH (entry, entries) {
        hash = XXH3_64bits_withSeed(entry->path, strlen(entry->path), hash + entry->mode);
        hash = XXH3_64bits_withSeed(entry->content, strlen(entry->content), hash);
    }
    return hash;
}

/* The kernel need not be told if it has seen nothing but the lobby, as before the first run. */
static bool install_unseen(struct mount *mount, struct tree *draft)
{
    LOCKED_TREE(tree, mount->volume);
    if (handle_find(&mount->handles, area_root(AREA_FRAME)))
        return false;
    install(draft, tree, NULL);
    frame_find_joints(mount, tree);
    return true;
}

int mount_fill_frame(struct mount *mount, const struct frame_entries *entries, bool keeps_others)
{
    struct frame *frame = &mount->frame;
    uint64_t hash = hash_entries(entries);
    if (hash == frame->contents)
        return 0;
    AUTO_TREE struct tree draft = {0};
    if (keeps_others)
        tree_clone(&frame->draft, &draft);
    else
        TRY(draft_bare(frame, frame->draft.pool, &draft));
    ARRAY_EACH (entry, entries)
        TRY(add_entry(&draft, entry));
    if (keeps_others && draft.next_number == frame->draft.next_number)
        return 0;
    if (!install_unseen(mount, &draft))
        TRY(mount_edit(mount, IF_FULL_GO_ON, install, &draft, &(struct tree_state){0}));
    tree_release(&frame->draft);
    tree_clone(&draft, &frame->draft);
    frame->contents = keeps_others ? 0 : hash;
    return 0;
}
