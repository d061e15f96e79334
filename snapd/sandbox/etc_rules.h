/* What runs may read of a file in the host's /etc. Paths are relative to /etc. */
#pragma once

#include "fs/base/buf.h"

/* Whether a run has something else in its place, or nothing. */
bool etc_is_replaced(const char *path);

/* Whether a file, or a directory with all in it, is a credential by its name. */
bool etc_is_credential(const char *path);

/* Takes the tokens out of a file's content. Returns 1 if none of it may be shown. */
int etc_redact(const char *path, struct buf *content);
