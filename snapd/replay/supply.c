#include "snapd/replay/supply.h"

#include "fs/merge/content.h"
#include "snapd/core/paths.h"
#include "snapd/runs/secrets.h"
#include "snapd/sandbox/environment.h"

static bool is_variable(const json_t *entry)
{
    return strcmp(json_text(entry, "kind") ?: "", "variable") == 0;
}

/* Gives its place in the record's list, or -1. */
static ssize_t find_entry(const json_t *record, bool variable, const char *name)
{
    const json_t *list = json_object_get(record, "left_out");
    for (size_t i = 0; i < json_array_size(list); i++)
        if (is_variable(json_array_get(list, i)) == variable &&
            strcmp(json_text(json_array_get(list, i), "name") ?: "", name) == 0)
            return (ssize_t)i;
    return -1;
}

bool supply_is_left_out(const json_t *record, const char *name)
{
    return find_entry(record, false, name) >= 0;
}

static int append(json_t *object, const char *key, const char *text)
{
    TRY(json_object_get(object, key) ? 0 : json_put(object, key, json_array()));
    return json_push(json_object_get(object, key), json_bytes(text));
}

/* A value that the push would have masked is a secret of the replay, which then masks it alike. */
static int supply_one(const struct caller *caller, const char *setting, json_t *record,
                      struct strings *secrets)
{
    AUTO_BUF struct buf name = {0}, variable = {0};
    TRY(buf_printf(&name, "%.*s", (int)strcspn(setting, "="), setting));
    const char *value = setting[name.length] ? setting + name.length + 1
                                             : environment_get(caller->environment, setting);
    ssize_t place = find_entry(record, true, buf_text(&name));
    if (place < 0)
        return FAIL_HINT(caller->error, -EINVAL, "--env gives a replay what a push left out, once",
                         "the run lacks no variable %s", buf_text(&name));
    if (!value)
        return FAIL_HINT(caller->error, -EINVAL, "export it first", "%s is not in your environment",
                         setting);
    json_array_remove(json_object_get(record, "left_out"), (size_t)place);
    TRY(buf_printf(&variable, "%s=%s", buf_text(&name), value));
    if (!secret_is_distinctive(variable.data))
        return append(record, "environment", variable.data);
    return append(json_object_get(record, "options"), "secret", buf_text(&name))
               ?: strings_add(secrets, variable.data);
}

int supply_variables(const struct caller *caller, const json_t *settings, json_t *record,
                     struct strings *secrets)
{
    for (size_t i = 0; i < json_array_size(settings); i++)
        TRY(supply_one(caller, json_string_value(json_array_get(settings, i)) ?: "", record,
                       secrets));
    secrets_sort(secrets);
    return 0;
}

/* Gives 1 if a file is there, and is not what was pulled. */
static int is_supplied(const char *name, const struct tree *recorded, const struct tree *start)
{
    AUTO_BUF struct buf storage = {0};
    struct tree_path where;
    struct inode pulled, given;
    if (user_path_parse(name, NULL, &storage, &where, &(struct error){0}) < 0 ||
        path_lookup(start, where, &given) < 0)
        return 0;
    int same = path_lookup(recorded, where, &pulled) < 0
                   ? 0
                   : content_equal(recorded, &pulled, start, &given);
    return same < 0 ? same : !same;
}

int supply_list_missing(const json_t *record, const struct tree *recorded, const struct tree *start,
                        json_t **out)
{
    AUTO_JSON json_t *missing = json_array();
    const json_t *list = json_object_get(record, "left_out");
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        int supplied = is_variable(entry) ? 0
                       : json_flag(entry, "made")
                           ? 1
                           : is_supplied(json_text(entry, "name") ?: "", recorded, start);
        TRY(supplied ?: json_push(missing, json_incref(entry)));
    }
    *out = STEAL(missing);
    return *out ? 0 : -ENOMEM;
}
