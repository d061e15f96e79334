/* A short text that is passed by value, and so needs no freeing: a file's name, an id, a number. */
#pragma once

#include "fs/base/buf.h"

struct phrase {
    char text[512];
};

/* What does not fit is cut off, so it is not for paths or other text of any length. */
struct phrase phrase(const char *format, ...) PRINTF_LIKE(1);
