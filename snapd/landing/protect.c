#include "snapd/landing/protect.h"

#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/merge/repository.h"
#include "snapd/landing/landing.h"

#include <limits.h>
#include <stdio.h>

struct protection {
    char *const *globs;
    struct graft *graft;
    const struct tree *before;
};

/* The last glob that matches decides, and one that starts with ! makes an exception. */
static bool is_chosen(char *const *globs, const char *path, bool directory)
{
    bool chosen = false;
    for (; *globs; globs++) {
        bool exception = **globs == '!';
        if (glob_matches(*globs + exception, path, directory))
            chosen = !exception;
    }
    return chosen;
}

/* As in .gitignore, there is no exception below a directory that is chosen. */
static bool is_protected(char *const *globs, const struct difference *difference)
{
    const char *path = difference->where.path;
    bool directory = (difference->old && S_ISDIR(difference->old->mode)) ||
                     (difference->new &&S_ISDIR(difference->new->mode));
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        char above[PATH_MAX];
        snprintf(above, sizeof(above), "%.*s", (int)(slash - path), path);
        if (is_chosen(globs, above, true))
            return true;
    }
    return *path && is_chosen(globs, path, directory);
}

/* A database can be changed through its log alone. */
static int has_protected_leader(const struct protection *protection, const char *path)
{
    struct graft *graft = protection->graft;
    AUTO_BUF struct buf leader = {0};
    if (!TRY(database_leader(&(struct database_sides){.ours = protection->before,
                                                      .theirs = graft->source,
                                                      .memo = &graft->memo},
                             path, &leader)))
        return 0;
    return is_protected(protection->globs,
                        &(struct difference){.where = {AREA_PROJECT, leader.data}});
}

static int protect_path(void *context, const struct difference *difference)
{
    const struct protection *protection = context;
    if (repository_prefix(difference->where.path))
        return DIFF_PRUNE;
    int chosen = is_protected(protection->globs, difference)
                     ? 1
                     : has_protected_leader(protection, difference->where.path);
    if (chosen <= 0)
        return chosen;
    int r = database_graft(protection->graft, protection->before, difference->where)
                ?: graft_difference(protection->graft, difference);
    return r < 0 ? r : 0;
}

int protect_graft(void *globs, struct graft *graft, const struct tree *before)
{
    return diff_trees(before, graft->source, (struct tree_path){AREA_PROJECT, ""}, DIFF_LINKS_TOO,
                      protect_path, &(struct protection){globs, graft, before});
}

int protect_expand_globs(char *const *globs, const char *origin, struct strings *out)
{
    for (; *globs; globs++) {
        TRY(strings_add(out, *globs));
        if (origin && *origin && path_is_within(*globs, origin))
            TRY(strings_add(out, *globs + strlen(origin)));
    }
    return 0;
}

static int stop_at_match(void *globs, const struct difference *difference)
{
    return repository_prefix(difference->where.path) ? DIFF_PRUNE : is_protected(globs, difference);
}

int landing_match(const struct caller *caller, const char *ref, char *const *globs, json_t **out)
{
    AUTO_REF struct opened_ref opened = {0};
    AUTO_TREE struct tree empty;
    AUTO_JSON json_t *unmatched = json_array();
    tree_open(engine_pool(caller->daemon->engine), NULL, &empty);
    TRY(ref_open(caller, ref, &opened));
    for (; *globs; globs++) {
        AUTO_STRINGS struct strings readings = {0};
        char *plain = *globs + (**globs == '!');
        TRY(protect_expand_globs((char *[]){plain, NULL}, record_project(&opened.record),
                                 &readings));
        int found = diff_trees(&empty, &opened.tree, (struct tree_path){AREA_PROJECT, ""},
                               DIFF_CONTENT, stop_at_match, strings_array(&readings));
        TRY(found ?: json_push(unmatched, json_bytes(*globs)));
    }
    *out = json_pack("{s:O}", "unmatched", unmatched);
    return 0;
}
