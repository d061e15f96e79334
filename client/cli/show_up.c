/* Results about services and trust. */
#include "client/cli/show.h"

void put_services(const char *indent, const json_t *rows)
{
    int name = widest(rows, "name", ""), state = widest(rows, "state", "");
    int run = widest(rows, "run", "-");
    JSON_EACH (row, rows) {
        json_t *ports = json_object_get(row, "ports"), *host_port;
        const char *port;
        printf("%s%-*s  %-*s  %-*s", indent, name, field(row, "name"), state, field(row, "state"),
               json_object_size(ports) ? run : 0, field(row, "run"));
        json_object_foreach (ports, port, host_port)
            printf("  127.0.0.1:%lld->%s", json_integer_value(host_port), port);
        putchar('\n');
    }
}

void put_log_tail(const json_t *object)
{
    const json_t *log = json_object_get(object, "log");
    size_t length = json_string_length(log);
    fflush(stdout);
    put_output(stderr, json_string_value(log) ?: "", length);
    if (length && json_string_value(log)[length - 1] != '\n')
        fputc('\n', stderr);
}

static void put_failure(const json_t *failure, bool with_log)
{
    const char *hint = json_text(failure, "hint") ?: "";
    fflush(stdout);
    if (with_log)
        put_log_tail(failure);
    remark("%s%s%s", field(failure, "message"), *hint ? "; " : "", hint);
}

/* A terminal has had the setup's output as it came. */
void show_up(const json_t *result, const json_t *request)
{
    const json_t *failure = json_object_get(result, "failure");
    put_services("", json_object_get(result, "services"));
    fflush(stdout);
    remark_notices(result);
    if (json_is_object(failure))
        put_failure(failure, json_text(failure, "service") || !json_flag(request, "verbose"));
}

int status_of_up(const json_t *result)
{
    return json_is_object(json_object_get(result, "failure")) ? EXIT_NO : 0;
}

void show_restart(const json_t *result)
{
    if (status_of_up(result))
        put_failure(json_object_get(result, "failure"), true);
    else
        show_run(result);
}

void show_trust(const json_t *result, const json_t *request)
{
    const json_t *grants = json_object_get(result, "grants");
    const char *directory = field(result, "directory");
    bool dry_run = json_flag(request, "dry_run");
    JSON_EACH (grant, grants)
        put_line("%-7s  %s", json_flag(grant, "new") ? "new" : "trusted", field(grant, "grant"));
    JSON_EACH (grant, json_object_get(result, "dropped"))
        put_line("dropped  %s", json_string_value(grant));
    fflush(stdout);
    if (!may_remark())
        return;
    if (dry_run)
        remark("nothing was changed");
    else if (json_array_size(grants))
        remark("runs of %s now get these; to revoke them: snapfs trust --revoke", directory);
    else
        remark("runs of %s get no grants from its files", directory);
}
