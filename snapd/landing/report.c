#include "snapd/landing/report.h"

#include "fs/base/glob.h"

enum {
    LISTED_LIMIT = 10000 /* of each list in a result; the counts are whole */
};

static const struct {
    const char *reason;
    const char *globs[16];
} executed[] = {
    {"runs when a shell enters the directory",
     {".envrc", ".autoenv*", ".mise.toml", "mise.toml", ".mise/", "shell.nix", "flake.nix"}},
    {"an editor may run what it names",
     {".vscode/", "*.code-workspace", ".idea/", ".zed/", ".devcontainer/", ".devcontainer.json",
      ".dir-locals.el", ".exrc", ".nvim.lua", ".nvimrc", ".vimrc", ".gdbinit", ".lldbinit"}},
    {"a coding agent may run what it names",
     {".claude/", ".codex/", ".cursor/", ".gemini/", ".mcp.json"}},
    {"git may run what it names",
     {".husky/", ".githooks/", ".pre-commit-config.yaml", "lefthook.yml", ".gitattributes",
      ".gitmodules"}},
    {"runs in continuous integration", {"**/.github/workflows/", ".gitlab-ci.yml", ".circleci/"}},
    {"runs when dependencies are installed or a tool starts",
     {"package.json", ".npmrc", ".yarnrc*", ".pnpmfile.cjs", "setup.py", "*.pth",
      "sitecustomize.py", "build.rs", "**/.cargo/config*", ".Rprofile"}},
};

int report_change(const struct changes *changes, const struct file_change *change, json_t **out)
{
    const char *kind;
    TRY(change_kind(changes, change, &kind));
    if (!kind)
        return 0;
    *out = json_pack("{s:o, s:s}", "path", json_bytes(change->path), "kind", kind);
    if (!change->partner)
        return *out ? 0 : -ENOMEM;
    TRY(json_put(*out, "from", json_bytes(change->partner->path)));
    return json_put(*out, "similarity", json_integer(change->similarity));
}

json_t *report_new(void)
{
    return json_pack("{s:i, s:i, s:[], s:[], s:[], s:b}", "changed", 0, "skipped", 0, "passed_over",
                     "conflicts", "changes", "truncated", false);
}

int report_count(json_t *result, const char *key, uint64_t count)
{
    return json_put(result, key, json_integer(json_number(result, key) + (json_int_t)count));
}

/* Takes over the reference to `item`. */
static int add_item(json_t *result, const char *key, json_t *item)
{
    json_t *list = json_object_get(result, key);
    if (json_array_size(list) < LISTED_LIMIT)
        return json_push(list, item);
    json_decref(item);
    return json_put(result, "truncated", json_true());
}

int report_merge(json_t *result, const struct three_way *three_way)
{
    const struct merge *merge = &three_way->merge;
    ARRAY_EACH (conflict, &merge->conflicts)
        TRY(add_item(
            result, "conflicts",
            json_pack("{s:o, s:s}", "path", json_bytes(conflict->path), "kind", conflict->kind)));
    ARRAY_EACH (path, &merge->passed_over.additions)
        TRY(add_item(result, "passed_over", json_bytes(*path)));
    if (id_is_set(three_way->missing_base))
        TRY(json_put(result, "missing_base", id_as_ref(three_way->missing_base)));
    return report_count(result, "skipped", merge->passed_over.count);
}

int report_changes(json_t *result, struct changes *changes)
{
    TRY(changes_find_renames(changes));
    uint64_t count = 0;
    ARRAY_EACH (change, &changes->files) {
        AUTO_JSON json_t *item = NULL;
        TRY(report_change(changes, change, &item));
        count += item != NULL;
        if (item)
            TRY(add_item(result, "changes", STEAL(item)));
    }
    return report_count(result, "changed", count);
}

static const char *reason_to_review(const struct tree *tree, const struct file_change *change)
{
    for (size_t i = 0; i < COUNT_OF(executed); i++)
        for (const char *const *glob = executed[i].globs; *glob; glob++)
            if (glob_matches_within(*glob, change->path, false))
                return executed[i].reason;
    if (S_ISREG(change->new.mode))
        return change->new.mode &S_IXUSR ? "is executable" : NULL;
    AUTO_BUF struct buf end = {0};
    return path_follow(tree, (struct tree_path){AREA_PROJECT, change->path}, &end) == -EXDEV
               ? "is a symlink that leads out of the project"
               : NULL;
}

int report_for_review(json_t *result, const struct changes *changes)
{
    ARRAY_EACH (change, &changes->files) {
        const char *reason =
            is_present(&change->new) ? reason_to_review(changes->new, change) : NULL;
        if (reason)
            TRY(add_item(
                result, "review",
                json_pack("{s:o, s:s}", "path", json_bytes(change->path), "reason", reason)));
    }
    return 0;
}

int collect_everything(struct changes *changes)
{
    AUTO_SELECTION struct selection everything = {0};
    return changes_collect(changes, &everything);
}
