#include "fs/tree/birth.h"

#include "fs/base/clock.h"
#include "fs/tree/keys.h"

enum {
    AT_TIME = 0,
    AT_CROSSED = 8,
    BIRTH_SIZE = 9
};

/* A kind of its own would make earlier builds refuse to pull the tree. This they pass over. */
static struct key *birth_key(struct key *key, file_id id)
{
    key_start(key, id, ITEM_INODE);
    key_add_name(key, "b");
    return key;
}

int birth_get(const struct tree *tree, file_id id, struct birth *out)
{
    struct key key;
    uint8_t bytes[BIRTH_SIZE];
    *out = (struct birth){.area = area_of(id)};
    int r = btree_get(BTREE_OF(tree, id), birth_key(&key, id), bytes, sizeof(bytes));
    if (r < 0)
        return ok_if_missing(r);
    if (bytes[AT_CROSSED] > AREA_COUNT || get_le64(bytes + AT_TIME) > INT64_MAX)
        return -EBADMSG;
    out->time = (int64_t)get_le64(bytes + AT_TIME);
    out->crossed = bytes[AT_CROSSED];
    if (out->crossed)
        out->area = (enum area)(bytes[AT_CROSSED] - 1);
    return 0;
}

int birth_put(struct tree *tree, file_id id, struct birth birth)
{
    struct key key;
    uint8_t bytes[BIRTH_SIZE];
    put_le64(bytes + AT_TIME, (uint64_t)birth.time);
    bytes[AT_CROSSED] = birth.crossed ? (uint8_t)(birth.area + 1) : 0;
    return btree_put(BTREE_OF(tree, id), birth_key(&key, id), bytes, sizeof(bytes), NULL);
}

int birth_note(struct tree *tree, file_id id, struct timespec time)
{
    return birth_put(tree, id, (struct birth){.time = clock_nanoseconds(time)});
}

ino_t serial_of(const struct tree *tree, file_id id)
{
    struct birth birth;
    birth_get(tree, id, &birth);
    return birth_serial(&birth, id);
}
