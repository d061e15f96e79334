#include "fs/base/utf8.h"

#include <stdint.h>

size_t utf8_length(const char *bytes, size_t available)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)bytes[0];
    if (first < 0x80)
        return 1;
    size_t length = first >= 0xf8   ? 0
                    : first >= 0xf0 ? 4
                    : first >= 0xe0 ? 3
                    : first >= 0xc0 ? 2
                                    : 0;
    if (length == 0 || length > available)
        return 0;
    uint32_t point = first & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    return point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000)
               ? 0
               : length;
}

bool utf8_is_valid(const char *bytes, size_t length)
{
    for (size_t at = 0, step; at < length; at += step)
        if ((step = utf8_length(bytes + at, length - at)) == 0)
            return false;
    return true;
}

int utf8_add_lossy(const char *bytes, size_t length, struct buf *out)
{
    for (size_t at = 0; at < length;) {
        size_t step = utf8_length(bytes + at, length - at);
        TRY(step ? buf_add(out, bytes + at, step)
                 : buf_add(out, UTF8_REPLACEMENT, strlen(UTF8_REPLACEMENT)));
        at += step ?: 1;
    }
    return 0;
}

size_t utf8_prefix(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}
