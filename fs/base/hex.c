#include "fs/base/hex.h"

#include <stdint.h>
#include <string.h>

static const char digits[] = HEX_DIGITS;

void hex_write(const void *bytes, size_t size, char *out)
{
    for (const uint8_t *byte = bytes; size--; byte++) {
        *out++ = digits[*byte >> 4];
        *out++ = digits[*byte & 15];
    }
    *out = '\0';
}

const char *hex_read(const char *text, void *out, size_t size)
{
    if (!text || strspn(text, digits) != 2 * size)
        return NULL;
    for (uint8_t *byte = out; size--; text += 2)
        *byte++ =
            (uint8_t)((strchr(digits, text[0]) - digits) << 4 | (strchr(digits, text[1]) - digits));
    return text;
}
