#include "snapd/project/project_file.h"

#include "fs/base/clock.h"
#include "fs/base/spelling.h"
#include "snapd/catalog/names.h"
#include "snapd/project/yaml_document.h"
#include "snapd/sandbox/policy.h"

#include <ctype.h>

#define DEFAULT_READY_TIMEOUT (60 * SECOND)

enum {
    SERVICES_LIMIT = 100,
    SETTINGS_LIMIT = 10000,
    SERVICE_NAME_MAX = 64,
    BEING_RANKED = -1,
};

void project_file_release(struct project_file *file)
{
    ARRAY_EACH (service, &file->services) {
        free(service->name);
        free(service->ready);
        strings_free(&service->command);
        ARRAY_FREE_OWNING(&service->depends_on, name);
    }
    ARRAY_FREE(&file->services);
    ARRAY_FREE_OWNING(&file->settings, value);
    strings_free(&file->inputs);
    strings_free(&file->protect);
    project_image_release(&file->image);
    free(file->setup);
    free(file->test);
    *file = (struct project_file){0};
}

struct service *project_file_service(const struct project_file *file, const char *name)
{
    ARRAY_EACH (service, &file->services)
        if (strcmp(service->name, name) == 0)
            return service;
    return NULL;
}

void error_suggest(struct error *error, const char *nearest)
{
    size_t length = strlen(error->message);
    if (nearest)
        snprintf(error->message + length, sizeof(error->message) - length,
                 " (did you mean \"%s\"?)", nearest);
}

void project_file_suggest(const struct project_file *file, const char *name, struct error *error)
{
    struct suggestion nearest = {.typed = name};
    struct phrase all = {""};
    ARRAY_EACH (service, &file->services) {
        suggestion_offer(&nearest, service->name);
        all = phrase("%s%s%s", all.text, *all.text ? ", " : "", service->name);
    }
    error_suggest(error, nearest.best);
    if (!nearest.best && *all.text)
        error_hint(error, "the services are %s", all.text);
}

const struct run_option *run_option_named(const char *name)
{
    EACH_RUN_OPTION (option)
        if (strcmp(option->flag, name) == 0 || strcmp(option->field.name, name) == 0)
            return option;
    return NULL;
}

/* Commands take a service's name where they take a run's id. */
static bool is_service_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(at == name ? "_" : "_.-", *at))
            return false;
    return name[strspn(name, "0123456789")] && strlen(name) <= SERVICE_NAME_MAX &&
           !name_is_run(name, NULL);
}

int project_file_add_service(struct project_file *file, const char *name, size_t line,
                             struct error *error)
{
    const struct service *twin = project_file_service(file, name);
    if (!is_service_name(name))
        return FAIL_AT(error, file->services_from, line,
                       "\"%s\" cannot name a service: use up to %d letters, digits, _, . and -, "
                       "and no id of a run such as r1",
                       name, SERVICE_NAME_MAX);
    if (twin)
        return FAIL_AT(error, file->services_from, line, "\"%s\" is on line %zu already", name,
                       twin->line);
    if (file->services.count == SERVICES_LIMIT)
        return FAIL_AT(error, file->services_from, line, "a project has at most %d services",
                       SERVICES_LIMIT);
    return ARRAY_PUSH_OWNING(
        &file->services, name,
        (struct service){strdup(name), line, .ready_timeout = DEFAULT_READY_TIMEOUT});
}

int service_set_script(struct service *service, const char *script)
{
    return strings_add(&service->command, "sh") ?: strings_add(&service->command, "-c")
                                                   ?: strings_add(&service->command, script);
}

/* The services of a workspace share one loopback. */
static int check_port_is_new(const struct project_file *file, const struct project_setting *added,
                             struct error *error)
{
    uint16_t host_port, port, other_host_port, other_port;
    TRY(publication_parse(added->value, &host_port, &port));
    ARRAY_EACH (other, &file->settings) {
        if (other == added || !other->service || !setting_is_port(other))
            continue;
        TRY(publication_parse(other->value, &other_host_port, &other_port));
        if (port == other_port || (host_port && host_port == other_host_port))
            return FAIL(error, -EINVAL, "port %u is taken by %s, on line %zu",
                        port == other_port ? port : host_port, other->service, other->line);
    }
    return 0;
}

int project_file_add_setting(const struct caller *caller, struct project_file *file,
                             struct project_setting setting, const char *value)
{
    struct error problem = {0};
    struct caller quiet = *caller;
    quiet.error = &problem;
    const char *name = setting_file(file, &setting);
    if (file->settings.count == SETTINGS_LIMIT)
        return FAIL_AT(caller->error, name, setting.line, "a project has at most %d settings",
                       SETTINGS_LIMIT);
    setting.value = strdup(value);
    TRY(ARRAY_PUSH_OWNING(&file->settings, value, setting));
    struct project_setting *added = ARRAY_LAST(&file->settings);
    int r = setting_check(&quiet, file->directory, added);
    if (r == 0 && setting.service && setting_is_port(added))
        r = check_port_is_new(file, added, &problem);
    if (r != -EINVAL)
        return r;
    r = FAIL_AT(caller->error, name, setting.line, "%s",
                problem.message + strspn(problem.message, "-"));
    error_hint(caller->error, "%s", problem.hint);
    return r;
}

static int resolve(struct project_file *file, const struct service *service,
                   struct dependency *dependency, struct error *error)
{
    struct service *needed = project_file_service(file, dependency->name);
    if (!needed) {
        int r = FAIL_AT(error, file->services_from, dependency->line,
                        "%s depends on \"%s\", which is not a service", service->name,
                        dependency->name);
        project_file_suggest(file, dependency->name, error);
        return r;
    }
    dependency->index = (size_t)(needed - file->services.items);
    needed->is_task |= dependency->must_complete;
    return 0;
}

/* `path` names the services that wait for this one's rank. */
static int rank(struct project_file *file, struct service *service, struct buf *path,
                struct error *error)
{
    if (service->rank)
        return 0;
    size_t length = path->length;
    int highest = 0;
    service->rank = BEING_RANKED;
    TRY(buf_printf(path, " %s ->", service->name));
    ARRAY_EACH (dependency, &service->depends_on) {
        TRY(resolve(file, service, dependency, error));
        struct service *needed = file->services.items + dependency->index;
        if (needed->rank == BEING_RANKED)
            return FAIL_AT(error, file->services_from, dependency->line,
                           "depends_on makes a cycle:%s %s",
                           strstr(buf_text(path), phrase(" %s ", needed->name).text), needed->name);
        TRY(rank(file, needed, path, error));
        highest = needed->rank > highest ? needed->rank : highest;
    }
    buf_resize(path, length);
    service->rank = highest + 1;
    return 0;
}

int project_file_link(struct project_file *file, struct error *error)
{
    AUTO_BUF struct buf path = {0};
    ARRAY_EACH (service, &file->services)
        TRY(rank(file, service, &path, error));
    return 0;
}
