/*
 * It goes by sizes and times. A package manager renames files into place, which shows in their
 * directory and in the loader's cache; elsewhere a tool may be overwritten, so entries count too.
 */
#include "snapd/runs/fingerprint.h"

#include "fs/base/directory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

enum {
    ENTRIES_LOOKED_AT = 256, /* of one directory */
    HASH_DIGITS = 16,
};

static uint64_t hash_file(int directory, const char *name, uint64_t hash)
{
    struct stat status = {0};
    fstatat(directory, name, &status, 0);
    int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    return XXH3_64bits_withSeed(facts, sizeof(facts), hash);
}

static bool is_packaged(const char *path)
{
    static const char *const directories[] = {"/usr/bin", "/usr/sbin", "/bin", "/sbin"};
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (strcmp(path, directories[i]) == 0)
            return true;
    return false;
}

static int add_line(json_t *places, uint64_t hash, const char *path)
{
    AUTO_BUF struct buf line = {0};
    return buf_printf(&line, "%016" PRIx64 " %s", hash, path)
               ?: json_push(places, json_bytes(line.data));
}

static int add_place(json_t *places, const char *path)
{
    uint64_t hash = hash_file(AT_FDCWD, path, 0);
    AUTO_CLOSE int directory =
        is_packaged(path) ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (directory >= 0)
        list_directory(directory, &names);
    for (size_t i = 0; i < strings_count(&names) && i < ENTRIES_LOOKED_AT; i++)
        hash = hash_file(directory, strings_array(&names)[i], hash);
    return add_line(places, hash, path);
}

static int add_places(const struct plan *plan, json_t *places)
{
    AUTO_FREE char *search = strdup(environment_get(strings_array(&plan->env), "PATH") ?: "");
    for (char *rest = search, *directory; (directory = strsep(&rest, ":"));)
        if (*directory == '/' && host_mounts_contain(&plan->host_mounts, directory))
            TRY(add_place(places, directory));
    ARRAY_EACH (host_mount, &plan->host_mounts)
        if (host_mount_is_extra(host_mount))
            TRY(add_place(places, host_mount->path));
    TRY(plan->git.hash ? add_line(places, plan->git.hash, "/etc/gitconfig") : 0);
    return !search ? -ENOMEM : plan->in_image ? 0 : add_place(places, "/etc/ld.so.cache");
}

json_t *fingerprint_take(const struct plan *plan)
{
    AUTO_JSON json_t *places = json_array();
    return add_places(plan, places) < 0 ? NULL : STEAL(places);
}

static bool holds(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

static int add_missing(const json_t *these, const json_t *from, json_t *paths)
{
    size_t i;
    const json_t *line;
    json_array_foreach (these, i, line) {
        if (json_string_length(line) <= HASH_DIGITS || holds(from, line))
            continue;
        AUTO_JSON json_t *path = json_bytes(json_string_value(line) + HASH_DIGITS + 1);
        TRY(holds(paths, path) ? 0 : json_push(paths, STEAL(path)));
    }
    return 0;
}

json_t *fingerprint_compare(const json_t *old, const json_t *new)
{
    AUTO_JSON json_t *paths = json_array();
    return add_missing(old, new, paths) < 0 || add_missing(new, old, paths) < 0 ? NULL
                                                                                : STEAL(paths);
}
