/* git's latest answers, each kept until one of the files that it depends on changes. */
#pragma once

#include "fs/base/buf.h"

#include <stdint.h>

/* Fills in an empty `answer`, if there is one that still holds. */
bool git_cache_get(const struct buf *question, struct buf *answer);

/* `files`, up to a NULL, need not exist. `asked` is the wall clock from before git started. */
void git_cache_put(const struct buf *question, const struct buf *answer, char *const *files,
                   int64_t asked);
