#include "fs/base/glob.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static bool component_matches(const char *pattern, size_t pattern_length, const char *name,
                              size_t name_length)
{
    char one_pattern[PATH_MAX], one_name[NAME_MAX + 1];
    snprintf(one_pattern, sizeof(one_pattern), "%.*s", (int)pattern_length, pattern);
    snprintf(one_name, sizeof(one_name), "%.*s", (int)name_length, name);
    return fnmatch(one_pattern, one_name, 0) == 0;
}

static const char *after(const char *text, size_t length)
{
    return text + length + strspn(text + length, "/");
}

static bool matches_from(const char *pattern, const char *path)
{
    while (*pattern && *path) {
        size_t pattern_length = strcspn(pattern, "/"), name_length = strcspn(path, "/");
        if (pattern_length == 2 && strncmp(pattern, "**", 2) == 0) {
            if (!*after(pattern, 2) || matches_from(after(pattern, 2), path))
                return true;
        } else if (component_matches(pattern, pattern_length, path, name_length)) {
            pattern = after(pattern, pattern_length);
        } else {
            return false;
        }
        path = after(path, name_length);
    }
    return !*pattern && !*path;
}

bool glob_matches(const char *pattern, const char *path, bool directory)
{
    size_t length = strlen(pattern);
    if (length == 0 || (pattern[length - 1] == '/' && !directory))
        return false;
    const char *last_slash = strrchr(path, '/');
    if (!*after(pattern, strcspn(pattern, "/")))
        return matches_from(pattern, last_slash ? last_slash + 1 : path);
    return matches_from(after(pattern, strncmp(pattern, "./", 2) == 0 ? 1 : 0), path);
}
