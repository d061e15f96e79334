/*
 * The fingerprint hashes sizes and times. A package manager renames files into place, which changes
 * their directory and the loader's cache. Elsewhere a tool may be overwritten in place, so the
 * directory's entries are hashed too.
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

const char *fingerprint_path(const char *line)
{
    return strlen(line) > HASH_DIGITS ? line + HASH_DIGITS + 1 : "";
}

static int add_line(struct strings *lines, uint64_t hash, const char *path)
{
    return strings_printf(lines, "%016" PRIx64 " %s", hash, path);
}

static int add_path(struct strings *lines, const char *path)
{
    ARRAY_EACH (line, lines)
        if (strcmp(fingerprint_path(*line), path) == 0)
            return 0;
    uint64_t hash = hash_file(AT_FDCWD, path, 0);
    AUTO_CLOSE int directory =
        is_packaged(path) ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (directory >= 0)
        list_directory(directory, &names);
    for (size_t i = 0; i < names.count && i < ENTRIES_LOOKED_AT; i++)
        hash = hash_file(directory, strings_array(&names)[i], hash);
    return add_line(lines, hash, path);
}

int fingerprint_make(const struct plan *plan, struct strings *lines)
{
    AUTO_FREE char *search = strdup(environment_get(strings_array(&plan->env), "PATH") ?: "");
    for (char *rest = search, *directory; (directory = strsep(&rest, ":"));)
        if (*directory == '/' && host_mounts_contain(&plan->host_mounts, directory))
            TRY(add_path(lines, directory));
    ARRAY_EACH (host_mount, &plan->host_mounts)
        if (host_mount_is_extra(host_mount))
            TRY(add_path(lines, host_mount_source(host_mount)));
    TRY(plan->git.hash ? add_line(lines, plan->git.hash, "/etc/gitconfig") : 0);
    return !search ? -ENOMEM : plan->in_image ? 0 : add_path(lines, "/etc/ld.so.cache");
}

static int add_missing(const struct strings *lines, const struct strings *from,
                       struct strings *paths)
{
    ARRAY_EACH (line, lines)
        if (*fingerprint_path(*line) && !strings_contain(from, *line) &&
            !strings_contain(paths, fingerprint_path(*line)))
            TRY(strings_add(paths, fingerprint_path(*line)));
    return 0;
}

int fingerprint_compare(const struct strings *old, const struct strings *new, struct strings *paths)
{
    return add_missing(old, new, paths) ?: add_missing(new, old, paths);
}
