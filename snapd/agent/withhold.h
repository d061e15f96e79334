/*
 * Taking the credentials out of a file of settings, be it JSON, TOML or a list of variables.
 * Everything else stays as it was written.
 */
#pragma once

#include "fs/base/buf.h"

/* Whether a file of this name has such settings. */
bool withhold_applies_to(const char *file);

/* Appends the text, with "withheld" for each credential that does not start with `spared`. */
int withhold_credentials(const char *text, const char *spared, struct buf *out);
