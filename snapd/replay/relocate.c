#include "snapd/replay/relocate.h"

#include "snapd/workspace/refs.h"

#include <ctype.h>

struct move {
    const char *from, *to;
};

static bool is_in_name(char letter)
{
    return isalnum((unsigned char)letter) || letter & 0x80 || (letter && strchr("._-", letter));
}

/* A path starts a word, or follows an option's letter as in -I/app, or file:// in a URL. */
static bool starts_path(const char *text, const char *at)
{
    return at == text || !is_in_name(at[-1]) ||
           (at - text >= 2 && at[-2] == '-' && (at - text == 2 || !is_in_name(at[-3])));
}

static int move_text(struct move move, char **text)
{
    AUTO_BUF struct buf moved = {0};
    const char *rest = *text;
    size_t length = strlen(move.from);
    for (const char *at = rest; at && (at = strstr(at, move.from)); at += length) {
        if (!starts_path(*text, at) || is_in_name(at[length]))
            continue;
        TRY(buf_add(&moved, rest, (size_t)(at - rest)) ?: buf_printf(&moved, "%s", move.to));
        rest = at + length;
    }
    return rest == *text ? 0 : buf_printf(&moved, "%s", rest) ?: text_set(text, moved.data);
}

static int move_list(struct move move, struct strings *list)
{
    ARRAY_EACH (text, list)
        TRY(move_text(move, text));
    return 0;
}

/* A ref that cannot be opened is reported by the run that needs it. */
int relocate_run(const struct caller *caller, const char *ref, struct run_record *record)
{
    AUTO_REF struct opened_ref old = {0}, new = {0};
    struct caller quiet = *caller;
    quiet.error = &(struct error){0};
    if (ref_open(&quiet, phrase("r%lld@before", record->number).text, &old) < 0 ||
        ref_open(&quiet, ref, &new) < 0)
        return 0;
    struct move move = {record_project(&old.record), record_project(&new.record)};
    if (!move.from || !move.to || strlen(move.from) < 2 || strcmp(move.from, move.to) == 0)
        return 0;
    TRY(move_list(move, &record->command) ?: move_list(move, &record->environment));
    return move_list(move, &record->options.env) ?: move_text(move, &record->options.cwd);
}
