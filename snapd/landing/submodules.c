/*
 * A run chose each submodule's path and name, so neither may lead to another repository of the
 * host. A path is followed through no symlink, and a name must stay in the parent's modules/ and
 * out of every other submodule's data, where its files would be taken for hooks or settings.
 */
#include "snapd/landing/submodules.h"

#include "fs/base/directory.h"
#include "fs/merge/repository.h"

#define NAME_START "submodule."
#define NAME_END ".path\n"

void deliveries_free(struct deliveries *deliveries)
{
    ARRAY_EACH (delivery, deliveries)
        delivery_release(delivery);
    ARRAY_FREE(deliveries);
}

/* Appends the name that .gitmodules gives a path, or nothing. */
static int find_name(const struct delivery *parent, const struct submodule_change *change,
                     struct buf *out)
{
    AUTO_BUF struct buf blob = {0}, settings = {0};
    struct git_command git = delivery_source(parent);
    git.error = &(struct error){0};
    TRY(buf_printf(&blob, "--blob=%s:.gitmodules", change->holder.hex));
    if (git_command_output(
            &git,
            STRING_LIST("config", blob.data, "--null", "--get-regexp", "^submodule\\..*\\.path$"),
            NULL, &settings) < 0)
        return 0;
    for (const char *at = settings.data; at < settings.data + settings.length;
         at += strlen(at) + 1) {
        const char *name = at + strlen(NAME_START), *end = strstr(name, NAME_END);
        if (end && strcmp(end + strlen(NAME_END), change->path) == 0)
            return buf_add(out, name, (size_t)(end - name));
    }
    return 0;
}

static bool is_repository(const char *path, size_t length)
{
    AUTO_BUF struct buf head = {0};
    return buf_printf(&head, "%.*s/HEAD", (int)length, path) < 0 || access(head.data, F_OK) == 0;
}

static bool is_safe_name(const char *name, const struct buf *directory)
{
    AUTO_BUF struct buf normal = {0};
    if (path_normalise(name, &normal) < 0 || strcmp(buf_text(&normal), name) != 0 ||
        strpbrk(name, "\\\n") || repository_prefix(name))
        return false;
    const char *path = directory->data;
    for (const char *slash = path + directory->length - strlen(name);
         (slash = strchr(slash + 1, '/'));)
        if (is_repository(path, (size_t)(slash - path)))
            return false;
    return is_repository(path, directory->length) || access(path, F_OK) < 0;
}

static int refuse(const struct delivery *child, const char *reason)
{
    return FAIL_HINT(child->setting->error, -EINVAL,
                     "correct its entry in .gitmodules, or clone it at that path in the origin",
                     "the commits of the submodule %s cannot be applied: %s", child->path.data,
                     reason);
}

/* Returns 1 if the workspace has the submodule's repository, checked out or not. */
static int find_source(const struct delivery *parent, const struct buf *name,
                       struct delivery *child)
{
    const struct tree *tree = parent->setting->tree;
    int found = repository_find(tree, child->path.data, &child->repository);
    if (found || !name->length)
        return found;
    AUTO_BUF struct buf path = {0};
    struct inode inode;
    buf_resize(&child->repository, 0);
    TRY(buf_printf(&path, "%s/modules/%s", parent->repository.data, name->data));
    if (path_normalise(path.data, &child->repository) < 0)
        return 0;
    return content_find(tree, child->repository.data, &inode) ?: S_ISDIR(inode.mode);
}

/*
 * Returns 1, or 0 if the origin has no place for it, as for a repository that was added by mistake.
 */
static int find_target(const struct delivery *parent, const struct buf *name,
                       struct delivery *child)
{
    TRY(buf_printf(&child->worktree, "%s/%s", parent->setting->origin, child->path.data));
    AUTO_FREE char *real = realpath(child->worktree.data, NULL);
    int found =
        real && strcmp(real, child->worktree.data) == 0 ? gitlink_locate(real, &child->target) : 0;
    if (found || !name->length)
        return found;
    buf_free(&child->worktree);
    git_location_release(&child->target);
    struct buf *own = &child->target.own;
    TRY(buf_printf(own, "%s/modules/%s", parent->target.own.data, name->data));
    if (!is_safe_name(name->data, own))
        return refuse(child, "its name is not one that git can keep in .git/modules");
    child->is_new = !is_repository(own->data, own->length);
    return buf_add(&child->target.common, own->data, own->length) ?: 1;
}

/* A submodule that the commits move has two paths, and one repository. */
static int add_child(struct delivery *child, const struct git_id *commit,
                     struct deliveries *children)
{
    const char *own = child->target.own.data;
    ARRAY_EACH (other, children) {
        if (strcmp(other->target.own.data, own) == 0)
            return ARRAY_PUSH(&other->wanted, *commit);
        if (path_is_within(own, other->target.own.data) ||
            path_is_within(other->target.own.data, own))
            return refuse(child, "its data would overlap another submodule's");
    }
    TRY(ARRAY_PUSH(&child->wanted, *commit) ?: ARRAY_PUSH(children, *child));
    *child = (struct delivery){0};
    return 0;
}

static int plan_change(const struct delivery *parent, const struct submodule_change *change,
                       struct deliveries *children)
{
    AUTO(delivery_release) struct delivery child = {.setting = parent->setting};
    AUTO_BUF struct buf name = {0};
    TRY(buf_printf(&child.path, "%s", buf_text(&parent->path))
            ?: path_join(&child.path, change->path));
    ARRAY_EACH (other, children)
        if (buf_equal(&other->path, &child.path))
            return ARRAY_PUSH(&other->wanted, change->commit);
    TRY(progress_add(parent->setting->progress, 0, 0) ?: find_name(parent, change, &name));
    int found = find_source(parent, &name, &child);
    if (found > 0)
        found = find_target(parent, &name, &child);
    return found <= 0 ? found : add_child(&child, &change->commit, children);
}

int submodules_plan(const struct delivery *parent, struct deliveries *out)
{
    ARRAY_EACH (change, &parent->commits.submodules)
        TRY(plan_change(parent, change, out));
    return 0;
}
