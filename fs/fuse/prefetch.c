#include "fs/fuse/prefetch.h"

#include "fs/fuse/internal.h"
#include "fs/fuse/read_history.h"

#include <dirent.h>
#include <sys/vfs.h>

#define PIECE (128 * KIB) /* the kernel reads no more for one piece of advice */
#define BYTES_OF_FILE MIB /* its own read-ahead does the rest */
#define BYTES_OF_WINDOW (64 * MIB)
#define LARGE_FILE (32 * KIB)
enum {
    READS_TO_BEGIN = 4,
    WALK_SLACK = 6,     /* directories, links and empty files cause no read */
    HISTORY_SLACK = 32, /* threads and processes overtake each other */
    FIRST_WINDOW = 32,
    LAST_WINDOW = 2048,
    FILES_IN_FLIGHT = 256, /* other requests wait behind their reads */
    NAMES_LISTED = 16384,
    DOT_NAMES = 2,
};

static int find_entry(const struct tree *tree, file_id id, struct entry *out)
{
    struct entry link;
    return entry_first_link(tree, id, &link) ?: entry_find(tree, link.directory, link.name, out);
}

static int take_entry(void *out, const struct entry *entry)
{
    *(struct entry *)out = *entry;
    return 1;
}

/* Moves on to the next entry in a walk that goes into each directory as it meets it. */
static bool walk_on(const struct tree *tree, struct entry *at)
{
    if (S_ISDIR(at->type) && entry_list(tree, at->id, 0, take_entry, at) > 0)
        return true;
    for (int depth = 0; depth < PATH_MAX; depth++) {
        if (entry_list(tree, at->directory, at->sequence, take_entry, at) > 0)
            return true;
        if (find_entry(tree, at->directory, at) < 0)
            break;
    }
    return false;
}

struct walker {
    struct mount *mount;
    struct course *course;
    struct tree tree;
    int root, directory;
    file_id directory_id;
    struct map listed;
    uint64_t files, bytes;
};

static void walker_release(struct walker *walker)
{
    close_fd(&walker->directory);
    tree_release(&walker->tree);
    map_free(&walker->listed);
}

static bool must_stop(const struct walker *walker)
{
    return walker->mount->prefetch.is_paused || walker->bytes > BYTES_OF_WINDOW ||
           walker->files > 2 * (uint64_t)LAST_WINDOW;
}

static void enter_directory(struct walker *walker, file_id id)
{
    if (walker->directory_id == id)
        return;
    close_fd(&walker->directory);
    walker->directory_id = id;
    walker->directory = self_open(walker->mount, walker->root, id, O_RDONLY | O_DIRECTORY);
}

/* A listing spares the lookups of its names. The kernel caches it only once it has seen its end. */
static void list_names(const struct walker *walker, uint64_t count)
{
    char names[16 * KIB] __attribute__((aligned(8)));
    lseek(walker->directory, 0, SEEK_SET);
    for (uint64_t seen = 0; seen < min_u64(count, NAMES_LISTED);) {
        ssize_t size = getdents64(walker->directory, names, sizeof(names));
        if (size <= 0)
            break;
        for (ssize_t at = 0; at < size; seen++)
            at += ((const struct dirent64 *)(names + at))->d_reclen;
    }
}

static void fetch_file(struct walker *walker, const struct entry *entry, uint64_t least_size)
{
    struct inode inode;
    if (!S_ISREG(entry->type) || inode_get(&walker->tree, entry->id, &inode) < 0 ||
        inode.size < least_size)
        return;
    enter_directory(walker, entry->directory);
    AUTO_CLOSE int file = self_open_name(walker->directory, entry->name, O_RDONLY | O_NONBLOCK);
    uint64_t length = file < 0 ? 0 : min_u64(inode.size, BYTES_OF_FILE);
    for (uint64_t offset = 0; offset < length; offset += PIECE)
        posix_fadvise(file, (off_t)offset, PIECE, POSIX_FADV_WILLNEED);
    walker->bytes += length;
    if (++walker->files % FILES_IN_FLIGHT == 0)
        fstatfs(walker->root, &(struct statfs){0}); /* answered after the reads */
}

static int fetch_listed(void *walker, const struct entry *entry)
{
    fetch_file(walker, entry, 1);
    return must_stop(walker);
}

/*
 * A read makes the kernel distrust a file's access time, so the program's stat() would cost the
 * request that its read() was spared. A second listing renews all the attributes at once. It
 * reaches us only because the first stopped short of its end.
 */
static void fetch_directory(struct walker *walker, file_id id)
{
    struct inode inode;
    if (inode_get(&walker->tree, id, &inode) < 0 || !inode.size ||
        map_set(&walker->listed, id, 1) < 0)
        return;
    enter_directory(walker, id);
    list_names(walker, inode.size + DOT_NAMES);
    entry_list(&walker->tree, id, 0, fetch_listed, walker);
    list_names(walker, NAMES_LISTED);
}

/* The program has listed the directories that it is in, so only their large files are worth it. */
static void follow_walk(struct walker *walker)
{
    struct entry *at = &walker->course->entry;
    walker->course->left_behind = at->directory;
    for (int step = 0; step < NAMES_LISTED && !must_stop(walker) && walk_on(&walker->tree, at);
         step++) {
        if (walker->files >= walker->course->window &&
            (S_ISDIR(at->type) || !map_get(&walker->listed, at->directory)))
            break;
        if (S_ISDIR(at->type))
            fetch_directory(walker, at->id);
        else if (!map_get(&walker->listed, at->directory))
            fetch_file(walker, at, LARGE_FILE);
    }
}

static void follow_history(struct walker *walker)
{
    struct course *course = walker->course;
    file_id id;
    for (unsigned count = 0; count < course->window && !must_stop(walker); count++) {
        if (!read_history_next(&walker->tree, &course->position, &id) ||
            find_entry(&walker->tree, id, &course->entry) < 0)
            break;
        file_id directory = course->entry.directory;
        if (!map_get(&walker->listed, directory) && map_set(&walker->listed, directory, 1) == 0) {
            enter_directory(walker, directory);
            list_names(walker, NAMES_LISTED);
        }
        fetch_file(walker, &course->entry, 1);
    }
}

static int fetch_window(struct mount *mount, int root, void *context)
{
    (void)context;
    AUTO(walker_release)
    struct walker walker = {mount, &mount->prefetch.course, .root = root, .directory = -1};
    mount->prefetch.walker = gettid();
    volume_view(mount->volume, &walker.tree);
    if (walker.course->in_walk >= READS_TO_BEGIN)
        follow_walk(&walker);
    else
        follow_history(&walker);
    return 0;
}

static void *walker_main(void *argument)
{
    struct mount *mount = argument;
    self_access_read(mount, fetch_window, NULL);
    mount->prefetch.is_walking = false;
    return NULL;
}

static void start_window(struct mount *mount)
{
    struct prefetch *prefetch = &mount->prefetch;
    unsigned *window = &prefetch->course.window;
    *window = (unsigned)max_u64(FIRST_WINDOW, min_u64(2 * (uint64_t)*window, LAST_WINDOW));
    if (prefetch->has_thread)
        pthread_join(prefetch->thread, NULL);
    prefetch->is_walking = true;
    prefetch->has_thread = pthread_create(&prefetch->thread, NULL, walker_main, mount) == 0;
    if (!prefetch->has_thread)
        prefetch->is_walking = false;
}

/* Leaves `at` on the file in either case. */
static bool comes_next_in_walk(const struct tree *tree, file_id id, struct entry *at)
{
    for (int step = 0; at->id && step < WALK_SLACK && walk_on(tree, at); step++)
        if (at->id == id)
            return true;
    if (find_entry(tree, id, at) < 0)
        at->id = 0;
    return false;
}

void prefetch_note_read(struct mount *mount, pid_t reader, const struct tree *tree, file_id id)
{
    struct prefetch *prefetch = &mount->prefetch;
    struct course *course = &prefetch->course;
    struct inode inode;
    if (reader == prefetch->walker || inode_get(tree, id, &inode) < 0)
        return;
    uint64_t position = read_history_note(&inode);
    GUARD(&prefetch->lock);
    if (prefetch->is_walking || prefetch->is_paused)
        return;
    struct entry link;
    if (course->left_behind && entry_first_link(tree, id, &link) == 0 &&
        link.directory == course->left_behind)
        return;
    course->left_behind = 0;
    bool fits_history = position && position + HISTORY_SLACK > course->position &&
                        position < course->position + HISTORY_SLACK;
    course->in_history = fits_history ? course->in_history + 1 : 0;
    course->in_walk = comes_next_in_walk(tree, id, &course->entry) ? course->in_walk + 1 : 0;
    course->position = position;
    if (course->in_walk >= READS_TO_BEGIN || course->in_history >= READS_TO_BEGIN)
        start_window(mount);
    else if (!course->in_walk && !course->in_history)
        course->window /= 2;
}

void prefetch_pause(struct mount *mount)
{
    struct prefetch *prefetch = &mount->prefetch;
    mutex_lock(&prefetch->lock);
    prefetch->is_paused = true;
    bool has_thread = prefetch->has_thread;
    prefetch->has_thread = false;
    mutex_unlock(&prefetch->lock);
    if (has_thread)
        pthread_join(prefetch->thread, NULL);
}

void prefetch_resume(struct mount *mount)
{
    GUARD(&mount->prefetch.lock);
    mount->prefetch.is_paused = false;
    mount->prefetch.course = (struct course){0};
}
