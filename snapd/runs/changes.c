#include "snapd/runs/changes.h"

#include "fs/merge/diff.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/refs.h"

struct change_walk {
    change_visitor *visit;
    void *context;
    const struct tree *old, *new;
    const struct marks *marks; /* NULL if the run was alone */
};

static int is_own(const struct change_walk *walk, struct tree_path where)
{
    if (!walk->marks)
        return 1;
    int old = marks_of_path(walk->marks, walk->old, walk->new, where),
        new = marks_of_path(walk->marks, walk->new, walk->old, where);
    return old < 0 ? old : new < 0 ? new : (old | new) & MARK_OWN;
}

static int pass_change(void *context, const struct difference *difference)
{
    const struct change_walk *walk = context;
    if (!TRY(is_own(walk, difference->where)))
        return 0;
    bool was = difference->old && !S_ISDIR(difference->old->mode),
         is = difference->new && !S_ISDIR(difference->new->mode);
    return was || is ? walk->visit(walk->context, difference->where.path,
                                   !was ? "added"
                                   : is ? "modified"
                                        : "deleted")
                     : 0;
}

int run_each_change(struct daemon *daemon, const struct run_record *record,
                    const struct tree *after, change_visitor *visit, void *context)
{
    AUTO_TREE struct tree old = {0};
    AUTO_MARKS struct marks marks = {0};
    TRY(snapshot_open(daemon, record->before, &old));
    TRY(authorship_load(daemon->store, record->number, record->marks, &marks));
    struct change_walk walk = {visit, context, &old, after, record->marks ? &marks : NULL};
    return diff_trees(&old, after, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT, pass_change,
                      &walk);
}
