#include "snapd/git/workspace_config.h"

#include "fs/image/rooted.h"
#include "fs/merge/repository.h"
#include "fs/tree/generated.h"

#define INCLUSION "\n[include]\n\tpath = " GIT_IMAGE_FILE "\n"
#define CONFIG_LIMIT MIB

enum {
    MAX_MODULE_DIRECTORIES = 256
};

/* Returns 1 with the text of a small regular file, or 0. */
static int read_config(const struct tree *tree, struct tree_path where, struct buf *out)
{
    struct inode inode;
    return path_lookup_following(tree, where, &inode) == 0 && S_ISREG(inode.mode) &&
           inode.size <= CONFIG_LIMIT && content_read(tree, &inode, out) == 0;
}

static bool mentions_signing(const struct buf *text)
{
    return strcasestr(buf_text(text), "gpgsign") || strcasestr(buf_text(text), "forcesign");
}

struct module_search {
    const struct tree *tree;
    struct buf path;
    unsigned visited;
};

static int search_directory(struct module_search *search);

static int search_entry(void *context, const struct entry *entry)
{
    struct module_search *search = context;
    size_t length = search->path.length;
    if (++search->visited > MAX_MODULE_DIRECTORIES)
        return -E2BIG;
    int found = S_ISDIR(entry->type)
                    ? path_join(&search->path, entry->name) ?: search_directory(search)
                    : 0;
    buf_resize(&search->path, length);
    return found;
}

/*
 * Returns 1 if there is such a setting. A submodule's name, and so its directory, may have slashes.
 */
static int search_directory(struct module_search *search)
{
    static const char *const names[] = {"config", "config.worktree"};
    bool is_repository = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_BUF struct buf path = {0}, text = {0};
        TRY(buf_printf(&path, "%s/%s", search->path.data, names[i]));
        is_repository |=
            read_config(search->tree, (struct tree_path){AREA_PROJECT, path.data}, &text);
        if (mentions_signing(&text))
            return 1;
    }
    struct inode directory;
    TRY(is_repository ? path_join(&search->path, "modules") : 0);
    TRY(content_find(search->tree, search->path.data, &directory));
    return S_ISDIR(directory.mode) ? entry_list(search->tree, directory.id, 0, search_entry, search)
                                   : 0;
}

bool git_project_may_sign(const struct tree *tree)
{
    struct module_search search = {.tree = tree};
    bool found = repository_find(tree, "", &search.path) > 0 && search_directory(&search) != 0;
    buf_free(&search.path);
    return found;
}

bool git_home_mentions(const struct tree *tree, const char *text)
{
    static const char *const paths[] = {".gitconfig", ".config/git/config"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_BUF struct buf config = {0};
        if (read_config(tree, (struct tree_path){AREA_HOME, paths[i]}, &config) &&
            strcasestr(buf_text(&config), text))
            return true;
    }
    return false;
}

bool git_home_may_sign(const struct tree *tree, bool user_signs)
{
    return user_signs ? git_home_mentions(tree, "")
                      : git_home_mentions(tree, "gpgsign") || git_home_mentions(tree, "forcesign");
}

/* A git outside /usr reads the system file of its own prefix. */
static int name_system_file(const struct tree *tree, const char *search, struct buf *out)
{
    AUTO_FREE char *directories = strdup(search);
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_BUF struct buf path = {0}, real = {0};
        TRY(buf_printf(&path, "%s/git", directory));
        if (rooted_lookup(tree, path.data, &(struct inode){0}) < 0)
            continue;
        TRY(rooted_resolve(tree, NULL, path.data, FOLLOW_LAST, &real));
        if (strcmp(real.data, "usr/bin/git") == 0 || strcmp(real.data, "bin/git") == 0)
            break;
        return buf_printf(out, "/%s/../../etc/gitconfig", real.data);
    }
    return buf_printf(out, "/etc/gitconfig");
}

/* Returns 1 with the path below the root of a system file that lacks the line and can take it. */
static int find_unprepared(const struct tree *tree, const char *search, struct buf *out)
{
    AUTO_BUF struct buf name = {0}, text = {0};
    TRY(name_system_file(tree, search, &name));
    if (rooted_resolve(tree, NULL, name.data, FOLLOW_LAST, out) < 0)
        return 0;
    struct tree_path where = {AREA_ROOT, buf_text(out)};
    return read_config(tree, where, &text)
               ? !strstr(buf_text(&text), GIT_IMAGE_FILE)
               : path_lookup(tree, where, &(struct inode){0}) == -ENOENT;
}

bool git_image_is_prepared(const struct tree *tree, const char *path)
{
    AUTO_BUF struct buf file = {0};
    return find_unprepared(tree, path, &file) <= 0;
}

int git_image_prepare(struct tree *tree, const char *path)
{
    AUTO_BUF struct buf file = {0};
    if (!TRY(find_unprepared(tree, path, &file)))
        return 0;
    return generated_append(tree, (struct tree_path){AREA_ROOT, file.data}, INCLUSION);
}
