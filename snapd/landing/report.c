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

/* clang-format off */
static const struct schema report_schema = SCHEMA(struct report,
    FIELD(struct report, changed, .flags = WRITE_EMPTY),
    FIELD(struct report, skipped, .flags = WRITE_EMPTY),
    FIELD(struct report, passed_over, .flags = WRITE_EMPTY),
    RECORDS_FIELD(struct report, conflicts, &conflict_record_schema, .flags = WRITE_EMPTY),
    FIELD(struct report, changes, .flags = WRITE_EMPTY),
    FIELD(struct report, truncated, .flags = WRITE_EMPTY));
/* clang-format on */

void report_release(struct report *report)
{
    schema_release(&report_schema, report);
    json_decref(report->review);
}

int report_encode(const struct report *report, json_t **out)
{
    *out = schema_encode(&report_schema, report, 0);
    TRY(json_put(*out, "changes", json_incref(report->changes) ?: json_array()));
    return id_is_set(report->missing_base)
               ? json_put(*out, "missing_base", id_as_ref(report->missing_base))
               : 0;
}

static bool has_room(struct report *report, size_t listed)
{
    report->truncated |= listed >= LISTED_LIMIT;
    return listed < LISTED_LIMIT;
}

/* Takes over the reference to `item`. */
static int add_item(struct report *report, json_t **list, json_t *item)
{
    AUTO_JSON json_t *owned = item;
    *list = *list ?: json_array();
    return has_room(report, json_array_size(*list)) ? json_push(*list, STEAL(owned)) : 0;
}

int report_conflict(struct report *report, const char *path, const char *kind)
{
    if (!has_room(report, report->conflicts.count))
        return 0;
    TRY(ARRAY_PUSH(&report->conflicts, (struct conflict_record){0}));
    struct conflict_record *conflict = ARRAY_LAST(&report->conflicts);
    return text_set(&conflict->path, path) ?: text_set(&conflict->kind, kind);
}

int report_merge(struct report *report, const struct three_way *three_way)
{
    const struct merge *merge = &three_way->merge;
    ARRAY_EACH (conflict, &merge->conflicts)
        TRY(report_conflict(report, conflict->path, conflict->kind));
    ARRAY_EACH (path, &merge->passed_over.additions)
        if (has_room(report, report->passed_over.count))
            TRY(strings_add(&report->passed_over, *path));
    if (id_is_set(three_way->missing_base))
        report->missing_base = three_way->missing_base;
    report->skipped += (json_int_t)merge->passed_over.count;
    return 0;
}

int report_changes(struct report *report, struct changes *changes)
{
    TRY(changes_find_renames(changes));
    ARRAY_EACH (change, &changes->files) {
        AUTO_JSON json_t *item = NULL;
        TRY(report_change(changes, change, &item));
        report->changed += item != NULL;
        if (item)
            TRY(add_item(report, &report->changes, STEAL(item)));
    }
    return 0;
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

int report_for_review(struct report *report, const struct changes *changes)
{
    ARRAY_EACH (change, &changes->files) {
        const char *reason =
            is_present(&change->new) ? reason_to_review(changes->new, change) : NULL;
        if (reason)
            TRY(add_item(
                report, &report->review,
                json_pack("{s:o, s:s}", "path", json_bytes(change->path), "reason", reason)));
    }
    return 0;
}

int collect_everything(struct changes *changes)
{
    AUTO_SELECTION struct selection everything = {0};
    return changes_collect(changes, &everything);
}
