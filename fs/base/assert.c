#include "fs/base/assert.h"

#include "config.h"

#include <stdio.h>
#include <stdlib.h>

const bool assertions_enabled = ASSERTIONS;

void assertion_failed(const char *file, int line, const char *claim)
{
    fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, claim);
    abort();
}
