#include "fs/base/glob.h"

#include "fs/base/bytes.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

/* Cuts it short if it does not fit. */
static const char *terminated(const char *text, size_t length, char *storage, size_t capacity)
{
    length = min_u64(length, capacity - 1);
    storage[length] = '\0';
    return memcpy(storage, text, length);
}

static bool component_matches(const char *pattern, size_t pattern_length, const char *name,
                              size_t name_length)
{
    char one_pattern[PATH_MAX], one_name[NAME_MAX + 1];
    size_t literal = strcspn(pattern, "*?[\\/");
    if (literal > name_length || memcmp(pattern, name, literal) != 0)
        return false;
    return fnmatch(terminated(pattern, pattern_length, one_pattern, sizeof(one_pattern)),
                   terminated(name, name_length, one_name, sizeof(one_name)), 0) == 0;
}

static const char *after(const char *text, size_t length)
{
    return text + length + strspn(text + length, "/");
}

/* Only the last `**` ever needs to take more, so this never backtracks further than that. */
static bool matches_from(const char *pattern, const char *path)
{
    const char *after_stars = NULL, *retry = NULL;
    while (*path) {
        size_t pattern_length = strcspn(pattern, "/"), name_length = strcspn(path, "/");
        if (pattern_length == 2 && strncmp(pattern, "**", 2) == 0) {
            pattern = after_stars = after(pattern, 2);
            retry = path;
            if (!*pattern)
                return true;
        } else if (*pattern && component_matches(pattern, pattern_length, path, name_length)) {
            pattern = after(pattern, pattern_length);
            path = after(path, name_length);
        } else if (retry) {
            pattern = after_stars;
            path = retry = after(retry, strcspn(retry, "/"));
        } else {
            return false;
        }
    }
    return !*pattern;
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

bool glob_matches_within(const char *pattern, const char *path, bool directory)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        char above[PATH_MAX];
        terminated(path, (size_t)(slash - path), above, sizeof(above));
        if (glob_matches(pattern, above, true))
            return true;
    }
    return glob_matches(pattern, path, directory);
}

int glob_add_literal(struct buf *pattern, const char *text)
{
    for (; *text; text++) {
        TRY(strchr("*?[\\", *text) ? buf_add(pattern, "\\", 1) : 0);
        TRY(buf_add(pattern, *text == '\n' ? "?" : text, 1));
    }
    return 0;
}

bool pattern_matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}
