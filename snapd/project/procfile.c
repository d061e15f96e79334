/*
 * A Procfile has a line of NAME: COMMAND for each process. Each gets a PORT of its own. `web` is
 * the one that browsers reach, and `release` runs to its end after the others have started.
 */
#include "fs/base/utf8.h"
#include "snapd/core/lines.h"
#include "snapd/project/project_file.h"
#include "snapd/project/yaml_document.h"

enum {
    FIRST_PORT = 5000,
    PORT_STEP = 100
};

static int add_port(const struct caller *caller, struct project_file *file,
                    const struct service *service)
{
    size_t port = FIRST_PORT + PORT_STEP * (file->services.count - 1);
    struct project_setting variable = {service->name, run_option_named("env"),
                                       .line = service->line};
    struct project_setting published = {service->name, run_option_named("publish"),
                                        .line = service->line, .is_optional = true};
    TRY(project_file_add_setting(caller, file, variable, phrase("PORT=%zu", port).text));
    return strcmp(service->name, "web") == 0
               ? project_file_add_setting(caller, file, published, phrase("0:%zu", port).text)
               : 0;
}

static int read_line(const struct caller *caller, struct project_file *file, char *text,
                     size_t line)
{
    if (!*text || *text == '#')
        return 0;
    char *command = text;
    const char *name = line_trim(strsep(&command, ":"));
    if (!command || !*(command = line_trim(command)))
        return FAIL_AT(caller->error, PROCFILE, line,
                       "\"%s\" has no command; write the line as NAME: COMMAND", name);
    TRY(project_file_add_service(file, name, line, caller->error));
    struct service *service = ARRAY_LAST(&file->services);
    return service_set_script(service, command) ?: add_port(caller, file, service);
}

static int make_release_last(struct project_file *file)
{
    struct service *release = project_file_service(file, "release");
    if (!release)
        return 0;
    release->is_task = true;
    ARRAY_EACH (other, &file->services)
        if (other != release)
            TRY(ARRAY_PUSH_OWNING(&release->depends_on, name,
                                  (struct dependency){.name = strdup(other->name)}));
    return 0;
}

int project_file_parse_procfile(const struct caller *caller, const struct buf *text,
                                struct project_file *file)
{
    if (strlen(buf_text(text)) != text->length)
        return FAIL_HINT(caller->error, -EINVAL, "save it as UTF-8", PROCFILE " holds a NUL");
    AUTO_FREE char *copy = strdup(buf_text(text));
    if (!copy)
        return -ENOMEM;
    file->exists = true;
    file->services_from = PROCFILE;
    char *at = copy + utf8_mark_length(copy);
    size_t number = 0;
    for (char *line; (line = line_take(&at));)
        TRY(read_line(caller, file, line_trim(line), ++number));

    return make_release_last(file) ?: project_file_link(file, caller->error);
}
