/*
 * A Procfile has a line of NAME: COMMAND for each process. Each gets a PORT of its own. `web` is
 * the one that browsers reach, and `release` runs to its end after the others have started.
 */
#include "snapd/project/project_file.h"
#include "snapd/project/yaml_document.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

enum {
    FIRST_PORT = 5000,
    PORT_STEP = 100
};

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (char *end = strchr(text, '\0'); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text;
}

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
    const char *name = trim(strsep(&command, ":"));
    if (!command || !*(command = trim(command)))
        return FAIL_AT(caller->error, PROCFILE, line,
                       "\"%s\" has no command; write the line as NAME: COMMAND", name);
    TRY(project_file_add_service(file, name, line, caller->error));
    struct service *service = file->services.items + file->services.count - 1;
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
    char *at = copy + (starts_with(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    for (size_t line = 1; *at; line++) {
        char *end = at + strcspn(at, "\r\n");
        char *next = end + (starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        TRY(read_line(caller, file, trim(at), line));
        at = next;
    }
    return make_release_last(file) ?: project_file_link(file, caller->error);
}
