/* The files of the project that a run changed, without those that others changed meanwhile. */
#pragma once

#include "snapd/catalog/run_record.h"

/* `after` is the tree that the run left. `kind` is "added", "modified" or "deleted". */
typedef int change_visitor(void *context, const char *path, const char *kind);
int run_each_change(struct daemon *daemon, const struct run_record *record,
                    const struct tree *after, change_visitor *visit, void *context);
