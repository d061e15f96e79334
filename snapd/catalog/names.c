#include "snapd/catalog/names.h"

#include "fs/base/spelling.h"
#include "snapd/catalog/records.h"

#define FIRST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define NAME_CHARACTERS FIRST_CHARACTERS ".-"

bool name_is_run(const char *name, json_int_t *number)
{
    if (name[0] != 'r' || !name[1] || name[1 + strspn(name + 1, "0123456789")])
        return false;
    if (number)
        *number = strtoll(name + 1, NULL, 10);
    return true;
}

struct phrase run_name(json_int_t number)
{
    return phrase("r%lld", number);
}

json_t *run_name_json(json_int_t number)
{
    return json_bytes(number ? run_name(number).text : NULL);
}

size_t name_stem_length(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, DIRECTORY_SUFFIX) == 0 ? (size_t)(suffix - name) : 0;
}

bool name_starts_ref(const char *name, const char *ref)
{
    return starts_with(ref, name) && strcspn(ref, "@") == strlen(name);
}

int name_check(const char *name, struct error *error)
{
    if (strlen(name) > WORKSPACE_NAME_MAX)
        return FAIL(error, -EINVAL, "the name \"%.40s...\" is longer than %d bytes", name,
                    WORKSPACE_NAME_MAX);
    if (!strspn(name, FIRST_CHARACTERS) || name[strspn(name, NAME_CHARACTERS)])
        return FAIL_HINT(error, -EINVAL,
                         "use letters, digits and _, and after the first also . and -",
                         "\"%s\" cannot name a workspace", name);
    if (name_is_run(name, NULL))
        return FAIL_HINT(error, -EINVAL, "choose another name", "\"%s\" looks like a run id", name);
    if (name_stem_length(name))
        return FAIL_HINT(error, -EINVAL, "choose another name",
                         "\"%s\" would name the directory that a workspace was imported from",
                         name);
    return 0;
}

int label_check(const char *label, struct error *error)
{
    size_t length = strlen(label);
    if (length > LABEL_MAX)
        return FAIL(error, -EINVAL, "the label \"%.40s...\" is longer than %d bytes", label,
                    LABEL_MAX);
    if (strcmp(label, "base") == 0)
        return FAIL_HINT(error, -EINVAL, "choose another label",
                         "WS@base always means where a workspace began");
    bool printable = length && *label != '{' && *label != '@' && utf8_is_valid(label, length);
    for (const char *at = label; printable && *at; at++)
        printable = (unsigned char)*at >= ' ' && *at != 0x7f;
    if (!printable)
        return FAIL_HINT(error, -EINVAL, "use printable text that does not start with { or @",
                         "\"%s\" cannot be a label", label);
    return 0;
}

int name_from_path(const char *path, struct buf *out)
{
    for (const char *at = strrchr(path, '/') + 1; *at && out->length < WORKSPACE_NAME_MAX - 1;
         at++) {
        if (strchr(out->length ? NAME_CHARACTERS : FIRST_CHARACTERS, *at))
            TRY(buf_add(out, at, 1));
        else if (out->length && out->data[out->length - 1] != '-' &&
                 at[strcspn(at, NAME_CHARACTERS)])
            TRY(buf_add(out, "-", 1));
    }
    if (out->length == 0)
        return buf_printf(out, "project");
    return name_is_run(out->data, NULL) || name_stem_length(out->data) ? buf_add(out, "_", 1) : 0;
}

int name_check_free(const struct caller *caller, const char *name)
{
    struct id unused;
    int r = catalog_get_id(caller->daemon->store, KEY_NAME(name), &unused);
    if (r != 0)
        return ok_if_missing(r);
    error_format(caller->error, 0, "there is already a workspace \"%s\"", name);
    error_hint(caller->error, "choose another name, or remove it with: snapfs rm %s", name);
    return -EEXIST;
}

int names_check_new(const struct caller *caller, char *const *names)
{
    for (; *names; names++) {
        TRY(name_check(*names, caller->error));
        TRY(name_check_free(caller, *names));
    }
    return 0;
}

static int has_name(void *name, const struct label *label)
{
    return strcmp(label->name, name) == 0;
}

int name_unknown(const struct caller *caller, const char *name)
{
    if (name_is_run(name, NULL)) {
        error_format(caller->error, 0, "%s names a run, and not a workspace", name);
        error_hint(caller->error, "its files are %s@before and %s@after; snapfs kill %s stops it",
                   name, name, name);
        return -ENOENT;
    }
    if (labels_each(caller->daemon->store, has_name, (void *)name) > 0) {
        error_format(caller->error, 0, "no workspace \"%s\"", name);
        error_hint(caller->error, "a label follows its workspace, as in WS@%s", name);
        return -ENOENT;
    }
    AUTO_STRINGS struct strings names = {0};
    struct suggestion nearest = {.typed = name};
    catalog_list_keys(caller->daemon->store, KEY_NAME(""), &names);
    ARRAY_EACH (known, &names)
        suggestion_offer(&nearest, *known);
    if (nearest.best)
        return FAIL(caller->error, -ENOENT, "no workspace \"%s\" (did you mean \"%s\"?)", name,
                    nearest.best);
    const char *hint = !names.count          ? "create one with: snapfs init DIR"
                       : strpbrk(name, "./") ? "snapfs ls lists them, and a path goes after --"
                                             : "snapfs ls lists them";
    return FAIL_HINT(caller->error, -ENOENT, hint, "no workspace \"%s\"", name);
}
