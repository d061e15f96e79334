/* Git LFS trusts what lies in its storage, so an object is hashed before it goes there. */
#include "snapd/git/lfs.h"

#include "fs/base/hex.h"
#include "fs/merge/content.h"
#include "fs/transfer/host.h"
#include "fs/tree/file.h"
#include "snapd/toolchains/trace.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>

DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

bool lfs_storage_is_outside(const char *value)
{
    return *value == '/' || *value == '~' || strstr(value, "..");
}

/* A submodule's settings may include a file of the project around it. */
static bool is_users(const struct git_setting *setting, const char *origin)
{
    AUTO_BUF struct buf real = {0};
    return setting->source == GIT_SOURCE_USER &&
           trace_path(setting->file, origin, &real) != TRACED_IN_PROJECT;
}

int lfs_route_plan(struct lfs_route *route, const char *repository, const char *common,
                   const char *origin, const struct git_settings *settings)
{
    const struct git_setting *setting = git_settings_get(settings, "lfs.storage");
    const char *storage = setting && setting->value && *setting->value ? setting->value : "lfs";
    bool is_outside = setting && lfs_storage_is_outside(storage);
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/%s", repository, is_outside ? "lfs" : storage));
    TRY(path_normalise(path.data, &route->from));
    if (is_outside && !is_users(setting, origin))
        storage = "lfs";
    return *storage == '/' ? buf_printf(&route->to, "%s", storage)
                           : buf_printf(&route->to, "%s/%s", common, storage);
}

void lfs_route_release(struct lfs_route *route)
{
    buf_free(&route->from);
    buf_free(&route->to);
}

static int object_path(const struct buf *storage, const char *id, struct buf *out)
{
    return buf_printf(out, "%s/objects/%.2s/%.2s/%s", storage->data, id, id + 2, id);
}

static int find_object(const struct lfs_route *route, const char *id, struct inode *out)
{
    AUTO_BUF struct buf path = {0};
    TRY(object_path(&route->from, id, &path));
    return content_find(route->tree, path.data, out);
}

static int hash_object(const struct lfs_route *route, const struct inode *inode, char *hex)
{
    AUTO(EVP_MD_CTX_freep) EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool works = context && EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    unsigned char window[64 * KIB], sum[SHA256_DIGEST_LENGTH];
    for (uint64_t at = 0; works && at < inode->size; at += sizeof(window)) {
        ssize_t count = TRY(file_read(route->tree, inode->id, at, window, sizeof(window)));
        TRY(progress_add(route->progress, 0, 0));
        works = EVP_DigestUpdate(context, window, (size_t)count);
    }
    if (!works || !EVP_DigestFinal_ex(context, sum, NULL))
        return -ENOMEM;
    hex_write(sum, sizeof(sum), hex);
    return 0;
}

int lfs_check(const struct lfs_route *route, const char *id)
{
    AUTO_BUF struct buf theirs = {0};
    struct inode inode;
    TRY(object_path(&route->to, id, &theirs));
    if (access(theirs.data, F_OK) == 0)
        return LFS_THERE;
    TRY(find_object(route, id, &inode));
    if (!S_ISREG(inode.mode))
        return LFS_MISSING;
    char hex[2 * SHA256_DIGEST_LENGTH + 1] = {0};
    TRY(hash_object(route, &inode, hex));
    return strcmp(hex, id) == 0
               ? LFS_READY
               : FAIL_HINT(route->error, -EINVAL, "git lfs fsck in a run names its file",
                           "the LFS object %s in %s is damaged", id, route->from.data);
}

/* The modes are set apart from the making, as the daemon's umask is not the user's. */
static int make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int r = access(path, F_OK) == 0 ? 0 : mkdir(path, 0755) ?: chmod(path, 0755);
        *slash = '/';
        TRY(r < 0 ? last_error() : 0);
    }
    return 0;
}

static int write_object(const struct lfs_route *route, const struct inode *inode, char *staged,
                        char *path)
{
    TRY(make_parents(staged) ?: make_parents(path));
    AUTO_CLOSE int fd = mkostemp(staged, O_CLOEXEC);
    TRY(fd < 0 ? last_error() : 0);
    int r = host_write_data(fd, route->tree, inode, route->progress);
    if (r == 0 && (fchmod(fd, 0644) < 0 || fsync(fd) < 0 || rename(staged, path) < 0))
        r = last_error();
    if (r < 0)
        unlink(staged);
    return r;
}

int lfs_bring(const struct lfs_route *route, const char *id)
{
    AUTO_BUF struct buf staged = {0}, path = {0};
    struct inode inode;
    TRY(find_object(route, id, &inode));
    TRY(object_path(&route->to, id, &path));
    TRY(buf_printf(&staged, "%s/tmp/" STAGED_PREFIX "XXXXXX", route->to.data));
    int r = write_object(route, &inode, staged.data, path.data);
    return r < 0 ? host_hint_if_full(FAIL_ERRNO(route->error, r, "cannot write %s", path.data),
                                     route->error)
                 : 0;
}
