#include "snapd/files/files.h"

#include "fs/base/directory.h"
#include "fs/image/areas.h"
#include "fs/tree/file.h"
#include "snapd/core/hostpath.h"
#include "snapd/core/paths.h"
#include "snapd/workspace/database_guard.h"
#include "snapd/workspace/notes.h"
#include "snapd/workspace/refs.h"

int files_explain(const struct caller *caller, int result, const char *action, const char *path,
                  const char *ref)
{
    if (result == -EXDEV)
        return FAIL_HINT(caller->error, result, "name the file that it points to",
                         "%s is a symlink that leads out of the workspace", path);
    if (result == -ENOENT)
        return FAIL_HINT(caller->error, result, "a path is relative to the top of the project",
                         "no file %s in %s", path, ref);
    if (result == -EINVAL && strcmp(action, "rename") != 0)
        return FAIL(caller->error, result, "%s in %s is not a regular file", path, ref);
    return FAIL_ERRNO(caller->error, result, "cannot %s %s in %s", action, path, ref);
}

static int check_regular(const struct inode *inode)
{
    return S_ISREG(inode->mode) ? 0 : S_ISDIR(inode->mode) ? -EISDIR : -EINVAL;
}

static int read_out(const struct tree *tree, struct tree_path where,
                    int (*take)(void *context, const char *bytes, size_t length), void *context)
{
    struct inode inode;
    TRY(path_lookup_following(tree, where, &inode));
    TRY(check_regular(&inode));
    char piece[OBJECT_MAX];
    for (uint64_t at = 0; at < inode.size; at += sizeof(piece)) {
        ssize_t n = TRY(file_read(tree, inode.id, at, piece, sizeof(piece)));
        TRY(take(context, piece, (size_t)n));
    }
    return 0;
}

int files_cat(const struct caller *caller, const char *ref, const char *path,
              int (*take)(void *context, const char *bytes, size_t length), void *context)
{
    AUTO_REF struct opened_ref opened = {0};
    AUTO_BUF struct buf storage = {0};
    struct tree_path where;
    TRY(ref_open(caller, ref, &opened));
    TRY(ref_find_path(&opened, path, FOLLOW_LAST, &storage, &where, caller->error));
    int r = read_out(&opened.tree, where, take, context);
    return r < 0 ? files_explain(caller, r, "read", path, ref) : 0;
}

static int make_scratch_file(struct volume *volume, file_id *out)
{
    LOCKED_TREE(tree, volume);
    struct new_file file = own_file(tree, S_IFREG);
    struct inode inode;
    TRY(inode_make_root(tree, AREA_PROJECT, 0));
    TRY(name_create(tree, (struct place){area_root(AREA_PROJECT), "input"}, &file, &inode));
    *out = inode.id;
    return 0;
}

/* The input may be slow or break off, so it goes to a scratch volume before any lock is taken. */
static int receive(struct volume *volume, int (*give)(void *context, struct buf *piece),
                   void *context, struct tree *stored, struct file_range *out)
{
    *out = (struct file_range){.tree = stored};
    TRY(make_scratch_file(volume, &out->id));
    for (AUTO_BUF struct buf piece = {0};; out->length += piece.length) {
        TRY(give(context, &piece));
        if (piece.length == 0)
            break;
        TRY(volume_make_room(volume));
        LOCKED_TREE(tree, volume);
        TRY(file_write(tree, out->id, out->length, piece.data, piece.length));
    }
    TRY(volume_save(volume, NULL));
    volume_view(volume, stored);
    return 0;
}

struct put {
    struct tree_path where;
    struct file_range content;
    const struct workspace *workspace;
    struct error *error;
};

static int open_or_create(struct tree *tree, struct tree_path where, struct inode *out)
{
    int r = path_lookup(tree, where, out);
    return r == -ENOENT ? path_make_file(tree, where, out) : r ?: check_regular(out);
}

static int edit_put(void *context, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    struct put *put = context;
    AUTO_BUF struct buf real = {0};
    struct inode inode;
    AUTO_TREE struct tree old;
    tree_clone(tree, &old);
    TRY(path_follow(tree, put->where, &real));
    TRY(open_or_create(tree, (struct tree_path){put->where.area, real.data}, &inode));
    TRY(file_truncate(tree, inode.id, 0));
    TRY(file_share(tree, inode.id, 0, &put->content));
    return database_guard_path(&(struct guarded_edit){put->workspace, &old, tree, put->error},
                               (struct tree_path){put->where.area, real.data});
}

static int find_destination(const struct caller *caller, const char *name, const char *path,
                            struct workspace_record *record, struct buf *storage,
                            struct tree_path *out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_TREE struct tree view = {0};
    TRY(workspace_open(caller, name, &workspace));
    TRY(workspace_open_volume(workspace));
    volume_view(workspace->volume, &view);
    TRY(schema_copy(&workspace_record_schema, &workspace->record, record));
    return user_path_find(&view, path, record_project(record), FOLLOW_LAST, storage, out,
                          caller->error);
}

static int store_content(const struct caller *caller, struct workspace *workspace,
                         const char *message, struct put *put)
{
    struct tree_state after;
    put->workspace = workspace;
    put->error = caller->error;
    if (message)
        return note_own_edit(caller, workspace, message, edit_put, put);
    TRY(workspace_perform(workspace, (struct workspace_edit){.edit = edit_put, .context = put},
                          &after));
    return store_sync(caller->daemon->store);
}

int files_put(const struct caller *caller, const struct put_request *request,
              struct put_result *out)
{
    const char *name = request->workspace, *path = request->path;
    struct daemon *daemon = caller->daemon;
    AUTO_RECORD struct workspace_record record = {0};
    AUTO_BUF struct buf storage = {0};
    struct put put;
    TRY(user_path_refuse_tilde(path, caller->error));
    TRY(find_destination(caller, name, path, &record, &storage, &put.where));
    if (path[strlen(path) - 1] == '/')
        return files_explain(caller, -EISDIR, "write", path, name);

    AUTO(volume_closep) struct volume *scratch = NULL;
    AUTO_TREE struct tree stored = {0};
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    int r = volume_open(daemon->engine, NULL, &scratch)
                ?: receive(scratch, request->give, request->context, &stored, &put.content);
    if (r == 0)
        TRY(workspace_open(caller, record.name, &workspace));
    r = r ?: store_content(caller, workspace, request->message, &put);
    if (r != 0)
        return *caller->error->message ? r : files_explain(caller, r, "write", path, name);
    *out = (struct put_result){put.content.length,
                               request->message ? workspace->record.current : (struct id){""}};
    return 0;
}

int files_export(const struct caller *caller, const char *ref, const char *destination,
                 struct progress *progress, struct buf *resolved)
{
    AUTO_REF struct opened_ref opened = {0};
    TRY(ref_open(caller, ref, &opened));
    TRY(host_path_resolve(caller, destination, resolved));
    return (transfer_names_archive(destination) ? transfer_archive : transfer_export)(
        &opened.tree, resolved->data, progress, caller->error);
}
