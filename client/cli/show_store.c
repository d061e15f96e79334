#include "client/cli/show_store.h"

void show_gc(const json_t *result, const json_t *request)
{
    (void)request;
    printf("freed %s and %lld snapshots; %s stored\n", size_text(json_number(result, "freed")).text,
           json_number(result, "expired"), size_text(json_number(result, "stored")).text);
}

void show_df(const json_t *result, const json_t *request)
{
    (void)request;
    const json_t *rows = json_object_get(result, "workspaces"), *row;
    int width = widest(rows, "name", "NAME");
    if (json_array_size(rows))
        printf("%-*s  %12s  %12s\n", width, "NAME", "LOGICAL", "RM FREES");
    size_t i;
    json_array_foreach (rows, i, row)
        printf("%-*s  %12s  %12s\n", width, json_text(row, "name"),
               size_text(json_number(row, "logical")).text,
               size_text(json_number(row, "exclusive")).text);
    printf("%s logical, %s stored, of which gc can free %s; %s available\n",
           size_text(json_number(result, "logical")).text,
           size_text(json_number(result, "stored")).text,
           size_text(json_number(result, "reclaimable")).text,
           size_text(json_number(result, "available")).text);
}

static void show_damaged(const json_t *state)
{
    const char *workspace = json_text(state, "workspace") ?: "a removed workspace",
               *snapshot = json_text(state, "snapshot");
    printf("damaged: %s%s%s\n", snapshot ?: "", snapshot ? " of " : "", workspace);
    size_t i;
    const json_t *path;
    json_array_foreach (json_object_get(state, "paths"), i, path) {
        fputs("  ", stdout);
        put_text(stdout, json_string_value(path));
        putchar('\n');
    }
    fputs(json_flag(state, "truncated") ? "  and more\n" : "", stdout);
}

void show_fsck(const json_t *result, const json_t *request)
{
    (void)request;
    size_t i;
    const json_t *state;
    json_array_foreach (json_object_get(result, "damaged"), i, state)
        show_damaged(state);
    fputs(json_flag(result, "catalog_ok") ? ""
                                          : "damaged: the catalog of workspaces and snapshots\n",
          stdout);
    printf("verified %lld objects, %s; %lld missing or wrong\n", json_number(result, "objects"),
           size_text(json_number(result, "bytes")).text, json_number(result, "damaged_objects"));
    if (!json_flag(result, "ok"))
        puts(json_flag(result, "repaired")
                 ? "importing the same files again heals them; otherwise remove what is damaged"
                 : "snapfs fsck --repair mends a damaged index");
}

void show_doctor(const json_t *result, const json_t *request)
{
    (void)request;
    size_t i;
    const json_t *check;
    json_array_foreach (json_object_get(result, "checks"), i, check) {
        printf("%-4s  %-7s", json_flag(check, "ok") ? "ok" : "FAIL", field(check, "name"));
        put_detail("  ", json_text(check, "message"));
        put_detail("; ", field_is(check, "hint", "") ? NULL : json_text(check, "hint"));
        putchar('\n');
    }
}

int status_of_check(const json_t *result)
{
    return json_flag(result, "ok") ? 0 : EXIT_NO;
}

void show_daemon(const json_t *result, const json_t *request)
{
    if (json_flag(result, "running"))
        printf("running as process %lld\n", json_number(result, "pid"));
    else if (field_is(request, "action", "status"))
        puts("not running");
}
