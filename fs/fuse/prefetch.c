#include "fs/fuse/prefetch.h"

#include "fs/fuse/internal.h"
#include "fs/fuse/read_history.h"

#include <dirent.h>
#include <sys/vfs.h>

#define PIECE (128 * KIB) /* the kernel reads no more for one piece of advice */
#define BYTES_OF_FILE MIB /* its own read-ahead does the rest */
#define BYTES_OF_WINDOW (64 * MIB)
enum {
    READS_TO_BEGIN = 4,
    WALK_SLACK = 6,     /* directories, links and empty files cause no read */
    HISTORY_SLACK = 32, /* threads and processes overtake each other */
    FIRST_WINDOW = 32,
    LAST_WINDOW = 2048,
    FILES_IN_FLIGHT = 64, /* other requests wait behind their reads */
    LISTING_PIECES = 32,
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
    struct tree tree;
    int root, directory;
    file_id directory_id;
    struct map listed;
    uint64_t bytes;
};

static void walker_release(struct walker *walker)
{
    close_fd(&walker->directory);
    tree_release(&walker->tree);
    map_free(&walker->listed);
}

/* One listing spares the lookups of all its names. */
static void enter_directory(struct walker *walker, file_id id)
{
    if (walker->directory_id == id)
        return;
    close_fd(&walker->directory);
    walker->directory_id = id;
    walker->directory = self_open(walker->mount, walker->root, id, O_RDONLY | O_DIRECTORY);
    if (map_get(&walker->listed, id) || map_set(&walker->listed, id, 1) < 0)
        return;
    char names[16 * KIB];
    for (int i = 0; i < LISTING_PIECES; i++)
        if (getdents64(walker->directory, names, sizeof(names)) <= 0)
            break;
}

static void fetch(struct walker *walker, const struct entry *entry)
{
    struct inode inode;
    if (inode_get(&walker->tree, entry->id, &inode) < 0 || !inode.size ||
        !(S_ISDIR(inode.mode) || S_ISREG(inode.mode)))
        return;
    enter_directory(walker, S_ISDIR(inode.mode) ? entry->id : entry->directory);
    if (S_ISDIR(inode.mode))
        return;
    AUTO_CLOSE int file = self_open_name(walker->directory, entry->name, O_RDONLY | O_NONBLOCK);
    uint64_t length = file < 0 ? 0 : min_u64(inode.size, BYTES_OF_FILE);
    for (uint64_t offset = 0; offset < length; offset += PIECE)
        posix_fadvise(file, (off_t)offset, PIECE, POSIX_FADV_WILLNEED);
    walker->bytes += length;
}

static bool follow(const struct tree *tree, struct course *course)
{
    file_id id;
    if (course->in_walk >= READS_TO_BEGIN)
        return walk_on(tree, &course->entry);
    return read_history_next(tree, &course->position, &id) &&
           find_entry(tree, id, &course->entry) == 0;
}

static int fetch_window(struct mount *mount, int root, void *context)
{
    (void)context;
    struct prefetch *prefetch = &mount->prefetch;
    AUTO(walker_release) struct walker walker = {mount, .root = root, .directory = -1};
    prefetch->walker = gettid();
    volume_view(mount->volume, &walker.tree);
    for (unsigned count = 1; count <= prefetch->course.window; count++) {
        if (prefetch->is_paused || walker.bytes > BYTES_OF_WINDOW ||
            !follow(&walker.tree, &prefetch->course))
            break;
        fetch(&walker, &prefetch->course.entry);
        if (count % FILES_IN_FLIGHT == 0)
            fstatfs(root, &(struct statfs){0}); /* answered after the reads */
    }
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
