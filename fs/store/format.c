#include "fs/store/format.h"

#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"

#include <fcntl.h>

enum {
    AT_VERSION = 8,
    AT_FEATURES = 12,
    FORMAT_SIZE = 16,
    KNOWN_FEATURES = 0
};

static const char magic[AT_VERSION] = "snapfs\n";

#define ELSEWHERE "point SNAPFS_HOME at a store, or at a new or empty directory"

/*
 * A store overwrites and deletes files by name, and is made private: it cannot share a directory.
 */
static int check_vacant(int directory, const char *path, struct error *error)
{
    if (faccessat(directory, "packs", F_OK, 0) == 0 &&
        faccessat(directory, "reserve", F_OK, 0) == 0)
        return 0; /* a store that has lost the file */
    AUTO_STRINGS struct strings names = {0};
    int r = list_directory(directory, &names);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot use the store in %s", path);
    ARRAY_EACH (name, &names)
        if (strcmp(*name, "lost+found") != 0 && strcmp(*name, "format.new") != 0)
            return FAIL_HINT(error, -EINVAL, ELSEWHERE,
                             "%s is not a snapfs store, and is not empty: it holds %s", path,
                             *name);
    return 0;
}

static int mark(int directory)
{
    char bytes[FORMAT_SIZE] = {0};
    memcpy(bytes, magic, sizeof(magic));
    put_le32(bytes + AT_VERSION, FORMAT_VERSION);
    return replace_file(directory, "format", bytes, sizeof(bytes));
}

int format_check(int directory, const char *path, struct error *error)
{
    AUTO_BUF struct buf file = {0};
    int r = read_file(directory, "format", &file);
    if (r == -ENOENT) {
        TRY(check_vacant(directory, path, error));
        if ((r = mark(directory)) == 0)
            return 0;
    }
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot use the store in %s", path);
    if (file.length < FORMAT_SIZE || memcmp(file.data, magic, sizeof(magic)) != 0)
        return FAIL_HINT(error, -EBADMSG, ELSEWHERE, "%s/format is not a snapfs format file", path);
    uint32_t version = get_le32(file.data + AT_VERSION);
    uint32_t features = get_le32(file.data + AT_FEATURES);
    if (version != FORMAT_VERSION || (features & ~(uint32_t)KNOWN_FEATURES))
        return FAIL_HINT(
            error, -ENOTSUP, "upgrade snapfs",
            "the store in %s has format %u with features %#x, and this snapfs reads format %d",
            path, version, features, FORMAT_VERSION);
    return 0;
}
