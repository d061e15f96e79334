#include "fs/merge/database.h"

#include "fs/database/in_tree.h"
#include "fs/tree/file.h"

static int classify(const struct database_sides *sides, struct tree_path where, bool followers_only,
                    struct database *out)
{
    struct tree_source trees[] = {tree_source(sides->base, where.area),
                                  tree_source(sides->ours, where.area),
                                  tree_source(sides->theirs, where.area)};
    struct database_source *sources[] = {&trees[0].source, &trees[1].source, &trees[2].source,
                                         NULL};
    return database_classify(&(struct database_search){sources, sides->memo, followers_only}, where,
                             out);
}

int database_identify(const struct database_sides *sides, struct tree_path where,
                      struct database *out)
{
    return classify(sides, where, false, out);
}

int database_members(const struct database_sides *sides, const struct database *database,
                     enum area area, struct strings *paths)
{
    TRY(database_list(database, sides->base, area, paths));
    TRY(database_list(database, sides->ours, area, paths));
    return database_list(database, sides->theirs, area, paths);
}

static int is_several_files(const struct database_sides *sides, const struct database *database,
                            struct tree_path member)
{
    AUTO_STRINGS struct strings members = {0};
    if (strcmp(member.path, buf_text(&database->path)) != 0)
        return 1;
    return database_members(sides, database, member.area, &members) ?: strings_count(&members) > 1;
}

static int find(const struct database_sides *sides, struct tree_path where, struct database *out)
{
    int found = database_identify(sides, where, out);
    return found > 0 ? is_several_files(sides, out, where) : found;
}

int database_find(const struct database_sides *sides, struct tree_path where, struct buf *out)
{
    AUTO_DATABASE struct database database = {0};
    return TRY(find(sides, where, &database)) ? buf_printf(out, "%s", buf_text(&database.path)) ?: 1
                                              : 0;
}

int database_find_guarded(const struct database_sides *sides, struct database_watch watch,
                          const char *path, struct database *out)
{
    struct tree_path where = {AREA_PROJECT, path};
    if (!TRY(database_identify(sides, where, out)))
        return 0;
    return is_several_files(sides, out, where)
               ?: database_is_open(watch, sides->ours, AREA_PROJECT, out);
}

int database_leader(const struct database_sides *sides, const char *path, struct buf *out)
{
    AUTO_DATABASE struct database database = {0};
    if (!TRY(classify(sides, (struct tree_path){AREA_PROJECT, path}, true, &database)))
        return 0;
    return database_leader_path(&database, out) ?: strcmp(out->data, path) != 0;
}

static int graft_members(struct graft *graft, const struct database_sides *sides,
                         const struct database *database, enum area area)
{
    AUTO_STRINGS struct strings members = {0};
    TRY(database_members(sides, database, area, &members));
    ARRAY_EACH (path, &members) {
        struct tree_path where = {area, *path};
        struct inode old, new;
        TRY(database_lookup(sides->ours, where, &old));
        TRY(database_lookup(sides->theirs, where, &new));
        if (!is_present(&old) || !is_present(&new) ||
            !TRY(diff_alike(sides->ours, &old, sides->theirs, &new)))
            TRY(graft_path(graft, where));
    }
    return 0;
}

int database_graft(struct graft *graft, const struct tree *before, struct tree_path where)
{
    struct database_sides sides = {.ours = before, .theirs = graft->source, .memo = &graft->memo};
    AUTO_DATABASE struct database database = {0};
    if (!TRY(find(&sides, where, &database)))
        return 0;
    uint64_t key = database_key(&database, where.area);
    if (map_get(&graft->databases, key))
        return 1;
    return map_set(&graft->databases, key, 1) ?: graft_members(graft, &sides, &database, where.area) ?: 1;
}

int database_graft_difference(void *whole_graft, const struct difference *difference)
{
    const struct whole_graft *whole = whole_graft;
    TRY(database_graft(whole->graft, whole->before, difference->where));
    return graft_path(whole->graft, difference->where);
}

int database_find_data(const struct tree *tree, struct tree_path where, enum database_role role,
                       struct inode *out)
{
    uint64_t header = 0;
    TRY(database_lookup(tree, where, out));
    if (role == DATABASE_LOG && S_ISREG(out->mode))
        TRY(file_read(tree, out->id, 0, &header, sizeof(header)));
    if (!is_content(out) || role == DATABASE_TRANSIENT ||
        (role == DATABASE_LOG && S_ISREG(out->mode) && !header))
        *out = no_file;
    return 0;
}

/* Returns 1 if we have a member as neither of the other sides has it. */
static int is_own(const struct database_sides *sides, const char *path, enum database_role role)
{
    struct tree_path where = {AREA_PROJECT, path};
    struct inode base, ours, theirs;
    TRY(database_find_data(sides->base, where, role, &base));
    TRY(database_find_data(sides->ours, where, role, &ours));
    TRY(database_find_data(sides->theirs, where, role, &theirs));
    return !TRY(content_equal(sides->ours, &ours, sides->base, &base)) &&
           !TRY(content_equal(sides->ours, &ours, sides->theirs, &theirs));
}

static int has_own_data(const struct database_sides *sides, const struct database *database)
{
    AUTO_STRINGS struct strings members = {0};
    int r = database_members(sides, database, AREA_PROJECT, &members);
    for (char **path = strings_array(&members); r == 0 && *path; path++)
        r = is_own(sides, *path, database_role(database, *path));
    return r;
}

int database_differs(const struct tree *one, const struct tree *other,
                     const struct database *database)
{
    return has_own_data(&(struct database_sides){.base = other, .ours = one, .theirs = other},
                        database);
}

int database_is_open(struct database_watch watch, const struct tree *ours, enum area area,
                     const struct database *database)
{
    AUTO_BUF struct buf path = {0};
    int open = 0;
    for (const char *const *name = database->engine->locks; watch.is_locked && !open && *name;
         name++) {
        struct inode lock;
        TRY(database_member_path(database, *name, &path));
        TRY(database_lookup(ours, (struct tree_path){area, path.data}, &lock));
        open = watch.is_locked(watch.context, ours, path.data);
        if (!open && is_present(&lock) && database->engine->works_in_directory)
            open = watch.is_locked(watch.context, ours, buf_text(&database->path));
    }
    return open;
}

/* Ours is judged file by file, since an apply that was cut off leaves some of each side's. */
int database_weigh(const struct database_sides *sides, struct database_watch watch,
                   const struct database *database)
{
    if (!TRY(has_own_data(sides, database)) &&
        !TRY(database_is_open(watch, sides->ours, AREA_PROJECT, database)))
        return DATABASE_TAKE_THEIRS;
    bool clash = TRY(database_differs(sides->theirs, sides->base, database)) &&
                 TRY(database_differs(sides->theirs, sides->ours, database));
    return clash ? DATABASE_CLASH : DATABASE_KEEP_OURS;
}
