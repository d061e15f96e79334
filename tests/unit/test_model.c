/*
 * Random operations are applied to a tree and to a plain directory, which must give the same errors
 * and end up alike. For the directory, a snapshot, a fork and a restore are each a `cp -a`.
 */
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "fs/merge/graft.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"
#include "tests/unit/fixture.h"

#include <fcntl.h>
#include <stdio.h>

TestSuite(model, .init = fixture_start, .fini = fixture_stop);

enum {
    WORKSPACES = 2,
    SNAPSHOTS = 3,
    SPAN = 3 * OBJECT_MAX,
    LARGEST = 4 * SPAN
};

/* One state, both ways. */
struct pair {
    struct tree tree;
    char path[96];
    int fd;
};

/* A path whose parent is a directory. */
struct spot {
    struct buf path;
    struct place place;
    struct inode inode; /* all zeroes if nothing is there */
};

#define AUTO_SPOT AUTO(spot_release)

static void spot_release(struct spot *spot)
{
    buf_free(&spot->path);
}

static void pick(const struct pair *pair, struct spot *out)
{
    static const char *const names[] = {"a", "b", "c", "dd", "\xff e"};
    *out = (struct spot){.inode.id = area_root(AREA_PROJECT)};
    do {
        out->place = (struct place){out->inode.id, names[below(COUNT_OF(names))]};
        MUST(path_join(&out->path, out->place.name));
        if (entry_lookup(&pair->tree, out->place.directory, out->place.name, &out->inode) < 0)
            out->inode = (struct inode){0};
    } while (S_ISDIR(out->inode.mode) && below(3));
}

/* Gives the directory's file, open, or -1 if no regular file turned up. */
static int pick_file(const struct pair *pair, file_id *out)
{
    for (int tries = 0; tries < 8; tries++) {
        AUTO_SPOT struct spot spot;
        pick(pair, &spot);
        *out = spot.inode.id;
        if (S_ISREG(spot.inode.mode))
            return MUST(openat(pair->fd, spot.path.data, O_RDWR | O_CLOEXEC));
    }
    return -1;
}

static int outcome(int result)
{
    return result < 0 ? last_error() : 0;
}

#define AGREE(ours, theirs)                                                     \
    do {                                                                        \
        int expected_ = outcome(theirs), got_ = (ours);                         \
        CHECK(got_ == expected_, "%s gave %d, not %d", #ours, got_, expected_); \
    } while (0)

static void do_create(struct pair *pair)
{
    AUTO_SPOT struct spot spot;
    pick(pair, &spot);
    const char *path = spot.path.data;
    mode_t type =
        (mode_t[]){S_IFREG, S_IFREG, S_IFREG, S_IFDIR, S_IFDIR, S_IFLNK, S_IFIFO}[below(7)];
    struct new_file file =
        own_file(&pair->tree, type | (type == S_IFLNK ? 0777 : 0700 | (mode_t)below(0100)));
    file.target = type == S_IFLNK ? path : NULL;
    AGREE(name_create(&pair->tree, spot.place, &file, &spot.inode),
          type == S_IFDIR   ? mkdirat(pair->fd, path, file.mode)
          : type == S_IFLNK ? symlinkat(path, pair->fd, path)
                            : mknodat(pair->fd, path, file.mode, 0));
}

static void do_remove(struct pair *pair)
{
    AUTO_SPOT struct spot spot;
    pick(pair, &spot);
    bool directory = below(2);
    AGREE(name_remove(&pair->tree, spot.place, directory, NULL),
          unlinkat(pair->fd, spot.path.data, directory ? AT_REMOVEDIR : 0));
}

static void do_rename(struct pair *pair)
{
    AUTO_SPOT struct spot from, to;
    pick(pair, &from);
    pick(pair, &to);
    unsigned flags = (unsigned[]){0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE}[below(4)];
    int expected = outcome(renameat2(pair->fd, from.path.data, pair->fd, to.path.data, flags));
    /* Onto an ancestor, a file is refused for two reasons, and either will do. */
    int got = name_rename(&pair->tree, from.place, to.place, flags, NULL);
    CHECK(got == expected || (got == -EISDIR && expected == -ENOTEMPTY), "%s to %s: %d, not %d",
          from.path.data, to.path.data, got, expected);
}

static void do_link(struct pair *pair)
{
    AUTO_SPOT struct spot from, to;
    pick(pair, &from);
    pick(pair, &to);
    if (from.inode.id)
        AGREE(name_link(&pair->tree, to.place, from.inode.id, &to.inode),
              linkat(pair->fd, from.path.data, pair->fd, to.path.data, 0));
}

/* Often just beside the edge of a window. */
static uint64_t some_offset(void)
{
    return below(2) ? below(SPAN) : (1 + below(2)) * WINDOW + below(5) - 2;
}

static void do_write(struct pair *pair)
{
    static char bytes[SPAN];
    file_id id;
    AUTO_CLOSE int fd = pick_file(pair, &id);
    uint64_t offset = some_offset(), gap = below(2) * below(20);
    for (uint64_t count = below(4) ? 1 : 40, i = 0; fd >= 0 && i < count; i++) {
        size_t length = 1 + below(count > 1 || below(2) ? 100 : SPAN);
        fill_random(bytes, length);
        MUST(pwrite_all(fd, bytes, length, offset));
        MUST(file_write(&pair->tree, id, offset, bytes, length));
        offset += length + gap;
    }
}

static void do_resize(struct pair *pair)
{
    file_id id;
    AUTO_CLOSE int fd = pick_file(pair, &id);
    uint64_t offset = some_offset(), length = 1 + below(below(2) ? 100 : SPAN);
    int mode = below(2) ? FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE : 0;
    if (fd >= 0 && below(2))
        AGREE(file_truncate(&pair->tree, id, offset), ftruncate(fd, (off_t)offset));
    else if (fd >= 0)
        AGREE(file_allocate(&pair->tree, id, mode, offset, length),
              fallocate(fd, mode, (off_t)offset, (off_t)length));
}

static void do_share(struct pair *pair)
{
    static char bytes[SPAN];
    file_id from, to;
    AUTO_CLOSE int from_fd = pick_file(pair, &from), to_fd = pick_file(pair, &to);
    if (from_fd < 0 || to_fd < 0)
        return;
    struct file_range source = {&pair->tree, from, some_offset(), below(SPAN)};
    uint64_t offset = some_offset();
    size_t length = (size_t)MUST(pread_full(from_fd, bytes, source.length, source.offset));
    MUST(pwrite_all(to_fd, bytes, length, offset));
    MUST(file_share(&pair->tree, to, offset, &source));
    CHECK(source.length == length, "shared %zu bytes", length);
}

static int add_length(void *total, const struct extent *extent)
{
    *(uint64_t *)total += extent->length;
    return 0;
}

static int count_name(void *count, const struct entry *entry)
{
    (void)entry;
    ++*(uint32_t *)count;
    return 0;
}

static void compare_content(const struct pair *pair, const char *path, const struct inode *inode)
{
    static char ours[LARGEST], theirs[LARGEST];
    AUTO_CLOSE int fd =
        S_ISREG(inode->mode) ? MUST(openat(pair->fd, path, O_RDONLY | O_CLOEXEC)) : -1;
    ssize_t length = MUST(fd >= 0 ? read_full(fd, theirs, LARGEST)
                                  : readlinkat(pair->fd, path, theirs, LARGEST));
    CHECK(file_read(&pair->tree, inode->id, 0, ours, LARGEST) == length &&
              memcmp(ours, theirs, (size_t)length) == 0,
          "%s", path);
    uint64_t allocated = 0;
    MUST(extent_scan(&pair->tree, inode->id, 0, add_length, &allocated));
    CHECK(allocated == inode->allocated, "%s", path);
}

static void compare(const struct pair *pair, struct buf *path)
{
    struct inode inode = inode_at(&pair->tree, buf_text(path));
    const char *name = path->length ? path->data : ".";
    struct stat status;
    uint32_t names_of_it = 0, subdirectories = 0;
    MUST(fstatat(pair->fd, name, &status, AT_SYMLINK_NOFOLLOW));
    MUST(entry_list_links(&pair->tree, inode.id, count_name, &names_of_it));
    CHECK(inode.mode == status.st_mode, "%s", name);
    if (S_ISREG(inode.mode) || S_ISLNK(inode.mode))
        compare_content(pair, name, &inode);
    if (!S_ISDIR(inode.mode)) {
        CHECK(inode.links == names_of_it && inode.links == status.st_nlink, "%s", name);
        return;
    }
    AUTO_CLOSE int fd = MUST(openat(pair->fd, name, O_RDONLY | O_CLOEXEC));
    AUTO_STRINGS struct strings ours = {0}, theirs = {0};
    MUST(entry_names(&pair->tree, inode.id, &ours));
    MUST(list_directory(fd, &theirs));
    CHECK(ours.count == theirs.count && inode.size == strings_count(&ours), "%s", name);
    size_t length = path->length;
    ARRAY_EACH (child, &ours) {
        MUST(path_join(path, *child));
        compare(pair, path);
        subdirectories += S_ISDIR(inode_at(&pair->tree, path->data).mode);
        buf_resize(path, length);
    }
    CHECK(inode.links == 2 + subdirectories, "%s", buf_text(path));
}

static void verify(const struct pair *pair)
{
    AUTO_BUF struct buf path = {0};
    compare(pair, &path);
}

static void pair_release(struct pair *pair)
{
    tree_release(&pair->tree);
    close_fd(&pair->fd);
    MUST(remove_tree(AT_FDCWD, pair->path));
}

/* Grafting all that differs must give the other state. */
static void check_graft(const struct pair *from, const struct pair *wanted)
{
    struct pair grafted = *wanted;
    tree_clone(&from->tree, &grafted.tree);
    AUTO_GRAFT struct graft graft = {.tree = &grafted.tree, .source = &wanted->tree};
    MUST(graft_subtree(&graft, in_project("")));
    MUST(graft_finish(&graft));
    verify(&grafted);
    CHECK(diff_all_areas(&grafted.tree, &wanted->tree, DIFF_CONTENT, diff_stop_at_first, NULL) == 0,
          "after a graft");
    tree_release(&grafted.tree);
}

/* A restore goes on with its own generation and counter; a snapshot or a fork starts afresh. */
static void copy_pair(struct pair *from, struct pair *to, bool restore)
{
    verify(from);
    verify(to);
    struct tree_state state;
    MUST(tree_seal(&from->tree, &state));
    tree_settle(&from->tree);
    check_graft(to, from);
    pair_release(to);
    if (restore)
        tree_reset(&to->tree, &state);
    else
        tree_open(fixture.pool, &state, &to->tree);
    AUTO_BUF struct buf complaint = {0};
    CHECK(process_run((char *[]){"cp", "-a", from->path, to->path, NULL}, environ, -1,
                      &complaint) == 0,
          "%s", buf_text(&complaint));
    to->fd = MUST(open(to->path, O_RDONLY | O_CLOEXEC));
}

static void run_model(uint64_t seed)
{
    static void (*const operations[])(struct pair *) = {do_create, do_create, do_create, do_remove,
                                                        do_rename, do_link,   do_write,  do_write,
                                                        do_resize, do_share};
    struct pair pairs[WORKSPACES + SNAPSHOTS];
    seed_random(seed);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        snprintf(pairs[i].path, sizeof(pairs[i].path), "%s/%zu", fixture.directory, i);
        MUST(mkdir(pairs[i].path, 0755));
        pairs[i].fd = MUST(open(pairs[i].path, O_RDONLY | O_CLOEXEC));
        make_tree(&pairs[i].tree);
    }
    for (unsigned step = 0; step < 1000; step++) {
        size_t which = below(WORKSPACES);
        struct pair *live = &pairs[which], *snapshot = &pairs[WORKSPACES + below(SNAPSHOTS)];
        uint64_t dice = below(200);
        if (dice < 2)
            copy_pair(live, snapshot, false);
        else if (dice == 2)
            copy_pair(snapshot, live, true);
        else if (dice == 3)
            copy_pair(live, &pairs[(which + 1) % WORKSPACES], false);
        else
            operations[below(COUNT_OF(operations))](live);
    }
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        verify(&pairs[i]);
        pair_release(&pairs[i]);
    }
}

Test(model, a_tree_behaves_as_a_directory_through_snapshots_forks_and_restores)
{
    umask(0);
    for (uint64_t seed = 1; seed <= rounds(8); seed++)
        run_model(seed << 40);
}
