#include "client/flows/foreign.h"

#include "fs/base/utf8.h"

#include <ctype.h>
#include <string.h>

enum {
    ESCAPE_LENGTH = 6
};

/* Whether a \u escape starts here whose first digit is D, and whose second is among `digits`. */
static bool is_surrogate(const char *at, const char *end, const char *digits)
{
    return end - at >= ESCAPE_LENGTH && at[0] == '\\' && at[1] == 'u' &&
           tolower((unsigned char)at[2]) == 'd' && at[3] &&
           strchr(digits, tolower((unsigned char)at[3]));
}

static void replace_lone_surrogates(char *at, const char *end)
{
    while (at < end) {
        if (is_surrogate(at, end, "89ab") && is_surrogate(at + ESCAPE_LENGTH, end, "cdef"))
            at += ESCAPE_LENGTH;
        else if (is_surrogate(at, end, "89abcdef"))
            mempcpy(at, "\\ufffd", ESCAPE_LENGTH);
        at += *at == '\\' ? 2 : 1;
    }
}

json_t *foreign_parse(char *text, size_t length, size_t flags, json_error_t *problem)
{
    size_t mark = strlen(UTF8_MARK);
    size_t start = length >= mark && memcmp(text, UTF8_MARK, mark) == 0 ? mark : 0;
    replace_lone_surrogates(text + start, text + length);
    return json_loadb(text + start, length - start, flags | JSON_ALLOW_NUL | JSON_DECODE_ANY,
                      problem);
}
