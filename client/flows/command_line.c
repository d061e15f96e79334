#include "client/flows/command_line.h"

#define PLAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=/.,:@%"

static const char *word_at(const json_t *words, size_t index)
{
    return json_string_value(json_array_get(words, index)) ?: "";
}

static int quote(const char *word, struct buf *out)
{
    if (*word && !word[strspn(word, PLAIN_CHARACTERS)])
        return buf_add(out, word, strlen(word));
    TRY(buf_add(out, "'", 1));
    for (; *word; word++)
        TRY(*word == '\'' ? buf_printf(out, "'\\''") : buf_add(out, word, 1));
    return buf_add(out, "'", 1);
}

int command_line_quote(const json_t *words, struct buf *out)
{
    for (size_t i = 0; i < json_array_size(words); i++)
        TRY(buf_add(out, " ", i > 0) ?: quote(word_at(words, i), out));
    return 0;
}

int command_line_brief(const json_t *words, struct buf *out)
{
    const char *program = basename(word_at(words, 0));
    bool is_script = json_array_size(words) == 3 && strcmp(word_at(words, 1), "-c") == 0 &&
                     (strcmp(program, "sh") == 0 || strcmp(program, "bash") == 0);
    return is_script ? buf_printf(out, "%s", word_at(words, 2)) : command_line_quote(words, out);
}
