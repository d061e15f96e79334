#include "snapd/git/path.h"

#include <pwd.h>
#include <string.h>

static int expand_user(const char *name, const char *rest, struct buf *out)
{
    struct passwd entry, *found = NULL;
    char storage[4096];
    getpwnam_r(name, &entry, storage, sizeof(storage), &found);
    return found ? buf_printf(out, "%s%s", found->pw_dir, rest) ?: 1 : 0;
}

int git_path_expand(const char *value, struct git_path_context context, struct buf *out)
{
    static const char optional[] = ":(optional)", prefix[] = "%(prefix)/";
    if (starts_with(value, optional))
        value += strlen(optional);
    if (starts_with(value, prefix)) {
        AUTO_FREE char *real = context.program ? realpath(context.program, NULL) : NULL;
        return real ? buf_printf(out, "%s/../../%s", real, value + strlen(prefix)) ?: 1 : 0;
    }
    if (*value == '/')
        return buf_printf(out, "%s", value) ?: 1;
    if (*value != '~')
        return *value && context.directory ? buf_printf(out, "%s/%s", context.directory, value) ?: 1
                                           : 0;
    const char *rest = strchrnul(value, '/');
    if (rest == value + 1)
        return context.home && *context.home == '/'
                   ? buf_printf(out, "%s%s", context.home, rest) ?: 1
                   : 0;
    AUTO_FREE char *name = strndup(value + 1, (size_t)(rest - value - 1));
    return name ? expand_user(name, rest, out) : -ENOMEM;
}
