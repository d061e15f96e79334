#include "snapd/status/standing.h"

#include "snapd/core/memo.h"
#include "snapd/landing/apply_plan.h"
#include "snapd/landing/base.h"
#include "snapd/landing/discarded.h"
#include "snapd/landing/origin_check.h"

enum {
    STEPS_BACK = 8 /* to a snapshot for which it is known how far behind it is */
};

void standing_release(struct standing *standing)
{
    drafts_release(&standing->drafts);
}

int standing_scan(const struct caller *caller, const char *name, struct progress *progress)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_DRAFTS struct drafts drafts = {.daemon = caller->daemon};
    struct id unused;
    return origin_open(caller, name, &origin, &unused) ?: origin_scan(&origin, &drafts, progress);
}

int standing_open(struct daemon *daemon, const struct workspace_record *record,
                  struct standing *out)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    struct volume *anchor;
    out->record = record;
    out->drafts.daemon = daemon;
    TRY(snapshot_load(daemon->store, record->current, &out->now));
    TRY(volume_read_head(daemon->store, KEY_HEAD(record->id).text, &out->now.state));
    return drafts_open(&out->drafts, &out->now.state, &anchor);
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

/* This may start git, so it waits until a count has to be worked out. `ref` tells that it is done.
 */
static int read_rules(const struct workspace_record *record, struct origin *origin)
{
    if (origin->ref.length)
        return 0;
    TRY(outer_rules_read(origin->caller, record->origin, &origin->outer));
    return buf_printf(&origin->ref, "%s", record->name);
}

/* A file that one side deleted and the other edited is a conflict, and yet no change. */
static int add_changes(struct changes *changes, struct selection *selection, struct report *out)
{
    TRY(changes_collect(changes, selection));
    TRY(report_changes(out, changes));
    ARRAY_EACH (conflict, &out->conflicts)
        out->changed += !changes_find(changes, conflict->path);
    return 0;
}

/* Without `origin`, no file is ignored. */
static int compare(struct daemon *daemon, const struct tree_state *before,
                   const struct tree_state *after, const struct origin *origin, struct report *out)
{
    STORED_TREE(old, engine_pool(daemon->engine), before);
    STORED_TREE(new, engine_pool(daemon->engine), after);
    AUTO_CHANGES struct changes changes = {.old = &old, .new = &new};
    AUTO_SELECTION struct selection selection = {0};
    if (origin)
        selection.ignore = (struct ignore){&new, &old, {&new}, .outer = &origin->outer};
    return add_changes(&changes, &selection, out);
}

static int changes_since_base(struct standing *standing, struct origin *origin, struct report *out)
{
    struct daemon *daemon = standing->drafts.daemon;
    struct snapshot base;
    TRY(snapshot_load(daemon->store, standing->record->base, &base));
    return compare(daemon, &base.state, &standing->now.state, origin, out);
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
    return compare(standing->drafts.daemon, &origin->tip.state, &plan.merged, NULL, out);
}

int standing_count_unapplied(struct standing *standing, struct origin *origin, json_int_t *out)
{
    const struct snapshot *now = &standing->now;
    uint64_t files;
    memcpy(&files, &now->state.roots[AREA_PROJECT], sizeof(files));
    struct id against = id_is_set(origin->tip.id) ? origin->tip.id : standing->record->base;
    struct phrase question =
        phrase("unapplied %s %s %llx", against.text, now->id.text, (unsigned long long)files);
    if (memo_get(question.text, out))
        return 0;
    AUTO_REPORT struct report report = {0};
    TRY(standing_unapplied(standing, origin, &report));
    memo_set(question.text, *out = report.changed);
    return 0;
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
    return compare(daemon, &three_way.base, &origin->tip.state, origin, out);
}

static struct phrase behind_question(const struct origin *origin, struct id snapshot)
{
    return phrase("behind %s %s", origin->tip.id.text, snapshot.text);
}

/*
 * Returns 1 if the count is known. A snapshot is as far behind as its parent, unless it merges or
 * cancels something, or may have been applied.
 */
static int recall_behind(const struct origin *origin, struct id id, json_int_t *out)
{
    for (int i = 0; i < STEPS_BACK && id_is_set(id); i++) {
        struct snapshot snapshot;
        if (memo_get(behind_question(origin, id).text, out))
            return 1;
        if (!TRY(was_found(snapshot_load(origin->caller->daemon->store, id, &snapshot))))
            return 0;
        if (id_equal(snapshot.synced, origin->tip.id))
            return *out = 0, 1;
        if (id_is_set(snapshot.parents[1]) || id_is_set(snapshot.cancels) ||
            snapshot.time <= origin->tip.time)
            return 0;
        id = snapshot.parents[0];
    }
    return 0;
}

int standing_count_behind(const struct workspace_record *record, struct origin *origin,
                          json_int_t *out)
{
    if (!TRY(recall_behind(origin, record->current, out))) {
        AUTO_REPORT struct report report = {0};
        TRY(standing_behind(record, origin, &report));
        *out = report.changed;
    }
    memo_set(behind_question(origin, record->current).text, *out);
    return 0;
}
