/* A version of a file lacks a change if reverting that change would leave it as it is. */
#include "snapd/landing/committed.h"

#include "fs/merge/content.h"
#include "fs/text/merge.h"
#include "snapd/git/new_commits.h"

#include <stdio.h>

enum {
    VERSIONS_LIMIT = 200 /* that are read, each by a git of its own */
};

static int read_blob(const struct git_command *git, const char *id, struct spool *out)
{
    AUTO_BUF struct buf bytes = {0};
    TRY(git_command_output(git, STRING_LIST("cat-file", "blob", id), NULL, &bytes));
    return spool_add(out, buf_text(&bytes), bytes.length);
}

static int text_has_change(struct text *version, struct text *before, struct text *planned,
                           struct store *store)
{
    if (text_is_binary(version) || text_is_binary(before) || text_is_binary(planned))
        return !text_equal(version, text_whole(version), before, text_whole(before));
    AUTO_SPOOL struct spool spool = spool_new(store);
    TRY(text_merge(planned, version, before, (struct merge_labels){"", ""}, sink_of_spool(&spool)));
    AUTO_TEXT struct text reverted = text_of_spool(&spool, 0);
    return !text_equal(&reverted, text_whole(&reverted), version, text_whole(version));
}

/* `entry` is as git diff-tree --raw prints it: the two modes, and then the two ids. */
static int version_has_change(const struct commit_search *search, const struct git_command *git,
                              const char *entry, const char *path)
{
    struct git_id id;
    struct inode old, new;
    char digits[8];
    if (sscanf(entry, ":%*s %7s %*s %64s", digits, id.hex) != 2)
        return -EBADMSG;
    mode_t mode = (mode_t)strtoul(digits, NULL, 8);
    TRY(content_find(search->before, path, &old));
    TRY(content_find(search->planned, path, &new));
    if (!mode || !is_content(&old) || !is_content(&new))
        return !mode || is_content(&new);
    if (old.size > TEXT_LIMIT || ((old.mode ^ new.mode) & (old.mode ^ mode) & S_IXUSR))
        return 1;
    struct store *store = search->before->pool->store;
    AUTO_SPOOL struct spool spool = spool_new(store);
    TRY(read_blob(git, id.hex, &spool));
    AUTO_TEXT struct text version = text_of_spool(&spool, 0),
                          before = text_of_file(search->before, &old),
                          planned = text_of_file(search->planned, &new);
    int r = text_has_change(&version, &before, &planned, store);
    return version.failure ?: before.failure ?: planned.failure ?: r;
}

static int list_changes(const struct commit_search *search, const struct git_command *git,
                        struct buf *out)
{
    AUTO(new_commits_release) struct new_commits commits = {0};
    AUTO_BUF struct buf range = {0};
    TRY(buf_printf(&range, "%s\n", search->until));
    TRY(*search->since ? buf_printf(&range, "^%s\n", search->since) : 0);
    TRY(new_commits_list(git, &range, &commits));
    return git_command_output(git,
                              STRING_LIST("diff-tree", "--stdin", "-r", "-m", "--root", "-z",
                                          "--raw", "--no-abbrev", "--no-renames", "--no-commit-id"),
                              &commits.list, out);
}

static int search_with(const struct commit_search *search, const struct git_command *git)
{
    AUTO_BUF struct buf changes = {0};
    TRY(list_changes(search, git, &changes));
    int found = 0, versions = 0;
    for (const char *at = buf_text(&changes), *end = at + changes.length; at < end && !found;
         at += strlen(at) + 1) {
        const char *entry = at;
        if ((at += strlen(entry) + 1) >= end)
            return -EBADMSG;
        if (strings_contain_sorted(search->paths, at))
            found = ++versions > VERSIONS_LIMIT ? 1 : version_has_change(search, git, entry, at);
    }
    return found;
}

/* Where git cannot tell, the user's commits are taken to have had the last word. */
int committed_find(const struct commit_search *search)
{
    const char *origin = search->origin->path.data;
    AUTO_STRINGS struct strings env = {0};
    AUTO_BUF struct buf program = {0};
    struct error ignored = {0};
    if (!TRY(git_command_prepare(search->origin->caller->environment, origin, &env, &program)))
        return 1;
    struct git_command git = {.program = program.data,
                              .env = strings_array(&env),
                              .directory = origin,
                              .is_bounded = true,
                              .error = &ignored};
    return search_with(search, &git) != 0;
}
