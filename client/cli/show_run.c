#include "client/cli/show_run.h"

#include <signal.h>

static void show_setting(const char *name, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        show_setting(name, json_array_get(value, i));
    if (json_is_array(value))
        return;
    fputs("--", stdout);
    for (; *name; name++)
        putchar(*name == '_' ? '-' : *name);
    if (json_is_integer(value))
        printf(" %lld", json_integer_value(value));
    put_detail(" ", json_string_value(value));
    putchar('\n');
}

void show_config(const json_t *result, const json_t *request)
{
    (void)request;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(result, "config"), name, value)
        show_setting(name, value);
}

void show_run(const json_t *result, const json_t *request)
{
    (void)request;
    const char *run = field(result, "run");
    json_int_t changed = json_number(result, "changed");
    if (field_is(result, "reason", "timeout"))
        fprintf(stderr, "snapfs: %s timed out; --timeout sets the limit\n", run);
    else if (field_is(result, "reason", "killed") || field_is(result, "reason", "lost"))
        fprintf(stderr, "snapfs: %s was %s before it ended\n", run, field(result, "reason"));
    if (changed && may_remark())
        fprintf(stderr, "snapfs: %s changed %lld file%s\n", run, changed, changed == 1 ? "" : "s");
}

int status_of_run(const json_t *result)
{
    if (field_is(result, "reason", "exit"))
        return (int)json_number(result, "exit");
    if (field_is(result, "reason", "signal"))
        return EXIT_SIGNAL + (int)json_number(result, "signal");
    if (field_is(result, "reason", "killed"))
        return EXIT_SIGNAL + SIGKILL;
    return field_is(result, "reason", "timeout") ? EXIT_TIMEOUT : EXIT_RUN_ERROR;
}
