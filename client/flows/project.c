#include "client/flows/project.h"

#include "fs/base/directory.h"
#include "fs/base/phrase.h"

#include <ctype.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
    STEM_LIMIT = 110 /* leaves a name room for a checksum */
};

int project_list(json_t **rows, json_t **answer)
{
    TRY(call_verb(answer, "ls", "{}"));
    *rows = json_incref(json_object_get(*answer, "workspaces"));
    return 0;
}

json_t *project_mounted_at(const json_t *rows, const char *path)
{
    json_t *best = NULL;
    JSON_EACH (row, rows) {
        const char *mount = json_text(row, "mount");
        if (mount && path_is_within(path, mount) &&
            strlen(mount) > strlen(json_text(best, "mount") ?: ""))
            best = row;
    }
    return best;
}

static json_t *imported_from(const json_t *rows, const char *path)
{
    JSON_EACH (row, rows)
        if (text_is(row, "origin", path) && !json_text(row, "parent"))
            return row;
    return NULL;
}

/* In a linked worktree or a submodule, .git is a file. A stray empty directory does not count. */
static int is_repository(const char *path)
{
    AUTO_BUF struct buf git = {0};
    TRY(buf_printf(&git, "%s/.git/HEAD", path));
    struct stat status;
    return lstat(git.data, &status) == 0 || errno == ENOTDIR;
}

int project_find_top(const json_t *rows, const char *path, struct buf *out)
{
    TRY(buf_printf(out, "%s", path));
    while (out->length > 1) {
        if (imported_from(rows, out->data) || TRY(is_repository(out->data)))
            return 1;
        buf_resize(out, (size_t)(strrchr(out->data, '/') - out->data));
    }
    return 0;
}

int project_lock(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && flock(fd, LOCK_EX) < 0 && errno == EINTR)
        continue;
    return fd;
}

json_t *project_name(const char *prefix, const char *text)
{
    AUTO_BUF struct buf name = {0};
    if (buf_printf(&name, "%s%s%s", prefix ?: "", prefix ? "-" : "", text) < 0)
        return NULL;
    bool altered = name.length > STEM_LIMIT;
    uint32_t checksum = 2166136261U; /* FNV-1a */
    for (char *at = name.data; *at; at++) {
        checksum = (checksum ^ (unsigned char)*at) * 16777619U;
        if (!isalnum((unsigned char)*at) && !strchr(at == name.data ? "_" : "_.-", *at)) {
            *at = at == name.data ? '_' : '-';
            altered = true;
        }
    }
    return altered ? json_sprintf("%.*s-%08x", STEM_LIMIT, name.data, checksum)
                   : json_string(name.data);
}

static bool holds_home(const char *path)
{
    const char *named = getenv("HOME") ?: "";
    const struct passwd *user = *named ? NULL : getpwuid(geteuid());
    AUTO_FREE char *home = realpath(user ? user->pw_dir : named, NULL);
    return home && path_is_within(home, path);
}

/* Under the directory's own name, or else with the first number that is free. */
static int import(const char *path, const struct snapfs_streams *streams, json_t **answer)
{
    if (holds_home(path))
        return refuse(answer, -EINVAL, "start in a project's directory, or use snapfs init",
                      "%s contains your home directory, so it is not imported automatically", path);
    for (unsigned number = 1;; number++) {
        json_t *name = number == 1
                           ? json_null()
                           : project_name(strrchr(path, '/') + 1, phrase("%u", number).text);
        int r = call_daemon(json_pack("{s:s, s:b, s:o, s:o, s:b, s:o}", "verb", "init", "unasked",
                                      true, "path", json_bytes(path), "name", name, "track", true,
                                      "environment", own_environment()),
                            streams, answer);
        if (!failed_with(*answer, "exists"))
            return r ?: json_put(*answer, "name", json_bytes(json_text(*answer, "workspace")));
    }
}

int project_open(const char *path, const struct snapfs_streams *streams, json_t **answer)
{
    AUTO_JSON json_t *rows = NULL;
    TRY(project_list(&rows, answer));
    json_t *row = project_mounted_at(rows, path) ?: imported_from(rows, path);
    json_decref(*answer);
    *answer = json_incref(row);
    return row ? 0 : import(path, streams, answer);
}

int project_locate(const char *directory, json_t **answer)
{
    return call_verb(answer, "locate", "{s:s, s:o}", "workspace", ".", "directory",
                     json_bytes(directory));
}

/* Any other trouble with "." is left for the command itself to report. */
static bool is_outside_projects(const char *directory)
{
    AUTO_JSON json_t *answer = NULL;
    return project_locate(directory, &answer) < 0 && failed_with(answer, "not_found");
}

int project_import_repository(const char *directory, const struct snapfs_streams *streams,
                              json_t **answer)
{
    AUTO_BUF struct buf top = {0};
    if (!directory || !TRY(project_find_top(NULL, directory, &top)) ||
        !is_outside_projects(directory))
        return 0;
    AUTO_CLOSE __attribute__((unused)) int turn = project_lock(top.data);
    return is_outside_projects(directory) ? import(top.data, streams, answer) ?: 1 : 0;
}
