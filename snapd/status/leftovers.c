/*
 * A file is the fork's own if it has changed since its line of forks left the imported workspace,
 * and is neither as the directory has it now nor as an update brought it.
 */
#include "snapd/status/leftovers.h"

#include "fs/base/glob.h"
#include "fs/merge/diff.h"
#include "fs/merge/repository.h"
#include "snapd/core/paths.h"

enum {
    SHORTEST_COMMIT = 40
};

/* Tools write these by the way, and write them again when they are missing. */
static const char *const project_caches[] = {"__pycache__",           "*.pyc",
                                             ".pytest_cache",         ".mypy_cache",
                                             ".ruff_cache",           ".eslintcache",
                                             "*.tsbuildinfo",         "**/node_modules/.cache",
                                             "**/node_modules/.vite", NULL};
static const char *const home_caches[] = {
    "/.cache",   "/.npm",       "/.*_history",           "/.lesshst",
    "/.viminfo", "/.wget-hsts", "/.config/go/telemetry", NULL};

enum {
    START,  /* where its line of forks began */
    SYNCED, /* the directory as the last update saw it */
    TIP,
    HOLDERS
};

struct inspection {
    struct tree files, holders[HOLDERS];
    struct selection selection;
    struct buf repository,
        known; /* the text of one repository's refs and reflogs, in the holders */
    const struct tree *reading;
    enum leftover_kind found;
    struct buf *path;
};

static void inspection_release(struct inspection *inspection)
{
    selection_release(&inspection->selection);
    tree_release(&inspection->files);
    for (size_t i = 0; i < HOLDERS; i++)
        tree_release(&inspection->holders[i]);
    buf_free(&inspection->repository);
    buf_free(&inspection->known);
}

static int note(struct inspection *inspection, enum leftover_kind kind, struct tree_path where)
{
    if (kind <= inspection->found)
        return 0;
    inspection->found = kind;
    buf_resize(inspection->path, 0);
    return buf_printf(inspection->path, "%s%s", user_path_prefix(where.area), where.path);
}

static bool has_name(const char *path, const char *name)
{
    return glob_matches(name, path, false);
}

/* Refs are loose or packed, and the reflog of refs/stash is where all stashes but one are. */
static bool names_commits(const char *path)
{
    if (strstr(path, "/logs/"))
        return has_name(path, "**/logs/refs/stash") || strstr(path, "/refs/heads/logs/");
    return strstr(path, "/refs/") || has_name(path, "packed-refs") || has_name(path, "HEAD");
}

static int add_known(void *context, const struct difference *difference)
{
    struct inspection *inspection = context;
    const char *path = difference->where.path;
    if (S_ISDIR(difference->new->mode))
        return has_name(path, "objects") ? DIFF_PRUNE : 0;
    if (!S_ISREG(difference->new->mode) || difference->new->size > TEXT_LIMIT ||
        !(names_commits(path) || strstr(path, "/logs/")))
        return 0;
    return content_read(inspection->reading, difference->new, &inspection->known);
}

static int read_known(struct inspection *inspection, const char *path)
{
    AUTO_BUF struct buf repository = {0};
    TRY(buf_add(&repository, path, repository_prefix(path)));
    if (buf_equal(&repository, &inspection->repository))
        return 0;
    buf_resize(&inspection->known, 0);
    buf_resize(&inspection->repository, 0);
    STORED_TREE(empty, inspection->files.pool, NULL);
    for (size_t i = 0; i < HOLDERS; i++) {
        inspection->reading = &inspection->holders[i];
        TRY(diff_trees(&empty, inspection->reading,
                       (struct tree_path){AREA_PROJECT, repository.data}, DIFF_CONTENT, add_known,
                       inspection));
    }
    return buf_add(&inspection->repository, repository.data, repository.length);
}

/* Returns 1 if a file names a commit that no ref of the holders is at, or has been at. */
static int names_own_commit(struct inspection *inspection, const struct difference *difference)
{
    AUTO_BUF struct buf text = {0};
    if (difference->new->size > TEXT_LIMIT)
        return 1;
    TRY(read_known(inspection, difference->where.path));
    TRY(content_read(&inspection->files, difference->new, &text));
    for (const char *at = buf_text(&text); *(at += strcspn(at, HEX_DIGITS));) {
        size_t length = strspn(at, HEX_DIGITS);
        if (length >= SHORTEST_COMMIT && strspn(at, "0") < length &&
            !memmem(buf_text(&inspection->known), inspection->known.length, at, length))
            return 1;
        at += length;
    }
    return 0;
}

/* Returns 1 if an index stages something else than a holder's does at the same commit. */
static int stages_own_work(const struct inspection *inspection, const char *path)
{
    AUTO_BUF struct buf repository = {0}, head = {0};
    uint64_t staged;
    bool differs = false;
    TRY(buf_add(&repository, path, strlen(path) - strlen("/index")));
    TRY(repository_head(&inspection->files, repository.data, &head));
    TRY(repository_index_digest(&inspection->files, repository.data, &staged));
    for (const struct tree *tree = inspection->holders; tree < inspection->holders + HOLDERS;
         tree++) {
        AUTO_BUF struct buf their_head = {0};
        uint64_t theirs;
        TRY(repository_head(tree, repository.data, &their_head));
        TRY(repository_index_digest(tree, repository.data, &theirs));
        if (theirs == staged)
            return 0;
        differs |= buf_equal(&head, &their_head);
    }
    return differs;
}

static int judge_git_data(struct inspection *inspection, const struct difference *difference)
{
    const char *path = difference->where.path;
    if (strstr(path, "/" REFTABLE "/") ||
        (names_commits(path) && TRY(names_own_commit(inspection, difference))))
        return LEFTOVER_COMMITS;
    if (has_name(path, "index"))
        return TRY(stages_own_work(inspection, path)) ? LEFTOVER_STAGED : LEFTOVER_NONE;
    return LEFTOVER_NONE;
}

static bool is_cache(struct tree_path where)
{
    const char *const *glob = where.area == AREA_HOME ? home_caches : project_caches;
    while (*glob && !glob_matches(*glob, where.path, false))
        glob++;
    return *glob;
}

static int is_held(const struct inspection *inspection, const struct difference *difference)
{
    for (size_t i = SYNCED; i < HOLDERS; i++) {
        const struct tree *tree = &inspection->holders[i];
        struct inode theirs;
        if (path_lookup(tree, difference->where, &theirs) == 0 &&
            TRY(content_alike(tree, &theirs, &inspection->files, difference->new)))
            return 1;
    }
    return 0;
}

static int judge(struct inspection *inspection, const struct difference *difference)
{
    struct tree_path where = difference->where;
    if (where.area != AREA_PROJECT)
        return LEFTOVER_HOME;
    if (repository_prefix(where.path))
        return judge_git_data(inspection, difference);
    return TRY(selection_judge(&inspection->selection, where.path, false)) == PASSED_OVER
               ? LEFTOVER_IGNORED
               : LEFTOVER_NONE;
}

static int inspect(void *context, const struct difference *difference)
{
    struct inspection *inspection = context;
    struct tree_path where = difference->where;
    if (!difference->new || is_cache(where) || (where.area != AREA_PROJECT && inspection->found))
        return DIFF_PRUNE;
    if (!is_content(difference->new) ||
        TRY(difference->old ? content_alike(&inspection->holders[START], difference->old,
                                            &inspection->files, difference->new)
                            : 0) ||
        TRY(is_held(inspection, difference)))
        return 0;
    TRY(note(inspection, TRY(judge(inspection, difference)), where));
    return inspection->found == LEFTOVER_COMMITS;
}

/* Once the imported workspace is removed, what it had passed on is the fork's own too. */
static int find_start(struct store *store, const struct workspace_record *fork, struct id *out)
{
    struct id base = fork->base;
    for (struct id parent = fork->parent;;) {
        AUTO_RECORD struct workspace_record record = {0};
        if (!TRY(was_found(record_load(store, parent, &record))))
            return 0;
        if (!id_is_set(record.parent) || record.is_directory) {
            *out = record.removed ? *out : base;
            return 0;
        }
        base = record.base;
        parent = record.parent;
    }
}

/* A snapshot that is gone holds nothing. */
static int open_holder(struct daemon *daemon, struct id id, struct tree *out)
{
    int r = id_is_set(id) ? snapshot_open(daemon, id, out) : -ENOENT;
    if (r == -ENOENT)
        tree_open(engine_pool(daemon->engine), NULL, out);
    return ok_if_missing(r);
}

int leftovers_find(const struct standing *standing, const struct origin *origin, struct buf *path)
{
    static const enum area areas[] = {AREA_PROJECT, AREA_HOME, AREA_ROOT};
    struct daemon *daemon = standing->drafts.daemon;
    AUTO(inspection_release) struct inspection inspection = {.path = path};
    struct tree *holders = inspection.holders;
    struct id ids[HOLDERS] = {standing->now.synced, standing->now.synced, origin->tip.id};
    TRY(find_start(daemon->store, standing->record, &ids[START]));
    tree_open(engine_pool(daemon->engine), &standing->now.state, &inspection.files);
    for (size_t i = 0; i < HOLDERS; i++)
        TRY(open_holder(daemon, ids[i], &holders[i]));
    inspection.selection = three_way_selection(
        &(struct three_way){.outer = &origin->outer,
                            .excludes = strings_array(&origin->record.excludes)},
        &holders[START], &holders[TIP], &inspection.files);
    for (size_t i = 0; i < COUNT_OF(areas); i++)
        TRY(diff_own_files(&holders[START], &inspection.files, (struct tree_path){areas[i], ""},
                           inspect, &inspection));
    return inspection.found;
}
