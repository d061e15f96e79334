/*
 * The nodes are cut into segments. Each but the last is a file that is named by its hash, and each
 * names the one before it. So a push sends only what is new, however long the history is.
 */
#include "snapd/remote/lineage_file.h"

#include "fs/tree/path.h"
#include "snapd/core/string_map.h"
#include "snapd/remote/pack.h"

#define SEGMENT_SUFFIX ".history"
#define HISTORY_LIMIT (32 * MIB) /* of all segments: over a million snapshots */

enum {
    SEGMENT_NODES = 256
};

struct segment {
    struct hash earlier;
    struct lineage_nodes snapshots;
};

/* The members of a push's manifest that describe its lineage. */
struct stored_lineage {
    struct segment history; /* the last one */
    struct strings ever_left_out;
    struct hashes ancestors;
    struct ids ancestor_ids;
};

struct segment_file {
    struct hash name;
    struct buf text;
};

DEFINE_ARRAY(segment_files, struct segment_file);

static void segment_files_free(struct segment_files *files)
{
    ARRAY_EACH (file, files)
        buf_free(&file->text);
    ARRAY_FREE(files);
}

/* clang-format off */
static const struct schema node_schema = SCHEMA(struct lineage_node,
    ID_FIELD(struct lineage_node, id),
    FIELD_OF_TYPE(struct lineage_node, parents, &parents_type, .flags = WRITE_EMPTY | PAD_PARENTS),
    ID_FIELD(struct lineage_node, cancels, .flags = WRITE_NULL),
    RECORD_FIELD(struct lineage_node, scope, &scope_schema));
/* clang-format on */

/* A node that continues the one before it, as most do, is written as its id alone. */
DECODER(decode_nodes)
{
    struct lineage_nodes *nodes = value;
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i);
        TRY(ARRAY_PUSH(nodes, (struct lineage_node){id_parse(json_string_value(item)),
                                                    .continues = json_is_string(item)}));
        TRY(json_is_string(item) ? 0 : schema_decode(&node_schema, item, only, ARRAY_LAST(nodes)));
    }
    return 0;
}

ENCODER(encode_nodes)
{
    AUTO_JSON json_t *list = json_array();
    ARRAY_EACH (node, (const struct lineage_nodes *)value)
        if (json_push(list, node->continues ? id_json(node->id)
                                            : schema_encode(&node_schema, node, only)) < 0)
            return NULL;
    return STEAL(list);
}

static void release_nodes(const struct field *field, void *nodes)
{
    (void)field;
    lineage_release(&(struct lineage){.nodes = *(struct lineage_nodes *)nodes});
}

static const struct field_type nodes_type = {decode_nodes, encode_nodes, .release = release_nodes};

/* clang-format off */
static const struct schema segment_schema = SCHEMA(struct segment,
    FIELD_OF_TYPE(struct segment, earlier, &hash_type),
    FIELD_OF_TYPE(struct segment, snapshots, &nodes_type, .flags = WRITE_EMPTY));

static const struct schema stored_schema = SCHEMA(struct stored_lineage,
    RECORD_FIELD(struct stored_lineage, history, &segment_schema, .flags = WRITE_EMPTY),
    FIELD(struct stored_lineage, ever_left_out, .flags = WRITE_EMPTY),
    LIST_FIELD(struct stored_lineage, ancestors, &hash_type, .flags = WRITE_EMPTY),
    LIST_FIELD(struct stored_lineage, ancestor_ids, &id_type, .flags = WRITE_EMPTY));
/* clang-format on */

DEFINE_RELEASE(stored_release, stored_lineage, stored_schema)

/* Returns 1 if the remote has the segment, undamaged. */
static int fetch_segment(struct remote *remote, const struct hash *name, struct buf *out,
                         struct error *error)
{
    struct hash found;
    int r = remote_get(remote, pack_key(name, SEGMENT_SUFFIX).text, (struct span){0, HISTORY_LIMIT},
                       out, error);
    TRY(ok_if_missing(r));
    return object_name(OBJECT_DATA, buf_text(out), out->length, &found) ?: hash_equal(&found, name);
}

/* They are written in order, so one that is there vouches for those before it. */
static int send_segments(struct remote *remote, const struct segment_files *segments,
                         struct error *error)
{
    const struct segment_file *all = segments->items;
    size_t count = segments->count, present = count;
    for (; present; present--) {
        AUTO_BUF struct buf unused = {0};
        if (TRY(fetch_segment(remote, &all[present - 1].name, &unused, error)))
            break;
    }
    for (size_t i = present; i < count; i++)
        TRY(remote_put(remote, pack_key(&all[i].name, SEGMENT_SUFFIX).text, &all[i].text, error));
    return 0;
}

/* The segment borrows its nodes. */
static struct segment segment_at(const struct lineage_nodes *nodes, size_t first,
                                 const struct segment_files *earlier)
{
    struct segment segment = {.snapshots.items = nodes->items + first,
                              .snapshots.count = min_u64(SEGMENT_NODES, nodes->count - first)};
    if (earlier->count)
        segment.earlier = ARRAY_LAST(earlier)->name;
    return segment;
}

int lineage_write(struct remote *remote, const struct lineage *lineage, json_t *description,
                  struct error *error)
{
    AUTO(segment_files_free) struct segment_files files = {0};
    size_t first = 0;
    for (; first + SEGMENT_NODES < lineage->nodes.count; first += SEGMENT_NODES) {
        struct segment segment = segment_at(&lineage->nodes, first, &files);
        AUTO_JSON json_t *json = schema_encode(&segment_schema, &segment, 0);
        TRY(ARRAY_PUSH(&files, (struct segment_file){0}));
        struct segment_file *file = ARRAY_LAST(&files);
        TRY(json_encode(json, &file->text));
        TRY(object_name(OBJECT_DATA, file->text.data, file->text.length, &file->name));
    }
    TRY(send_segments(remote, &files, error));
    AUTO(stored_release) struct stored_lineage stored = {0};
    AUTO_STRING_MAP struct string_map seen = {0};
    ARRAY_EACH (path, &lineage->left_out) {
        int is_new = string_map_add(&seen, *path);
        TRY(is_new > 0 ? strings_add(&stored.ever_left_out, *path) : is_new);
    }
    ARRAY_EACH (root, &lineage->roots)
        TRY(ARRAY_PUSH(&stored.ancestors, root->project)
                ?: ARRAY_PUSH(&stored.ancestor_ids, root->id));
    struct stored_lineage whole = stored;
    whole.history = segment_at(&lineage->nodes, first, &files);
    return json_object_update_new(description, schema_encode(&stored_schema, &whole, 0)) < 0
               ? -ENOMEM
               : 0;
}

static bool are_paths(const struct strings *list)
{
    ARRAY_EACH (path, list) {
        AUTO_BUF struct buf normal = {0};
        if (path_normalise(*path, &normal) < 0 || strcmp(buf_text(&normal), *path) != 0)
            return false;
    }
    return true;
}

/* Moves the nodes of `segment`, and of all those before it, to `out`, the latest first. */
static int take_nodes(struct remote *remote, struct segment *segment, struct lineage_nodes *out,
                      struct error *error)
{
    for (size_t total = 0;;) {
        for (struct lineage_nodes *nodes = &segment->snapshots; nodes->count; nodes->count--)
            TRY(ARRAY_PUSH(out, nodes->items[nodes->count - 1]));
        struct hash name = segment->earlier;
        schema_release(&segment_schema, segment);
        if (hash_is_null(&name))
            return 0;
        AUTO_BUF struct buf text = {0};
        AUTO_JSON json_t *json = NULL;
        int found = TRY(fetch_segment(remote, &name, &text, error));
        if ((total += text.length) > HISTORY_LIMIT)
            return FAIL(error, -E2BIG, "a pull reads up to %zu MiB of history",
                        HISTORY_LIMIT / MIB);
        if (!found || json_decode(text.data, text.length, &json) < 0)
            return FAIL_HINT(error, -EBADMSG, "delete the .history files there, and push again",
                             "%s of %s is missing or damaged", pack_key(&name, SEGMENT_SUFFIX).text,
                             remote->address);
        TRY(schema_decode(&segment_schema, json, 0, segment));
    }
}

static int reverse_and_check(struct lineage_nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++) {
        struct lineage_node *node = &nodes->items[i], *mirror = &nodes->items[nodes->count - 1 - i];
        if (node < mirror) {
            struct lineage_node later = *node;
            *node = *mirror;
            *mirror = later;
        }
        if (node->continues && i)
            node->parents[0] = node[-1].id;
        if (!id_number(node->id) || !are_paths(&node->scope.paths) ||
            !are_paths(&node->scope.except))
            return -EBADMSG;
    }
    return 0;
}

int lineage_read(struct remote *remote, const json_t *description, struct lineage *out,
                 struct error *error)
{
    AUTO(stored_release) struct stored_lineage stored = {0};
    TRY(schema_decode(&stored_schema, description, 0, &stored));
    TRY(take_nodes(remote, &stored.history, &out->nodes, error) ?: reverse_and_check(&out->nodes));
    for (size_t i = 0; i < min_u64(stored.ancestors.count, ROOTS_LIMIT); i++) {
        struct id id =
            i < stored.ancestor_ids.count ? stored.ancestor_ids.items[i] : (struct id){""};
        TRY(ARRAY_PUSH(&out->roots, (struct lineage_root){stored.ancestors.items[i], id}));
    }
    return are_paths(&stored.ever_left_out) ? strings_add_all(&out->left_out, &stored.ever_left_out)
                                            : -EBADMSG;
}
