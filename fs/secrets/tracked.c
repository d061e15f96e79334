#include "fs/secrets/tracked.h"

#include "fs/merge/repository.h"
#include "fs/text/blob_id.h"

enum {
    MODE_SIZE = 4 /* which comes before the object in an entry's identity */
};

void tracked_release(struct tracked *tracked)
{
    map_free(&tracked->read);
    map_free(&tracked->objects);
}

struct reading {
    struct tracked *tracked;
    struct buf *path; /* of the working tree */
};

static int note_entry(void *context, const struct index_entry *entry)
{
    const struct reading *reading = context;
    struct buf *path = reading->path;
    size_t length = path->length;
    TRY(path_join(path, entry->path));
    uint64_t key = path_hash_prefix(path->data, path->length);
    buf_resize(path, length);
    return map_set(&reading->tracked->objects, key, get_le64(entry->identity + MODE_SIZE) | 1);
}

static int read_index(struct tracked *tracked, const char *path, size_t length)
{
    AUTO_BUF struct buf worktree = {0}, repository = {0};
    if (map_get(&tracked->read, path_hash_prefix(path, length)))
        return 0;
    TRY(map_set(&tracked->read, path_hash_prefix(path, length), 1));
    TRY(buf_printf(&worktree, "%.*s", (int)length, path));
    if (!TRY(repository_find(tracked->tree, buf_text(&worktree), &repository)))
        return 0;
    return repository_each_indexed(tracked->tree, repository.data, note_entry,
                                   &(struct reading){tracked, &worktree});
}

static int is_object(uint64_t object, const struct buf *content)
{
    const struct spool borrowed = {.fd = -1, .latest = *content};
    AUTO_TEXT struct text text = text_of_spool(&borrowed, 0);
    const EVP_MD *algorithms[] = {EVP_sha1(), EVP_sha256()};
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        uint8_t name[EVP_MAX_MD_SIZE];
        TRY(blob_hash(&text, algorithms[i], name));
        if ((get_le64(name) | 1) == object)
            return 1;
    }
    return 0;
}

/* git may have checked it out with other line endings. */
static int is_object_with_lf(uint64_t object, const struct buf *content)
{
    AUTO_BUF struct buf text = {0};
    const char *at = buf_text(content), *end = at + content->length;
    for (const char *ending; (ending = memmem(at, (size_t)(end - at), "\r\n", 2)); at = ending + 1)
        TRY(buf_add(&text, at, (size_t)(ending - at)));
    return buf_add(&text, at, (size_t)(end - at)) ?: is_object(object, &text);
}

int tracked_has(struct tracked *tracked, const char *path, const struct buf *content)
{
    uint64_t key = path_hash(path);
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/'))
        TRY(read_index(tracked, path, (size_t)(slash - path)));
    uint64_t object = map_get(&tracked->objects, key);
    if (!object || !content)
        return object != 0;
    return is_object(object, content) ?: is_object_with_lf(object, content);
}
