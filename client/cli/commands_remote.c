/* The commands that reach other stores. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

/* What a replay of the pulled run needs is printed even without a terminal. */
static void remark_transfer(const char *verb, const char *dropping, const json_t *result)
{
    if (may_remark())
        remark("%s %lld objects, %s", verb, json_number(result, "objects"),
               size_text(json_number(result, "bytes")).text);
    if (json_flag(result, "needs_home"))
        remark(
            "%s began with files in its home or /tmp, which were not pushed; if its replay needs "
            "them, push it --with-home",
            field(result, "run"));
    const json_t *dropped = json_object_get(result, "dropped");
    JSON_EACH (option, dropped) {
        fputs(option_index ? ", " : dropping, stderr);
        put_text(stderr, json_string_value(option));
    }
    if (json_array_size(dropped))
        fputc('\n', stderr);
}

static void show_push(const json_t *result)
{
    remark_transfer("sent", "snapfs: a pull will omit ", result);
    show_left_out_of_push(result);
    puts(field(result, "name"));
}

static void show_pull(const json_t *result)
{
    remark_transfer("received", "snapfs: left out ", result);
    show_to_supply(json_object_get(result, "left_out"), json_text(result, "run"),
                   field(result, "workspace"));
    puts(field(result, "workspace"));
    if (json_text(result, "run"))
        puts(field(result, "run"));
}

static int rename_field(json_t *request, const char *from, const char *to)
{
    json_t *value = json_object_get(request, from);
    return value ? json_put(request, to, json_incref(value)) ?: json_object_del(request, from) : 0;
}

/* --name names the workspace, as for init. In the request, `name` is the remote's, as for push. */
static int request_pull(const struct invocation *invocation, json_t **answer)
{
    TRY(rename_field(invocation->request, "name", "workspace"));
    TRY(rename_field(invocation->request, "pushed_name", "name"));
    return request_perform(invocation, answer);
}

/* clang-format off */
const struct command remote_commands[] = {
    {"push", "send a snapshot, or a run with its recording, to a directory, a bundle or S3",
     "REMOTE is DIR, FILE.snapfs or s3://BUCKET/PREFIX. S3 uses the usual AWS_* variables.\n"
     "Sends only what the remote lacks. To resume an interrupted push, run it again.",
     {{"ref", TEXT, "REF|RUN", false}, {"remote", TEXT, "REMOTE", false}},
     {OPTIONS({"name", TEXT, "NAME", "its name in the remote (required); replaces an earlier push", 0},
              {"with-home", FLAG, NULL, "also send the workspace's home and /tmp", 0},
              {"with-secrets", FLAG, NULL, "also send credential files, and variables passed with --env NAME", 0})},
     SENDS_ENVIRONMENT | MAY_STOP_PART_WAY, .show = show_push},
    {"pull", "create a workspace from what was pushed",
     "Prints the workspace's name. For a pushed run, also prints its new id, for replay. NAME\n"
     "is optional if the remote has only one.",
     {{"remote", TEXT, "REMOTE", false}, {"pushed_name", TEXT, "NAME", true}},
     {OPTIONS({"name", TEXT, "WS", "the workspace's name (default: NAME)", 0})},
     SENDS_ENVIRONMENT | MAY_STOP_PART_WAY, .show = show_pull, .perform = request_pull},
    {0},
};
/* clang-format on */
