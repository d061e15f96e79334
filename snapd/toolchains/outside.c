#include "snapd/toolchains/outside.h"

#include "fs/base/absolute_path.h"
#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/image/config.h"
#include "fs/merge/content.h"
#include "fs/merge/diff.h"
#include "snapd/toolchains/carried.h"
#include "snapd/toolchains/trace.h"

#include <fnmatch.h>
#include <limits.h>

#define SYSTEM_PATHS "/@(usr|bin|sbin|lib?(32|64|x32)|etc|proc|sys|dev|run)?(/*)"
#define MANIFEST_LIMIT MIB

enum {
    PATHS_LIMIT = 256,
    PYTHONS_LIMIT = 32
};

/* In these, a word that starts with / or ../ is taken for a path if the host has it. */
static const char *const manifests[] = {
    "package.json",  "pnpm-workspace.yaml", "tsconfig*.json",    "Cargo.toml",   "go.mod",
    "go.work",       "pyproject.toml",      "requirements*.txt", "Pipfile",      "Gemfile",
    "pom.xml",       "settings.gradle*",    "composer.json",     "pubspec.yaml", "mix.exs",
    "Package.swift", "cabal.project",       "MODULE.bazel"};
static const char *const editable_installs[] = {"*.pth", "*.egg-link", "__editable__*.py"};

/* clang-format off */
static const struct schema path_schema = SCHEMA(struct outside_path,
    FIELD(struct outside_path, path),
    FIELD(struct outside_path, named_by));

const struct schema outside_schema = SCHEMA(struct outside,
    RECORDS_FIELD(struct outside, paths, &path_schema),
    FIELD(struct outside, pythons));
/* clang-format on */

struct survey {
    const struct tree *tree;
    const char *origin;
    struct outside *outside;
    struct buf path; /* within the project, of the file at hand */
    bool changed;
};

/* Resolves a text against the directory of the file at hand, without following symlinks. */
static int resolve(const struct survey *survey, const char *text, struct buf *out)
{
    AUTO_BUF struct buf directory = {0};
    TRY(buf_printf(&directory, "%s/%s/..", survey->origin, survey->path.data));
    return absolute_path(directory.data, text, out);
}

/* Returns 1 if the host has the path, and a run would lack it. */
static int is_outside(const struct survey *survey, const char *path)
{
    AUTO_BUF struct buf real = {0};
    return !path_is_within(path, survey->origin) && !pattern_matches(SYSTEM_PATHS, path) &&
           strcmp(path, "/") != 0 && strcmp(path, "/tmp") != 0 &&
           TRY(trace_path(path, survey->origin, &real)) == TRACED_ON_HOST &&
           access(real.data, F_OK) == 0;
}

static int note(struct survey *survey, const char *path)
{
    struct outside *outside = survey->outside;
    ARRAY_EACH (known, &outside->paths)
        if (strcmp(known->path, path) == 0 && strcmp(known->named_by, survey->path.data) == 0)
            return 0;
    if (outside->paths.count >= PATHS_LIMIT)
        return 0;
    AUTO_FREE char *own_path = strdup(path), *named_by = strdup(survey->path.data);
    TRY(own_path && named_by ? ARRAY_RESERVE(&outside->paths, 1) : -ENOMEM);
    survey->changed = true;
    return ARRAY_PUSH(&outside->paths, (struct outside_path){STEAL(own_path), STEAL(named_by)});
}

static void forget(struct survey *survey)
{
    for (size_t i = survey->outside->paths.count; i-- > 0;) {
        struct outside_path *known = &survey->outside->paths.items[i];
        if (!path_is_within(known->named_by, survey->path.data))
            continue;
        schema_release(&path_schema, known);
        ARRAY_REMOVE(&survey->outside->paths, i, 1);
        survey->changed = true;
    }
}

static int note_python(struct survey *survey, const char *path)
{
    struct strings *pythons = &survey->outside->pythons;
    if (strings_contain(pythons, path))
        return 0;
    if (pythons->count >= PYTHONS_LIMIT)
        strings_remove(pythons, 0);
    survey->changed = true;
    return strings_add(pythons, path);
}

static int survey_link(struct survey *survey, const char *target)
{
    AUTO_BUF struct buf path = {0};
    TRY(resolve(survey, target, &path));
    if (!TRY(is_outside(survey, path.data)))
        return 0;
    if (pattern_matches("?(*/)bin/@(python|pypy)*([0-9.t])", survey->path.data))
        TRY(note_python(survey, path.data));
    return note(survey, path.data);
}

/* With `venv --copies`, only this file names the Python whose library is used. */
static int survey_venv_config(struct survey *survey, char *text)
{
    for (char *line; (line = strsep(&text, "\r\n"));) {
        AUTO_BUF struct buf path = {0};
        if (!starts_with(line, "home = /"))
            continue;
        TRY(absolute_path(strchr(line, '/'), "python3", &path));
        TRY(TRY(is_outside(survey, path.data)) ? note_python(survey, path.data) : 0);
    }
    return 0;
}

/* Returns 1 if the first bytes of a text are a path that it noted. */
static int note_mention(struct survey *survey, const char *text, size_t length)
{
    AUTO_FREE char *word = length < PATH_MAX ? strndup(text, length) : NULL;
    AUTO_BUF struct buf path = {0};
    if (!word)
        return 0;
    word[strcspn(word, "*")] = '\0';
    TRY(resolve(survey, word, &path));
    return !path_is_within(survey->origin, path.data) && TRY(is_outside(survey, path.data))
               ? note(survey, path.data) ?: 1
               : 0;
}

/* A path may have blanks, so it is first taken to reach the end of its string or line. */
static int survey_line(struct survey *survey, const char *line)
{
    line += strspn(line, " \t");
    if (*line == '#' || starts_with(line, "//"))
        return 0;
    for (const char *at = line; *at; at++) {
        bool starts_path =
            starts_with(at, "../") || starts_with(at, "///") || (*at == '/' && at[1] != '/');
        if (starts_path && (at == line || strchr(" \t\"'=:>(", at[-1])) &&
            !TRY(note_mention(survey, at, strcspn(at, "\"'<"))))
            TRY(note_mention(survey, at, strcspn(at, "\"'< \t[,;)")));
    }
    return 0;
}

static bool is_among(const char *name, const char *const *globs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((*globs[i] == '*' || *globs[i] == *name) && fnmatch(globs[i], name, 0) == 0)
            return true;
    return false;
}

/* The manifests of installed packages speak of their authors' machines. */
static bool may_name_paths(const char *path)
{
    const char *name = basename(path);
    if (strstr(path, "site-packages/"))
        return is_among(name, editable_installs, COUNT_OF(editable_installs));
    return strcmp(name, "pyvenv.cfg") == 0 ||
           (is_among(name, manifests, COUNT_OF(manifests)) && !strstr(path, "node_modules/"));
}

static int survey_entry(void *context, const struct entry *entry);

static int survey_file(struct survey *survey, file_id id, mode_t type)
{
    struct inode inode;
    AUTO_BUF struct buf text = {0};
    if (S_ISDIR(type))
        return survey->path.length >= PATH_MAX || strcmp(basename(survey->path.data), ".git") == 0
                   ? 0
                   : entry_list(survey->tree, id, 0, survey_entry, survey);
    if (!S_ISLNK(type) && (!S_ISREG(type) || !may_name_paths(survey->path.data)))
        return 0;
    TRY(inode_get(survey->tree, id, &inode));
    TRY(inode.size <= MANIFEST_LIMIT ? content_read(survey->tree, &inode, &text) : 0);
    if (S_ISLNK(type))
        return survey_link(survey, buf_text(&text));
    if (strcmp(basename(survey->path.data), "pyvenv.cfg") == 0)
        return survey_venv_config(survey, text.data);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\r\n"));)
        TRY(survey_line(survey, line));
    return 0;
}

static int survey_entry(void *context, const struct entry *entry)
{
    struct survey *survey = context;
    size_t length = survey->path.length;
    TRY(path_join(&survey->path, entry->name) ?: survey_file(survey, entry->id, entry->type));
    buf_resize(&survey->path, length);
    return 0;
}

static int survey_difference(void *context, const struct difference *difference)
{
    struct survey *survey = context;
    const struct inode *old = difference->old, *new = difference->new;
    if (old && new &&S_ISDIR(old->mode) && S_ISDIR(new->mode))
        return 0;
    buf_resize(&survey->path, 0);
    TRY(buf_printf(&survey->path, "%s", difference->where.path));
    forget(survey);
    return (new ? survey_file(survey, new->id, new->mode) : 0) ?: DIFF_PRUNE;
}

int outside_survey(const struct tree *old, const struct tree *new, const char *origin,
                   struct outside *outside)
{
    struct survey survey = {.tree = new, .origin = origin, .outside = outside};
    int r = old ? diff_trees(old, new, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT,
                             survey_difference, &survey)
                : entry_list(new, area_root(AREA_PROJECT), 0, survey_entry, &survey);
    buf_free(&survey.path);
    return r < 0 ? r : survey.changed;
}

int outside_load(struct store *store, struct id root, const char *origin, struct outside *out)
{
    static const char *const usual[] = {".venv/bin/python", "venv/bin/python"};
    int r = catalog_load(store, KEY_OUTSIDE(root), &outside_schema, out);
    for (size_t i = 0; i < COUNT_OF(usual) && r == -ENOENT; i++) {
        AUTO_BUF struct buf link = {0};
        TRY(absolute_path(origin, usual[i], &link));
        AUTO_FREE char *real = realpath(link.data, NULL);
        TRY(real ? strings_add(&out->pythons, real) : 0);
    }
    return ok_if_missing(r);
}

int outside_follow_scan(struct store *store, struct id root, const char *origin,
                        const struct tree *const trees[2], struct buf *batch)
{
    AUTO_OUTSIDE struct outside outside = {0};
    if (image_is_present(trees[1]))
        return 0;
    TRY(outside_load(store, root, origin, &outside));
    return TRY(outside_survey(trees[0], trees[1], origin, &outside))
               ? catalog_save(batch, KEY_OUTSIDE(root), &outside_schema, &outside)
               : 0;
}

/* An empty file or directory is what --ro has left behind. */
static bool is_seen(const char *path, const struct strings *shown, const struct tree *tree,
                    const char *home)
{
    struct inode inode;
    ARRAY_EACH (top, shown)
        if (path_is_within(path, *top))
            return true;
    struct tree_path where = carried_locate(home, path);
    return strcmp(path, home) == 0 ||
           (where.path && path_lookup(tree, where, &inode) == 0 && inode.size);
}

/* Of two that are the same, the first counts. */
static bool is_within_another(const struct outside *outside, const struct outside_path *each,
                              const char *home)
{
    ARRAY_EACH (other, &outside->paths)
        if (path_is_within(each->path, other->path) && strcmp(other->path, home) != 0 &&
            (other < each || strcmp(each->path, other->path) != 0))
            return true;
    return false;
}

int outside_list_unseen(const struct outside *outside, const struct strings *shown,
                        const struct tree *tree, const char *home, json_t **out)
{
    AUTO_JSON json_t *list = json_array();
    ARRAY_EACH (each, &outside->paths)
        if (!is_within_another(outside, each, home) && !is_seen(each->path, shown, tree, home))
            TRY(json_push(list, schema_encode(&path_schema, each, 0)));
    *out = STEAL(list);
    return *out ? 0 : -ENOMEM;
}
