/*
 * The fingerprint hashes sizes and times. A package manager renames files into place, which changes
 * their directory and the loader's cache. Elsewhere a tool may be overwritten in place, so the
 * directory's entries are hashed too.
 *
 * Times mean nothing on another machine, so a push hashes content instead. That is the start of
 * each file, where a program has its build id.
 */
#include "snapd/runs/fingerprint.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <xxhash.h>

#define LOADER_CACHE "/etc/ld.so.cache"

enum {
    ENTRIES_LOOKED_AT = 256, /* of one directory */
    HASH_DIGITS = 16,
    BY_CONTENT = 'z', /* in place of the first */
    PACKAGED_BYTES = 4096,
    OTHER_BYTES = 1 << 20,
};

static uint64_t hash_times(int directory, const char *name, uint64_t hash)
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

static uint64_t hash_path_times(const char *path)
{
    uint64_t hash = hash_times(AT_FDCWD, path, 0);
    AUTO_CLOSE int directory =
        is_packaged(path) ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (directory >= 0)
        list_directory(directory, &names);
    for (size_t i = 0; i < names.count && i < ENTRIES_LOOKED_AT; i++)
        hash = hash_times(directory, strings_array(&names)[i], hash);
    return hash;
}

static bool has_path(const struct strings *lines, const char *path)
{
    ARRAY_EACH (line, lines)
        if (strcmp(fingerprint_path(*line), path) == 0)
            return true;
    return false;
}

static int add_path(struct strings *lines, const char *path)
{
    return has_path(lines, path) ? 0 : add_line(lines, hash_path_times(path), path);
}

/* Of its name, and for a regular file its size and its first `limit` bytes. */
static uint64_t hash_content(int directory, const char *name, size_t limit)
{
    char piece[PACKAGED_BYTES];
    struct stat status;
    uint64_t hash = XXH3_64bits(name, strlen(name));
    if (fstatat(directory, name, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return hash;
    AUTO_CLOSE int file = openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t length;
    for (size_t at = 0; at < limit && (length = read_full(file, piece, sizeof(piece))) > 0;
         at += sizeof(piece))
        hash = XXH3_64bits_withSeed(piece, (size_t)length, hash);
    return hash + (uint64_t)status.st_size;
}

/* The cache has the path of each library as a string, and nothing of its content. */
static uint64_t hash_libraries(void)
{
    AUTO_BUF struct buf cache = {0};
    uint64_t hash = 0;
    read_file(AT_FDCWD, LOADER_CACHE, &cache);
    for (size_t at = 0; at < cache.length; at += strlen(cache.data + at) + 1)
        if (cache.data[at] == '/' && strstr(cache.data + at, ".so"))
            hash += hash_content(AT_FDCWD, cache.data + at, PACKAGED_BYTES);
    return hash;
}

/* The hashes of the entries are added up, as their order differs between machines. */
static uint64_t hash_path_content(const char *path)
{
    if (strcmp(path, LOADER_CACHE) == 0)
        return hash_libraries();
    uint64_t hash = hash_content(AT_FDCWD, path, OTHER_BYTES);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (directory >= 0)
        list_directory(directory, &names);
    bool is_large = is_packaged(path) || names.count > ENTRIES_LOOKED_AT;
    ARRAY_EACH (name, &names)
        hash += hash_content(directory, *name, is_large ? PACKAGED_BYTES : OTHER_BYTES);
    return hash;
}

static struct phrase content_digits(const char *path)
{
    return phrase("%c%015" PRIx64, BY_CONTENT, hash_path_content(path) >> 4);
}

void fingerprint_make_portable(struct strings *lines)
{
    ARRAY_EACH (line, lines) {
        const char *path = fingerprint_path(*line);
        if (*path && strtoull(*line, NULL, 16) == hash_path_times(path))
            memcpy(*line, content_digits(path).text, HASH_DIGITS);
    }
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
    return !search ? -ENOMEM : plan->in_image ? 0 : add_path(lines, LOADER_CACHE);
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

/* Only paths that were looked at here are read, since `old` may come from anywhere. */
int fingerprint_compare(const struct strings *old, const struct strings *new, struct strings *paths)
{
    AUTO_STRINGS struct strings alike = {0};
    TRY(strings_add_all(&alike, new));
    ARRAY_EACH (line, &alike)
        ARRAY_EACH (other, old)
            if (**other == BY_CONTENT && **line != BY_CONTENT && *fingerprint_path(*line) &&
                strcmp(fingerprint_path(*line), fingerprint_path(*other)) == 0)
                memcpy(*line, content_digits(fingerprint_path(*line)).text, HASH_DIGITS);
    return add_missing(old, &alike, paths) ?: add_missing(&alike, old, paths);
}

int fingerprint_take_unseen(const struct strings *new, struct strings *paths, struct strings *out)
{
    for (size_t i = paths->count; i-- > 0;) {
        if (has_path(new, paths->items[i]))
            continue;
        TRY(strings_add(out, paths->items[i]));
        strings_remove(paths, i);
    }
    return 0;
}
