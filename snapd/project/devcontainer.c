#include "snapd/project/devcontainer.h"

#include "client/proto/schema.h"
#include "fs/base/utf8.h"
#include "fs/tree/path.h"

const char *const devcontainer_files[] = {".devcontainer/devcontainer.json", ".devcontainer.json",
                                          NULL};

struct reader {
    const struct caller *caller;
    const char *directory, *name;
    struct project_image *out;
};

static size_t comment_length(const char *at)
{
    if (starts_with(at, "//"))
        return strcspn(at, "\r\n");
    const char *end = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
    return end ? (size_t)(end + 2 - at) : 0;
}

static char *after_string(char *quote)
{
    char *at = quote + 1;
    while (*at && *at != '"')
        at += *at == '\\' && at[1] ? 2 : 1;
    return at + (*at == '"');
}

/* Blanks out comments and trailing commas, so that what is left is JSON on the same lines. */
static void make_plain(char *text)
{
    char *comma = NULL;
    memset(text, ' ', utf8_mark_length(text));
    for (char *at = text; *at;) {
        size_t length = comment_length(at);
        if (length) {
            for (; length--; at++)
                *at = *at == '\n' ? '\n' : ' ';
        } else if (strchr(" \t\r\n", *at)) {
            at++;
        } else {
            if (comma && strchr("]}", *at))
                *comma = ' ';
            comma = *at == ',' ? at : NULL;
            at = *at == '"' ? after_string(at) : at + 1;
        }
    }
}

/* `inner` is what stands in ${...}. A name that the format gives to no tool of the host stays. */
static int expand_variable(const struct reader *reader, char *inner, struct buf *out)
{
    if (strcmp(inner, "localWorkspaceFolder") == 0)
        return buf_printf(out, "%s", reader->directory);
    if (strcmp(inner, "localWorkspaceFolderBasename") == 0)
        return buf_printf(out, "%s", strrchr(reader->directory, '/') + 1);
    if (!starts_with(inner, "localEnv:") && !starts_with(inner, "env:"))
        return buf_printf(out, "${%s}", inner);
    char *fallback = strchr(inner, ':') + 1;
    const char *name = strsep(&fallback, ":");
    return TRY(project_image_take_variable(reader->caller, reader->out, name, out))
               ? 0
               : buf_printf(out, "%s", fallback ?: "");
}

static int expand(const struct reader *reader, const char *key, const json_t *value,
                  struct buf *out)
{
    const char *text = json_string_value(value);
    if (!text)
        return FAIL(reader->caller->error, -EINVAL, "%s: %s must be a string", reader->name, key);
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));
         text = end + 1) {
        AUTO_FREE char *inner = strndup(start + 2, (size_t)(end - start - 2));
        TRY(inner ? buf_add(out, text, (size_t)(start - text)) : -ENOMEM);
        TRY(expand_variable(reader, inner, out));
    }
    return buf_printf(out, "%s", text);
}

static int read_text(const struct reader *reader, const json_t *object, const char *key, char **out)
{
    AUTO_BUF struct buf text = {0};
    const json_t *value = json_object_get(object, key);
    return !value ? 0 : expand(reader, key, value, &text) ?: text_set(out, buf_text(&text));
}

/* A relative path starts where the file is. */
static int settle_path(const struct reader *reader, char **path)
{
    AUTO_BUF struct buf joined = {0}, normal = {0};
    const char *slash = strrchr(reader->name, '/');
    if (*path && **path == '/')
        return 0;
    TRY(buf_printf(&joined, "%.*s%s", slash ? (int)(slash + 1 - reader->name) : 0, reader->name,
                   *path ?: "."));
    return text_set(path, path_normalise(joined.data, &normal) < 0 ? joined.data
                          : normal.length                          ? normal.data
                                                                   : ".");
}

/* Other tools take a number or a boolean too, and print it as JavaScript does. */
static int add_argument(const struct reader *reader, const char *name, const json_t *value)
{
    AUTO_BUF struct buf argument = {0};
    TRY(buf_printf(&argument, "%s=", name));
    TRY(json_is_number(value)    ? buf_printf(&argument, "%.15g", json_number_value(value))
        : json_is_boolean(value) ? buf_printf(&argument, json_is_true(value) ? "true" : "false")
                                 : expand(reader, name, value, &argument));
    return strings_add(&reader->out->arguments, argument.data);
}

static int read_build(const struct reader *reader, const json_t *root)
{
    struct project_image *out = reader->out;
    const json_t *build = json_object_get(root, "build");
    const char *name;
    json_t *value;
    TRY(read_text(reader, root, "dockerFile", &out->dockerfile)); /* the format's earlier keys */
    TRY(read_text(reader, build, "dockerfile", &out->dockerfile));
    if (!out->dockerfile)
        return 0;
    TRY(read_text(reader, root, "context", &out->context));
    TRY(read_text(reader, build, "context", &out->context));
    TRY(read_text(reader, build, "target", &out->target));
    json_object_foreach (json_object_get(build, "args"), name, value)
        TRY(add_argument(reader, name, value));
    return settle_path(reader, &out->dockerfile) ?: settle_path(reader, &out->context);
}

static int read_keys(const struct reader *reader, const json_t *root)
{
    struct project_image *out = reader->out;
    AUTO_FREE char *image = NULL;
    TRY(read_build(reader, root));
    TRY(out->dockerfile ? 0 : read_text(reader, root, "image", &image));
    TRY(image ? project_image_set_name(out, image) : 0);
    if (!out->image && !out->dockerfile)
        return 0;
    out->file = reader->name;
    for (const char *const *key = STRING_LIST("features", "onCreateCommand", "postCreateCommand",
                                              "containerEnv", "containerUser", "remoteUser");
         *key; key++) {
        const json_t *value = json_object_get(root, *key);
        if (value && (!json_is_object(value) || json_object_size(value)))
            TRY(strings_add(&out->unused, *key));
    }
    return read_text(reader, root, "workspaceFolder", &out->project);
}

int devcontainer_parse(const struct caller *caller, const char *directory, const char *name,
                       struct buf *text, struct project_image *out)
{
    json_error_t problem;
    TRY(buf_add(text, "\n", 1));
    make_plain(text->data);
    AUTO_JSON json_t *root =
        json_loadb(text->data, text->length, JSON_DECODE_INT_AS_REAL, &problem);
    if (!root)
        return FAIL(caller->error, -EINVAL, "%s:%d: %s", name, problem.line, problem.text);
    return read_keys(&(struct reader){caller, directory, name, out}, root);
}
