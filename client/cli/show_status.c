#include "client/cli/show_status.h"

#include "fs/base/bytes.h"

#include <ctype.h>

enum {
    PATHS_SHOWN = 20
};

void remark_if_behind(const char *workspace, json_int_t count)
{
    if (count && may_remark())
        remark("%s is behind its directory by %lld path%s; to catch up: snapfs update %s",
               workspace, count, plural(count), workspace);
}

static void put_changes(const json_t *changes, json_int_t count)
{
    JSON_EACH (change, changes)
        if (change_index < PATHS_SHOWN)
            put_line("  %c %s%s%s", toupper(*field(change, "kind")),
                     json_text(change, "from") ?: "", json_text(change, "from") ? " -> " : "",
                     field(change, "path"));
    if (json_array_size(changes) > PATHS_SHOWN)
        printf("  and %lld more\n", count - PATHS_SHOWN);
}

static void put_heading(const json_t *result)
{
    fputs(field(result, "workspace"), stdout);
    put_detail(", a fork of ", json_text(result, "parent"));
    put_detail(", from ", json_text(result, "origin"));
    put_detail(", mounted at ", json_text(result, "mount"));
    putchar('\n');
    if (json_text(result, "origin_error") &&
        !text_is(json_object_get(result, "tracking"), "state", "stopped"))
        put_line("directory: %s", field(result, "origin_error"));
    if (json_text(result, "unfinished"))
        put_line("unfinished: %s", field(result, "unfinished"));
}

static void put_tracking(const json_t *result)
{
    const json_t *tracking = json_object_get(result, "tracking");
    if (!json_is_object(tracking))
        return;
    printf("tracking: %s", field(tracking, "state"));
    put_detail(", because ", json_text(tracking, "reason"));
    put_detail("; ", json_text(tracking, "hint"));
    if (text_is(tracking, "state", "off"))
        printf(" (snapfs config %s --track)", field(result, "workspace"));
    put_detail("\nlive runs are not getting the directory's changes: ",
               json_text(tracking, "sync_error"));
    putchar('\n');
}

static void put_unapplied(const json_t *result)
{
    json_int_t count = json_number(result, "unapplied");
    const char *name = field(result, "workspace");
    if (!count)
        puts("unapplied: nothing");
    else if (json_text(result, "origin"))
        printf("unapplied: %lld path%s (snapfs diff %s, snapfs apply %s)\n", count, plural(count),
               name, name);
    else
        printf("unapplied: %lld path%s, and no directory to apply to\n", count, plural(count));
    put_changes(json_object_get(result, "changes"), count);
    JSON_EACH (conflict, json_object_get(result, "conflicts"))
        if (conflict_index < PATHS_SHOWN)
            put_line("  conflict in %s (%s)", field(conflict, "path"), field(conflict, "kind"));
}

static void put_behind(const json_t *result)
{
    json_int_t count = json_number(result, "behind");
    if (count)
        printf("behind: %lld path%s (snapfs update %s)\n", count, plural(count),
               field(result, "workspace"));
    else if (json_text(result, "origin"))
        puts("behind: nothing");
    put_changes(json_object_get(result, "incoming"), count);
}

static void put_runs(const json_t *runs)
{
    size_t shown = 0;
    JSON_EACH (run, runs) {
        if (json_text(run, "service"))
            continue;
        fputs(shown++ ? "" : "running:\n", stdout);
        printf("  %s  %4s  ", field(run, "run"), age_text(json_text(run, "started")).text);
        put_words(stdout, json_object_get(run, "command"));
        put_published(stdout, "  ", run, "");
        puts(text_is(run, "reason", "running") ? "" : "  (lingering)");
    }
    if (!json_array_size(runs))
        puts("running: nothing");
}

/* A run that was detached by hand has its id for a name, and is listed among the runs. */
static void put_named_services(const json_t *services)
{
    AUTO_JSON json_t *named = json_array();
    JSON_EACH (service, services)
        if (!text_is(service, "run", json_text(service, "name")))
            json_array_append(named, service);
    if (json_array_size(named))
        puts("services:");
    put_services("  ", named);
}

void show_status(const json_t *result)
{
    if (json_text(result, "service")) {
        put_services("", json_object_get(result, "services"));
        return;
    }
    put_heading(result);
    put_tracking(result);
    put_unapplied(result);
    put_behind(result);
    put_named_services(json_object_get(result, "services"));
    put_runs(json_object_get(result, "runs"));
}

static struct phrase runs_text(const json_t *row)
{
    const json_t *runs = json_object_get(row, "runs");
    const char *first = json_string_value(json_array_get(runs, 0));
    return json_array_size(runs) > 1 ? phrase("%s+%zu", first, json_array_size(runs) - 1)
                                     : phrase("%s", first ?: "-");
}

static struct phrase unapplied_text(const json_t *row)
{
    return json_is_integer(json_object_get(row, "unapplied"))
               ? phrase("%lld", json_number(row, "unapplied"))
               : phrase("?");
}

void show_workspaces(const json_t *result)
{
    const json_t *rows = json_object_get(result, "workspaces");
    int name = widest(rows, "name", "NAME"), parent = widest(rows, "parent", "FORK OF");
    int runs = strlen("RUNS");
    JSON_EACH (row, rows)
        runs = (int)max_u64((uint64_t)runs, strlen(runs_text(row).text));
    if (json_array_size(rows) && isatty(STDOUT_FILENO))
        printf("%-*s  %-17s  %-*s   AGE  UNAPPLIED  %-*s  ORIGIN\n", name, "NAME", "SNAPSHOT",
               parent, "FORK OF", runs, "RUNS");
    JSON_EACH (row, rows)
        put_line("%-*s  %s  %-*s  %4s  %9s  %-*s  %s%s%s", name, field(row, "name"),
                 field(row, "snapshot"), parent, field(row, "parent"),
                 age_text(json_text(row, "created")).text, unapplied_text(row).text, runs,
                 runs_text(row).text, field(row, "origin"),
                 json_text(row, "mount") ? "  mounted at " : "", json_text(row, "mount") ?: "");
}

static const struct {
    const char *reason, *words;
} reasons[] = {
    {"unapplied", "it has unapplied changes"},
    {"commits", "it has commits that the directory lacks"},
    {"staged", "it has staged changes"},
    {"ignored", "it has ignored files of its own, which --force discards"},
    {"home", "it has files outside the project, which --force discards"},
    {"snapshots", "it has snapshots that you took"},
    {"running", "it is in use"},
    {"mounted", "it is mounted"},
    {"recent", "it was used too recently"},
    {"origin", "it has no directory that is sure to hold its files"},
};

static const char *explain(const json_t *kept)
{
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (text_is(kept, "reason", reasons[i].reason))
            return reasons[i].words;
    return "it could not be examined";
}

void show_prune(const json_t *result, const json_t *request)
{
    bool dry_run = json_flag(request, "dry_run");
    const json_t *removed = json_object_get(result, "removed");
    JSON_EACH (row, removed)
        puts(field(row, "workspace"));
    fflush(stdout);
    if (!dry_run)
        show_rm(result);
    if (!may_remark())
        return;
    JSON_EACH (kept, json_object_get(result, "kept"))
        remark("kept %s: %s%s%s%s", field(kept, "workspace"), explain(kept),
               json_text(kept, "path") ? " (" : "", json_text(kept, "path") ?: "",
               json_text(kept, "path") ? ")" : "");
    if (dry_run || !json_array_size(removed))
        remark("nothing was removed%s", json_array_size(removed) ? "; those listed would be" : "");
}
