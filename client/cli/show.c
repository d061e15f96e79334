#include "client/cli/show.h"

#include "client/flows/project.h"

static void remark_transfer(const char *verb, const json_t *result)
{
    json_int_t files = json_number(result, "files");
    if (may_remark())
        remark("%s %lld file%s, %s", verb, files, plural(files),
               size_text(json_number(result, "bytes")).text);
}

static void remark_repository_above(const char *origin)
{
    AUTO_BUF struct buf top = {0};
    if (!origin || !may_remark() || project_find_top(NULL, origin, &top) <= 0 ||
        !origin[top.length])
        return;
    remark(".git is above this directory, in %s, so git will fail in runs", top.data);
    remark("if they need it, init the whole repository and run with --cwd");
}

void show_init(const json_t *result)
{
    remark_transfer("imported", result);
    remark_repository_above(json_text(result, "origin"));
    show_outside(result);
    remark_notices(result);
    puts(field(result, "workspace"));
}

void show_export(const json_t *result)
{
    remark_transfer("exported", result);
    if (json_number(result, "skipped_devices"))
        remark("device nodes left out: %lld", json_number(result, "skipped_devices"));
    if (json_number(result, "setuid_files"))
        remark("files exported without their setuid or setgid bit: %lld",
               json_number(result, "setuid_files"));
}

void show_mount(const json_t *result)
{
    if (isatty(STDOUT_FILENO))
        put_line("%s", field(result, "path"));
    else
        puts(field(result, "path"));
}

static void remark_unreadable(const json_t *result, const char *verb)
{
    json_int_t count = json_number(result, "unreadable");
    if (count)
        remark("%lld path%s of the directory could not be read, nor %s", count, plural(count),
               verb);
}

void show_snapshot(const json_t *result)
{
    puts(field(result, "snapshot"));
    remark_unreadable(result, "saved");
    if (json_text(result, "not_updated"))
        remark("%s; each was saved as it is", field(result, "not_updated"));
}

void show_fork(const json_t *result)
{
    JSON_EACH (name, json_object_get(result, "workspaces"))
        puts(json_string_value(name));
}

static void show_restarted(const json_t *row)
{
    put_log_tail(row);
    if (!json_text(row, "run"))
        remark("%s was not restarted: %s", json_text(row, "service") ?: field(row, "previous"),
               field(json_object_get(row, "error"), "message"));
    else if (may_remark() && json_text(row, "service"))
        remark("%s is ready again, as %s", field(row, "service"), field(row, "run"));
    else if (may_remark())
        remark("started %s in place of %s", field(row, "run"), field(row, "previous"));
}

static void show_undone(const json_t *result)
{
    const json_t *command = json_object_get(result, "command");
    fprintf(stderr, "snapfs: undid %s", field(result, "undone"));
    if (json_text(result, "undone_from") && json_text(result, "undone_time")) {
        fputs(" from ", stderr);
        put_text(stderr, json_text(result, "undone_from"));
        fputs(", made at ", stderr);
        put_time(stderr, json_text(result, "undone_time"));
    }
    fputs(json_array_size(command) || json_text(result, "message") ? ": " : "", stderr);
    put_words(stderr, command);
    put_text(stderr, json_text(result, "message") ?: "");
    fputc('\n', stderr);
    if (json_is_integer(json_object_get(result, "changed")) && !json_number(result, "changed"))
        remark("it had changed no project files; undo again to go further back");
}

void show_rewind(const json_t *result)
{
    JSON_EACH (row, json_object_get(result, "restarted"))
        show_restarted(row);
    if (json_flag(result, "unsaved"))
        remark("the disk is full, so %s may lack the latest writes", field(result, "previous"));
    const json_t *origin = json_object_get(result, "origin");
    remark_unreadable(origin, "changed");
    if (!may_remark())
        return;
    if (json_text(result, "undone"))
        show_undone(result);
    if (!origin || !text_is(result, "snapshot", json_text(result, "previous")))
        remark("%s is now %s, and was %s", field(result, "workspace"), field(result, "snapshot"),
               field(result, "previous"));
    if (origin)
        remark("changed %lld file%s in %s", json_number(origin, "changed"),
               plural(json_number(origin, "changed")), field(origin, "path"));
}

int status_of_rewind(const json_t *result)
{
    JSON_EACH (row, json_object_get(result, "restarted"))
        if (!json_text(row, "run"))
            return EXIT_NO;
    return 0;
}

void put_removal(const json_t *removed)
{
    const char *name = field(removed, "workspace");
    remark("removed %s; to get it back%s: snapfs fork %s %s", name,
           json_flag(removed, "unsaved") ? ", without the writes that could not be stored" : "",
           field(removed, "snapshot"), name);
}

void show_rm(const json_t *result)
{
    JSON_EACH (removed, json_object_get(result, "removed"))
        if (json_text(removed, "workspace"))
            put_removal(removed);
}
