#include "snapd/remote/push_manifest.h"

#include "fs/base/directory.h"
#include "fs/tree/path.h"
#include "snapd/remote/lineage_file.h"
#include "snapd/remote/pack.h"

#include <limits.h>

/* A command and its environment take up to 2 MiB, and the ids of a terabyte of packs 4 MiB. */
#define MANIFEST_LIMIT (16 * MIB)

/* The path is only used inside sandboxes, and must not hide their /proc and /dev. */
static bool can_hold_project(const json_t *json)
{
    const char *path = json_string_value(json);
    AUTO_BUF struct buf tidy = {0};
    return path && *path == '/' && json_string_length(json) < PATH_MAX &&
           path_normalise(path, &tidy) == 0 && tidy.length &&
           tidy.length + 1 == json_string_length(json) && !path_is_within(path, "/proc") &&
           (!path_is_within(path, "/dev") || path_is_within(path, "/dev/shm"));
}

enum {
    READ_FIRST = FIELD_FLAGS /* as another version may give the other fields other types */
};

/* clang-format off */
#define R struct pushed_tree
static const struct schema tree_schema = SCHEMA(R,
    NAMED_FIELD("next", R, state.next_number, &number_type, .flags = WRITE_EMPTY),
    NAMED_FIELD("project", R, state.roots[AREA_PROJECT], &hash_type),
    NAMED_FIELD("home", R, state.roots[AREA_HOME], &hash_type),
    NAMED_FIELD("tmp", R, state.roots[AREA_TMP], &hash_type),
    NAMED_FIELD("root", R, state.roots[AREA_ROOT], &hash_type),
    ID_FIELD(R, id));
#undef R

#define R struct push_manifest
static const struct field left_out_field = RECORDS_FIELD(R, left_out, &left_out_schema);
static const struct schema manifest_schema = SCHEMA(R,
    FIELD(R, version, .flags = READ_FIRST),
    FIELD(R, path, .is_valid = can_hold_project),
    FIELD_OF_TYPE(R, config, &config_type),
    RECORD_FIELD(R, run, &run_record_schema),
    FIELD(R, needs_home, .flags = WRITE_EMPTY),
    RECORDS_FIELD(R, left_out, &left_out_schema, .flags = WRITE_EMPTY),
    LIST_FIELD(R, packs, &hash_type, .flags = WRITE_EMPTY),
    NAMED_FIELD("snapshot", R, trees[TREE_SNAPSHOT], &record_type, .schema = &tree_schema),
    NAMED_FIELD("before", R, trees[TREE_BEFORE], &record_type, .schema = &tree_schema),
    NAMED_FIELD("logs", R, trees[TREE_LOGS], &record_type, .schema = &tree_schema));
#undef R
/* clang-format on */

void push_manifest_release(struct push_manifest *manifest)
{
    schema_release(&manifest_schema, manifest);
    lineage_release(&manifest->lineage);
}

json_t *push_manifest_left_out(const struct push_manifest *manifest)
{
    return field_encode(&left_out_field, manifest, 0);
}

int push_manifest_roots(const struct push_manifest *manifest, struct object_refs *roots)
{
    for (size_t i = 0; i < MANIFEST_TREES; i++)
        TRY(reach_state_roots(&manifest->trees[i].state, roots));
    return 0;
}

int push_manifest_write(struct remote *remote, const char *name,
                        const struct push_manifest *manifest, struct error *error)
{
    AUTO_JSON json_t *json = schema_encode(&manifest_schema, manifest, 0);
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

static int check(struct push_manifest *manifest)
{
    manifest->has_run = !schema_is_empty(&run_record_schema, &manifest->run);
    if (!manifest->has_run)
        manifest->trees[TREE_BEFORE] = manifest->trees[TREE_LOGS] = (struct pushed_tree){0};
    for (size_t i = 0; i < (manifest->has_run ? MANIFEST_TREES : 1); i++) {
        const struct hash *roots = manifest->trees[i].state.roots;
        if (hash_is_null(&roots[AREA_PROJECT]) ||
            (i != TREE_LOGS && !manifest->path && hash_is_null(&roots[AREA_ROOT])))
            return -EBADMSG;
    }
    ARRAY_EACH (entry, &manifest->left_out)
        if (!*entry->kind || !entry->name)
            return -EBADMSG;
    return 0;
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
    if (schema_decode(&manifest_schema, json, READ_FIRST, out) < 0 ||
        out->version != REMOTE_VERSION)
        return FAIL_HINT(error, -ENOTSUP, "a newer snapfs may have pushed it",
                         "%s in %s is not of version %d", name, remote->address, REMOTE_VERSION);
    TRY(schema_decode(&manifest_schema, json, 0, out));
    return check(out) ?: lineage_read(remote, json, &out->lineage, error);
}
