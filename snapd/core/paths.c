#include "snapd/core/paths.h"

#include "fs/base/directory.h"
#include "fs/image/areas.h"

const char *user_path_prefix(enum area area)
{
    static const char *const prefixes[AREA_COUNT] = {"", "home:", "tmp:", "root:"};
    return prefixes[area];
}

int user_path_parse(const char *text, const char *origin, struct buf *storage,
                    struct tree_path *out, struct error *error)
{
    enum area area = AREA_COUNT - 1;
    while (!starts_with(text, user_path_prefix(area)))
        area--;
    const char *rest = text + strlen(user_path_prefix(area));
    if (!*text)
        return FAIL_HINT(error, -EINVAL, "the whole project is \".\"", "the path is empty");
    int r = *text == '/' && !(origin && path_is_within(text, origin))
                ? -EXDEV
                : path_normalise(*text == '/' ? text + strlen(origin) : rest, storage);
    if (r == -EXDEV)
        return FAIL_HINT(error, r,
                         "a path is relative to the project, or starts with home:, tmp: or root:",
                         "%s is outside the workspace", text);
    if (r == -ENAMETOOLONG)
        return FAIL(error, r, "a name in \"%.60s...\" is longer than %d bytes", text, NAME_LIMIT);
    *out = (struct tree_path){area, storage->data};
    return r;
}

int user_path_refuse_tilde(const char *text, struct error *error)
{
    return path_is_within(text, "~")
               ? FAIL_HINT(error, -EINVAL, "write home:PATH for the workspace's home",
                           "the ~ in %s is not expanded here", text)
               : 0;
}

bool user_path_is_in_root(const char *text)
{
    return starts_with(text, user_path_prefix(AREA_ROOT));
}

int user_path_find(const struct tree *tree, const char *text, const char *origin,
                   enum last_name last, struct buf *storage, struct tree_path *out,
                   struct error *error)
{
    const char *prefix = user_path_prefix(AREA_ROOT);
    bool prefixed = user_path_is_in_root(text);
    if (prefixed && text[strlen(prefix)] && !image_is_present(tree))
        return FAIL_HINT(error, -ENOENT, "init --image creates a workspace that has one",
                         "%s is a path of an image, and there is no image here", text);
    if (!image_is_present(tree) ||
        (!prefixed && (*text != '/' || (origin && path_is_within(text, origin)))))
        return user_path_parse(text, origin, storage, out, error);
    AUTO_IMAGE_CONFIG struct image_config config = {0};
    TRY(image_config_load(tree, &config, error));
    int r = rooted_resolve(tree, &config, text + (prefixed ? strlen(prefix) : 0), last, storage);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot follow %.500s", text);
    *out = image_locate(&config, storage->data);
    return 0;
}
