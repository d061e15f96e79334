#include "snapd/remote/remote.h"

#include "fs/base/clock.h"
#include "snapd/core/hostpath.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define S3_SCHEME "s3://"
#define FORMAT_TEXT "snapfs remote 1\n"
#define PAUSE_STEP (50 * MILLISECOND)

static int explain(const struct remote *remote, int result, const char *verb, const char *key,
                   struct error *error)
{
    if (result >= 0 || *error->message)
        return result;
    error_format(error, result, "cannot %s %s of %s", verb, key, remote->address);
    if (result == -ENOSPC || result == -EROFS)
        error_hint(error, "check the remote's disk, then repeat the command to resume");
    return result;
}

int remote_get(struct remote *remote, const char *key, struct span span, struct buf *out,
               struct error *error)
{
    int r = remote->kind->get(remote, key, span, out, error);
    return r == -ENOENT ? r : explain(remote, r, "read", key, error);
}

int remote_put(struct remote *remote, const char *key, const struct buf *bytes, struct error *error)
{
    return explain(remote, remote->kind->put(remote, key, bytes, error), "write", key, error);
}

int remote_list(struct remote *remote, const char *folder, remote_visitor *visit, void *context,
                struct error *error)
{
    return explain(remote, remote->kind->list(remote, folder, visit, context, error), "list",
                   folder, error);
}

int remote_sync_place(const char *path)
{
    AUTO_BUF struct buf above = {0};
    TRY(buf_add(&above, path, (size_t)(strrchr(path, '/') - path) + 1));
    AUTO_CLOSE int fd = open(above.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) < 0 && errno != EINVAL && errno != EROFS ? last_error() : 0;
}

/* An existing file is a bundle whatever its name. A new one needs the bundle's suffix. */
static bool names_bundle(const struct remote *remote, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? !S_ISDIR(status.st_mode)
                                    : fnmatch("*.snapfs", remote->address, FNM_CASEFOLD) == 0;
}

static int open_kind(const struct caller *caller, struct remote *remote)
{
    const char *address = remote->address;
    if (strncasecmp(address, S3_SCHEME, strlen(S3_SCHEME)) == 0)
        return s3_open(remote, address + strlen(S3_SCHEME), caller);
    int scheme = (int)strcspn(address, ":/");
    if (starts_with(address + scheme, "://"))
        return FAIL_HINT(caller->error, -EINVAL,
                         "write DIR, FILE.snapfs or s3://BUCKET/PREFIX, and put the server's URL "
                         "in AWS_ENDPOINT_URL",
                         "a remote cannot start with %.*s://", scheme, address);
    if (address[scheme] == ':')
        return FAIL_HINT(caller->error, -EINVAL,
                         "write DIR, FILE.snapfs or s3://BUCKET/PREFIX; start a path that has a "
                         "colon with ./",
                         "a remote cannot start with %.*s: (to reach another host, mount its "
                         "directory, or copy a bundle)",
                         scheme, address);
    AUTO_BUF struct buf spelled = {0}, path = {0};
    TRY(host_path_expand(caller, address, &spelled));
    TRY(host_path_resolve(caller, buf_text(&spelled), &path));
    return names_bundle(remote, path.data) ? bundle_open(remote, path.data, caller->error)
                                           : directory_open(remote, path.data, caller->error);
}

/* If two first pushes race, both write the same bytes. */
static int ensure_format(struct remote *remote, struct error *error)
{
    AUTO_BUF struct buf text = {0};
    int r = remote_get(remote, FORMAT_KEY, (struct span){0, KIB}, &text, error);
    if (r == -ENOENT && !*error->message)
        return remote->writing
                   ? buf_printf(&text, FORMAT_TEXT) ?: remote_put(remote, FORMAT_KEY, &text, error)
                   : 0;
    TRY(r);
    return strcmp(buf_text(&text), FORMAT_TEXT) == 0
               ? 0
               : FAIL_HINT(error, -ENOTSUP, "a newer snapfs may have written it",
                           "%s is not a remote of version %d", remote->address, REMOTE_VERSION);
}

int remote_open(const struct caller *caller, struct remote *remote)
{
    remote->daemon = caller->daemon;
    return open_kind(caller, remote) ?: ensure_format(remote, caller->error);
}

void remote_close(struct remote *remote)
{
    if (remote->state)
        remote->kind->close(STEAL(remote->state));
}

void remote_expect(struct remote *remote, uint64_t bytes)
{
    GUARD(&remote->lock);
    remote->meter.total += bytes;
}

int remote_advance(struct remote *remote, uint64_t objects, uint64_t bytes)
{
    GUARD(&remote->lock);
    struct meter *meter = &remote->meter;
    meter->objects += objects;
    meter->bytes += bytes;
    meter->furthest =
        max_u64(meter->furthest, min_u64(meter->bytes + meter->under_way, meter->total));
    if (remote->failure || remote->daemon->closing)
        return -ECANCELED;
    return meter->report ? meter->report(meter->context, meter) : 0;
}

int remote_note_under_way(struct remote *remote, int64_t change)
{
    {
        GUARD(&remote->lock);
        remote->meter.under_way += (uint64_t)change;
    }
    return remote_advance(remote, 0, 0);
}

int remote_pause(struct remote *remote, int64_t nanoseconds)
{
    for (; nanoseconds > 0; nanoseconds -= PAUSE_STEP) {
        TRY(remote_advance(remote, 0, 0));
        clock_sleep(nanoseconds < PAUSE_STEP ? nanoseconds : PAUSE_STEP);
    }
    return 0;
}

int remote_check_name(const char *name, struct error *error)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_' ||
           (length && (name[length] == '.' || name[length] == '-')))
        length++;
    if (length > REMOTE_NAME_MAX)
        return FAIL(error, -EINVAL, "the name \"%.40s...\" is longer than %d bytes", name,
                    REMOTE_NAME_MAX);
    return length && !name[length]
               ? 0
               : FAIL_HINT(error, -EINVAL,
                           "use letters, digits and _, and after the first also . and -",
                           "\"%.200s\" cannot be a name in a remote", name);
}
