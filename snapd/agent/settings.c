/*
 * A symlink is followed where users make them: for a setting itself, and for an entry of one, such
 * as a skill. Deeper down it stays a link, as those files come from others, and could name a key.
 */
#include "snapd/agent/settings.h"

#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "snapd/agent/withhold.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define SIZE_LIMIT (UINT64_C(1024) * MIB)

enum {
    FOLLOWED_DEPTH = 1,
    DEEPEST = 64,
};

void settings_free(struct settings *settings)
{
    ARRAY_EACH (setting, settings) {
        free(setting->source);
        buf_free(&setting->text);
    }
    ARRAY_FREE_OWNING(settings, name);
}

static struct setting *find(const struct settings *settings, const char *name)
{
    ARRAY_EACH (setting, settings)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

int settings_get(struct settings *settings, const char *name, struct setting **out)
{
    if (!find(settings, name))
        TRY(ARRAY_PUSH_OWNING(settings, name, (struct setting){strdup(name), .is_text = true}));
    *out = find(settings, name);
    return 0;
}

static int add(const char *directory, const char *name, struct settings *out, struct error *error)
{
    AUTO_BUF struct buf path = {0};
    struct setting *setting;
    struct stat status;
    TRY(buf_printf(&path, "%s/%s", directory, name));
    if (find(out, name) || stat(path.data, &status) < 0)
        return 0;
    TRY(settings_get(out, name, &setting));
    setting->source = STEAL(path.data);
    setting->is_text = S_ISREG(status.st_mode) && withhold_applies_to(name);
    int r = setting->is_text ? read_file(AT_FDCWD, setting->source, &setting->text) : 0;
    return r < 0 ? FAIL_ERRNO(error, r, "cannot read %s", setting->source) : 0;
}

int settings_find(const struct strings *patterns, const char *directory, const char *home,
                  struct settings *out, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int r = ok_if_missing(fd < 0 ? last_error() : list_directory(fd, &names));
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot read %s", directory);
    ARRAY_EACH (pattern, patterns) {
        if (starts_with(*pattern, "~/") && !strchr(*pattern + 2, '/'))
            TRY(add(home, *pattern + 2, out, error));
        ARRAY_EACH (name, &names)
            TRY(fnmatch(*pattern, *name, 0) == 0 ? add(directory, *name, out, error) : 0);
    }
    return 0;
}

/* One entry of a directory. */
struct entry_at {
    int directory;
    const char *name;
};

static int create(struct entry_at to, mode_t mode)
{
    int fd = openat(to.directory, to.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode | 0600);
    return fd < 0 ? last_error() : fd;
}

static int copy_file(struct entry_at from, struct entry_at to, const struct stat *status)
{
    AUTO_CLOSE int source = openat(from.directory, from.name, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int target = source < 0 ? last_error() : create(to, status->st_mode & 0700);
    TRY(target);
    for (ssize_t n; (n = sendfile(target, source, NULL, SIZE_LIMIT));)
        TRY(n < 0 ? last_error() : 0);
    return 0;
}

static int copy_link(struct entry_at from, struct entry_at to)
{
    char target[PATH_MAX] = {0};
    return readlinkat(from.directory, from.name, target, sizeof(target) - 1) < 0 ||
                   symlinkat(target, to.directory, to.name) < 0
               ? last_error()
               : 0;
}

static int copy(struct entry_at from, struct entry_at to, unsigned depth, uint64_t *size);

static int copy_directory(struct entry_at from, struct entry_at to, unsigned depth, uint64_t *size)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int source = openat(from.directory, from.name, flags);
    TRY(source < 0 || mkdirat(to.directory, to.name, 0700) < 0 ? last_error() : 0);
    AUTO_CLOSE int target = openat(to.directory, to.name, flags);
    TRY(target < 0 ? last_error() : list_directory(source, &names));
    ARRAY_EACH (name, &names)
        if (strcmp(*name, ".git") != 0)
            TRY(ok_if_missing(copy((struct entry_at){source, *name},
                                   (struct entry_at){target, *name}, depth + 1, size)));
    return 0;
}

static int copy(struct entry_at from, struct entry_at to, unsigned depth, uint64_t *size)
{
    struct stat status;
    if (fstatat(from.directory, from.name, &status,
                depth > FOLLOWED_DEPTH ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return last_error();
    *size += (uint64_t)status.st_size;
    return *size > SIZE_LIMIT        ? -EFBIG
           : depth > DEEPEST         ? -ETOODEEP
           : S_ISDIR(status.st_mode) ? copy_directory(from, to, depth, size)
           : S_ISREG(status.st_mode) ? copy_file(from, to, &status)
           : S_ISLNK(status.st_mode) ? copy_link(from, to)
                                     : 0;
}

static int write_text(struct entry_at to, const struct buf *text)
{
    AUTO_CLOSE int fd = create(to, 0);
    return fd < 0 ? fd : write_all(fd, text->data, text->length);
}

int settings_write(const struct settings *settings, int directory, struct error *error)
{
    uint64_t size = 0;
    ARRAY_EACH (setting, settings) {
        struct entry_at to = {directory, setting->name};
        int r = setting->is_text ? write_text(to, &setting->text)
                                 : copy((struct entry_at){AT_FDCWD, setting->source}, to, 0, &size);
        if (r == -EFBIG)
            return FAIL_HINT(error, r, "name fewer in its profile",
                             "with %s, the agent's settings are over 1 GiB", setting->source);
        if (r < 0)
            return FAIL_ERRNO(error, r, "cannot copy %s for the agent",
                              setting->source ?: setting->name);
    }
    return 0;
}
