#include "snapd/agent/locate.h"

#include "fs/base/utf8.h"
#include "fs/merge/content.h"

#define BLANKS " \t"

struct token locate_quoted(const char *start)
{
    const char *at = start + 1;
    while (*at && *at != *start && *at != '\n')
        at += 1 + (*start == '"' && *at == '\\' && at[1]);
    return (struct token){start + 1, (size_t)(at - start - 1)};
}

/* `above` is empty, or ends with a dot. */
static bool is_at(const struct buf *above, struct token name, const char *path)
{
    return starts_with(path, buf_text(above)) && strlen(path) == above->length + name.length &&
           strncmp(path + above->length, name.start, name.length) == 0;
}

static const char *after(const char *at, const char *end)
{
    const char *found = strstr(at, end);
    return found ? found + strlen(end) : strchr(at, '\0');
}

static int locate_in_json(const char *at, const char *path, struct token *out)
{
    AUTO_BUF struct buf above = {0};
    AUTO_ARRAY ARRAY(size_t) lengths = {0}; /* of `above`, outside each open bracket */
    for (struct token name = {"", 0}; *at;) {
        if (starts_with(at, "//") || starts_with(at, "/*")) {
            at = after(at + 2, at[1] == '/' ? "\n" : "*/");
        } else if (*at == '"') {
            struct token string = locate_quoted(at);
            at = string.start + string.length + (string.start[string.length] != '\0');
            bool is_name = at[strspn(at, BLANKS "\r\n")] == ':';
            *out = string;
            if (!is_name && is_at(&above, name, path))
                return string.length > 0;
            name = is_name ? string : (struct token){"", 0};
        } else if (*at == '{' || *at == '[') {
            TRY(ARRAY_PUSH(&lengths, above.length));
            TRY(lengths.count > 1 ? buf_printf(&above, "%.*s.", (int)name.length, name.start) : 0);
            name.length = 0;
            at++;
        } else if (strchr("}]", *at++) && lengths.count) {
            size_t length = lengths.items[--lengths.count];
            if (above.length)
                buf_resize(&above, length);
        }
    }
    return 0;
}

/* A string of several lines may hold what looks like a setting. */
static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n'),
               *value = memchr(line, '=', (size_t)(end - line)) ?: end;
    value += strspn(value, "=" BLANKS);
    for (const char *const *quotes = STRING_LIST("\"\"\"", "'''"); *quotes; quotes++)
        if (starts_with(value, *quotes) && *line != '#')
            end = after(value + 3, *quotes);
    return after(end, "\n");
}

static int locate_in_lines(const char *line, const char *path, struct token *out)
{
    AUTO_BUF struct buf table = {0};
    for (; *(line += strspn(line, BLANKS)); line = next_line(line)) {
        line += starts_with(line, "export ") ? strlen("export ") : 0;
        struct token name = {line, strcspn(line, "=" BLANKS "\r\n")};
        const char *sign = line + name.length + strspn(line + name.length, BLANKS);
        if (*line == '[') {
            buf_free(&table);
            TRY(buf_printf(&table, "%.*s.", (int)strcspn(line + 1, "]\n"), line + 1));
        } else if (*sign == '=' && is_at(&table, name, path)) {
            const char *value = sign + 1 + strspn(sign + 1, BLANKS);
            *out = *value == '"' || *value == '\''
                       ? locate_quoted(value)
                       : (struct token){value, strcspn(value, BLANKS "\r\n")};
            return out->length > 0;
        }
    }
    return 0;
}

int locate_setting(const char *text, bool is_json, const char *path, struct token *out)
{
    text += utf8_mark_length(text);
    return is_json ? locate_in_json(text, path, out) : locate_in_lines(text, path, out);
}
