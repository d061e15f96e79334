/* What every run sees of the host. */
#include "snapd/sandbox/host_mounts.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

/* All but the first are on most systems symlinks into it. */
static const char *const system_paths[] = {"/usr",   "/bin",   "/sbin",  "/lib",
                                           "/lib32", "/lib64", "/libx32"};

/* None of these holds a credential. */
static const char *const shared_in_etc[] = {
    "alternatives", "ld.so.cache", "localtime", "timezone", "os-release", "protocols",
    "services",     "mime.types",  "fonts",     "java",     "java-*",     "crypto-policies",
};

/* Listed one by one, because their parent directories hold credentials. */
static const char *const shared_below_etc[] = {
    "/etc/ssl/certs",     "/etc/ssl/openssl.cnf", "/etc/ca-certificates/extracted",
    "/etc/pki/ca-trust",  "/etc/pki/tls/certs",   "/etc/maven/m2.conf",
    "/etc/maven/logging",
};

static bool is_shared(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(shared_in_etc); i++)
        if (fnmatch(shared_in_etc[i], name, 0) == 0)
            return true;
    return false;
}

static int cover_private_entries(struct host_mounts *host_mounts, const char *path)
{
    AUTO(closedirp) DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        AUTO_BUF struct buf below = {0};
        struct stat status;
        if (entry->d_type == DT_LNK || !entry->d_name[strspn(entry->d_name, ".")] ||
            fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        TRY(buf_printf(&below, "%s/%s", path, entry->d_name));
        if (!(status.st_mode & S_IROTH))
            TRY(host_mounts_cover(host_mounts, below.data, S_ISDIR(status.st_mode)));
        else if (S_ISDIR(status.st_mode))
            TRY(cover_private_entries(host_mounts, below.data));
    }
    return 0;
}

/* File modes do not restrict a run of root's daemon, so private entries are hidden. */
static int share(struct host_mounts *host_mounts, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !(status.st_mode & S_IROTH))
        return 0;
    TRY(host_mounts_add(host_mounts, path, HOST_MOUNT_SYSTEM));
    return geteuid() == 0 && S_ISDIR(status.st_mode) ? cover_private_entries(host_mounts, path) : 0;
}

int host_mounts_add_system(struct host_mounts *host_mounts, bool host_network)
{
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        TRY(host_mounts_add(host_mounts, system_paths[i], HOST_MOUNT_SYSTEM));
    AUTO(closedirp) DIR *etc = opendir("/etc");
    for (struct dirent *entry; etc && (entry = readdir(etc));) {
        AUTO_BUF struct buf path = {0};
        if (is_shared(entry->d_name))
            TRY(buf_printf(&path, "/etc/%s", entry->d_name) ?: share(host_mounts, path.data));
    }
    for (size_t i = 0; i < COUNT_OF(shared_below_etc); i++)
        TRY(share(host_mounts, shared_below_etc[i]));
    return host_network ? share(host_mounts, "/etc/resolv.conf") : 0;
}
