#include "snapd/sandbox/sandbox_config.h"

#include "fs/base/io.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A bind mount keeps showing a file that has been replaced, as ldconfig replaces its cache. */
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

int sandbox_config_make(const struct view *view, const struct limits *limits,
                        struct sandbox_config *out)
{
    out->limits = *limits;
    out->has_users = view->users;
    out->host_network = view->host_network;
    out->filter = (view_is_roots(view) ? FILTER_FOR_ROOT : 0) | (view->nested ? FILTER_NESTED : 0);
    TRY(strings_add_all(&out->shown, view->devices));
    ARRAY_EACH (host_mount, view->host_mounts)
        TRY(host_mount->kind == HOST_MOUNT_HIDDEN
                ? 0
                : strings_add(&out->shown, host_mount_source(host_mount)));
    return view_mount_plan(view, &out->mount_plan) ?: view_options(view, &out->options);
}

int sandbox_config_stat_sources(struct sandbox_config *config)
{
    AUTO_BUF struct buf table = {0};
    if (config->sources.length || !config->shown.count)
        return 0;
    TRY(read_file(AT_FDCWD, "/proc/self/mountinfo", &table));
    ARRAY_EACH (path, &config->shown)
        TRY(add_source(&config->sources, *path)
                ?: add_mounts_below(&config->sources, buf_text(&table), *path));
    return 0;
}

bool sandbox_config_equal(const struct sandbox_config *a, const struct sandbox_config *b)
{
    return buf_equal(&a->mount_plan, &b->mount_plan) && buf_equal(&a->options, &b->options) &&
           buf_equal(&a->sources, &b->sources) && limits_equal(&a->limits, &b->limits) &&
           a->host_network == b->host_network && a->filter == b->filter;
}

void sandbox_config_release(struct sandbox_config *config)
{
    buf_free(&config->mount_plan);
    buf_free(&config->options);
    strings_free(&config->shown);
    buf_free(&config->sources);
}
