/* Bytes as lower-case hex digits. */
#pragma once

#include <stddef.h>

#define HEX_DIGITS "0123456789abcdef"

/* `out` has room for two digits a byte, and a NUL. */
void hex_write(const void *bytes, size_t size, char *out);

/* Reads a run of exactly 2 * `size` digits, and gives what follows it, or NULL. */
const char *hex_read(const char *text, void *out, size_t size);
