/*
 * A statement is copied as it is written, or dropped whole if any of its values must go. Tables of
 * tools differ: their keys are any names, their versions may be hashes, and a dropped line would
 * give a run another version. There, a credential is emptied instead.
 */
#include "fs/base/glob.h"
#include "snapd/toolchains/redact.h"

#define DELIMITERS " \t\r\n#=,[]{}\"'"
#define TOOL_TABLES "@(tools|plugins|?(tool_)alias.*|tool_alias)"

struct statement {
    const struct redactor *redactor;
    const char *table;
    struct buf text;
    struct buf first_key, key; /* the second may be that of an inline table */
    int depth;
    bool dropped;
};

static void statement_release(struct statement *statement)
{
    buf_free(&statement->text);
    buf_free(&statement->first_key);
    buf_free(&statement->key);
}

/* The length of the quotes that a string starts with. */
static size_t quotes_at(const char *at)
{
    return *at != '"' && *at != '\'' ? 0 : at[1] == *at && at[2] == *at ? 3 : 1;
}

/* The end of a string or a bare word. */
static const char *skip_word(const char *start)
{
    size_t quotes = quotes_at(start);
    const char *at = start + quotes;
    if (!quotes)
        return start + strcspn(start, DELIMITERS);
    while (*at && strncmp(at, start, quotes) != 0)
        at += 1 + (*start == '"' && *at == '\\' && at[1]);
    while (quotes == 3 && *at && at[3] == *start)
        at++;
    return *at ? at + quotes : at;
}

/* The end of the dotted key that starts here, or NULL if this is no key. */
static const char *skip_key(const char *at)
{
    while (quotes_at(at) || !strchr(DELIMITERS, *at))
        at = skip_word(at);
    return at[strspn(at, " \t")] == '=' ? at : NULL;
}

static int add_key(struct statement *statement, const char *start, const char *end)
{
    buf_resize(&statement->key, 0);
    for (const char *at = start; at < end; at++)
        TRY(quotes_at(at) ? 0 : buf_add(&statement->key, at, 1));
    if (!statement->first_key.length)
        TRY(buf_printf(&statement->first_key, "%s", buf_text(&statement->key)));
    AUTO_FREE char *written = strndup(start, (size_t)(end - start));
    return written ? redact_urls(written, &statement->text) : -ENOMEM;
}

/*
 * A variable may be a table, as in [env.TOKEN], so there every name on the way counts. An alias's
 * name says nothing of its value.
 */
static int name_value(const struct statement *statement, struct buf *out)
{
    const char *key = buf_text(&statement->key), *dot = strrchr(key, '.');
    TRY(buf_printf(out, "%s%s%s.%s", statement->table, *statement->table ? "." : "",
                   buf_text(&statement->first_key), key));
    if (pattern_matches("?(*.)@(env|vars).*", out->data))
        return 0;
    bool is_alias = starts_with(out->data, "alias.");
    buf_resize(out, 0);
    return buf_printf(out, "%s", is_alias ? "alias" : dot ? dot + 1 : key);
}

static bool is_about_tools(const struct statement *statement)
{
    return pattern_matches(TOOL_TABLES "?(.*)",
                           *statement->table ? statement->table : buf_text(&statement->first_key));
}

static int add_value(struct statement *statement, const char *start, const char *end)
{
    size_t quotes = quotes_at(start), length = (size_t)(end - start);
    AUTO_BUF struct buf name = {0}, value = {0};
    TRY(buf_add(&value, start + quotes, length < 2 * quotes ? 0 : length - 2 * quotes));
    TRY(name_value(statement, &name) ?: buf_add(&statement->text, start, quotes));
    bool is_option = strchr(statement->table, '.') ||
                     strchr(buf_text(&statement->first_key), '.') ||
                     !buf_equal(&statement->key, &statement->first_key);
    if (!is_about_tools(statement))
        statement->dropped |=
            !TRY(redact_value(statement->redactor, name.data, buf_text(&value), &statement->text));
    else if (!quotes || !is_option || !redact_key_is_secret(name.data))
        TRY(redact_urls(buf_text(&value), &statement->text));
    return buf_add(&statement->text, start, quotes);
}

/* Reads up to the end of a line that is outside all brackets. */
static int read_statement(struct statement *statement, const char **text)
{
    for (const char *at = *text, *end; *at && (*at != '\n' || statement->depth > 0);
         *text = at = end) {
        if (*at == '#') {
            end = at + strcspn(at, "\n");
        } else if (!quotes_at(at) && strchr(DELIMITERS, *at)) {
            statement->depth += (strchr("[{", *at) != NULL) - (strchr("]}", *at) != NULL);
            TRY(*at == '\r' ? 0 : buf_add(&statement->text, at, 1));
            end = at + 1;
        } else if ((end = skip_key(at))) {
            TRY(add_key(statement, at, end));
        } else {
            TRY(add_value(statement, at, end = skip_word(at)));
        }
    }
    return 0;
}

static int add_header(const char **text, struct buf *table, struct buf *out)
{
    const char *at = *text;
    buf_resize(table, 0);
    while (*at && !strchr("#\r\n", *at))
        at = quotes_at(at) ? skip_word(at) : at + 1;
    AUTO_FREE char *header = strndup(*text, (size_t)(at - *text));
    for (const char *each = *text; each < at; each++)
        TRY(strchr(DELIMITERS, *each) ? 0 : buf_add(table, each, 1));
    *text = at;
    return header ? redact_urls(header, out) ?: buf_add(out, "\n", 1) : -ENOMEM;
}

int redact_toml(const struct redactor *redactor, const char *text, struct buf *out)
{
    AUTO_BUF struct buf table = {0};
    while (*(text += strspn(text, " \t\r\n"))) {
        AUTO(statement_release)
        struct statement statement = {.redactor = redactor, .table = buf_text(&table)};
        TRY(*text == '[' ? add_header(&text, &table, out) : read_statement(&statement, &text));
        if (statement.first_key.length && !statement.dropped)
            TRY(buf_printf(out, "%s\n", statement.text.data));
    }
    return 0;
}
