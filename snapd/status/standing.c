#include "snapd/status/standing.h"

#include "snapd/directory/directory.h"
#include "snapd/landing/apply_plan.h"
#include "snapd/landing/base.h"
#include "snapd/landing/discarded.h"
#include "snapd/landing/origin_check.h"

/* The most that a quick scan takes on. */
enum {
    QUICK_PATHS = 32,     /* that events have named */
    QUICK_PROJECT = 2000, /* files to look at, if it is not known which have changed */
    QUICK_FILES = 256,    /* to read */
    QUICK_BYTES = 2 * 1024 * 1024,
};

void standing_release(struct standing *standing)
{
    drafts_release(&standing->drafts);
}

int standing_scan(const struct caller *caller, struct id workspace, struct progress *progress)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    return directory_scan(caller, workspace, progress, &origin);
}

static int stop_if_long(void *context, const struct progress *progress)
{
    (void)context;
    return progress->files > QUICK_FILES || progress->bytes > QUICK_BYTES ? -ECANCELED : 0;
}

/* A tree gives out a number for each file that it has ever had. */
int standing_quick_scan(const struct origin *seen)
{
    struct watch *watch;
    if (!seen->record.tracked || origin_check_finished(seen) < 0)
        return 0;
    TRY(watch_find(seen->caller->daemon, seen->root, &watch));
    size_t backlog = watch_backlog(watch);
    if (backlog == SIZE_MAX ? seen->tip.state.next_number > QUICK_PROJECT
                            : !backlog || backlog > QUICK_PATHS)
        return 0;
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    origin.depth = SCAN_EVENTS;
    return directory_scan(seen->caller, seen->root, &(struct progress){.report = stop_if_long},
                          &origin) == 0;
}

int standing_open(struct daemon *daemon, const struct workspace_record *record,
                  struct standing *out)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    out->record = record;
    out->drafts.daemon = daemon;
    TRY(snapshot_load(daemon->store, record->current, &out->now));
    TRY(volume_read_head(daemon->store, KEY_HEAD(record->id).text, &out->now.state));
    return drafts_hold(&out->drafts, &out->now.state);
}

int standing_origin(const struct caller *caller, const struct workspace_record *record,
                    struct origin *out)
{
    struct store *store = caller->daemon->store;
    out->caller = caller;
    out->root = record->root;
    if (!record->origin || !TRY(was_found(origin_record_load(store, record->root, &out->record))))
        return 0;
    TRY(buf_printf(&out->path, "%s", record->origin));
    return snapshot_load(store, out->record.tip, &out->tip);
}

/* This may start git, so it is put off until it is needed. `ref` is set once it is done. */
static int read_rules(const struct workspace_record *record, struct origin *origin)
{
    if (origin->ref.length)
        return 0;
    TRY(outer_rules_read(origin->caller, record->origin, &origin->outer));
    return buf_printf(&origin->ref, "%s", record->name);
}

/* With NULL for `outer`, no file is ignored. */
static int compare(struct daemon *daemon, struct standing_sides sides,
                   const struct outer_rules *outer, struct report *out)
{
    STORED_TREE(old, engine_pool(daemon->engine), sides.before);
    STORED_TREE(new, engine_pool(daemon->engine), sides.after);
    AUTO_CHANGES struct changes changes = {.old = &old, .new = &new};
    AUTO_SELECTION struct selection selection =
        three_way_selection(&(struct three_way){.outer = outer}, &old, &old, &new);
    TRY(changes_collect(&changes, &selection));
    TRY(report_changes(out, &changes));
    ARRAY_EACH (change, &changes.files)
        TRY(sides.paths ? buf_add_string(sides.paths, change->path) : 0);
    /* A file that the workspace deleted and the directory edited is a conflict, but no change. */
    ARRAY_EACH (conflict, &out->conflicts)
        out->changed += !changes_find(&changes, conflict->path);
    return 0;
}

int standing_compare(const struct workspace_record *record, struct origin *origin,
                     struct standing_sides sides, struct report *out)
{
    return read_rules(record, origin)
               ?: compare(origin->caller->daemon, sides, &origin->outer, out);
}

static int changes_since_base(struct standing *standing, struct origin *origin, struct report *out)
{
    struct daemon *daemon = standing->drafts.daemon;
    struct snapshot base;
    TRY(snapshot_load(daemon->store, standing->record->base, &base));
    return standing_compare(standing->record, origin,
                            (struct standing_sides){&base.state, &standing->now.state, NULL}, out);
}

static struct apply_plan plan_of(const struct standing *standing, struct origin *origin)
{
    return (struct apply_plan){origin, .drafts.daemon = standing->drafts.daemon,
                               .source = standing->now, .workspace = standing->record->id};
}

int standing_unapplied(struct standing *standing, struct origin *origin, struct report *out)
{
    TRY(read_rules(standing->record, origin));
    if (!id_is_set(origin->tip.id))
        return changes_since_base(standing, origin, out);
    AUTO_APPLY_PLAN struct apply_plan plan = plan_of(standing, origin);
    TRY(apply_plan_find_base(&plan));
    if (memcmp(&plan.three_way.base.roots[AREA_PROJECT], &standing->now.state.roots[AREA_PROJECT],
               sizeof(struct hash)) == 0)
        return 0;
    TRY(apply_plan_merge(&plan, standing->record->name));
    TRY(report_merge(out, &plan.three_way));
    return compare(standing->drafts.daemon,
                   (struct standing_sides){&origin->tip.state, &plan.merged, NULL}, NULL, out);
}

int standing_check_origin(struct standing *standing, struct origin *origin)
{
    AUTO_APPLY_PLAN struct apply_plan plan = plan_of(standing, origin);
    TRY(read_rules(standing->record, origin));
    TRY(apply_plan_find_base(&plan));
    TRY(origin_check_present(origin, standing->now.synced, &plan.three_way.base));
    return base_check_exact(origin->caller, &plan.three_way);
}

int standing_behind(const struct workspace_record *record, struct origin *origin,
                    struct report *out)
{
    struct daemon *daemon = origin->caller->daemon;
    TRY(read_rules(record, origin));
    AUTO_DRAFTS struct drafts drafts = {.daemon = daemon};
    AUTO_THREE_WAY struct three_way three_way = {
        .theirs = origin->tip.state, .outer = &origin->outer, .paths = (char *[]){NULL}};
    TRY(base_find(&drafts, record->current, origin->tip.id, &three_way));
    TRY(discarded_take_from_base(origin, &drafts, record->current, FOR_UPDATE, &three_way));
    return standing_compare(
        record, origin, (struct standing_sides){&three_way.base, &origin->tip.state, NULL}, out);
}
