#include "snapd/sandbox/frame.h"

#include "fs/base/io.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A mount goes on showing a file that has been replaced, as ldconfig replaces its cache. */
static int add_source(struct buf *sources, const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    uint64_t identity[] = {status.st_dev, status.st_ino, (uint64_t)status.st_ctim.tv_sec,
                           (uint64_t)status.st_ctim.tv_nsec};
    return buf_add(sources, identity, sizeof(identity));
}

/* Adds the lines of the table of mounts that name something below the path. */
static int add_mounts_below(struct buf *sources, const char *table, const char *path)
{
    AUTO_BUF struct buf field = {0};
    TRY(buf_add(&field, " ", 1));
    for (; *path; path++)
        TRY(strchr(" \t\n\\", *path) ? buf_printf(&field, "\\%03o", *path)
                                     : buf_add(&field, path, 1));
    TRY(buf_add(&field, "/", 1));
    for (const char *found = table; (found = strstr(found, field.data));
         found += strcspn(found, "\n")) {
        const char *line = memrchr(table, '\n', (size_t)(found - table)) ?: table;
        TRY(buf_add(sources, line, (size_t)(found - line) + strcspn(found, "\n")));
    }
    return 0;
}

int frame_make(const struct view *view, const struct limits *limits, struct frame *out)
{
    out->limits = *limits;
    out->host_network = view->host_network;
    out->for_root = view_is_roots(view);
    BUF_EACH (struct sight, sight, view->sights)
        TRY(sight->kind == SIGHT_HIDDEN ? 0 : strings_add(&out->shown, sight->path));
    return view_blueprint(view, &out->blueprint) ?: view_options(view, &out->options);
}

int frame_survey(struct frame *frame)
{
    AUTO_BUF struct buf table = {0};
    if (frame->sources.length || !frame->shown.length)
        return 0;
    TRY(read_file(AT_FDCWD, "/proc/self/mountinfo", &table));
    BUF_EACH (char *, path, &frame->shown)
        TRY(add_source(&frame->sources, *path)
                ?: add_mounts_below(&frame->sources, buf_text(&table), *path));
    return 0;
}

bool frame_equal(const struct frame *a, const struct frame *b)
{
    return buf_equal(&a->blueprint, &b->blueprint) && buf_equal(&a->options, &b->options) &&
           buf_equal(&a->sources, &b->sources) &&
           memcmp(&a->limits, &b->limits, sizeof(a->limits)) == 0 &&
           a->host_network == b->host_network && a->for_root == b->for_root;
}

void frame_release(struct frame *frame)
{
    buf_free(&frame->blueprint);
    buf_free(&frame->options);
    strings_free(&frame->shown);
    buf_free(&frame->sources);
}
