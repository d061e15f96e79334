#include "snapd/files/names.h"

#include "fs/base/directory.h"
#include "snapd/core/paths.h"
#include "snapd/files/files.h"
#include "snapd/sandbox/environment.h"
#include "snapd/workspace/database_guard.h"
#include "snapd/workspace/notes.h"

struct name_edit {
    const struct caller *caller;
    const struct name_change *change;
    const struct workspace *workspace;
};

/* A name, reached through the symlinks above it. */
struct found_name {
    struct buf path, directory;
    struct tree_path where;
    struct place place;
};

static void found_name_release(struct found_name *found)
{
    buf_free(&found->path);
    buf_free(&found->directory);
}

static int find_path(const struct name_edit *edit, const struct tree *tree, const char *text,
                     enum last_name last, struct found_name *out)
{
    struct error *error = edit->caller->error;
    TRY(user_path_refuse_tilde(text, error));
    return user_path_find(tree, text, record_project(&edit->workspace->record), last, &out->path,
                          &out->where, error);
}

static int find_place(const struct tree *tree, struct found_name *found)
{
    struct inode directory;
    TRY(path_split(found->where.path, &found->directory, &found->place.name));
    TRY(path_lookup_following(
        tree, (struct tree_path){found->where.area, buf_text(&found->directory)}, &directory));
    found->place.directory = directory.id;
    return S_ISDIR(directory.mode) ? 0 : -ENOTDIR;
}

/* A run may see the project below its home or /tmp, on a mount point that has to stay. */
static int check_takeable(const struct name_edit *edit, const struct tree *tree, const char *text,
                          struct tree_path where)
{
    AUTO_IMAGE_CONFIG struct image_config image = {0};
    TRY(image_is_present(tree) ? image_config_load(tree, &image, edit->caller->error) : 0);
    const char *tops[AREA_COUNT] = {
        [AREA_PROJECT] = image.project.data ?: record_project(&edit->workspace->record),
        [AREA_HOME] = image.home.data ?: environment_get(edit->caller->environment, "HOME"),
        [AREA_TMP] = "/tmp",
        [AREA_ROOT] = ""};
    AUTO_BUF struct buf seen = {0};
    TRY(buf_printf(&seen, "%s/%s", tops[where.area] ?: "~", where.path));
    for (size_t area = 0; area < AREA_COUNT; area++)
        if (!*where.path || (tops[area] && path_is_within(tops[area], seen.data)))
            return FAIL_HINT(edit->caller->error, -EINVAL, "name a path inside it",
                             "%s is or holds the project, the home or /tmp", text);
    return 0;
}

static int find_takeable(const struct name_edit *edit, const struct tree *tree, const char *text,
                         struct found_name *out)
{
    TRY(find_path(edit, tree, text, KEEP_LAST, out));
    TRY(check_takeable(edit, tree, text, out->where));
    /* It is resolved as text, so after a symlink it would name another file than for a run. */
    if (strstr(text, "/../") || strcmp(strrchr(text, '/') ?: "", "/..") == 0)
        return FAIL_HINT(edit->caller->error, -EINVAL, "write the path without it",
                         "%s has .. in it", text);
    return find_place(tree, out);
}

static int make_directory(const struct name_edit *edit, struct tree *tree)
{
    AUTO(found_name_release) struct found_name found = {0};
    struct inode made;
    TRY(find_path(edit, tree, edit->change->path, FOLLOW_LAST, &found));
    TRY(path_follow(tree, found.where, &found.directory));
    TRY(path_make_directories(
        tree, (struct tree_path){found.where.area, buf_text(&found.directory)}, &made));
    return S_ISDIR(made.mode) ? 0 : -EEXIST;
}

static int remove_name(const struct name_edit *edit, struct tree *tree)
{
    AUTO(found_name_release) struct found_name found = {0};
    return find_takeable(edit, tree, edit->change->path, &found)
               ?: path_remove_all(tree, found.place);
}

static int rename_name(const struct name_edit *edit, struct tree *tree)
{
    const struct name_change *change = edit->change;
    struct error *error = edit->caller->error;
    AUTO(found_name_release) struct found_name from = {0}, to = {0};
    struct inode there;
    TRY(find_takeable(edit, tree, change->path, &from));
    TRY(find_path(edit, tree, change->to, KEEP_LAST, &to));
    if (!*to.where.path ||
        (path_lookup_following(tree, to.where, &there) == 0 && S_ISDIR(there.mode)))
        return FAIL(error, -EEXIST, "%s in %s is a directory", change->to, change->workspace);
    int r = find_place(tree, &to);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot find the directory of %s in %s", change->to,
                          change->workspace);
    AUTO_TREE struct tree old;
    tree_clone(tree, &old);
    TRY(name_rename(tree, from.place, to.place, 0, NULL));
    return database_guard_path(&(struct guarded_edit){edit->workspace, &old, tree, error},
                               to.where);
}

static const struct {
    const char *action;
    int (*perform)(const struct name_edit *edit, struct tree *tree);
} kinds[] = {
    [CHANGE_MAKE_DIRECTORY] = {"make the directory", make_directory},
    [CHANGE_REMOVE] = {"remove", remove_name},
    [CHANGE_RENAME] = {"rename", rename_name},
};

static int perform(void *context, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    const struct name_edit *edit = context;
    return kinds[edit->change->kind].perform(edit, tree);
}

int files_change_name(const struct caller *caller, const struct name_change *change, struct id *out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_BUF struct buf message = {0};
    const char *action = kinds[change->kind].action;
    TRY(buf_printf(&message, "%s %.900s", action, change->path));
    TRY(workspace_open(caller, change->workspace, &workspace));
    int r = note_own_edit(caller, workspace, change->message ?: message.data, perform,
                          &(struct name_edit){caller, change, workspace});
    *out = workspace->record.current;
    return r < 0 && !*caller->error->message
               ? files_explain(caller, r, action, change->path, change->workspace)
               : r;
}
