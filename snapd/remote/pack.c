#include "snapd/remote/pack.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/store/record.h"

#include <fcntl.h>
#include <sys/stat.h>

#define INDEX_LIMIT PACK_TARGET /* an entry is smaller than any record */
#define CACHE_FOLDER "indexes"
#define CACHE_SECONDS (7L * 86400)

enum {
    ENTRY_SIZE = HASH_SIZE + 4,
    CHECKSUM_SIZE = 8,
};

struct phrase pack_key(const struct hash *id, const char *suffix)
{
    return phrase(PACKS_FOLDER "%s%s", hash_text(id).text, suffix);
}

DECODER(decode_hash)
{
    const char *rest = hash_parse(json_string_value(json), value);
    return rest && !*rest ? 0 : -EBADMSG;
}

ENCODER(encode_hash)
{
    return json_string(hash_text(value).text);
}

const struct field_type hash_type = {decode_hash, .encode = encode_hash};

int pack_add(struct store *store, const struct object *object, struct buf *pack, struct buf *index)
{
    char bytes[OBJECT_MAX], size[ENTRY_SIZE - HASH_SIZE];
    enum object_type type = object_type_of(object);
    ssize_t length = TRY(store_get(store, type, &object->ref.name, bytes, sizeof(bytes)));
    AUTO_CODEC struct codec *codec = codec_take();
    TRY(codec ? record_encode(codec, type, &object->ref.name, bytes, (size_t)length) : -ENOMEM);
    memset(codec->bytes.data, 0, CHECKSUM_SIZE);
    put_le32(size, (uint32_t)codec->bytes.length);
    TRY(buf_add(pack, codec->bytes.data, codec->bytes.length));
    return buf_add(index, &object->ref.name, HASH_SIZE) ?: buf_add(index, size, sizeof(size));
}

/* The store names what it is given by its hash, so wrong bytes never pass for the right ones. */
int pack_extract(struct store *store, const struct object *object, const char *record)
{
    struct record header;
    TRY(record_parse(record, &header));
    if (header.type != object_type_of(object))
        return -EBADMSG;
    char bytes[OBJECT_MAX];
    struct hash name;
    AUTO_CODEC struct codec *codec = codec_take();
    TRY(codec ? buf_add(&codec->bytes, record, object->size) : -ENOMEM);
    TRY(record_decode(codec, &header, bytes));
    TRY(store_put(store, header.type, bytes, header.length, &name));
    return hash_equal(&name, &object->ref.name) ? 0 : -EBADMSG;
}

static uint32_t size_at(const struct buf *index, size_t at)
{
    return get_le32(index->data + at + HASH_SIZE);
}

uint64_t index_extent(const struct buf *index)
{
    uint64_t total = 0;
    for (size_t at = 0; at < index->length; at += ENTRY_SIZE)
        total += size_at(index, at);
    return total;
}

static int verify(const struct buf *index, const struct hash *id)
{
    struct hash found;
    TRY(object_name(OBJECT_DATA, buf_text(index), index->length, &found));
    if (!hash_equal(&found, id) || index->length % ENTRY_SIZE)
        return -EBADMSG;
    for (size_t at = 0; at < index->length; at += ENTRY_SIZE)
        if (size_at(index, at) < RECORD_HEADER || size_at(index, at) > RECORD_HEADER + OBJECT_MAX)
            return -EBADMSG;
    return index_extent(index) > UINT32_MAX ? -EBADMSG : 0;
}

static int open_cache(const struct daemon *daemon, bool make)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/" CACHE_FOLDER, daemon->path));
    TRY(make ? make_directories(path.data, 0700) : 0);
    return open(path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* A copy is verified when it is read, so one that is lost or torn costs only a request. */
void index_cache_put(const struct remote *remote, const struct hash *id, const struct buf *index)
{
    AUTO_CLOSE int cache = remote->kind->is_networked ? open_cache(remote->daemon, true) : -1;
    AUTO_CLOSE int fd = cache < 0 ? -1
                                  : openat(cache, hash_text(id).text,
                                           O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd >= 0)
        write_all(fd, index->data, index->length);
}

int index_fetch(struct remote *remote, const struct hash *id, struct buf *out, struct error *error)
{
    AUTO_CLOSE int cache = remote->kind->is_networked ? open_cache(remote->daemon, false) : -1;
    if (cache >= 0 && read_file(cache, hash_text(id).text, out) == 0 && verify(out, id) == 0)
        return 0;
    buf_resize(out, 0);
    int r = remote_get(remote, pack_key(id, INDEX_SUFFIX).text, (struct span){0, INDEX_LIMIT}, out,
                       error);
    TRY(r == -ENOENT ? -EBADMSG : r ?: verify(out, id));
    index_cache_put(remote, id, out);
    return 0;
}

void index_cache_trim(const struct daemon *daemon)
{
    AUTO_CLOSE int cache = open_cache(daemon, false);
    AUTO_STRINGS struct strings names = {0};
    if (cache >= 0)
        list_directory(cache, &names);
    struct stat status;
    ARRAY_EACH (name, &names)
        if (fstatat(cache, *name, &status, 0) == 0 &&
            labs(clock_now().tv_sec - status.st_mtime) > CACHE_SECONDS)
            unlinkat(cache, *name, 0);
}

size_t index_place(const struct buf *index, size_t number, const struct objects *objects)
{
    size_t placed = 0;
    uint32_t offset = 0;
    for (size_t at = 0; at < index->length; offset += size_at(index, at), at += ENTRY_SIZE) {
        struct object *object = objects_find(objects, (const struct hash *)(index->data + at));
        if (!object || object->pack)
            continue;
        object->pack = (uint32_t)number + 1;
        object->offset = offset;
        object->size = size_at(index, at);
        placed++;
    }
    return placed;
}
