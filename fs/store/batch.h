/*
 * A batch of changes to the catalog, which take effect together or not at all. It is built in a
 * `struct buf`, in the form in which the log stores it.
 */
#pragma once

#include "fs/base/buf.h"

#include <stdbool.h>

enum {
    CATALOG_KEY_MAX = 511 /* LMDB's limit */
};

struct change {
    const char *key;
    const char *value; /* NULL deletes the key; otherwise a NUL follows its `length` bytes */
    size_t length;
};

int batch_put(struct buf *batch, const char *key, const void *value, size_t length);
int batch_delete(struct buf *batch, const char *key);

/* Takes the next change off the front of `bytes`. Returns 1, or 0 at the end. */
int batch_next(const char **bytes, size_t *size, struct change *out);
