/* Results about the store as a whole. */
#include "client/cli/show.h"

void show_gc(const json_t *result)
{
    json_int_t expired = json_number(result, "expired");
    printf("freed %s and %lld snapshot%s; %s stored\n",
           size_text(json_number(result, "freed")).text, expired, plural(expired),
           size_text(json_number(result, "stored")).text);
}

void show_df(const json_t *result)
{
    const json_t *rows = json_object_get(result, "workspaces");
    int width = widest(rows, "name", "NAME");
    if (json_array_size(rows))
        printf("%-*s  %12s  %12s  %12s\n", width, "NAME", "LOGICAL", "RM FREES", "CHECKPOINTS");
    JSON_EACH (row, rows)
        printf("%-*s  %12s  %12s  %12s\n", width, json_text(row, "name"),
               size_text(json_number(row, "logical")).text,
               size_text(json_number(row, "exclusive")).text,
               size_text(json_number(row, "checkpoints")).text);
    printf("%s logical, %s stored, of which gc can free up to %s; %s available\n",
           size_text(json_number(result, "logical")).text,
           size_text(json_number(result, "stored")).text,
           size_text(json_number(result, "reclaimable")).text,
           size_text(json_number(result, "available")).text);
    printf("besides, %s of index and %s of runs' output and recordings\n",
           size_text(json_number(result, "index")).text,
           size_text(json_number(result, "output")).text);
    if (json_number(result, "images"))
        printf("and %s kept from pulling and building images, which gc frees\n",
               size_text(json_number(result, "images")).text);
}

static void show_damaged(const json_t *state)
{
    const char *workspace = json_text(state, "workspace") ?: "a removed workspace",
               *snapshot = json_text(state, "snapshot");
    printf("damaged: %s%s%s\n", snapshot ?: "", snapshot ? " of " : "", workspace);
    JSON_EACH (path, json_object_get(state, "paths"))
        put_line("  %s", json_string_value(path));
    fputs(json_flag(state, "truncated") ? "  and more\n" : "", stdout);
}

void show_fsck(const json_t *result)
{
    JSON_EACH (state, json_object_get(result, "damaged"))
        show_damaged(state);
    fputs(json_flag(result, "catalog_ok") ? ""
                                          : "damaged: the catalog of workspaces and snapshots\n",
          stdout);
    printf("verified %lld objects, %s; %lld missing or wrong\n", json_number(result, "objects"),
           size_text(json_number(result, "bytes")).text, json_number(result, "damaged_objects"));
    if (!json_flag(result, "ok"))
        puts(json_flag(result, "repaired")
                 ? "importing the same files again repairs them; otherwise remove what is damaged"
                 : "snapfs fsck --repair rebuilds a damaged index");
}

static void show_enforceable(json_t *limits)
{
    const char *name, *hint = json_text(limits, "hint");
    json_t *can;
    fputs(hint ? "note  limits   no cgroup to enforce" : "ok    limits   all can be enforced",
          stdout);
    json_object_foreach (limits, name, can)
        if (json_is_false(can))
            printf(" --%s", name);
    if (text_is(limits, "memory_by", "watching"))
        fputs(" (--memory is enforced by polling)", stdout);
    put_detail("; ", hint);
    putchar('\n');
}

static void show_sandbox(const json_t *sandbox)
{
    const json_t *allow = json_object_get(sandbox, "allow");
    putchar('\n');
    JSON_EACH (path, json_object_get(sandbox, "paths"))
        put_line("%-9s  %s", field(path, "kind"), field(path, "path"));
    fputs("variables  ", stdout);
    put_words(stdout, json_object_get(sandbox, "variables"));
    printf("\nnetwork    %s%s", field(sandbox, "net"), json_array_size(allow) ? ", but for " : "");
    put_words(stdout, allow);
    putchar('\n');
}

static void show_finding(const char *verdict, const json_t *finding)
{
    printf("%-4s  %-7s", verdict, field(finding, "name"));
    put_detail("  ", json_text(finding, "message"));
    put_detail("; ", text_is(finding, "hint", "") ? NULL : json_text(finding, "hint"));
    putchar('\n');
}

void show_doctor(const json_t *result)
{
    JSON_EACH (check, json_object_get(result, "checks")) {
        const char *passed = text_is(check, "hint", "") ? "ok" : "note";
        show_finding(json_flag(check, "ok") ? passed : "FAIL", check);
    }
    JSON_EACH (program, json_object_get(result, "programs"))
        show_finding(json_flag(program, "found") ? "ok" : "note", program);
    show_enforceable(json_object_get(result, "limits"));
    if (json_object_get(result, "sandbox"))
        show_sandbox(json_object_get(result, "sandbox"));
}

int status_of_check(const json_t *result)
{
    return json_flag(result, "ok") ? 0 : EXIT_NO;
}
