/*
 * Commits reach the origin by a fetch, in which git checks every object. It fetches from a bare
 * repository that we make: of the workspace's, it holds the files of objects and nothing else, so
 * no hook, configuration or alternate of the workspace's is ever read. The origin's own hooks are
 * off too, since they may lie among the files that an earlier apply brought.
 */
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "fs/merge/repository.h"
#include "fs/text/piece.h"
#include "fs/transfer/gitlink.h"
#include "fs/transfer/host.h"
#include "snapd/landing/landing.h"
#include "snapd/landing/origin.h"
#include "snapd/landing/report.h"
#include "snapd/sandbox/environment.h"

#include <fcntl.h>
#include <git2.h>
#include <stdio.h>

struct parcel {
    const struct tree *tree;
    struct progress *progress;
    struct git_location origin;
    struct buf repository, commit; /* in the workspace */
    struct buf path;               /* of the bare repository */
    const char *directory;         /* being copied, in its objects/ */
};

static void parcel_release(struct parcel *parcel)
{
    if (parcel->path.length)
        remove_tree(AT_FDCWD, parcel->path.data);
    git_location_release(&parcel->origin);
    buf_free(&parcel->repository);
    buf_free(&parcel->commit);
    buf_free(&parcel->path);
}

static bool is_object_file(const char *directory, const char *name)
{
    const char *ending = strrchr(name, '.') ?: "";
    if (strcmp(directory, "pack") == 0)
        return strcmp(ending, ".pack") == 0 || strcmp(ending, ".idx") == 0;
    return !name[strspn(name, HEX_DIGITS)];
}

static int create(const struct parcel *parcel, const char *directory, const char *name)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/%s", parcel->path.data, directory));
    TRY(make_directories(path.data, 0700));
    TRY(path_join(&path, name));
    int fd = open(path.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? last_error() : fd;
}

/* What the origin has under the same name is borrowed from there. */
static int copy_object_file(void *context, const struct entry *entry)
{
    const struct parcel *parcel = context;
    AUTO_BUF struct buf directory = {0}, theirs = {0};
    if (!S_ISREG(entry->type) || !is_object_file(parcel->directory, entry->name))
        return 0;
    TRY(buf_printf(&directory, "objects/%s", parcel->directory));
    TRY(buf_printf(&theirs, "%s/%s/%s", parcel->origin.common.data, directory.data, entry->name));
    if (access(theirs.data, F_OK) == 0)
        return 0;
    struct inode inode;
    TRY(inode_get(parcel->tree, entry->id, &inode));
    AUTO_CLOSE int fd = create(parcel, directory.data, entry->name);
    return fd < 0 ? fd : host_write_data(fd, parcel->tree, &inode, parcel->progress);
}

static int copy_object_directory(void *context, const struct entry *entry)
{
    struct parcel *parcel = context;
    bool loose = strlen(entry->name) == 2 && strspn(entry->name, HEX_DIGITS) == 2;
    if (!S_ISDIR(entry->type) || (!loose && strcmp(entry->name, "pack") != 0))
        return 0;
    parcel->directory = entry->name;
    return entry_list(parcel->tree, entry->id, 0, copy_object_file, parcel);
}

static int put_file(const struct parcel *parcel, const char *directory, const char *name,
                    const char *first, const char *second)
{
    AUTO_CLOSE int fd = create(parcel, directory, name);
    return fd < 0 ? fd : dprintf(fd, "%s%s", first, second) < 0 ? last_error() : 0;
}

static int pack_parcel(struct parcel *parcel)
{
    const char *common = parcel->origin.common.data;
    remove_tree(AT_FDCWD, parcel->path.data);
    TRY(put_file(parcel, "refs/heads", "work", parcel->commit.data, "\n"));
    TRY(put_file(parcel, ".", "HEAD", "ref: refs/heads/work", "\n"));
    TRY(put_file(parcel, "objects/info", "alternates", common, "/objects\n"));
    if (parcel->commit.length > GIT_OID_HEXSZ)
        TRY(put_file(parcel, ".", "config", "[core]\nrepositoryformatversion = 1\n",
                     "[extensions]\nobjectformat = sha256\n"));
    AUTO_BUF struct buf path = {0}, shallow = {0};
    TRY(buf_printf(&path, "%s/shallow", common));
    if (read_file(AT_FDCWD, path.data, &shallow) == 0)
        TRY(put_file(parcel, ".", "shallow", buf_text(&shallow), ""));
    struct inode objects;
    TRY(path_join(&parcel->repository, "objects"));
    TRY(content_find(parcel->tree, parcel->repository.data, &objects));
    return S_ISDIR(objects.mode)
               ? entry_list(parcel->tree, objects.id, 0, copy_object_directory, parcel)
               : 0;
}

/* A dry run is the same fetch, so it refuses the same, with the objects going to the parcel. */
static int divert_objects(const struct parcel *parcel, struct buf *env)
{
    TRY(put_file(parcel, "diverted/info", "alternates", parcel->origin.common.data, "/objects\n"));
    return strings_printf(env, "GIT_OBJECT_DIRECTORY=%s/diverted", parcel->path.data);
}

static int fetch(const struct origin *origin, const struct parcel *parcel, const char *branch,
                 bool dry_run)
{
    const struct caller *caller = origin->caller;
    AUTO_STRINGS struct buf env = {0};
    AUTO_BUF struct buf refspec = {0}, complaint = {0};
    TRY(buf_printf(&refspec, "refs/heads/work:refs/heads/%s", branch));
    TRY(strings_printf(&env, "HOME=%s", environment_identity(caller->environment).home));
    TRY(strings_add(&env, "PATH=/usr/local/bin:/usr/bin:/bin"));
    TRY(dry_run ? divert_objects(parcel, &env) : 0);
    /* The shell gives git the usual umask in place of the daemon's. */
    /* clang-format off */
    char *argv[] = {
        "/bin/sh", "-c", "umask 022 && exec git \"$@\"", "git", "-C", origin->path.data,
        "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false",
        "-c", "fetch.fsckObjects=true", "-c", "protocol.file.allow=always",
        "fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-auto-gc",
        "--no-write-fetch-head", dry_run ? "--dry-run" : "--no-dry-run", parcel->path.data,
        refspec.data, NULL};
    /* clang-format on */
    int status = process_run(argv, strings_array(&env), -1, &complaint);
    if (status < 0)
        return FAIL_ERRNO(caller->error, status, "cannot run git");
    if (status && !complaint.length)
        return FAIL_HINT(caller->error, -ENOTEMPTY, "name a new branch",
                         "the origin's branch %s has commits that the workspace lacks", branch);
    return status ? FAIL_HINT(caller->error, -EINVAL, "the origin's branches are as they were",
                              "git did not take the branch %s: %s", branch, complaint.data)
                  : 0;
}

static int check_ref_format(const struct parcel *parcel, const char *ref, struct error *error)
{
    AUTO_BUF struct buf tables = {0};
    int found =
        content_read_at(parcel->tree, parcel->repository.data, REFTABLE "/tables.list", &tables);
    return found <= 0
               ? found
               : FAIL_HINT(error, -ENOTSUP, "in it, run git refs migrate --ref-format=files",
                           "%s keeps its refs in a reftable, which --branch cannot read", ref);
}

static int find_ends(const struct origin *origin, const char *ref, struct parcel *parcel)
{
    struct error *error = origin->caller->error;
    int found = gitlink_locate(origin->path.data, &parcel->origin);
    if (found == 0)
        return FAIL_HINT(error, -EINVAL, "leave out --branch to bring the files",
                         "%s is not the top of a git repository", origin->path.data);
    TRY(found);
    TRY(found = repository_find(parcel->tree, "", &parcel->repository));
    if (found)
        TRY(check_ref_format(parcel, ref, error));
    if (found)
        TRY(found = repository_head(parcel->tree, parcel->repository.data, &parcel->commit));
    return found ? 0
                 : FAIL_HINT(error, -ENOENT, "commit in it first", "%s has no commit at HEAD", ref);
}

int landing_branch(const struct caller *caller, const struct landing_request *request, json_t **out)
{
    const char *branch = request->branch;
    int valid = 0;
    libgit2_prepare();
    if (git_branch_name_is_valid(&valid, branch) < 0 || !valid)
        return FAIL_HINT(caller->error, -EINVAL, "git help check-ref-format has the rules",
                         "\"%s\" cannot be the name of a branch", branch);
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_REF struct opened_ref opened = {0};
    AUTO(parcel_release)
    struct parcel parcel = {.tree = &opened.tree, .progress = request->progress};
    struct id unused;
    TRY(origin_open(caller, request->ref, &origin, &unused));
    TRY(ref_open(caller, request->ref, &opened));
    TRY(find_ends(&origin, request->ref, &parcel));
    TRY(buf_printf(&parcel.path, "%s/branch-%s", caller->history->path, origin.root.text));
    TRY(pack_parcel(&parcel) ?: fetch(&origin, &parcel, branch, request->dry_run));
    *out = report_new();
    TRY(json_put(*out, "origin", json_bytes(origin.path.data)));
    TRY(json_put(*out, "branch", json_bytes(branch)));
    return json_put(*out, "commit", json_string(parcel.commit.data));
}
