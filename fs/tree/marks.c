#include "fs/tree/marks.h"

#include <xxhash.h>

enum subject {
    OF_INODE,
    OF_ENTRY,
    OF_NAME,
    OF_EVERYTHING,
};

enum {
    WORD_BITS = 64,
    ENCODED_SIZE = 16,
};

struct marked {
    enum subject subject;
    enum area area;
    uint64_t number; /* below 2^56 */
};

static const struct marked everything = {OF_EVERYTHING, AREA_PROJECT, 0};

static struct marked inode_marked(file_id id)
{
    return (struct marked){OF_INODE, area_of(id), number_of(id)};
}

static struct marked entry_marked(const struct entry *entry)
{
    return (struct marked){OF_ENTRY, area_of(entry->directory), entry->sequence};
}

static struct marked name_marked(file_id directory, const char *name)
{
    return (struct marked){OF_NAME, area_of(directory),
                           XXH3_64bits_withSeed(name, strlen(name), directory) >> 8};
}

static uint64_t word_key(struct marked marked, unsigned mark)
{
    return marked.number / WORD_BITS << 8 | marked.area << 5 | marked.subject << 3 | mark;
}

void marks_release(struct marks *marks)
{
    map_free(&marks->words);
    map_free(&marks->unstored);
}

static void add_bits(struct marks *marks, uint64_t key, uint64_t bits)
{
    uint64_t word = map_get(&marks->words, key);
    if ((word | bits) != word && (map_set(&marks->words, key, word | bits) < 0 ||
                                  (marks->was_stored && map_set(&marks->unstored, key, 1) < 0)))
        marks->incomplete = true;
}

static void add(struct marks *marks, struct marked marked, unsigned by)
{
    for (unsigned mark = MARK_OWN; mark <= MARK_STEP; mark <<= 1)
        if (by & mark)
            add_bits(marks, word_key(marked, mark), UINT64_C(1) << marked.number % WORD_BITS);
}

static unsigned get(const struct marks *marks, struct marked marked)
{
    unsigned by = 0;
    for (unsigned mark = MARK_OWN; mark <= MARK_STEP; mark <<= 1)
        if (map_get(&marks->words, word_key(marked, mark)) >> marked.number % WORD_BITS & 1)
            by |= mark;
    return by;
}

void marks_add_file(struct marks *marks, file_id id, unsigned by)
{
    if (area_of(id) < AREA_COUNT)
        add(marks, inode_marked(id), by);
}

void marks_add_entry(struct marks *marks, const struct entry *entry, unsigned by)
{
    add(marks, entry_marked(entry), by);
}

/* The file may be in neither of the trees that are compared later, so its name keeps its marks. */
void marks_add_removal(struct marks *marks, const struct entry *entry, unsigned by)
{
    unsigned earlier = marks_of_entry(marks, entry) | get(marks, inode_marked(entry->id));
    marks_add_entry(marks, entry, by);
    if (earlier & ~by)
        add(marks, name_marked(entry->directory, entry->name), earlier | by);
}

void marks_carry_file(struct marks *marks, file_id from, file_id to)
{
    marks_add_file(marks, to, get(marks, inode_marked(from)));
}

unsigned marks_of_entry(const struct marks *marks, const struct entry *entry)
{
    return get(marks, entry_marked(entry));
}

/* Returns 1 if `other` has the entry's directory under another name. */
static int has_moved(const struct entry *entry, const struct tree *other)
{
    struct entry there;
    int r = entry_first_link(other, entry->id, &there);
    if (r < 0)
        return ok_if_missing(r);
    return there.directory != entry->directory || strcmp(there.name, entry->name) != 0;
}

int marks_of_path(const struct marks *marks, const struct tree *tree, const struct tree *other,
                  struct tree_path where)
{
    if (marks->incomplete || get(marks, everything))
        return MARK_OWN | MARK_OTHER;
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s", where.path));
    struct entry entry = {.id = area_root(where.area), .type = S_IFDIR};
    unsigned by = 0;
    for (char *rest = *where.path ? path.data : NULL, *name; (name = strsep(&rest, "/"));) {
        file_id directory = entry.id;
        int r = S_ISDIR(entry.type) ? entry_find(tree, directory, name, &entry) : -ENOENT;
        if (r < 0)
            return ok_if_missing(r);
        int counts = rest ? has_moved(&entry, other) : 1;
        TRY(counts);
        if (counts)
            by |= marks_of_entry(marks, &entry) | get(marks, name_marked(directory, name));
    }
    return (int)(by | get(marks, inode_marked(entry.id)));
}

static int encode_word(uint64_t key, uint64_t word, struct buf *out)
{
    uint8_t bytes[ENCODED_SIZE];
    put_le64(bytes, key);
    put_le64(bytes + 8, word);
    return buf_add(out, bytes, sizeof(bytes));
}

int marks_encode(const struct marks *marks, bool all, struct buf *out)
{
    if (marks->incomplete)
        return encode_word(word_key(everything, MARK_OTHER), 1, out);
    const struct map *keys = all || !marks->was_stored ? &marks->words : &marks->unstored;
    for (size_t i = 0; i < keys->capacity; i++)
        if (keys->slots[i].key)
            TRY(encode_word(keys->slots[i].key, map_get(&marks->words, keys->slots[i].key), out));
    return 0;
}

void marks_stored(struct marks *marks)
{
    map_free(&marks->unstored);
    marks->was_stored = true;
}

int marks_decode(struct marks *marks, const struct buf *bytes)
{
    if (bytes->length % ENCODED_SIZE)
        return -EBADMSG;
    for (size_t at = 0; at < bytes->length; at += ENCODED_SIZE)
        add_bits(marks, get_le64(bytes->data + at), get_le64(bytes->data + at + 8));
    return marks->incomplete ? -ENOMEM : 0;
}
