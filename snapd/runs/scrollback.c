#include "snapd/runs/scrollback.h"

#define ESCAPE '\033'
#define USUAL_KEYBOARD "\033[<99u\033[>4m"

enum {
    KEPT = 256 * 1024,
    MODES_MAX = 1024,
};

void scrollback_release(struct scrollback *scrollback)
{
    buf_free(&scrollback->bytes);
    buf_free(&scrollback->modes);
}

/* The length of the escape sequence, or else of the plain text, that starts here. */
static size_t piece_length(const char *start, const char *end)
{
    if (*start != ESCAPE)
        return (size_t)(((const char *)memchr(start, ESCAPE, (size_t)(end - start)) ?: end) -
                        start);
    const char *at = start + 2;
    if (at > end || !start[1] || !strchr("[]P_", start[1]))
        return 1;
    while (at < end && (start[1] == '[' ? *at < '@' : *at != '\a' && at[-1] != ESCAPE))
        at++;
    return (size_t)(at - start) + (at < end);
}

enum piece_kind {
    PIECE_OTHER,
    PIECE_MODE,     /* switches one on or off */
    PIECE_KEYBOARD, /* chooses how keys are sent */
    PIECE_QUESTION, /* or a write to the clipboard, which is as wrong to repeat */
};

static enum piece_kind classify_control(const char *piece, size_t length)
{
    char lead = piece[2], last = piece[length - 1];
    if (lead == '?' && (last == 'h' || last == 'l'))
        return PIECE_MODE;
    if ((last == 'u' && lead >= '<' && lead <= '>') || (last == 'm' && lead == '>'))
        return PIECE_KEYBOARD;
    return last == 'c' || last == 'n' || last == 't' || (last == 'q' && lead == '>') ||
                   (last == 'p' && piece[length - 2] == '$') ||
                   (lead == '?' && (last == 'u' || last == 'm'))
               ? PIECE_QUESTION
               : PIECE_OTHER;
}

static enum piece_kind classify(const char *piece, size_t length)
{
    if (*piece != ESCAPE || length < 3)
        return PIECE_OTHER;
    if (piece[1] == '[')
        return classify_control(piece, length);
    return piece[1] != ']' || starts_with(piece + 2, "52;") || memmem(piece, length, ";?", 2)
               ? PIECE_QUESTION
               : PIECE_OTHER;
}

/* `modes` has the latest sequence for each mode. */
static int note_mode(struct buf *modes, const char *piece, size_t length)
{
    for (size_t at = 0, size; at < modes->length; at += size) {
        size = piece_length(modes->data + at, modes->data + modes->length);
        if (size == length && memcmp(modes->data + at, piece, length - 1) == 0) {
            buf_remove(modes, at, size);
            break;
        }
    }
    return modes->length + length > MODES_MAX ? 0 : buf_add(modes, piece, length);
}

/* Returns where the first piece at or after `stop` starts. Plain text is cut there. */
static ssize_t note_modes(const struct buf *bytes, size_t stop, struct buf *modes)
{
    size_t at = 0;
    while (at < stop) {
        const char *piece = bytes->data + at;
        size_t length =
            piece_length(piece, bytes->data + (*piece == ESCAPE ? bytes->length : stop));
        enum piece_kind kind = classify(piece, length);
        if (kind == PIECE_MODE || kind == PIECE_KEYBOARD)
            TRY(note_mode(modes, piece, length));
        at += length;
    }
    return (ssize_t)at;
}

int scrollback_add(struct scrollback *scrollback, const char *bytes, size_t length)
{
    TRY(buf_add(&scrollback->bytes, bytes, length));
    if (scrollback->bytes.length / 2 < KEPT)
        return 0;
    ssize_t cut =
        TRY(note_modes(&scrollback->bytes, scrollback->bytes.length - KEPT, &scrollback->modes));
    buf_remove(&scrollback->bytes, 0, (size_t)cut);
    scrollback->is_cut = true;
    return 0;
}

int scrollback_replay(const struct scrollback *scrollback, struct buf *out)
{
    TRY(buf_add(out, buf_text(&scrollback->modes), scrollback->modes.length));
    const char *at = buf_text(&scrollback->bytes), *end = at + scrollback->bytes.length;
    for (size_t length; at < end; at += length) {
        length = piece_length(at, end);
        TRY(classify(at, length) == PIECE_QUESTION ? 0 : buf_add(out, at, length));
    }
    return 0;
}

/* Of the modes that programs set, only the cursor and the wrapping of lines are usually on. */
int scrollback_undo_modes(const struct scrollback *scrollback, struct buf *out)
{
    AUTO_BUF struct buf modes = {0};
    TRY(buf_add(&modes, buf_text(&scrollback->modes), scrollback->modes.length));
    TRY(note_modes(&scrollback->bytes, scrollback->bytes.length, &modes));
    const char *at = buf_text(&modes), *end = at + modes.length;
    for (size_t length; at < end; at += length) {
        length = piece_length(at, end);
        char usual = strtol(at + 3, NULL, 10) == 7 || strtol(at + 3, NULL, 10) == 25 ? 'h' : 'l';
        if (classify(at, length) == PIECE_KEYBOARD)
            TRY(buf_printf(out, USUAL_KEYBOARD));
        else if (at[length - 1] != usual)
            TRY(buf_printf(out, "%.*s%c", (int)length - 1, at, usual));
    }
    return 0;
}
