#include "fs/base/absolute_path.h"

void absolute_path_drop_name(struct buf *path)
{
    if (path->length)
        buf_resize(path, (size_t)(strrchr(path->data, '/') - path->data));
}

int absolute_path(const char *directory, const char *path, struct buf *out)
{
    AUTO_BUF struct buf whole = {0};
    TRY(buf_printf(&whole, "%s/%s", *path == '/' ? "" : directory, path));
    for (char *rest = whole.data, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0)
            absolute_path_drop_name(out);
        else if (name[strspn(name, ".")] || strlen(name) > 2)
            TRY(buf_printf(out, "/%s", name));
    }
    return out->length ? 0 : buf_add(out, "/", 1);
}
