/*
 * Reading git's index. libgit2 reads only the host's files, and no split, sparse or SHA-256 index.
 * gitformat-index(5) gives the format.
 */
#include "fs/merge/ewah.h"
#include "fs/merge/repository.h"

#include <xxhash.h>

enum {
    INDEX_HEADER = 12,
    ENTRY_MODE = 24,
    ENTRY_OBJECT = 40,
    FLAG_EXTENDED = 0x40, /* in the first byte of the flags, as is the next */
    FLAG_STAGE = 0x30,
};

struct index_reader {
    const struct tree *tree;
    const char *repository;
    size_t hash_size;
    int (*visit)(void *context, const struct index_entry *entry);
    void *context;
};

struct index_cursor {
    const uint8_t *at, *end;
    uint32_t version;
    struct buf path;
};

/* Version 4 gives each path as a count of bytes to drop from the last, and what follows. */
static void drop_from_path(struct index_cursor *cursor)
{
    uint64_t count = 0;
    while (cursor->at < cursor->end) {
        uint8_t byte = *cursor->at++;
        count = count << 7 | (byte & 0x7f);
        if (!(byte & 0x80))
            break;
        count++;
    }
    buf_resize(&cursor->path, cursor->path.length - min_u64(count, cursor->path.length));
}

/* Returns 1, or 0 if the index ends early. */
static int read_entry(const struct index_reader *reader, struct index_cursor *cursor)
{
    const uint8_t *start = cursor->at;
    size_t fixed = ENTRY_OBJECT + reader->hash_size + 2;
    if (cursor->end - start < (ptrdiff_t)fixed + 2)
        return 0;
    uint8_t flags = start[fixed - 2], identity[4 + SHA256_SIZE + 1];
    cursor->at += fixed + (flags & FLAG_EXTENDED ? 2 : 0);
    if (cursor->version == 4)
        drop_from_path(cursor);
    else
        buf_resize(&cursor->path, 0);
    size_t room = (size_t)(cursor->end - cursor->at),
           length = strnlen((const char *)cursor->at, room);
    if (length == room || cursor->path.length + length > DEPTH_LIMIT * (size_t)NAME_LIMIT)
        return 0;
    TRY(buf_add(&cursor->path, cursor->at, length));
    size_t padding = cursor->version == 4 ? 1 : 8 - ((size_t)(cursor->at - start) + length) % 8;
    cursor->at += min_u64(length + padding, room);

    memcpy(identity, start + ENTRY_MODE, 4);
    memcpy(identity + 4, start + ENTRY_OBJECT, reader->hash_size);
    identity[4 + reader->hash_size] = flags & FLAG_STAGE;
    struct index_entry entry = {cursor->path.data, identity, reader->hash_size + 5};
    return reader->visit(reader->context, &entry) ?: 1;
}

/* Visits the entries of an index. `rest` gets what follows them, which is nothing if it is torn. */
static int read_index(const struct index_reader *reader, const char *name, struct buf *rest)
{
    AUTO_BUF struct buf bytes = {0};
    TRY(repository_read(reader->tree, reader->repository, name, &bytes));
    if (bytes.length < INDEX_HEADER)
        return 0;
    const uint8_t *header = (const uint8_t *)bytes.data;
    struct index_cursor cursor = {
        header + INDEX_HEADER, header + bytes.length, get_be32(header + 4), {0}};
    int r = memcmp(header, "DIRC", 4) == 0;
    for (uint32_t left = get_be32(header + 8); left > 0 && r > 0; left--)
        r = read_entry(reader, &cursor);
    buf_free(&cursor.path);
    return r > 0 && rest ? buf_add(rest, cursor.at, (size_t)(cursor.end - cursor.at))
           : r < 0       ? r
                         : 0;
}

/* A split index lists which entries of a shared one it deletes, and which it replaces. */
struct split_index {
    const struct index_reader *reader; /* whose visitor gets the outcome */
    struct buf replacements;           /* the identities of the entries that have no path */
    size_t used;
    struct ewah deleted, replaced;
};

static int visit_own(void *context, const struct index_entry *entry)
{
    struct split_index *split = context;
    return *entry->path ? split->reader->visit(split->reader->context, entry)
                        : buf_add(&split->replacements, entry->identity, entry->identity_size);
}

static int visit_shared(void *context, const struct index_entry *shared)
{
    struct split_index *split = context;
    struct index_entry entry = *shared;
    if (ewah_next(&split->replaced) && split->used < split->replacements.length) {
        entry.identity = (const uint8_t *)split->replacements.data + split->used;
        split->used += entry.identity_size;
    }
    return ewah_next(&split->deleted) ? 0 : split->reader->visit(split->reader->context, &entry);
}

/* Appends the name of the shared index, if the extensions start with a link to one. */
static int read_link(struct split_index *split, const struct buf *extensions, struct buf *name)
{
    size_t hash_size = split->reader->hash_size;
    const uint8_t *at = (const uint8_t *)buf_text(extensions);
    if (extensions->length < 8 + hash_size || memcmp(at, "link", 4) != 0)
        return 0;
    const uint8_t *end = at + min_u64(extensions->length, 8 + max_u64(get_be32(at + 4), hash_size));
    char digits[2 * SHA256_SIZE + 1];
    hex_write(at + 8, hash_size, digits);
    TRY(buf_printf(name, "sharedindex.%s", digits));
    split->deleted = ewah_open(at + 8 + hash_size, end, &at);
    split->replaced = ewah_open(at, end, &at);
    return 0;
}

static int read_both(struct split_index *split)
{
    struct index_reader reader = *split->reader;
    AUTO_BUF struct buf extensions = {0}, shared = {0};
    reader.context = split;
    reader.visit = visit_own;
    TRY(read_index(&reader, "index", &extensions) ?: read_link(split, &extensions, &shared));
    reader.visit = visit_shared;
    return shared.length ? read_index(&reader, shared.data, NULL) : 0;
}

int repository_each_indexed(const struct tree *tree, const char *repository,
                            int (*visit)(void *context, const struct index_entry *entry),
                            void *context)
{
    AUTO_BUF struct buf config = {0};
    TRY(repository_read_text(tree, repository, "config", &config));
    size_t hash_size =
        strcasestr(buf_text(&config), "objectformat = sha256") ? SHA256_SIZE : SHA1_SIZE;
    struct split_index split = {
        .reader = &(struct index_reader){tree, repository, hash_size, visit, context}};
    int r = read_both(&split);
    buf_free(&split.replacements);
    return r;
}

static int add_to_digest(void *digest, const struct index_entry *entry)
{
    *(uint64_t *)digest += XXH3_64bits_withSeed(entry->path, strlen(entry->path),
                                                XXH3_64bits(entry->identity, entry->identity_size));
    return 0;
}

int repository_index_digest(const struct tree *tree, const char *repository, uint64_t *out)
{
    *out = 0;
    return repository_each_indexed(tree, repository, add_to_digest, out);
}

int repository_stages_same(const struct tree *one, const struct tree *other, const char *repository)
{
    AUTO_BUF struct buf path = {0};
    struct inode first, second;
    uint64_t was, is;
    TRY(buf_printf(&path, "%s/index", repository));
    TRY(content_find(one, path.data, &first));
    TRY(content_find(other, path.data, &second));
    if (TRY(content_equal(one, &first, other, &second)))
        return 1;
    TRY(repository_index_digest(one, repository, &was));
    TRY(repository_index_digest(other, repository, &is));
    return was == is;
}

int repository_index_was_refreshed(const struct tree *old, const struct tree *new,
                                   struct tree_path where)
{
    const char *slash = strrchr(where.path, '/');
    if (where.area != AREA_PROJECT || !slash || strcmp(slash, "/index") != 0 ||
        !repository_prefix(where.path))
        return 0;
    AUTO_BUF struct buf repository = {0};
    uint64_t was, is;
    TRY(buf_add(&repository, where.path, (size_t)(slash - where.path)));
    TRY(repository_index_digest(old, repository.data, &was));
    TRY(repository_index_digest(new, repository.data, &is));
    return was && was == is;
}
