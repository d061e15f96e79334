#include "snapd/images/cache.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/log.h"
#include "fs/image/layer_cache.h"
#include "snapd/catalog/catalog.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define STALE_AFTER (SECOND * 3600 * 24 * 7)

static int locate(const struct daemon *daemon, struct buf *out)
{
    return buf_printf(out, "%s/images", daemon->path);
}

static int lock_directory(struct image_cache *cache, int how)
{
    cache->lock = open(cache->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return cache->lock < 0 || flock(cache->lock, how) < 0 ? last_error() : 0;
}

int image_cache_open(const struct caller *caller, struct image_cache *out)
{
    TRY(locate(caller->daemon, &out->path));
    TRY(buf_printf(&out->work, "%s/work-%s", out->path.data, id_random().text));
    int r = make_directories(out->path.data, 0700)
                ?: lock_directory(out, LOCK_SH) ?: make_directories(out->work.data, 0700);
    return r < 0 ? FAIL_ERRNO(caller->error, r, "cannot write to %s", out->path.data) : 0;
}

void image_cache_close(struct image_cache *cache)
{
    if (cache->work.length)
        remove_tree(AT_FDCWD, cache->work.data);
    close_fd(&cache->lock);
    buf_free(&cache->path);
    buf_free(&cache->work);
}

int image_cache_enter(const struct tool *buildah, struct strings *argv)
{
    return geteuid() == 0
               ? 0
               : strings_add_array(argv, STRING_LIST(buildah->program.data, "unshare", "--"));
}

/* A colon in the path would start a tag. */
int image_cache_name_layout(const struct image_cache *cache, struct tool *tool, struct buf *out)
{
    tool->directory = strchr(cache->work.data, ':') ? cache->work.data : NULL;
    return buf_printf(out, "oci:%s", tool->directory ? "." : cache->work.data);
}

/* Runs a command on the directory, with the daemon's own variables. */
static int run_over(struct daemon *daemon, const char *path, const char *const *command,
                    struct buf *output)
{
    struct error ignored = {0};
    struct caller caller = {.daemon = daemon, .error = &ignored};
    AUTO_TOOL struct tool tool = {.caller = &caller};
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUF struct buf storage = {0};
    TRY(buf_printf(&storage, "%s/" CACHE_BUILDAH, path));
    if (access(storage.data, F_OK) == 0 && tool_find(&caller, PROGRAM_BUILDAH, NULL, &tool) == 0)
        TRY(image_cache_enter(&tool, &argv));
    TRY(strings_add_array(&argv, command));
    int status = TRY(tool_run(&tool, &argv, output));
    if (status)
        log_line("%s failed in %s: %s", *command, path, tool_complaint(&tool));
    return 0;
}

static bool is_empty(const char *path)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    return directory < 0 || (list_directory(directory, &names) == 0 && !names.count);
}

uint64_t image_cache_size(struct daemon *daemon)
{
    AUTO_BUF struct buf path = {0}, printed = {0};
    if (locate(daemon, &path) == 0 && !is_empty(path.data))
        run_over(daemon, path.data, STRING_LIST("du", "-sxB1", path.data), &printed);
    return strtoull(buf_text(&printed), NULL, 10);
}

/* Each import makes and removes its own directory there. */
bool image_cache_is_stale(const struct daemon *daemon)
{
    AUTO_BUF struct buf path = {0};
    struct stat status;
    return locate(daemon, &path) < 0 || stat(path.data, &status) < 0 ||
           clock_wall() - status.st_mtime * SECOND > STALE_AFTER;
}

int image_cache_clear(struct daemon *daemon, json_int_t *freed)
{
    AUTO_IMAGE_CACHE struct image_cache cache = IMAGE_CACHE_INIT;
    TRY(locate(daemon, &cache.path));
    int r = lock_directory(&cache, LOCK_EX | LOCK_NB);
    if (r == -EWOULDBLOCK)
        return 0;
    uint64_t before = image_cache_size(daemon);
    if (before)
        TRY(run_over(daemon, cache.path.data,
                     STRING_LIST("find", cache.path.data, "-xdev", "-mindepth", "1", "-delete"),
                     NULL));
    *freed += (json_int_t)(before - min_u64(before, image_cache_size(daemon)));
    return layer_cache_clear(daemon->store);
}
