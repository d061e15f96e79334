#include "fs/base/units.h"

#include "fs/base/cleanup.h"
#include "fs/base/clock.h"

#include <ctype.h>
#include <string.h>

#define DIGITS "0123456789"
#define SPACES " \t\r\n"
#define LONGEST_SECONDS (100 * 365 * 86400.0) /* keeps every deadline within 64 bits */

static const struct {
    const char *spellings; /* each between bars */
    double seconds;
} time_units[] = {
    {"|ms|msec|", 0.001},
    {"|s|sec|secs|second|seconds|", 1},
    {"|m|min|mins|minute|minutes|", 60},
    {"|h|hr|hrs|hour|hours|", 3600},
    {"|d|day|days|", 86400},
    {"|w|week|weeks|", 7 * 86400},
};

/* By hand, because strtod() also takes signs, exponents, hex and "inf". */
static int take_number(const char **text, double *out)
{
    const char *at = *text;
    double value = 0, scale = 1;
    for (; *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (*at - '0');
    if (*at == '.')
        for (at++; *at >= '0' && *at <= '9'; at++) {
            scale /= 10;
            value += (*at - '0') * scale;
        }
    if (strcspn(*text, DIGITS) >= (size_t)(at - *text))
        return -EINVAL;
    *text = at + strspn(at, SPACES);
    *out = value;
    return 0;
}

static int take_time_unit(const char **text, double *out)
{
    size_t length = strcspn(*text, DIGITS SPACES ".|");
    char word[16] = "|";
    if (length == 0 || length + 3 > sizeof(word))
        return -EINVAL;
    memcpy(word + 1, *text, length);
    word[length + 1] = '|';
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        if (strcasestr(time_units[i].spellings, word)) {
            *text += length + strspn(*text + length, SPACES);
            *out = time_units[i].seconds;
            return 0;
        }
    }
    return -EINVAL;
}

int parse_duration(const char *text, int64_t *out)
{
    double seconds = 0;
    text += strspn(text, SPACES);
    do {
        double number, unit = 1;
        TRY(take_number(&text, &number));
        if (*text || seconds > 0)
            TRY(take_time_unit(&text, &unit));
        seconds += number * unit;
    } while (*text);
    if (seconds > LONGEST_SECONDS)
        return -EINVAL;
    *out = (int64_t)(seconds * (double)SECOND + 0.5);
    return 0;
}

int parse_size(const char *text, uint64_t *out)
{
    static const char prefixes[] = "kmgtp";
    double number;
    text += strspn(text, SPACES);
    TRY(take_number(&text, &number));
    const char *prefix = *text ? strchr(prefixes, tolower((unsigned char)*text)) : NULL;
    if (prefix) {
        number *= (double)(UINT64_C(1024) << 10 * (prefix - prefixes));
        text += 1 + (tolower((unsigned char)text[1]) == 'i');
    }
    text += tolower((unsigned char)*text) == 'b';
    if (text[strspn(text, SPACES)] || number >= 0x1p62)
        return -EINVAL;
    *out = (uint64_t)number;
    return 0;
}

int parse_decimal(const char *text, double *out)
{
    text += strspn(text, SPACES);
    return take_number(&text, out) ?: *text ? -EINVAL : 0;
}
