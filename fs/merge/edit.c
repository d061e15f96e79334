#include "fs/merge/edit.h"

#include "fs/tree/image_ids.h"
#include "fs/tree/twins.h"
#define UNSTORED_LIMIT (2 * MIB) /* of what a graft has written */

struct search {
    const struct tree *tree;
    unsigned depth;
};

static int find_file(void *context, const struct entry *entry)
{
    const struct search *search = context;
    if (!S_ISDIR(entry->type) || search->depth > DEPTH_LIMIT)
        return 1;
    return entry_list(search->tree, entry->id, 0, find_file,
                      &(struct search){search->tree, search->depth + 1});
}

ssize_t edit_obstacle(const struct tree *tree, const char *path)
{
    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return -ENOMEM;
    struct inode inode = {.id = area_root(AREA_PROJECT)};
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
        int r = entry_lookup(tree, inode.id, name, &inode);
        if (r < 0)
            return ok_if_missing(r);
        if (!S_ISDIR(inode.mode))
            return rest ? rest - 1 - copy : is_content(&inode) ? 0 : (ssize_t)strlen(path);
    }
    int found = entry_list(tree, inode.id, 0, find_file, &(struct search){tree, 0});
    return found > 0 ? (ssize_t)strlen(path) : found;
}

/* Makes the directories above a path. */
static int find_place(struct graft *graft, const char *path, struct place *out)
{
    AUTO_BUF struct buf above = {0};
    struct inode parent;
    TRY(path_split(path, &above, &out->name));
    TRY(content_find(graft->tree, above.data, &parent));
    if (!is_present(&parent)) {
        TRY(edit_make_directory(graft, above.data));
        TRY(content_find(graft->tree, above.data, &parent));
    }
    out->directory = parent.id;
    return S_ISDIR(parent.mode) ? 0 : -ENOTDIR;
}

/* A copy has its model's owner only if that is one of an image's. */
static struct new_file file_like(const struct tree *tree, mode_t mode, const struct inode *model)
{
    struct new_file file = own_file(tree, mode);
    file.uid = is_image_id(model->uid, file.uid) ? model->uid : file.uid;
    file.gid = is_image_id(model->gid, file.gid) ? model->gid : file.gid;
    return file;
}

int edit_make_directory(struct graft *graft, const char *path)
{
    struct place place;
    struct inode model, made;
    if (!*path)
        return inode_make_root(graft->tree, AREA_PROJECT, 0755);
    TRY(find_place(graft, path, &place));
    TRY(content_find(graft->source, path, &model));
    struct new_file directory = file_like(
        graft->tree, S_IFDIR | (S_ISDIR(model.mode) ? model.mode & ACCESSPERMS : 0755), &model);
    return name_create(graft->tree, place, &directory, &made);
}

/* A regular file stays the same file for those who have it open, unless it has other names. */
static int open_empty(struct graft *graft, const char *path, mode_t mode, const struct inode *model,
                      struct inode *out)
{
    struct tree *tree = graft->tree;
    struct place place;
    TRY(find_place(graft, path, &place));
    int r = entry_lookup(tree, place.directory, place.name, out);
    if (r == 0 && S_ISREG(out->mode) && S_ISREG(mode) && !TRY(has_other_names(tree, out))) {
        out->mode = mode;
        return inode_put(tree, out) ?: file_truncate(tree, out->id, 0);
    }
    if (r != -ENOENT)
        TRY(r ?: path_remove_all(tree, place));
    struct new_file file = file_like(tree, mode, r == 0 && S_ISREG(out->mode) ? out : model);
    return name_create(tree, place, &file, out);
}

int edit_share(struct graft *graft, const char *path, mode_t mode, struct file_range content)
{
    struct inode source, inode;
    TRY(inode_get(content.tree, content.id, &source));
    TRY(open_empty(graft, path, mode, &source, &inode));
    TRY(file_share(graft->tree, inode.id, 0, &content));
    return graft_stamp(graft, inode.id, source.mtime);
}

int edit_write(struct graft *graft, const char *path, mode_t mode, const struct buf *bytes)
{
    struct inode inode;
    TRY(open_empty(graft, path, mode, &(struct inode){0}, &inode));
    TRY(file_write(graft->tree, inode.id, 0, buf_text(bytes), bytes->length));
    return graft_stamp(graft, inode.id, (struct timespec){.tv_sec = INT64_MAX});
}

int edit_write_text(struct graft *graft, const char *path, mode_t mode, struct text *text)
{
    struct inode inode;
    TRY(open_empty(graft, path, mode, &(struct inode){0}, &inode));
    for (size_t done = 0, length; done < text->size; done += length) {
        const char *bytes = text_peek(text, (struct slice){done, text->size}, &length);
        TRY(text->failure ?: file_write(graft->tree, inode.id, done, bytes, length));
        TRY(graft_store_beyond(graft, UNSTORED_LIMIT));
    }
    return graft_stamp(graft, inode.id, (struct timespec){.tv_sec = INT64_MAX});
}

int edit_remove(struct graft *graft, const char *path)
{
    struct place place;
    TRY(find_place(graft, path, &place));
    return path_remove_all(graft->tree, place);
}

int edit_prune(struct graft *graft, const char *path)
{
    struct inode inode;
    TRY(content_find(graft->tree, path, &inode));
    return *path && S_ISDIR(inode.mode) && inode.size == 0 ? edit_remove(graft, path) ?: 1 : 0;
}
