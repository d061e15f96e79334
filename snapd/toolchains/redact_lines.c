/* The syntaxes that have a setting on each line. A line without a key continues the one before. */
#include "snapd/toolchains/redact.h"

#define BLANKS " \t"

struct line_reader {
    const struct redactor *redactor;
    enum syntax syntax;
    struct buf *out;
    struct buf key; /* the last one, without quotes */
    size_t key_indent;
    bool dropped;           /* the last key's line */
    struct strings parents; /* lines with no value, which wait for a line within them to stay */
};

static void line_reader_release(struct line_reader *reader)
{
    buf_free(&reader->key);
    strings_free(&reader->parents);
}

/* The end of a line's key, or NULL if it has none. */
static const char *find_separator(const struct line_reader *reader, const char *text, size_t indent)
{
    switch (reader->syntax) {
    case SYNTAX_YARNRC:
        return strpbrk(text, BLANKS);
    case SYNTAX_INI:
        return reader->key.length && indent > reader->key_indent ? NULL : strpbrk(text, "=:");
    case SYNTAX_YAML:
        return strstr(text, ": ") ?: strchr(text, '\0')[-1] == ':' ? strrchr(text, ':') : NULL;
    default:
        return strchr(text, '=');
    }
}

/* Cuts off a comment and blanks. */
static void trim(char *line)
{
    char *end = line;
    for (char quote = 0; *end; end++) {
        if (quote ? *end == quote : strchr("\"'", *end) && strchr(end + 1, *end))
            quote = (char)(quote ? 0 : *end);
        else if (!quote && strchr("#;", *end) && (end == line || strchr(BLANKS, end[-1])))
            break;
    }
    while (end > line && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
}

static int add_unquoted(const char *start, const char *end, struct buf *out)
{
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    bool quoted = end - start > 1 && strchr("\"'", *start) && end[-1] == *start;
    return buf_add(out, start + quoted, (size_t)(end - quoted - (start + quoted))) ?: quoted;
}

static int add_parents(struct line_reader *reader)
{
    ARRAY_EACH (parent, &reader->parents)
        TRY(buf_printf(reader->out, "%s\n", *parent));
    strings_free(&reader->parents);
    return 0;
}

/* Returns 1 if the line stays. */
static int add_setting(struct line_reader *reader, const char *line, const char *value)
{
    AUTO_BUF struct buf given = {0}, kept = {0};
    int quoted = TRY(add_unquoted(value, strchr(value, '\0'), &given));
    if (!TRY(redact_value(reader->redactor, buf_text(&reader->key), buf_text(&given), &kept)))
        return 0;
    TRY(add_parents(reader));
    return buf_printf(reader->out, "%.*s%s%.*s\n", (int)(value - line) + quoted, line,
                      buf_text(&kept), quoted, value)
               ?: 1;
}

static int add_keyed(struct line_reader *reader, const char *line, const char *separator)
{
    const char *value = separator + 1 + strspn(separator + 1, BLANKS);
    AUTO_BUF struct buf head = {0};
    reader->key_indent = strspn(line, BLANKS);
    buf_resize(&reader->key, 0);
    TRY(add_unquoted(line + reader->key_indent, separator, &reader->key));
    while (reader->parents.count &&
           strspn(*ARRAY_LAST(&reader->parents), BLANKS) >= reader->key_indent)
        strings_pop(&reader->parents);
    TRY(buf_add(&head, line, (size_t)(value - line)));
    AUTO_BUF struct buf clean = {0};
    TRY(redact_urls(head.data, &clean));
    size_t length = clean.length;
    TRY(buf_printf(&clean, "%s", value));
    reader->dropped = false;
    if (!*value && (reader->syntax == SYNTAX_YAML || reader->syntax == SYNTAX_INI))
        return strings_add(&reader->parents, clean.data);
    reader->dropped = !TRY(add_setting(reader, clean.data, clean.data + length));
    return 0;
}

static int add_line(struct line_reader *reader, char *line)
{
    trim(line);
    size_t indent = strspn(line, BLANKS);
    const char *text = line + indent;
    if (!*text)
        return 0;
    if (reader->syntax == SYNTAX_VERSIONS)
        return redact_urls(line, reader->out) ?: buf_add(reader->out, "\n", 1);
    const char *separator = find_separator(reader, text, indent);
    if (separator)
        return add_keyed(reader, line, separator);
    if (reader->syntax != SYNTAX_YAML && indent <= reader->key_indent) { /* a section, or a flag */
        line_reader_release(reader);
        reader->dropped = false;
    }
    return reader->dropped ? 0 : add_setting(reader, line, text);
}

int redact_lines(const struct redactor *redactor, enum syntax syntax, const char *text,
                 struct buf *out)
{
    AUTO(line_reader_release)
    struct line_reader reader = {.redactor = redactor, .syntax = syntax, .out = out};
    AUTO_FREE char *copy = strdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));)
        TRY(add_line(&reader, line));
    return copy ? 0 : -ENOMEM;
}
