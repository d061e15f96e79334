#include "snapd/import/image.h"

#include "fs/base/units.h"
#include "fs/image/setup.h"
#include "fs/image/unpack.h"
#include "snapd/core/hostpath.h"
#include "snapd/images/pull.h"

#define FORMS                              \
    "write docker://NAME, oci:DIR[:TAG], " \
    "oci-archive:FILE[:TAG], docker-archive:FILE[:TAG] or rootfs:DIR"

enum {
    FETCH_LIMIT = 3 /* each attempt replaces one damaged file of the cache */
};

struct reference {
    enum image_format format;
    struct buf path; /* resolved */
    const char *tag; /* or NULL */
};

static void reference_release(struct reference *reference)
{
    buf_free(&reference->path);
}

/* No shell expands a ~ that follows a colon. */
static int resolve_existing(const struct caller *caller, const char *path, size_t length,
                            struct buf *out)
{
    AUTO_FREE char *given = strndup(path, length);
    AUTO_BUF struct buf spelled = {0};
    TRY(given ? host_path_expand(caller, given, &spelled) : -ENOMEM);
    buf_resize(out, 0);
    *caller->error = (struct error){0};
    TRY(host_path_resolve(caller, spelled.data, out));
    return access(out->data, F_OK) < 0
               ? FAIL_ERRNO(caller->error, last_error(), "cannot read the image %s", spelled.data)
               : 0;
}

/* Paths and tags may both hold colons, so the path is the longest that exists. */
static int parse_reference(const struct caller *caller, const char *image, struct reference *out)
{
    const char *rest = image_format_parse(image, &out->format);
    if (!rest || !*rest)
        return FAIL_HINT(caller->error, -EINVAL, FORMS, "--image \"%s\" names no image", image);
    for (const char *end = rest + strlen(rest), *colon;; end = colon) {
        int r = resolve_existing(caller, rest, (size_t)(end - rest), &out->path);
        colon = memrchr(rest, ':', (size_t)(end - rest));
        out->tag = *end && end[1] ? end + 1 : NULL;
        if (r == 0 || !colon || out->format == IMAGE_ROOTFS)
            return r;
    }
}

int image_find_file(const struct caller *caller, const char *image, struct buf *out)
{
    AUTO(reference_release) struct reference reference = {0};
    return parse_reference(caller, image, &reference) ?: buf_printf(out, "%s", reference.path.data);
}

static bool is_in_registry(const char *image)
{
    return starts_with(image, REGISTRY_PREFIX) && image[strlen(REGISTRY_PREFIX)];
}

int image_stem(const struct caller *caller, const struct init_request *request, struct buf *out)
{
    AUTO(reference_release) struct reference reference = {0};
    const char *image = request->image;
    if (!image)
        return build_locate(caller, &request->build, &reference.path, out);
    if (is_in_registry(image))
        return buf_add(out, strrchr(image, '/'), strcspn(strrchr(image, '/'), ":@"));
    TRY(parse_reference(caller, image, &reference));
    const char *path = reference.path.data, *ending = strstr(strrchr(path, '/'), ".tar");
    return buf_add(out, path, ending ? (size_t)(ending - path) : reference.path.length);
}

/* Leaves out what a sandbox supplies, which in a chroot that is in use is the host's. */
static int import_directory(const struct caller *caller, const char *path, char *const *excludes,
                            struct volume *volume, struct progress *progress)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode) || !path[1])
        return FAIL_HINT(caller->error, -EINVAL, "name a directory such as debootstrap makes",
                         "%s cannot be the root of an image", path);
    AUTO_STRINGS struct strings skipped = {0};
    TRY(host_paths_forbidden(caller->daemon, &skipped));
    TRY(strings_printf(&skipped, "%s/proc", path) ?: strings_printf(&skipped, "%s/sys", path));
    TRY(strings_printf(&skipped, "%s/dev", path));
    return transfer_import_at(volume,
                              &(struct import){path, excludes, strings_array(&skipped), NULL},
                              (struct tree_path){AREA_ROOT, ""}, progress, caller->error);
}

static int check_request(const struct init_request *request, const struct reference *reference,
                         uint64_t *max_size, struct error *error)
{
    if (request->project && *request->project != '/')
        return FAIL_HINT(error, -EINVAL, "write it like /testbed",
                         "--project \"%s\" is not an absolute path", request->project);
    if (request->max_size && (parse_size(request->max_size, max_size) < 0 || !*max_size))
        return FAIL_HINT(error, -EINVAL, SIZE_HINT, "--max-size \"%s\" is not a usable size",
                         request->max_size);
    if (request->max_size && reference->format == IMAGE_ROOTFS)
        return FAIL_HINT(error, -EINVAL, "leave it out",
                         "--max-size limits what layers expand to, and a rootfs: image has none");
    if (*request->excludes && !request->directory && reference->format != IMAGE_ROOTFS)
        return FAIL_HINT(error, -EINVAL, "it applies to DIR, or else to a rootfs: image",
                         "--exclude cannot leave files out of an image's layers");
    return 0;
}

static int make_root(struct volume *volume)
{
    LOCKED_TREE(tree, volume);
    return inode_make_root(tree, AREA_ROOT, 0755);
}

/* Leaves the image as an OCI layout in the cache's work directory. */
static int fetch(const struct caller *caller, const struct init_request *request,
                 const char *origin, const struct image_cache *cache)
{
    return request->image ? image_pull(caller, cache, request->image, origin, request->watcher)
                          : image_build(caller, cache, &request->build, origin, request->watcher);
}

static int import_layers(const struct caller *caller, const struct init_request *request,
                         const char *origin, struct unpack_request unpack, struct volume *volume,
                         struct image_config *config, struct progress *progress)
{
    AUTO_IMAGE_CACHE struct image_cache cache = IMAGE_CACHE_INIT;
    TRY(image_cache_open(caller, &cache));
    unpack.is_fetched = !unpack.path;
    unpack.path = unpack.path ?: cache.work.data;
    unpack.scratch = caller->daemon->path;
    unpack.cache = caller->daemon->store;
    int r = -EAGAIN;
    for (int attempt = 0; r == -EAGAIN && attempt < FETCH_LIMIT; attempt++) {
        image_config_release(config);
        *caller->error = (struct error){0};
        TRY(unpack.is_fetched ? fetch(caller, request, origin, &cache) : 0);
        r = image_unpack(volume, &unpack, config, progress, caller->error);
    }
    return r;
}

int image_import(const struct caller *caller, const struct init_request *request,
                 const char *origin, struct volume *volume, struct progress *progress)
{
    AUTO(reference_release) struct reference reference = {0};
    AUTO_IMAGE_CONFIG struct image_config config = {0};
    uint64_t max_size = 0;
    if (request->image && !is_in_registry(request->image))
        TRY(parse_reference(caller, request->image, &reference));
    TRY(check_request(request, &reference, &max_size, caller->error));
    TRY(make_root(volume));
    if (reference.format == IMAGE_ROOTFS)
        TRY(import_directory(caller, reference.path.data,
                             origin ? (char *[]){NULL} : request->excludes, volume, progress));
    else
        TRY(import_layers(caller, request, origin,
                          (struct unpack_request){reference.format, reference.path.data,
                                                  reference.tag, .max_size = max_size},
                          volume, &config, progress));
    LOCKED_TREE(tree, volume);
    return image_setup(tree, &(struct image_setup_options){request->project ?: origin, origin},
                       &config, caller->error);
}
