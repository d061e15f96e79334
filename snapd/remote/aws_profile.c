/*
 * The files are not plain INI: indentation nests keys, and section names and tokens are longer
 * than inih allows. What any of AWS's SDKs accepts is accepted. No message quotes a line, as it
 * may hold a secret.
 */
#include "snapd/remote/aws_profile.h"

#include "fs/base/io.h"
#include "fs/base/utf8.h"
#include "snapd/core/hostpath.h"
#include "snapd/core/lines.h"
#include "snapd/sandbox/environment.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#define COMMAND_KEY "credential_process"

int aws_value(const char *value, const char *source, struct buf *out, struct error *error)
{
    while (isspace((unsigned char)*value))
        value++;
    size_t length = strlen(value);
    while (length && isspace((unsigned char)value[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)value[i]))
            return FAIL(error, -EINVAL, "%s holds a control character", source);
    return buf_add(out, value, length);
}

int aws_variable(const struct caller *caller, const char *const *names, struct buf *out)
{
    for (; *names && out->length == 0; names++)
        TRY(aws_value(environment_get(caller->environment, *names) ?: "", *names, out,
                      caller->error));
    return 0;
}

static char *unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static char *plain_value(char *text)
{
    for (char *at = text; *at; at++)
        if (strchr(BLANKS, *at) && at[1] && strchr("#;", at[1]))
            at[1] = '\0';
    return unquote(line_trim(text));
}

struct parser {
    const char *kind, *name; /* of the section that is wanted */
    struct strings *out;
    bool is_config, has_begun, is_inside, has_found;
    const char *parent; /* the last key, if deeper lines belong to it */
    size_t parent_indent;
};

/* In the credentials file, and for the default, a profile's header is its name alone. */
static int start_section(struct parser *parser, char *header)
{
    char *end = strchr(header, ']');
    if (!end)
        return -EPROTO;
    *end = '\0';
    header = line_trim(header + 1);
    size_t kind = strcspn(header, BLANKS);
    bool is_bare = !parser->is_config || strcmp(header, "default") == 0;
    const char *name = is_bare ? header : unquote(line_trim(header + kind));
    parser->is_inside =
        strcmp(is_bare ? "profile" : phrase("%.*s", (int)kind, header).text, parser->kind) == 0 &&
        strcmp(name, parser->name) == 0;
    parser->has_found |= parser->is_inside;
    parser->has_begun = true;
    parser->parent = NULL;
    return 0;
}

static int set_key(struct parser *parser, const char *key, const char *value)
{
    return parser->is_inside ? environment_set(parser->out, key, value) : 0;
}

static int continue_command(struct parser *parser, const char *line)
{
    AUTO_BUF struct buf whole = {0};
    return buf_printf(&whole, "%s %s", aws_section_get(parser->out, COMMAND_KEY) ?: "", line)
               ?: set_key(parser, COMMAND_KEY, whole.data);
}

static int parse_key(struct parser *parser, char *line, size_t indent)
{
    bool is_nested = parser->parent && indent > parser->parent_indent;
    if (is_nested && strcmp(parser->parent, COMMAND_KEY) == 0)
        return continue_command(parser, line);
    char *value = strpbrk(line, "=:");
    if (!value || !parser->has_begun)
        return -EPROTO;
    *value++ = '\0';
    for (char *at = line_trim(line); *at; at++)
        *at = (char)tolower((unsigned char)*at);
    bool is_command = strcmp(line, COMMAND_KEY) == 0;
    value = is_command ? line_trim(value) : plain_value(value);
    if (is_nested)
        return set_key(parser, phrase("%s.%s", parser->parent, line).text, value);
    parser->parent = is_command || !*value ? line : NULL;
    parser->parent_indent = indent;
    return set_key(parser, line, value);
}

static int parse(struct parser *parser, char *text, const char *path, struct error *error)
{
    text += utf8_mark_length(text);
    char *line;
    for (int number = 1; (line = line_take(&text)); number++) {
        size_t indent = strspn(line, BLANKS);
        line = line_trim(line);
        int r = strchr("#;", *line) ? 0
                : *line == '['      ? start_section(parser, line)
                                    : parse_key(parser, line, indent);
        if (r == -EPROTO)
            return FAIL(error, -EINVAL, "line %d of %s is neither [SECTION] nor KEY = VALUE in one",
                        number, path);
        TRY(r);
    }
    return 0;
}

struct shared_file {
    const char *variable, *usual_path;
    bool is_config;
    struct buf path, text;
};

static void shared_file_release(struct shared_file *file)
{
    buf_free(&file->path);
    buf_free(&file->text);
}

static int locate(const struct caller *caller, struct shared_file *file)
{
    AUTO_BUF struct buf named = {0}, spelled = {0};
    TRY(aws_variable(caller, STRING_LIST(file->variable), &named));
    if (named.length)
        return host_path_expand(caller, named.data, &spelled)
                   ?: host_path_resolve(caller, buf_text(&spelled), &file->path);
    return buf_printf(&file->path, "%s/%s", environment_identity(caller->environment).home,
                      file->usual_path);
}

static int load(const struct caller *caller, struct shared_file *file)
{
    TRY(locate(caller, file));
    const char *path = buf_text(&file->path);
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    int r = read_file(AT_FDCWD, path, &file->text);
    if (r < 0)
        return FAIL_ERRNO(caller->error, r, "cannot read %s", path);
    return strlen(buf_text(&file->text)) == file->text.length
               ? 0
               : FAIL_HINT(caller->error, -EINVAL, "save it as UTF-8",
                           "%s is UTF-16, or is not text", path);
}

/* Returns 1 if the file has that section. */
static int read_section(const struct shared_file *file, const char *kind, const char *name,
                        struct strings *out, struct error *error)
{
    AUTO_FREE char *text = strdup(buf_text(&file->text));
    struct parser parser = {kind, name, out, .is_config = file->is_config};
    TRY(text ? parse(&parser, text, file->path.data, error) : -ENOMEM);
    return parser.has_found;
}

int aws_profile_read(const struct caller *caller, struct aws_profile *out)
{
    AUTO(shared_file_release)
    struct shared_file config = {"AWS_CONFIG_FILE", ".aws/config", .is_config = true},
                       credentials = {"AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials",
                                      .is_config = false};
    TRY(load(caller, &config) ?: load(caller, &credentials));
    TRY(aws_variable(caller, STRING_LIST("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), &out->name));
    TRY(out->name.length ? 0 : buf_printf(&out->name, "default"));
    const char *name = out->name.data;
    int found = TRY(read_section(&config, "profile", name, &out->config, caller->error));
    found |= TRY(read_section(&credentials, "profile", name, &out->credentials, caller->error));
    if (!found && strcmp(name, "default") != 0)
        return FAIL_HINT(caller->error, -EINVAL, "correct AWS_PROFILE, or unset it",
                         "there is no [profile %s] in %s, and no [%s] in %s", name,
                         config.path.data, name, credentials.path.data);
    const char *services = aws_profile_get(out, "services");
    if (services &&
        !TRY(read_section(&config, "services", services, &out->services, caller->error)))
        return FAIL(caller->error, -EINVAL, "profile %s needs [services %s], which %s lacks", name,
                    services, config.path.data);
    return 0;
}

void aws_profile_release(struct aws_profile *profile)
{
    buf_free(&profile->name);
    strings_free(&profile->credentials);
    strings_free(&profile->config);
    strings_free(&profile->services);
}

const char *aws_section_get(const struct strings *section, const char *key)
{
    const char *value = environment_get(strings_array(section), key);
    return value && *value ? value : NULL;
}

const char *aws_profile_get(const struct aws_profile *profile, const char *key)
{
    return aws_section_get(&profile->credentials, key) ?: aws_section_get(&profile->config, key);
}
