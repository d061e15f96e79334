#include "snapd/core/memo.h"

#include "fs/base/lock.h"
#include "fs/base/map.h"

#include <string.h>
#include <xxhash.h>

enum {
    MEMO_LIMIT = 32768
};

static struct mutex lock;
static struct map answers; /* lock; by the hash of a question: one more than its answer */

static uint64_t key_of(const char *question)
{
    return XXH3_64bits(question, strlen(question)) ?: 1;
}

bool memo_get(const char *question, json_int_t *out)
{
    GUARD(&lock);
    uint64_t value = map_get(&answers, key_of(question));
    if (value)
        *out = (json_int_t)value - 1;
    return value;
}

void memo_set(const char *question, json_int_t answer)
{
    GUARD(&lock);
    if (answers.count >= MEMO_LIMIT)
        map_free(&answers);
    map_set(&answers, key_of(question), (uint64_t)answer + 1);
}
