/* How an area's items are keyed. docs/format.md gives their values. */
#pragma once

#include "fs/tree/tree.h"

/* In the order in which a new file gains them, so that an import only ever appends. */
enum item_kind {
    ITEM_INODE = 1,    /* and with a suffix, its birth */
    ITEM_PARENT = 2,   /* + directory number + name: one for each name of the inode */
    ITEM_XATTR = 3,    /* + name */
    ITEM_NAME = 4,     /* + name: a directory entry, for lookup */
    ITEM_SEQUENCE = 5, /* + sequence number: the same entry, for listing */
    ITEM_EXTENT = 6,   /* + file offset */
};

enum {
    PREFIX_NUMBER = 8,
    PREFIX_KIND = 9
};

static inline void key_start(struct key *key, file_id id, enum item_kind kind)
{
    put_be64(key->bytes, number_of(id));
    key->bytes[PREFIX_NUMBER] = (uint8_t)kind;
    key->length = PREFIX_KIND;
}

static inline void key_add_number(struct key *key, uint64_t number)
{
    put_be64(key->bytes + key->length, number);
    key->length += 8;
}

/* The caller has checked the name's length. */
static inline void key_add_name(struct key *key, const char *name)
{
    size_t length = strnlen(name, NAME_LIMIT);
    memcpy(key->bytes + key->length, name, length);
    key->length += length;
}

/* Copies stored bytes to a string of up to NAME_LIMIT bytes. */
static inline int name_from_bytes(const uint8_t *bytes, size_t length, char *out)
{
    if (length == 0 || length > NAME_LIMIT || memchr(bytes, '\0', length))
        return -EBADMSG;
    memcpy(out, bytes, length);
    out[length] = '\0';
    return 0;
}

#define BTREE_OF(tree, id) (&(tree)->areas[area_of(id)])
