#include "client/flows/project.h"

#include "fs/base/directory.h"
#include "fs/base/phrase.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/file.h>

enum {
    STEM_LIMIT = 110 /* leaves a name room for a checksum */
};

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

json_t *project_imported_from(const json_t *rows, const char *path)
{
    JSON_EACH (row, rows)
        if (text_is(row, "origin", path) && !json_text(row, "parent"))
            return row;
    return NULL;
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
    AUTO_FREE char *home = realpath(getenv("HOME") ?: "/", NULL);
    return home && path_is_within(home, path);
}

/* Under the directory's own name, or else with the first number that is free. */
static int import(const char *path, const struct snapfs_streams *streams, json_t **answer)
{
    if (holds_home(path))
        return refuse(answer, -EINVAL, "start in a project's directory, or use snapfs init",
                      "%s holds your whole home, and is not imported unasked", path);
    for (unsigned number = 1;; number++) {
        json_t *name = number == 1
                           ? json_null()
                           : project_name(strrchr(path, '/') + 1, phrase("%u", number).text);
        int r =
            call_daemon(json_pack("{s:s, s:o, s:o, s:o}", "verb", "init", "path", json_bytes(path),
                                  "name", name, "environment", own_environment()),
                        streams, answer);
        if (!failed_with(*answer, "exists"))
            return r ?: json_put(*answer, "name", json_bytes(json_text(*answer, "workspace")));
    }
}

int project_open(const char *path, const struct snapfs_streams *streams, json_t **answer)
{
    TRY(call_verb(answer, "ls", "{}"));
    AUTO_JSON json_t *listing = STEAL(*answer);
    const json_t *rows = json_object_get(listing, "workspaces");
    *answer = json_incref(project_mounted_at(rows, path) ?: project_imported_from(rows, path));
    return *answer ? 0 : import(path, streams, answer);
}
