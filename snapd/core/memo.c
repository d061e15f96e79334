#include "snapd/core/memo.h"

#include "fs/base/bytes.h"
#include "fs/base/lock.h"
#include "fs/base/table.h"

#include <xxhash.h>

#define MEMO_LIMIT (4 * MIB)

struct answer {
    struct table_link link; /* by the hash of its question */
    size_t length;
    char bytes[];
};

static struct mutex lock;
static struct table answers; /* lock */
static size_t used;          /* lock */

static uint64_t key_of(const char *question)
{
    return XXH3_64bits(question, strlen(question));
}

int memo_get_bytes(const char *question, struct buf *out)
{
    GUARD(&lock);
    const struct answer *answer = (struct answer *)table_find(&answers, key_of(question), NULL);
    return answer ? buf_add(out, answer->bytes, answer->length) ?: 1 : 0;
}

void memo_set_bytes(const char *question, const void *bytes, size_t length)
{
    GUARD(&lock);
    size_t size = sizeof(struct answer) + length;
    struct answer *answer;
    if (size > MEMO_LIMIT / 4 || table_find(&answers, key_of(question), NULL) ||
        !(answer = malloc(size)))
        return;
    if ((used += size) > MEMO_LIMIT) {
        table_clear(&answers, free);
        used = size;
    }
    answer->length = length;
    memcpy(answer->bytes, bytes, length);
    table_insert(&answers, &answer->link, key_of(question));
}

bool memo_get(const char *question, json_int_t *out)
{
    AUTO_BUF struct buf bytes = {0};
    bool known = memo_get_bytes(question, &bytes) > 0 && bytes.length == sizeof(*out);
    if (known)
        memcpy(out, bytes.data, sizeof(*out));
    return known;
}

void memo_set(const char *question, json_int_t answer)
{
    memo_set_bytes(question, &answer, sizeof(answer));
}
