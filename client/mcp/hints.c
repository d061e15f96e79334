#include "client/mcp/hints.h"

#include "client/mcp/registry.h"
#include "fs/base/phrase.h"

#include <ctype.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz-"
#define PROGRAM "snapfs "
#define PATHS_FOLLOW "after --"
#define ONLY_THE_USER "no tool can override this; tell the user"

/* What the command line calls otherwise. */
static const struct {
    const char *word, *name;
} renamed[] = {
    {"ls", "workspaces"}, {"rm", "remove"},         {"logs", "output"},
    {"ps", "status"},     {"detach", "background"}, {"timeout", "timeout_seconds"},
    {"try", "commands"},
};

/* Between one piece of advice and the next. */
static const char *const separators[] = {"; ", ", or ", ", and ", "? "};

static struct phrase name_for(const char *word)
{
    struct phrase name = phrase("%.*s", (int)strspn(word, NAME_CHARACTERS), word);
    for (char *dash = name.text; (dash = strchr(dash, '-'));)
        *dash = '_';
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcmp(name.text, renamed[i].word) == 0)
            return phrase("%s", renamed[i].name);
    return name;
}

static bool is_flag(const char *text, const char *at)
{
    return starts_with(at, "--") && islower((unsigned char)at[2]) &&
           (at == text || strchr(" (", at[-1]));
}

/* Appends a text in the tools' terms. Returns 1 if it names a flag that no argument stands for. */
static int translate(const struct tool_call *call, const char *text, struct buf *out)
{
    const struct tool *tool = call->tool; /* whose arguments are meant; NULL if there is none */
    bool lacks = false;
    for (const char *at = text; *at;) {
        size_t length = 1;
        struct phrase words = phrase("%c", *at);
        if (starts_with(at, PROGRAM)) {
            const char *verb = at + strlen(PROGRAM);
            length = strlen(PROGRAM) + strspn(verb, NAME_CHARACTERS);
            tool = tool_find(call->settings, name_for(verb).text, &(struct error){0});
            words = tool ? phrase("%s", tool->name) : phrase("%.*s", (int)length, at);
        } else if (is_flag(text, at)) {
            bool has = tool && tool_takes(tool, name_for(at + 2).text);
            length = strspn(at, NAME_CHARACTERS);
            words = has ? phrase("\"%s\"", name_for(at + 2).text) : phrase("%.*s", (int)length, at);
            lacks |= !has;
        } else if (strcmp(at, PATHS_FOLLOW) == 0) {
            length = strlen(at);
            words = phrase("in \"paths\"");
            lacks |= !tool || !tool_takes(tool, "paths");
        }
        TRY(buf_printf(out, "%s", words.text));
        at += length;
    }
    return lacks;
}

/* Gives the first separator in a text, or the empty text at its end. */
static const char *find_separator(const char *text, size_t *length)
{
    const char *first = strchr(text, '\0');
    *length = 0;
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        const char *found = strstr(text, separators[i]);
        if (found && found < first) {
            first = found;
            *length = strlen(separators[i]);
        }
    }
    return first;
}

static int translate_hint(const struct tool_call *call, const char *hint, struct buf *out)
{
    size_t lead = 0; /* the length of the separator before `at` */
    for (const char *at = hint; *at;) {
        size_t length;
        const char *end = find_separator(at, &length);
        AUTO_BUF struct buf advice = {0}, translated = {0};
        TRY(buf_add(&advice, at, (size_t)(end - at)));
        if (!TRY(translate(call, buf_text(&advice), &translated)))
            TRY(buf_printf(out, "%.*s%s", out->length ? (int)lead : 0, at - lead,
                           buf_text(&translated)));
        lead = length;
        at = end + length;
    }
    return *hint && !out->length ? buf_printf(out, ONLY_THE_USER) : 0;
}

/* Other messages name files, whose names must stay as they are. */
static bool is_about_arguments(const struct tool_call *call, const char *message)
{
    return failed_with(call->answer, "invalid") && starts_with(message, "--");
}

int hints_translate(struct tool_call *call)
{
    json_t *error = json_object_get(call->answer, "error");
    const char *message = json_text(error, "message") ?: "";
    AUTO_BUF struct buf hint = {0}, translated = {0};
    if (!error)
        return 0;
    if (is_about_arguments(call, message)) {
        TRY(translate(call, message, &translated));
        TRY(json_put(error, "message", json_bytes(translated.data)));
    }
    if (failed_with(call->answer, "untrusted"))
        return json_put(error, "hint",
                        json_string("only the user may grant that; ask them to run snapfs trust"));
    TRY(translate_hint(call, json_text(error, "hint") ?: "", &hint));
    return json_put(error, "hint", json_bytes(buf_text(&hint)));
}
