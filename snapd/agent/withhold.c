#include "snapd/agent/withhold.h"

#include "fs/base/glob.h"
#include "snapd/agent/locate.h"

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
        *out = locate_quoted(start);
    else
        *out = (struct token){start, *after_name == '=' ? strcspn(start, BLANKS "\r\n\"'\\[{") : 0};
    return out->length;
}

/* In a list of arguments, an option's value is the next item. */
static bool read_argument(struct token name, struct token *out)
{
    const char *at = name.start + name.length;
    if (*name.start != '-' || (*at != '"' && *at != '\''))
        return false;
    at += 1 + strspn(at + 1, BLANKS);
    if (*at != ',')
        return false;
    at += 1 + strspn(at + 1, BLANKS "\r\n");
    if ((*at != '"' && *at != '\'') || at[1] == '-')
        return false;
    *out = locate_quoted(at);
    return out->length;
}

/* A URL needs no name to hold a password. Its scheme stands in for one. */
static bool read_url(struct token scheme, struct token *out)
{
    *out = (struct token){scheme.start, 0};
    if (starts_with(scheme.start + scheme.length, "://"))
        out->length = strcspn(scheme.start, BLANKS "\r\n\"'\\");
    return out->length;
}

static bool next_assignment(const char **at, struct assignment *out)
{
    while (**at) {
        size_t length = strspn(*at, NAME_CHARACTERS);
        out->name = (struct token){*at, length};
        *at += length ?: 1;
        if (length && (read_value(*at, &out->value) || read_url(out->name, &out->value) ||
                       read_argument(out->name, &out->value))) {
            *at = out->value.start + out->value.length;
            return true;
        }
    }
    return false;
}

/* The name of a variable, a reference to one, and a path only say where a credential is. */
static int holds_credential(const char *name, const char *value)
{
    AUTO_BUF struct buf variable = {0};
    if (!value[strspn(value, CAPITALS)] || strchr("$~", *value) || strstr(value, "${"))
        return 0;
    if (starts_with(value, "Bearer ") || strcasestr(value, "Authorization: ") == value ||
        strcasecmp(name, "Authorization") == 0)
        return 1;
    return buf_printf(&variable, "%s=%s", name, value) ?: tokens_variable_has_one(variable.data);
}

static int is_withheld(struct assignment found, const char *spared)
{
    AUTO_FREE char *name = strndup(found.name.start, found.name.length),
                   *value = strndup(found.value.start, found.value.length);
    TRY(name && value ? 0 : -ENOMEM);
    return starts_with(value, spared) ? 0 : holds_credential(name + strspn(name, "-"), value);
}

/* An argument or a URL that stays may have an assignment in it, as with --env NAME=VALUE. */
int withhold_credentials(const char *text, const char *spared, struct buf *out)
{
    struct assignment found;
    for (const char *at = text; next_assignment(&at, &found);) {
        if (TRY(is_withheld(found, spared))) {
            TRY(buf_add(out, text, (size_t)(found.value.start - text))
                    ?: buf_printf(out, "withheld"));
            text = at;
        } else if (found.value.start == found.name.start) {
            at = found.name.start + found.name.length;
        } else if (*found.name.start == '-') {
            at = found.value.start;
        }
    }
    return buf_printf(out, "%s", text);
}
