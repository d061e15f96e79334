/* Results about runs. */
#include "client/cli/show.h"

#include "fs/base/phrase.h"

#include <signal.h>

void put_ending(const json_t *run)
{
    const char *reason = field(run, "reason");
    fputs(reason, stdout);
    if (json_is_integer(json_object_get(run, reason)))
        printf(" %lld", json_number(run, reason));
}

static void show_setting(const char *name, const json_t *value)
{
    JSON_EACH (item, value)
        show_setting(name, item);
    if (json_is_array(value))
        return;
    fputs(json_is_false(value) ? "--no-" : "--", stdout);
    for (; *name; name++)
        putchar(*name == '_' ? '-' : *name);
    if (json_is_integer(value))
        printf(" %lld", json_integer_value(value));
    put_detail(" ", json_string_value(value));
    putchar('\n');
}

void show_config(const json_t *result)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(result, "config"), name, value)
        show_setting(name, value);
}

void put_published(FILE *stream, const char *before, const json_t *run, const char *after)
{
    JSON_EACH (published, json_object_get(run, "published"))
        fprintf(stream, "%s127.0.0.1:%lld->%lld%s", before, json_number(published, "host_port"),
                json_number(published, "port"), after);
}

/* A name that was only looked up has no port. */
static struct phrase host_and_port(const json_t *entry)
{
    const char *host = field(entry, "host");
    json_int_t port = json_number(entry, "port");
    return port ? phrase(strchr(host, ':') ? "[%s]:%lld" : "%s:%lld", host, port)
                : phrase("%s", host);
}

/* Returns whether there were any. The brackets of an IPv6 address mean something to a shell. */
static bool explain_refusals(const json_t *run)
{
    bool any = false;
    JSON_EACH (entry, json_object_get(run, "network")) {
        bool private = text_is(entry, "verdict", "private");
        const char *rule = json_text(entry, "allow") ?: "HOST", *quote = *rule == '[' ? "'" : "";
        if (!private && !text_is(entry, "verdict", "denied"))
            continue;
        remark("%s was denied %s; %s--allow %s%s%s %s", field(run, "run"),
               host_and_port(entry).text, private ? "its address is private, and needs " : "",
               quote, rule, quote, private ? "too" : "opens it");
        any = true;
    }
    return any;
}

void show_ending(const json_t *result)
{
    const char *run = field(result, "run"), *reason = field(result, "reason");
    const json_t *limits = json_object_get(result, "limits");
    bool refused = explain_refusals(result);
    show_outside(result);
    if (json_text(result, "file_problem") && (may_remark() || status_of_run(result)))
        remark("%s", field(result, "file_problem"));
    if (!refused && json_flag(result, "wanted_network") && may_remark())
        remark("%s seems to have needed the network, which is off by default; --allow HOST opens a "
               "host, and --net host opens all",
               run);
    JSON_EACH (option, json_object_get(result, "wanted_options"))
        remark("%s seems to have needed %s; %s grants that", run,
               strcmp(json_string_value(option), "--nested") == 0 ? "a user namespace"
                                                                  : "something of the host's",
               json_string_value(option));
    if (json_text(result, "wanted_users"))
        remark("%s seems to have needed several users, but %s", run,
               json_text(result, "wanted_users"));
    if (json_flag(result, "pids_exhausted"))
        remark("%s was refused more than %lld processes; --pids sets the limit", run,
               json_number(limits, "pids"));
    if (text_is(result, "reason", "timeout"))
        remark("%s timed out; --timeout sets the limit", run);
    else if (text_is(result, "reason", "memory") || text_is(result, "reason", "disk"))
        remark("%s was killed at its %s limit of %s; --%s sets it", run, reason,
               json_number(limits, reason) ? size_text(json_number(limits, reason)).text : "none",
               reason);
    else if (text_is(result, "reason", "killed") || text_is(result, "reason", "lost"))
        remark("%s was %s", run, reason);
}

void show_run(const json_t *result)
{
    const char *run = field(result, "run");
    json_int_t changed = json_number(result, "changed");
    bool running = text_is(result, "reason", "running");
    if (running)
        puts(run);
    show_ending(result);
    show_recording(result);
    if (!may_remark())
        return;
    if (running)
        put_published(stderr, "snapfs: published ", result, "\n");
    else if (json_flag(result, "live"))
        remark("%s left processes running; stop them with: snapfs kill %s", run, run);
    if (changed)
        remark("%s changed %lld file%s", run, changed, plural(changed));
}

int status_of_run(const json_t *result)
{
    if (text_is(result, "reason", "exit") || text_is(result, "reason", "running"))
        return (int)json_number(result, "exit");
    if (text_is(result, "reason", "signal"))
        return EXIT_SIGNAL + (int)json_number(result, "signal");
    if (text_is(result, "reason", "timeout"))
        return EXIT_TIMEOUT;
    return text_is(result, "reason", "lost") ? EXIT_RUN_ERROR : EXIT_SIGNAL + SIGKILL;
}

void show_ps(const json_t *result)
{
    const json_t *rows = json_object_get(result, "runs");
    int id = widest(rows, "run", "RUN"), name = widest(rows, "workspace", "WORKSPACE");
    if (json_array_size(rows) && isatty(STDOUT_FILENO))
        printf("%-*s  %-*s  %-9s  %-19s  COMMAND\n", id, "RUN", name, "WORKSPACE", "STATE",
               "STARTED");
    JSON_EACH (row, rows) {
        printf("%-*s  %-*s  %-9s  ", id, field(row, "run"), name, field(row, "workspace"),
               text_is(row, "reason", "running") ? "running" : "lingering");
        put_time(stdout, json_text(row, "started"));
        fputs("  ", stdout);
        put_words(stdout, json_object_get(row, "command"));
        put_published(stdout, "  ", row, "");
        putchar('\n');
    }
}

static void show_limits(const json_t *limits)
{
    static const char *const sizes[] = {"memory", "disk"};
    printf("limits     output %s", size_text(json_number(limits, "output")).text);
    if (json_number(limits, "timeout_ms"))
        printf(", time %g s", (double)json_number(limits, "timeout_ms") / 1000);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (json_number(limits, sizes[i]))
            printf(", %s %s", sizes[i], size_text(json_number(limits, sizes[i])).text);
    if (json_is_number(json_object_get(limits, "cpus")))
        printf(", %g CPUs", json_number_value(json_object_get(limits, "cpus")));
    if (json_number(limits, "pids"))
        printf(", %lld processes", json_number(limits, "pids"));
    putchar('\n');
}

static void show_outcome(const json_t *run)
{
    fputs("result     ", stdout);
    put_ending(run);
    printf("%s\n",
           json_flag(run, "live") && !text_is(run, "reason", "running") ? ", lingering" : "");
    if (json_text(run, "linger_limit"))
        printf("           lingering processes were killed at the %s limit\n",
               field(run, "linger_limit"));
    if (json_is_integer(json_object_get(run, "wall_ms")))
        printf("time       %.3f s\n", (double)json_number(run, "wall_ms") / 1000);
    if (json_number(run, "peak_memory"))
        printf("memory     %s at the peak\n", size_text(json_number(run, "peak_memory")).text);
    printf("before     %s\nafter      %s\n", field(run, "before"), field(run, "after"));
}

void show_record(const json_t *result)
{
    printf("run        %s in %s\ncommand    ", field(result, "run"), field(result, "workspace"));
    put_words(stdout, json_object_get(result, "command"));
    put_detail("\ndirectory  ", json_text(result, "cwd"));
    fputs("\nstarted    ", stdout);
    put_time(stdout, json_text(result, "started"));
    putchar('\n');
    show_limits(json_object_get(result, "limits"));
    show_outcome(result);
    if (json_is_object(json_object_get(result, "recording")))
        printf("seed       %lld\n", json_number(json_object_get(result, "recording"), "seed"));
    show_switches(result);
    put_published(stdout, "published  ", result, "\n");
    const json_t *changes = json_object_get(result, "changes");
    JSON_EACH (entry, json_object_get(result, "network"))
        put_line("network    %s %s (%lld)", host_and_port(entry).text, field(entry, "verdict"),
                 json_number(entry, "count"));
    JSON_EACH (entry, changes)
        put_line("%-9s  %s", field(entry, "kind"), field(entry, "path"));
    json_int_t unlisted = json_number(result, "changed") - (json_int_t)json_array_size(changes);
    if (unlisted > 0)
        printf("changed    %lld files that are not listed\n", unlisted);
}

void show_stop(const json_t *result)
{
    if (!may_remark() || !json_array_size(json_object_get(result, "stopped")))
        return;
    fputs("snapfs: stopped ", stderr);
    put_words(stderr, json_object_get(result, "stopped"));
    fputc('\n', stderr);
}
