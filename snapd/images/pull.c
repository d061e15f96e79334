#include "snapd/images/pull.h"

#include "fs/base/directory.h"
#include "fs/image/unpack.h"

#define FORM_HINT "write " REGISTRY_PREFIX "[HOST/]NAME[:TAG]"
#define LOGIN_HINT "check the name, and log in with skopeo login or docker login"

static int share_blobs(const struct image_cache *cache)
{
    AUTO_BUF struct buf shared = {0}, link = {0};
    TRY(buf_printf(&shared, "%s/" CACHE_BLOBS, cache->path.data));
    TRY(buf_printf(&link, "%s/blobs", cache->work.data));
    TRY(make_directories(shared.data, 0700));
    return symlink(shared.data, link.data) < 0 && errno != EEXIST ? last_error() : 0;
}

/* skopeo refuses a name that has both a tag and a digest, of which Docker uses the digest. */
static int add_source(const char *image, struct strings *argv)
{
    const char *digest = strchr(image, '@'), *tag = strchr(strrchr(image, '/'), ':');
    return digest && tag && tag < digest
               ? strings_printf(argv, "%.*s%s", (int)(tag - image), image, digest)
               : strings_add(argv, image);
}

static int explain(struct tool *skopeo, const char *image)
{
    static const struct {
        const char *words;
        int result;
        const char *hint;
    } causes[] = {
        {"invalid reference format", -EINVAL, FORM_HINT},
        {"Invalid source name", -EINVAL, FORM_HINT},
        {"no space left", -ENOSPC, "free some space, and repeat the command"},
        {"manifest unknown", -ENOENT, "check the name and the tag"},
        {"name unknown", -ENOENT, "check the name and the tag"},
        {"unauthorized", -EACCES, LOGIN_HINT},
        {"authentication", -EACCES, LOGIN_HINT},
        {"denied", -EACCES, LOGIN_HINT},
        {"HTTP response to HTTPS", -EHOSTUNREACH,
         "mark a registry without TLS as insecure in registries.conf"},
        {"no image found in", -ENOTSUP, "use an image for this machine's processor"},
        {"", -EHOSTUNREACH, "repeat the command; the layers that have arrived are kept"},
    };
    const char *complaint = tool_complaint(skopeo);
    size_t i = 0;
    while (!strstr(complaint, causes[i].words))
        i++;
    return FAIL_HINT(skopeo->caller->error, causes[i].result, causes[i].hint, "cannot pull %s: %s",
                     image, complaint);
}

int image_pull(const struct caller *caller, const struct image_cache *cache, const char *image,
               const char *origin, struct tool_watcher watcher)
{
    AUTO_TOOL struct tool skopeo = {.watcher = watcher, .downloads = true};
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUF struct buf layout = {0};
    TRY(tool_find(caller, PROGRAM_SKOPEO, origin, &skopeo));
    TRY(share_blobs(cache) ?: image_cache_name_layout(cache, &skopeo, &layout));
    TRY(strings_add_array(&argv, STRING_LIST(skopeo.program.data, "--tmpdir", cache->work.data,
                                             "copy", "--quiet", "--remove-signatures",
                                             "--dest-oci-accept-uncompressed-layers")));
    TRY(add_source(image, &argv) ?: strings_add(&argv, layout.data));
    return TRY(tool_run(&skopeo, &argv, NULL)) ? explain(&skopeo, image) : 0;
}
