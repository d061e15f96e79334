#include "snapd/remote/push_manifest.h"

#include "fs/base/directory.h"
#include "fs/tree/path.h"
#include "snapd/remote/lineage_file.h"
#include "snapd/remote/pack.h"

#include <limits.h>

#define MANIFEST_LIMIT (16 * MIB) /* a command and its environment take up to 2, and a TB 4 */

static const char *const tree_fields[MANIFEST_TREES] = {"snapshot", "before", "logs"};
static const char *const area_fields[AREA_COUNT] = {"project", "home", "tmp", "root"};

void push_manifest_release(struct push_manifest *manifest)
{
    json_decref(manifest->project);
    json_decref(manifest->config);
    json_decref(manifest->run);
    json_decref(manifest->left_out);
    lineage_release(&manifest->lineage);
    ARRAY_FREE(&manifest->packs);
}

int push_manifest_roots(const struct push_manifest *manifest, struct object_refs *roots)
{
    for (size_t i = 0; i < MANIFEST_TREES; i++)
        TRY(reach_state_roots(&manifest->trees[i], roots));
    return 0;
}

static size_t tree_count(const struct push_manifest *manifest)
{
    return manifest->run ? MANIFEST_TREES : 1;
}

static json_t *tree_json(const struct tree_state *state)
{
    AUTO_JSON json_t *json = json_pack("{s:I}", "next", (json_int_t)state->next_number);
    for (size_t area = 0; area < AREA_COUNT; area++)
        if (!hash_is_null(&state->roots[area]) &&
            json_put(json, area_fields[area], json_string(hash_text(&state->roots[area]).text)) < 0)
            return NULL;
    return STEAL(json);
}

static json_t *hashes_json(const struct hashes *hashes)
{
    AUTO_JSON json_t *json = json_array();
    ARRAY_EACH (hash, hashes)
        if (json_push(json, json_string(hash_text(hash).text)) < 0)
            return NULL;
    return STEAL(json);
}

int push_manifest_write(struct remote *remote, const char *name,
                        const struct push_manifest *manifest, struct error *error)
{
    AUTO_JSON json_t *json =
        json_pack("{s:i, s:O*, s:O*, s:O*, s:b, s:O, s:o}", "version", REMOTE_VERSION, "path",
                  manifest->project, "config", manifest->config, "run", manifest->run, "needs_home",
                  manifest->needs_home, "left_out", manifest->left_out, "packs",
                  hashes_json(&manifest->packs));
    for (size_t i = 0; i < tree_count(manifest); i++)
        TRY(json_put(json, tree_fields[i], tree_json(&manifest->trees[i])));
    for (size_t i = 0; i < TREE_LOGS && id_is_set(manifest->ids[i]); i++)
        TRY(json_put(json_object_get(json, tree_fields[i]), "id", id_json(manifest->ids[i])));
    TRY(lineage_write(remote, &manifest->lineage, json, error));
    AUTO_BUF struct buf text = {0}, file = {0};
    struct hash checksum;
    TRY(json_encode(json, &text));
    TRY(object_name(OBJECT_DATA, text.data, text.length, &checksum));
    TRY(buf_printf(&file, "%s\n%s", hash_text(&checksum).text, text.data));
    if (file.length > MANIFEST_LIMIT)
        return FAIL(error, -E2BIG, "the description of %s is over %zu MiB", name,
                    MANIFEST_LIMIT / MIB);
    return remote_put(remote, phrase(NAMES_FOLDER "%s", name).text, &file, error);
}

static int parse_tree(const json_t *json, struct tree_state *out)
{
    for (size_t area = 0; area < AREA_COUNT; area++) {
        const json_t *root = json_object_get(json, area_fields[area]);
        TRY(root ? hash_from_json(root, &out->roots[area]) : 0);
    }
    out->next_number = (uint64_t)json_number(json, "next");
    return hash_is_null(&out->roots[AREA_PROJECT]) ? -EBADMSG : 0;
}

static int parse_hashes(const json_t *json, struct hashes *out)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        struct hash hash;
        TRY(hash_from_json(json_array_get(json, i), &hash) ?: ARRAY_PUSH(out, hash));
    }
    return 0;
}

/* It names a place inside sandboxes alone, and must leave them their own /proc and /dev. */
static bool can_hold_project(const json_t *json)
{
    const char *path = json_string_value(json);
    AUTO_BUF struct buf tidy = {0};
    return path && *path == '/' && json_string_length(json) < PATH_MAX &&
           path_normalise(path, &tidy) == 0 && tidy.length &&
           tidy.length + 1 == json_string_length(json) && !path_is_within(path, "/proc") &&
           (!path_is_within(path, "/dev") || path_is_within(path, "/dev/shm"));
}

static int parse(json_t *json, struct push_manifest *out)
{
    out->project = json_incref(json_object_get(json, "path"));
    out->config = json_incref(json_object_get(json, "config"));
    out->run = json_incref(json_object_get(json, "run"));
    out->left_out = json_incref(json_object_get(json, "left_out"));
    out->needs_home = json_flag(json, "needs_home");
    for (size_t i = 0; i < tree_count(out); i++) {
        TRY(parse_tree(json_object_get(json, tree_fields[i]), &out->trees[i]));
        if (i != TREE_LOGS && !out->project && hash_is_null(&out->trees[i].roots[AREA_ROOT]))
            return -EBADMSG;
    }
    if (out->project && !can_hold_project(out->project))
        return -EBADMSG;
    for (size_t i = 0; i < TREE_LOGS; i++)
        out->ids[i] = id_parse(json_text(json_object_get(json, tree_fields[i]), "id"));
    return parse_hashes(json_object_get(json, "packs"), &out->packs);
}

static int decode(const struct buf *file, json_t **out)
{
    struct hash claimed, found;
    const char *text = hash_parse(buf_text(file), &claimed);
    if (!text || *text++ != '\n')
        return -EBADMSG;
    size_t length = file->length - (size_t)(text - file->data);
    TRY(object_name(OBJECT_DATA, text, length, &found));
    int r = hash_equal(&claimed, &found) ? json_decode(text, length, out) : -EBADMSG;
    return r == -EPROTO ? -EBADMSG : r;
}

int push_manifest_read(struct remote *remote, const char *name, struct push_manifest *out,
                       struct error *error)
{
    AUTO_BUF struct buf file = {0};
    AUTO_JSON json_t *json = NULL;
    TRY(remote_get(remote, phrase(NAMES_FOLDER "%s", name).text, (struct span){0, MANIFEST_LIMIT},
                   &file, error));
    TRY(decode(&file, &json));
    if (json_number(json, "version") != REMOTE_VERSION)
        return FAIL_HINT(error, -ENOTSUP, "a newer snapfs may have pushed it",
                         "%s in %s is not of version %d", name, remote->address, REMOTE_VERSION);
    return parse(json, out) ?: lineage_read(remote, json, &out->lineage, error);
}
