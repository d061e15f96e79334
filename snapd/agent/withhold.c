#include "snapd/agent/withhold.h"

#include "fs/secrets/tokens.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/managers.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define NAME_CHARACTERS CAPITALS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define BLANKS " \t"

struct assignment {
    struct token name, value; /* without their quotes */
};

bool withhold_applies_to(const char *file)
{
    return pattern_matches("*.@(json|jsonc|toml|env)", file);
}

static size_t quoted_length(const char *start, char quote)
{
    const char *at = start;
    while (*at && *at != quote && *at != '\n')
        at += 1 + (quote == '"' && *at == '\\' && at[1]);
    return (size_t)(at - start);
}

/* Only a list of variables has values without quotes that matter, and it has no blank before "=".
 */
static bool read_value(const char *after_name, struct token *out)
{
    const char *sign = after_name + (*after_name == '"' || *after_name == '\'');
    sign += strspn(sign, BLANKS);
    if (*sign != ':' && *sign != '=')
        return false;
    const char *start = sign + 1 + strspn(sign + 1, *sign == ':' ? BLANKS "\r\n" : BLANKS);
    if (*start == '"' || *start == '\'')
        *out = (struct token){start + 1, quoted_length(start + 1, *start)};
    else
        *out = (struct token){start, *after_name == '=' ? strcspn(start, BLANKS "\r\n\"'\\[{") : 0};
    return out->length;
}

static bool is_comment(const char *text, const char *at)
{
    const char *line = at;
    while (line > text && strchr(BLANKS "\"'", line[-1]))
        line--;
    return line > text &&
           (line[-1] == '#' || (line[-1] == '/' && line - 1 > text && line[-2] == '/'));
}

static bool next_assignment(const char **at, struct assignment *out)
{
    while (**at) {
        size_t length = strspn(*at, NAME_CHARACTERS);
        out->name = (struct token){*at, length};
        *at += length ?: 1;
        if (length && read_value(*at, &out->value)) {
            *at = out->value.start + out->value.length;
            return true;
        }
    }
    return false;
}

int withhold_find(const char *text, const char *name, struct buf *out)
{
    struct assignment found;
    for (const char *at = text; next_assignment(&at, &found);)
        if (found.name.length == strlen(name) && starts_with(found.name.start, name) &&
            !is_comment(text, found.name.start))
            return buf_add(out, found.value.start, found.value.length) ?: 1;
    return 0;
}

/* The name of a variable, a reference to one, and a path only say where a credential is. */
static int holds_credential(const char *name, const char *value)
{
    AUTO_BUF struct buf variable = {0};
    if (!value[strspn(value, CAPITALS)] || strchr("$~", *value) || strstr(value, "${"))
        return 0;
    if (starts_with(value, "Bearer ") || strcasecmp(name, "Authorization") == 0)
        return 1;
    return buf_printf(&variable, "%s=%s", name, value) ?: tokens_variable_has_one(variable.data);
}

static int add_value(struct assignment found, char *const *replacements, struct buf *out)
{
    AUTO_FREE char *name = strndup(found.name.start, found.name.length),
                   *value = strndup(found.value.start, found.value.length);
    TRY(name && value ? 0 : -ENOMEM);
    return buf_printf(out, "%s",
                      environment_get(replacements, name)
                          ?: TRY(holds_credential(name, value)) ? "withheld"
                                                                : value);
}

int withhold_rewrite(const char *text, char *const *replacements, struct buf *out)
{
    struct assignment found;
    for (const char *at = text; next_assignment(&at, &found); text = at)
        TRY(buf_add(out, text, (size_t)(found.value.start - text))
                ?: add_value(found, replacements, out));
    return buf_printf(out, "%s", text);
}
