/*
 * The nodes are cut into segments. Each but the last is a file that is named by its hash, and each
 * names the one before it. So a push sends only what is new, however long the history is.
 */
#include "snapd/remote/lineage_file.h"

#include "fs/tree/path.h"
#include "snapd/remote/pack.h"

#define SEGMENT_SUFFIX ".history"
#define HISTORY_LIMIT (32 * MIB) /* of all segments: over a million snapshots */

enum {
    SEGMENT_NODES = 256
};

struct segment {
    struct hash name;
    struct buf text;
};

DEFINE_ARRAY(segments, struct segment);

static void segments_free(struct segments *segments)
{
    ARRAY_EACH (segment, segments)
        buf_free(&segment->text);
    ARRAY_FREE(segments);
}

/* Most nodes only continue the one before them, and are given by their id alone. */
static json_t *node_json(const struct lineage_node *node, struct id previous)
{
    if (id_equal(node->parents[0], previous) && !id_is_set(node->parents[1]) &&
        !id_is_set(node->cancels) && !node->scope)
        return id_json(node->id);
    return json_pack("{s:o, s:[o, o], s:o, s:O*}", "id", id_json(node->id), "parents",
                     id_json(node->parents[0]), id_json(node->parents[1]), "cancels",
                     id_json(node->cancels), "scope", node->scope);
}

static json_t *segment_json(const struct lineage_nodes *nodes, size_t first,
                            const struct segment *earlier)
{
    const struct lineage_node *all = nodes->items;
    size_t end = min_u64(first + SEGMENT_NODES, nodes->count);
    AUTO_JSON json_t *list = json_array();
    for (size_t i = first; i < end; i++)
        if (json_push(list, node_json(&all[i], i ? all[i - 1].id : (struct id){""})) < 0)
            return NULL;
    return json_pack("{s:s*, s:O}", "earlier", earlier ? hash_text(&earlier->name).text : NULL,
                     "snapshots", list);
}

/* Gives 1 if the remote has the segment, undamaged. */
static int fetch_segment(struct remote *remote, const struct hash *name, struct buf *out,
                         struct error *error)
{
    struct hash found;
    int r = remote_get(remote, pack_key(name, SEGMENT_SUFFIX).text, (struct span){0, HISTORY_LIMIT},
                       out, error);
    TRY(r == -ENOENT ? 0 : r);
    return object_name(OBJECT_DATA, buf_text(out), out->length, &found) ?: hash_equal(&found, name);
}

/* They are written in order, so one that is there vouches for those before it. */
static int send_segments(struct remote *remote, const struct segments *segments,
                         struct error *error)
{
    const struct segment *all = segments->items;
    size_t count = segments->count, present = count;
    for (; present; present--) {
        AUTO_BUF struct buf unused = {0};
        int found = fetch_segment(remote, &all[present - 1].name, &unused, error);
        TRY(found);
        if (found)
            break;
    }
    for (size_t i = present; i < count; i++)
        TRY(remote_put(remote, pack_key(&all[i].name, SEGMENT_SUFFIX).text, &all[i].text, error));
    return 0;
}

static int put_roots(const struct lineage_roots *roots, json_t *description)
{
    AUTO_JSON json_t *hashes = json_array(), *ids = json_array();
    ARRAY_EACH (root, roots)
        TRY(json_push(hashes, json_string(hash_text(&root->project).text))
                ?: json_push(ids, id_json(root->id)));
    return json_put(description, "ancestors", STEAL(hashes))
               ?: json_put(description, "ancestor_ids", STEAL(ids));
}

static json_t *json_from_distinct(const struct strings *strings)
{
    AUTO_JSON json_t *array = json_array(), *seen = json_object();
    ARRAY_EACH (each, strings)
        if (!json_object_get(seen, *each) &&
            (json_object_set_new_nocheck(seen, *each, json_true()) < 0 ||
             json_push(array, json_bytes(*each)) < 0))
            return NULL;
    return STEAL(array);
}

int lineage_write(struct remote *remote, const struct lineage *lineage, json_t *description,
                  struct error *error)
{
    AUTO(segments_free) struct segments segments = {0};
    const struct lineage_nodes *nodes = &lineage->nodes;
    size_t first = 0;
    for (; first + SEGMENT_NODES < nodes->count; first += SEGMENT_NODES) {
        AUTO_JSON json_t *json = segment_json(nodes, first, ARRAY_LAST(&segments));
        TRY(json ? ARRAY_PUSH(&segments, (struct segment){0}) : -ENOMEM);
        struct segment *segment = ARRAY_LAST(&segments);
        TRY(json_encode(json, &segment->text));
        TRY(object_name(OBJECT_DATA, segment->text.data, segment->text.length, &segment->name));
    }
    TRY(send_segments(remote, &segments, error));
    TRY(json_put(description, "history", segment_json(nodes, first, ARRAY_LAST(&segments))));
    TRY(json_put(description, "ever_left_out", json_from_distinct(&lineage->left_out)));
    return put_roots(&lineage->roots, description);
}

static bool are_paths(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *path = json_string_value(json_array_get(list, i));
        AUTO_BUF struct buf normal = {0};
        if (!path || path_normalise(path, &normal) < 0 || strcmp(buf_text(&normal), path) != 0)
            return false;
    }
    return true;
}

static int parse_node(const json_t *json, struct lineage_nodes *nodes)
{
    const struct lineage_node *previous = ARRAY_LAST(nodes);
    struct lineage_node node = {id_parse(json_string_value(json) ?: json_text(json, "id")),
                                id_parse(json_text(json, "cancels")),
                                .scope = json_object_get(json, "scope")};
    for (size_t i = 0; i < MAX_PARENTS; i++)
        node.parents[i] =
            id_parse(json_string_value(json_array_get(json_object_get(json, "parents"), i)));
    if (json_is_string(json) && previous)
        node.parents[0] = previous->id;
    if (!id_number(node.id) || !are_paths(json_object_get(node.scope, "paths")) ||
        !are_paths(json_object_get(node.scope, "except")))
        return -EBADMSG;
    TRY(ARRAY_PUSH(nodes, node));
    json_incref(node.scope);
    return 0;
}

/* Adds to an array that ends with one segment all those before it, latest first. */
static int fetch_earlier(struct remote *remote, json_t *segments, struct error *error)
{
    size_t total = 0;
    for (const json_t *link;
         (link = json_object_get(json_array_get(segments, json_array_size(segments) - 1),
                                 "earlier"));) {
        AUTO_BUF struct buf text = {0};
        struct hash name;
        json_t *segment;
        int found = hash_from_json(link, &name) ?: fetch_segment(remote, &name, &text, error);
        TRY(found);
        if ((total += text.length) > HISTORY_LIMIT)
            return FAIL(error, -E2BIG, "a pull reads up to %zu MiB of history",
                        HISTORY_LIMIT / MIB);
        if (!found || json_decode(text.data, text.length, &segment) < 0)
            return FAIL_HINT(error, -EBADMSG, "delete the .history files there, and push again",
                             "%s of %s is missing or damaged", pack_key(&name, SEGMENT_SUFFIX).text,
                             remote->address);
        TRY(json_push(segments, segment));
    }
    return 0;
}

static int parse_roots(const json_t *description, struct lineage_roots *roots)
{
    const json_t *hashes = json_object_get(description, "ancestors"),
                 *ids = json_object_get(description, "ancestor_ids");
    for (size_t i = 0; i < min_u64(json_array_size(hashes), ROOTS_LIMIT); i++) {
        struct lineage_root root = {.id = id_parse(json_string_value(json_array_get(ids, i)))};
        TRY(hash_from_json(json_array_get(hashes, i), &root.project));
        TRY(ARRAY_PUSH(roots, root));
    }
    return 0;
}

int lineage_read(struct remote *remote, const json_t *description, struct lineage *out,
                 struct error *error)
{
    AUTO_JSON json_t *segments = json_pack("[O?]", json_object_get(description, "history"));
    TRY(segments ? fetch_earlier(remote, segments, error) : -ENOMEM);
    for (size_t i = json_array_size(segments); i-- > 0;) {
        const json_t *list = json_object_get(json_array_get(segments, i), "snapshots");
        for (size_t j = 0; j < json_array_size(list); j++)
            TRY(parse_node(json_array_get(list, j), &out->nodes));
    }
    const json_t *left_out = json_object_get(description, "ever_left_out");
    TRY(are_paths(left_out) ? json_to_strings(left_out, &out->left_out) : -EBADMSG);
    return parse_roots(description, &out->roots);
}
