/*
 * A request names its thread, and /proc names that thread's user namespace. Pages that were written
 * through a mapping come with no thread, so their file's users are looked for. None of this is done
 * while no run lives, or under the volume's lock.
 */
#include "fs/base/clock.h"
#include "fs/fuse/internal.h"

#define THREAD_CACHE_TIME                                                    \
    (250 * MILLISECOND)   /* less than the kernel takes to give out every id \
                           */
#define FILE_LASTS SECOND /* at most */
enum {
    SEARCH_SHARE = 50 /* a search's result is trusted for this many times its duration */
};

static bool recall_thread(struct writers *writers, pid_t id, int64_t now, writer_id *out)
{
    GUARD(&writers->lock);
    const struct known_thread *known = &writers->threads[id % WRITERS_REMEMBERED];
    *out = known->writer;
    return known->id == id && now - known->since < THREAD_CACHE_TIME;
}

static writer_id find_writer(fuse_req_t request,
                             writer_id (*look_up)(struct authors *authors, pid_t thread))
{
    ASSERT(!holds_rank(LOCK_VOLUME));
    struct mount *mount = fuse_req_userdata(request);
    pid_t id = fuse_req_ctx(request)->pid;
    writer_id writer;
    if (id <= 0 || !authors_any(volume_authors(mount->volume)))
        return WRITER_NOBODY;
    int64_t now = clock_coarse();
    if (recall_thread(&mount->writers, id, now, &writer))
        return writer;
    writer = look_up(volume_authors(mount->volume), id);
    GUARD(&mount->writers.lock);
    mount->writers.threads[id % WRITERS_REMEMBERED] = (struct known_thread){id, writer, now};
    return writer;
}

writer_id writer_of(fuse_req_t request)
{
    return find_writer(request, procfs_writer);
}

writer_id writer_of_direct(fuse_req_t request)
{
    return find_writer(request, procfs_writer_timed);
}

static struct known_file *file_slot(struct writers *writers, file_id id)
{
    return &writers->files[number_of(id) % WRITERS_REMEMBERED];
}

static void remember_file(struct mount *mount, struct known_file known)
{
    known.arrivals = volume_authors(mount->volume)->arrivals;
    GUARD(&mount->writers.lock);
    *file_slot(&mount->writers, known.id) = known;
}

void writers_note_sizing(fuse_req_t request, writer_id writer, file_id id)
{
    ASSERT(holds_rank(LOCK_VOLUME));
    remember_file(fuse_req_userdata(request),
                  (struct known_file){.id = id,
                                      .sized_by = fuse_req_ctx(request)->pid,
                                      .sizer = writer,
                                      .until = clock_steady() + FILE_LASTS});
}

static struct known_file recall_file(struct mount *mount, fuse_ino_t node, ino_t *shown)
{
    LOCKED_TREE(tree, mount->volume);
    const struct handle *handle = handle_of(&mount->handles, node);
    *shown = handle->shown;
    GUARD(&mount->writers.lock);
    const struct known_file *known = file_slot(&mount->writers, handle->id);
    return known->id == handle->id && clock_steady() < known->until &&
                   known->arrivals == volume_authors(mount->volume)->arrivals
               ? *known
               : (struct known_file){.id = handle->id};
}

static int64_t trusted_until(int64_t started)
{
    int64_t now = clock_steady();
    return now + (int64_t)min_u64((uint64_t)(now - started) * SEARCH_SHARE, FILE_LASTS);
}

static struct openers recall_openers(struct writers *writers, unsigned arrivals)
{
    GUARD(&writers->lock);
    const struct openers *known = &writers->openers;
    return clock_steady() < known->until && known->arrivals == arrivals ? *known
                                                                        : (struct openers){0};
}

static void remember_openers(struct writers *writers, struct openers openers)
{
    GUARD(&writers->lock);
    writers->openers = openers;
}

struct mappers writers_of_pages(struct mount *mount, fuse_ino_t node)
{
    ASSERT(!holds_rank(LOCK_VOLUME));
    struct authors *authors = volume_authors(mount->volume);
    writer_id sole = authors_any(authors) ? authors_sole_writer(authors) : WRITER_NOBODY;
    if (sole != WRITER_UNKNOWN)
        return (struct mappers){{sole}, 1};
    ino_t shown;
    struct known_file known = recall_file(mount, node, &shown);
    if (known.mappers.count)
        return known.mappers;
    int64_t started = clock_steady();
    unsigned arrivals = authors->arrivals;
    struct openers openers = recall_openers(&mount->writers, arrivals);
    known.mappers = procfs_mappers(authors, mount, shown, known.sized_by, &openers);
    if (!known.mappers.count)
        known.mappers = (struct mappers){{known.sized_by ? known.sizer : WRITER_UNKNOWN}, 1};
    known.until = trusted_until(started);
    if (openers.count && !openers.until) {
        openers.until = known.until;
        openers.arrivals = arrivals;
        remember_openers(&mount->writers, openers);
    }
    remember_file(mount, known);
    return known.mappers;
}
