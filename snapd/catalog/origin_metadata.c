#include "snapd/catalog/origin_metadata.h"

#include "fs/base/glob.h"
#include "fs/merge/repository.h"
#include "fs/transfer/gitlink.h"

#include <fcntl.h>
#include <xxhash.h>

#define REFTABLE_HEAD "refs/heads/.invalid" /* what the file HEAD says beside a reftable */

struct place_record {
    char *directory; /* its inode number and birth time */
    char *branch;    /* "" if HEAD is detached, and NULL outside a repository */
};

/* clang-format off */
static const struct schema place_schema = SCHEMA(struct place_record,
    FIELD(struct place_record, directory),
    FIELD(struct place_record, branch, .flags = WRITE_NULL));

static const struct schema rules_schema = SCHEMA(struct outer_rules,
    FIELD(struct outer_rules, global, .flags = WRITE_EMPTY),
    FIELD(struct outer_rules, above, .flags = WRITE_EMPTY));
/* clang-format on */

DEFINE_RELEASE(place_release, place_record, place_schema)

/* A record's id is the hash of its text. */
static int save(struct store *store, const struct schema *schema, const void *record,
                struct id *out)
{
    AUTO_JSON json_t *value = schema_encode(schema, record, 0);
    AUTO_BUF struct buf text = {0}, batch = {0};
    TRY(json_encode(value, &text));
    *out = id_of_number(XXH3_64bits(text.data, text.length));
    if (TRY(catalog_has(store, KEY_ORIGIN_METADATA(*out))))
        return 0;
    return catalog_save(&batch, KEY_ORIGIN_METADATA(*out), schema, record)
               ?: store_apply(store, &batch);
}

/* Leaves `out` empty if there is no such record. */
static int load(struct store *store, struct id id, const struct schema *schema, void *out)
{
    return ok_if_missing(id_is_set(id) ? catalog_load(store, KEY_ORIGIN_METADATA(id), schema, out)
                                       : 0);
}

/* Returns 1 with the top of the nearest working tree at or above a directory. */
static int find_repository(const char *directory, struct buf *top, struct git_location *out)
{
    TRY(buf_printf(top, "%s", directory));
    for (char *slash; top->length; buf_resize(top, slash ? (size_t)(slash - top->data) : 0)) {
        git_location_release(out);
        int found = gitlink_locate(top->data, out);
        if (found)
            return found;
        slash = strrchr(top->data, '/');
    }
    return 0;
}

/* Adds the rules of a file that stands in the directory `prefix`, as if it stood at the top. */
static int add_rules(const char *directory, const char *name, const char *prefix,
                     struct strings *out)
{
    AUTO_BUF struct buf text = {0}, literal = {0};
    AUTO_STRINGS struct strings rules = {0};
    TRY(repository_read(NULL, directory, name, &text));
    TRY(ignore_parse(&text, &rules));
    TRY(glob_add_literal(&literal, prefix));
    ARRAY_EACH (rule, &rules) {
        int negated = **rule == '!';
        const char *glob = *rule + negated, *slash = strchr(glob, '/');
        TRY(slash && slash[1] ? strings_printf(out, "%.*s/%s%s", negated, "!", buf_text(&literal),
                                               glob + (*glob == '/'))
                              : strings_add(out, *rule));
    }
    return 0;
}

int outer_rules_read_above(const char *directory, struct outer_rules *out)
{
    AUTO_GIT_LOCATION struct git_location git = {0};
    AUTO_BUF struct buf at = {0};
    if (!TRY(find_repository(directory, &at, &git)))
        return 0;
    TRY(add_rules(git.common.data, "info/exclude", "", &out->above));
    while (directory[at.length]) {
        const char *name = directory + at.length + 1;
        int length = (int)strcspn(name, "/");
        TRY(add_rules(at.data, ".gitignore", buf_text(&out->prefix), &out->above));
        TRY(buf_printf(&at, "/%.*s", length, name));
        TRY(buf_printf(&out->prefix, "%.*s", length, name));
        if (ignore_rules_name(&out->above, out->prefix.data, true)) {
            strings_free(&out->above);
            buf_free(&out->prefix);
            return 0;
        }
        TRY(buf_printf(&out->prefix, "/"));
    }
    return buf_printf(&out->repository, "%s", git.own.data);
}

bool outer_rules_equal(const struct outer_rules *a, const struct outer_rules *b)
{
    return schema_equal(&rules_schema, a, b);
}

int outer_rules_save(struct store *store, const struct outer_rules *outer, struct id *out)
{
    *out = (struct id){""};
    return outer->global.count || outer->above.count ? save(store, &rules_schema, outer, out) : 0;
}

int outer_rules_load(struct store *store, struct id id, const struct outer_rules *present,
                     struct outer_rules *out)
{
    TRY(load(store, id, &rules_schema, out));
    TRY(buf_printf(&out->prefix, "%s", buf_text(&present->prefix)));
    return buf_printf(&out->repository, "%s", buf_text(&present->repository));
}

/* Returns 1 if the branch is known. Only git reads a reftable. */
static int read_branch(struct head_reader reader, const char *path, const struct buf *repository,
                       struct buf *out)
{
    if (!repository->length)
        return 0;
    TRY(repository_branch(NULL, repository->data, out));
    if (strcmp(buf_text(out), REFTABLE_HEAD) != 0)
        return 1;
    buf_resize(out, 0);
    return reader.read(reader.environment, path, out);
}

/* A device's number may change with each boot, and an inode's is soon used again. */
int origin_place_save(struct store *store, struct head_reader reader, const char *path,
                      struct id *out)
{
    AUTO(outer_rules_release) struct outer_rules outer = {0};
    AUTO_BUF struct buf branch = {0};
    struct statx status = {0};
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status) < 0)
        return last_error();
    TRY(outer_rules_read_above(path, &outer));
    int known = TRY(read_branch(reader, path, &outer.repository, &branch));
    struct phrase directory =
        phrase("%llu %lld.%09u", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    return save(store, &place_schema,
                &(struct place_record){directory.text, known ? branch.data ?: "" : NULL}, out);
}

int origin_place_differs(struct store *store, const struct snapshot *one,
                         const struct snapshot *other)
{
    AUTO(place_release) struct place_record first = {0}, second = {0};
    TRY(load(store, one->place, &place_schema, &first));
    TRY(load(store, other->place, &place_schema, &second));
    return first.directory && second.directory && strcmp(first.directory, second.directory) != 0;
}

int origin_branch(struct store *store, const struct snapshot *snapshot, const struct tree *files,
                  struct buf *out)
{
    AUTO_BUF struct buf repository = {0};
    AUTO(place_release) struct place_record place = {0};
    int found = repository_find(files, "", &repository);
    TRY(found <= 0 ? found : repository_branch(files, repository.data, out));
    if (found && strcmp(buf_text(out), REFTABLE_HEAD) != 0)
        return 1;
    buf_resize(out, 0);
    TRY(load(store, snapshot->place, &place_schema, &place));
    return place.branch ? buf_printf(out, "%s", place.branch) ?: 1 : 0;
}
