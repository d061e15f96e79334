/*
 * An update has brought the files of the origin's commits. Unless HEAD gets those commits too, `git
 * status` shows them as the workspace's edits, and its next commit takes them for its own.
 *
 * git works on a bare copy, and so reads nothing of the workspace's but objects and the index. The
 * workspace's tree is locked meanwhile, so git is the system's, and gets no PATH or home of the
 * user's, which might lead into the mount.
 *
 * The functions that run git return 1 if it succeeded, and 0 if not.
 */
#include "snapd/landing/catch_up.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/hex.h"
#include "fs/base/io.h"
#include "fs/merge/edit.h"
#include "fs/merge/origin_branches.h"
#include "fs/merge/repository.h"
#include "fs/text/blob_id.h"
#include "fs/transfer/gitlink.h"
#include "snapd/git/bare_copy.h"
#include "snapd/git/command.h"
#include "snapd/landing/origin.h"
#include "snapd/sandbox/environment.h"

#include <fcntl.h>

struct catch_up {
    const struct origin_move *move;
    struct graft *graft;
    struct buf worktree; /* with a final slash unless it is the top; no data for a submodule */
    struct buf path, lender, program;
    struct strings env;
    struct bare_copy copy;
    struct buf identity; /* of the workspace's last committer, as NAME <ADDRESS> */
};

static void catch_up_release(struct catch_up *job)
{
    if (job->path.length)
        remove_tree(AT_FDCWD, job->path.data);
    buf_free(&job->worktree);
    buf_free(&job->path);
    buf_free(&job->lender);
    buf_free(&job->program);
    buf_free(&job->identity);
    strings_free(&job->env);
}

/* Returns git's exit status. `input` and `out` may be NULL; `out` loses a final newline. */
static int git_status(const struct catch_up *job, const char *const *arguments,
                      const struct buf *input, struct buf *out)
{
    struct error ignored = {0};
    struct git_command git = {.program = job->program.data,
                              .env = strings_array(&job->env),
                              .repository = job->path.data,
                              .is_bounded = true,
                              .error = &ignored};
    AUTO_BUF struct buf unwanted = {0}, complaint = {0};
    out = out ?: &unwanted;
    int status = git_command_capture(&git, arguments, input, out, &complaint);
    if (out->length && out->data[out->length - 1] == '\n')
        buf_resize(out, out->length - 1);
    return status;
}

static int git(const struct catch_up *job, const char *const *arguments, struct buf *out)
{
    return TRY(git_status(job, arguments, NULL, out)) == 0;
}

static int contains(const struct catch_up *job, const char *commit, const char *ancestor)
{
    return git(job, STRING_LIST("merge-base", "--is-ancestor", ancestor, commit), NULL);
}

static int find_lender(struct catch_up *job, const struct origin *origin)
{
    const char *repository = job->move->repository;
    AUTO_GIT_LOCATION struct git_location location = {0};
    AUTO_BUF struct buf top = {0};
    size_t prefix = repository_prefix(repository);
    TRY(buf_printf(&top, "%s/%.*s", origin->path.data, (int)(prefix - strlen(".git")), repository));
    if (!repository[prefix])
        TRY(buf_printf(&job->worktree, "%s", top.data + origin->path.length + 1));
    return TRY(gitlink_locate(top.data, &location))
               ? buf_printf(&job->lender, "%s%s", location.common.data, repository + prefix)
               : 0;
}

static int prepare(struct catch_up *job, const struct origin *origin, struct progress *progress)
{
    if (!TRY(git_command_prepare((char *[]){NULL}, origin->path.data, &job->env, &job->program)))
        return 0;
    TRY(find_lender(job, origin));
    TRY(buf_printf(&job->path, "%s/merge-%s", origin->caller->daemon->path, origin->root.text));
    TRY(environment_set(&job->env, "HOME", job->path.data));
    TRY(environment_set(&job->env, "GIT_CONFIG_NOSYSTEM", "1"));
    remove_tree(AT_FDCWD, job->path.data);
    job->copy = (struct bare_copy){.tree = job->graft->tree,
                                   .repository = job->move->repository,
                                   .lender = job->lender.data,
                                   .path = job->path.data,
                                   .is_sha256 = strlen(job->move->ours) > BLOB_ID_DIGITS,
                                   .progress = progress};
    return bare_copy_make(&job->copy) ?: bare_copy_add_index(&job->copy) ?: 1;
}

static int take_identity(struct catch_up *job)
{
    if (!TRY(git(job, STRING_LIST("log", "-1", "--format=%cn <%ce>", job->move->ours, "--"),
                 &job->identity)))
        return 0;
    AUTO_FREE char *name = strdup(buf_text(&job->identity));
    char *address = name ? strchr(name, '<') : NULL;
    if (!address)
        return 0;
    *address++ = '\0';
    TRY(strings_printf(&job->env, "GIT_AUTHOR_NAME=%s", name));
    TRY(strings_printf(&job->env, "GIT_COMMITTER_NAME=%s", name));
    return strings_printf(&job->env, "EMAIL=%s", address) ?: 1;
}

/* Appends the id that git would give the workspace's file, or nothing if there is none. */
static int hash_file(const struct catch_up *job, const char *name, struct buf *out)
{
    const EVP_MD *algorithm = job->copy.is_sha256 ? EVP_sha256() : EVP_sha1();
    AUTO_BUF struct buf path = {0};
    struct inode inode;
    TRY(buf_printf(&path, "%s%s", job->worktree.data, name));
    TRY(content_find(job->graft->tree, path.data, &inode));
    if (!is_present(&inode))
        return 0;
    AUTO_TEXT struct text text = text_of_file(job->graft->tree, &inode);
    uint8_t sum[EVP_MAX_MD_SIZE];
    char hex[2 * EVP_MAX_MD_SIZE + 1];
    TRY(blob_hash(&text, algorithm, sum) ?: text.failure);
    hex_write(sum, strlen(job->move->ours) / 2, hex);
    return buf_printf(out, "%s", hex);
}

/*
 * `*at` is the first of one path's entries, each "MODE ID STAGE\tPATH", and is moved past them.
 * Returns 1, with a line for `git update-index`, if the file is as one of the sides has it.
 */
static int settle_path(const struct catch_up *job, const char **at, const char *end,
                       struct buf *lines)
{
    const char *path = strchrnul(*at, '\t'), *chosen = NULL;
    AUTO_BUF struct buf id = {0};
    unsigned sides = 0;
    TRY(*path ? hash_file(job, path + 1, &id) : -EBADMSG);
    for (; *at < end && strcmp(strchrnul(*at, '\t'), path) == 0; *at += strlen(*at) + 1) {
        bool is_base = strchr(*at, '\t')[-1] == '1';
        sides += !is_base;
        if (!is_base && id.length && starts_with(*at + strlen("100644 "), id.data))
            chosen = *at;
    }
    if (!chosen && (id.length || sides == 2))
        return 0;
    /* Mode 0 removes the path, whatever the id. */
    TRY(buf_printf(lines, "%.6s %s", chosen ?: "0", chosen ? id.data : job->move->ours));
    return buf_add_string(lines, path) ?: 1;
}

/*
 * An update merges from a later base than git does. A draft that was applied, and then refined and
 * committed in the origin, is a conflict to git alone.
 */
static int settle_conflicts(struct catch_up *job, const struct buf *merged, struct buf *tree)
{
    AUTO_BUF struct buf lines = {0};
    const char *end = merged->data + merged->length;
    for (const char *at = merged->data + strlen(merged->data) + 1; at < end && *at;)
        if (!TRY(settle_path(job, &at, end, &lines)))
            return 0;
    TRY(strings_printf(&job->env, "GIT_INDEX_FILE=%s/settled", job->path.data));
    int done = TRY(git(job, STRING_LIST("read-tree", merged->data), NULL)) &&
               TRY(git_status(job, STRING_LIST("update-index", "-z", "--index-info"), &lines,
                              NULL)) == 0 &&
               TRY(git(job, STRING_LIST("write-tree"), tree));
    strings_pop(&job->env);
    return done;
}

static int commit_merge(struct catch_up *job, struct buf *out)
{
    const struct origin_move *move = job->move;
    AUTO_BUF struct buf merged = {0}, tree = {0}, message = {0};
    int status = TRY(git_status(
        job,
        STRING_LIST("merge-tree", "--write-tree", "-z", "--no-messages", move->ours, move->theirs),
        NULL, &merged));
    if (status > 1 || !merged.length)
        return 0;
    if (status == 0)
        TRY(buf_printf(&tree, "%s", merged.data));
    else if (!job->worktree.data || !TRY(settle_conflicts(job, &merged, &tree)))
        return 0;
    TRY(buf_printf(&message, "Merge branch '" ORIGIN_REMOTE "/%s'",
                   move->their_branch + strlen(BRANCH_PREFIX)));
    return git(job,
               STRING_LIST("commit-tree", "-p", move->ours, "-p", move->theirs, "-m", message.data,
                           tree.data),
               out);
}

/* A branch of another name follows the origin's only while it has kept up with it. */
static int choose_commit(struct catch_up *job, struct buf *out)
{
    const struct origin_move *move = job->move;
    bool has_commits = strcmp(move->ours, move->then) != 0;
    if (has_commits && strcmp(move->our_branch, move->their_branch) != 0 &&
        !TRY(contains(job, move->ours, move->then)))
        return 0;
    if (has_commits && TRY(contains(job, move->ours, move->theirs)))
        return 0;
    if (!TRY(take_identity(job)))
        return 0;
    if (!has_commits || TRY(contains(job, move->theirs, move->ours)))
        return buf_printf(out, "%s", move->theirs) ?: 1;
    return commit_merge(job, out);
}

/*
 * Makes a new file, as git does, since it may have the old one mapped. Does nothing if something is
 * in the way. `name` is relative to the repository.
 */
static int write_file(const struct catch_up *job, const char *name, mode_t mode,
                      const struct buf *bytes)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/%s", job->move->repository, name));
    if (TRY(edit_obstacle(job->graft->tree, path.data)))
        return 0;
    TRY(ok_if_missing(edit_remove(job->graft, path.data)));
    return edit_write(job->graft, path.data, S_IFREG | mode, bytes);
}

static int take_file(const struct catch_up *job, const char *name, mode_t mode)
{
    AUTO_BUF struct buf path = {0}, bytes = {0};
    TRY(buf_printf(&path, "%s/%s", job->path.data, name));
    return read_file(AT_FDCWD, path.data, &bytes) ?: write_file(job, name, mode, &bytes);
}

static int take_objects_in(const struct catch_up *job, unsigned first_byte)
{
    AUTO_BUF struct buf path = {0};
    AUTO_STRINGS struct strings names = {0};
    TRY(buf_printf(&path, "%s/objects/%02x", job->path.data, first_byte));
    AUTO_CLOSE int directory = open(path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(directory < 0 ? ok_if_missing(last_error()) : list_directory(directory, &names));
    ARRAY_EACH (name, &names) {
        struct inode ours;
        buf_resize(&path, 0);
        TRY(buf_printf(&path, "%s/objects/%02x/%s", job->move->repository, first_byte, *name));
        TRY(content_find(job->graft->tree, path.data, &ours));
        if (!is_present(&ours))
            TRY(take_file(job, path.data + strlen(job->move->repository) + 1, 0444));
    }
    return 0;
}

static int add_to_reflog(const struct catch_up *job, const char *ref, const char *commit)
{
    AUTO_BUF struct buf name = {0}, log = {0};
    TRY(buf_printf(&name, "logs/%s", ref));
    if (!TRY(content_read_at(job->graft->tree, job->move->repository, name.data, &log)))
        return 0;
    TRY(buf_printf(&log, "%s %s %s %lld +0000\tsnapfs update\n", job->move->ours, commit,
                   job->identity.data, (long long)(clock_wall() / SECOND)));
    return write_file(job, name.data, 0644, &log);
}

static int move_head(const struct catch_up *job, const char *commit)
{
    AUTO_BUF struct buf line = {0};
    for (unsigned first_byte = 0; first_byte <= UINT8_MAX; first_byte++)
        TRY(take_objects_in(job, first_byte));
    TRY(take_file(job, "index", 0644));
    TRY(buf_printf(&line, "%s\n", commit) ?: write_file(job, job->move->our_branch, 0644, &line));
    return add_to_reflog(job, "HEAD", commit) ?: add_to_reflog(job, job->move->our_branch, commit);
}

int catch_up_with_origin(const void *origin, struct graft *graft, const struct origin_move *move)
{
    AUTO(catch_up_release) struct catch_up job = {.move = move, .graft = graft};
    AUTO_BUF struct buf commit = {0};
    struct progress progress = {0};
    if (!TRY(prepare(&job, origin, &progress)) || !TRY(choose_commit(&job, &commit)))
        return 0;
    /* This keeps what is staged, and fails if the new commit changes that otherwise. */
    if (!TRY(git(&job,
                 STRING_LIST("-c", "core.splitIndex=false", "read-tree", "-m", "-i", move->ours,
                             commit.data),
                 NULL)))
        return 0;
    return move_head(&job, commit.data);
}
