/*
 * What is found below a node follows from its hash alone. So the nodes below which nothing was
 * found are remembered, and a survey reads only what has changed since the last.
 */
#include "fs/secrets/survey.h"

#include "fs/base/thread.h"
#include "fs/secrets/rules.h"
#include "fs/tree/extent.h"
#include "fs/tree/keys.h"
#include "fs/tree/reach.h"

enum {
    CLEAN_LIMIT = 200000 /* nodes: 8 MiB, for some two million files */
};

static struct mutex clean_lock;
static struct map clean; /* clean_lock; by the first 8 bytes of a node's name, the next 8 */

struct walk {
    struct pool *pool;
    enum area area;
    struct secret_survey *out;
    size_t findings;
};

void secret_survey_release(struct secret_survey *survey)
{
    ARRAY_FREE(&survey->suspects);
    ARRAY_FREE(&survey->loose);
}

static bool is_clean(const struct hash *node)
{
    GUARD(&clean_lock);
    return map_get(&clean, hash_prefix(node) | 1) == (get_le64(node->bytes + 8) | 1);
}

static int note_clean(const struct hash *node)
{
    GUARD(&clean_lock);
    if (clean.count >= CLEAN_LIMIT)
        map_free(&clean);
    return map_set(&clean, hash_prefix(node) | 1, get_le64(node->bytes + 8) | 1);
}

static int note(struct walk *walk, const struct item *item, struct file_ids *files)
{
    file_id id = file_id_of(walk->area, get_be64(item->key)), *last = ARRAY_LAST(files);
    walk->findings++;
    return last && *last == id ? 0 : ARRAY_PUSH(files, id);
}

static int check_name(struct walk *walk, const struct item *item)
{
    char name[NAME_LIMIT + 1];
    size_t before = PREFIX_KIND + sizeof(uint64_t);
    TRY(name_from_bytes(item->key + before, item->key_length - before, name));
    return credential_name_is_suspect(name) ? note(walk, item, &walk->out->suspects) : 0;
}

/* An extent of the greatest length uses all of its blob, and is in no file as small as a key. */
static int check_extent(struct walk *walk, const struct item *item)
{
    struct extent extent;
    char scratch[OBJECT_MAX];
    const char *bytes;
    TRY(extent_decode(item, &extent));
    if (extent.length == OBJECT_MAX)
        return 0;
    ssize_t size = TRY(blob_read(walk->pool, &extent.blob, scratch, &bytes));
    TRY(size > extent.length ? note(walk, item, &walk->out->loose) : 0);
    return credential_bytes_are_suspect(bytes, (size_t)size)
               ? note(walk, item, &walk->out->suspects)
               : 0;
}

static int check_node(struct walk *walk, const struct object_ref *node);

static int check_item(void *walk, const struct item *item, const struct object_ref *link)
{
    if (link && link->level != LEVEL_DATA)
        return check_node(walk, link);
    if (item->key_length < PREFIX_KIND + sizeof(uint64_t))
        return 0;
    uint8_t kind = item->key[PREFIX_NUMBER];
    return kind == ITEM_PARENT   ? check_name(walk, item)
           : kind == ITEM_EXTENT ? check_extent(walk, item)
                                 : 0;
}

static int check_node(struct walk *walk, const struct object_ref *node)
{
    size_t findings = walk->findings;
    if (is_clean(&node->name))
        return 0;
    TRY(reach_items(walk->pool, node, check_item, walk));
    return walk->findings == findings ? note_clean(&node->name) : 0;
}

int secret_survey_take(struct pool *pool, const struct tree_state *state, struct secret_survey *out)
{
    for (enum area area = 0; area < AREA_COUNT; area++)
        if (!hash_is_null(&state->roots[area]))
            TRY(check_node(&(struct walk){pool, area, out, 0},
                           &(struct object_ref){state->roots[area], LEVEL_ROOT}));
    return 0;
}
