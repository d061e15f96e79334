#include "snapd/replay/supply.h"

#include "fs/merge/content.h"
#include "snapd/core/paths.h"
#include "snapd/runs/secrets.h"
#include "snapd/sandbox/environment.h"

static bool is_variable(const struct left_out *entry)
{
    return strcmp(entry->kind, "variable") == 0;
}

static struct left_out *find_entry(const struct run_record *record, bool variable, const char *name)
{
    ARRAY_EACH (entry, &record->left_out)
        if (is_variable(entry) == variable && strcmp(entry->kind, REPLIES_SUFFIX) != 0 &&
            strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

bool supply_is_left_out(const struct run_record *record, const char *name)
{
    return find_entry(record, false, name);
}

/* A value that the push would have masked is a secret of the replay, which then masks it alike. */
static int supply_one(const struct caller *caller, const char *setting, struct run_record *record,
                      struct strings *secrets)
{
    AUTO_BUF struct buf name = {0}, variable = {0};
    TRY(buf_printf(&name, "%.*s", (int)strcspn(setting, "="), setting));
    const char *value = setting[name.length] ? setting + name.length + 1
                                             : environment_get(caller->environment, setting);
    struct left_out *entry = find_entry(record, true, buf_text(&name));
    if (!entry)
        return FAIL_HINT(caller->error, -EINVAL,
                         "--env supplies a variable that a push left out; give each one once",
                         "the push left out no variable %s", buf_text(&name));
    if (!value)
        return FAIL_HINT(caller->error, -EINVAL, "export it first", "%s is not in your environment",
                         setting);
    free(entry->name);
    ARRAY_REMOVE(&record->left_out, (size_t)(entry - record->left_out.items), 1);
    TRY(buf_printf(&variable, "%s=%s", buf_text(&name), value));
    if (!secret_is_distinctive(variable.data))
        return strings_add(&record->environment, variable.data);
    return strings_add(&record->options.secret, buf_text(&name))
               ?: strings_add(secrets, variable.data);
}

int supply_variables(const struct caller *caller, const struct strings *settings,
                     struct run_record *record, struct strings *secrets)
{
    ARRAY_EACH (setting, settings)
        TRY(supply_one(caller, *setting, record, secrets));
    secrets_sort(secrets);
    return 0;
}

/* Returns 1 if a file is there, and is not what was pulled. */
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

int supply_list_missing(const struct run_record *record, const struct tree *recorded,
                        const struct tree *start, json_t **out)
{
    AUTO_JSON json_t *missing = json_array();
    ARRAY_EACH (entry, &record->left_out) {
        int supplied = is_variable(entry) || strcmp(entry->kind, REPLIES_SUFFIX) == 0 ? 0
                       : entry->made                                                  ? 1
                                     : is_supplied(entry->name, recorded, start);
        TRY(supplied ?: json_push(missing, schema_encode(&left_out_schema, entry, 0)));
    }
    *out = STEAL(missing);
    return *out ? 0 : -ENOMEM;
}
