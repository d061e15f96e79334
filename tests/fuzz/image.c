/*
 * An input's first byte says what the rest is: a layer, an archive, manifests, or stored settings.
 */
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/image/layer.h"
#include "fs/image/setup.h"
#include "fs/image/unpack.h"
#include "fs/image/user.h"
#include "tests/fuzz/fuzz.h"

#include <archive_entry.h>
#include <fcntl.h>
#include <openssl/sha.h>

#define MAX_SIZE (1 * MIB)
#define MAX_BLOBS 8

enum kind {
    LAYER,
    ARCHIVE,
    MANIFESTS, /* texts between NULs, in which $ is the digest of the one before; then the index */
    SETTINGS,
    KINDS
};

struct trial {
    struct volume *volume;
    int directory; /* "image", in the store */
    struct buf path;
    struct image_config config;
    struct progress progress;
    struct error error;
};

static void trial_release(struct trial *trial)
{
    volume_close(trial->volume);
    close_fd(&trial->directory);
    buf_free(&trial->path);
    image_config_release(&trial->config);
}

static void save(const struct trial *trial, const char *name, const struct buf *content)
{
    AUTO_CLOSE int fd =
        openat(trial->directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    MUST(fd < 0 ? last_error() : write_all(fd, content->data, content->length));
}

/* The second time, the layer meets itself as a lower one. */
static int try_layer(struct trial *trial, const struct buf *input)
{
    save(trial, "layer", input);
    AUTO_CLOSE int fd = openat(trial->directory, "layer", O_RDONLY | O_CLOEXEC);
    struct unpack_context unpack_context = {budget_for(0, MAX_SIZE), &trial->progress,
                                            &trial->error};
    for (int pass = 0; pass < 2; pass++) {
        AUTO(stream_closep) struct stream *stream = NULL;
        TRY(stream_open(&unpack_context, (struct span){fd, 0, input->length}, "layer", NULL, true,
                        &stream));
        TRY(layer_apply(trial->volume, &unpack_context, stream, "layer"));
    }
    return 0;
}

static int unpack(struct trial *trial, enum image_format format, const char *tag)
{
    struct unpack_request request = {format, trial->path.data, tag, "/dev/shm",
                                     .max_size = MAX_SIZE};
    return image_unpack(trial->volume, &request, &trial->config, &trial->progress, &trial->error);
}

static int try_archive(struct trial *trial, const struct buf *input)
{
    save(trial, "archive", input);
    MUST(buf_printf(&trial->path, "/archive"));
    return unpack(trial, IMAGE_DOCKER_ARCHIVE, NULL);
}

static void save_blob(const struct trial *trial, const struct buf *content, struct buf *digest)
{
    AUTO_BUF struct buf name = {0};
    uint8_t sum[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)buf_text(content), content->length, sum);
    MUST(buf_printf(&name, "blobs/sha256/"));
    for (size_t i = 0; i < sizeof(sum); i++)
        MUST(buf_printf(&name, "%02x", sum[i]));
    save(trial, name.data, content);
    buf_resize(digest, 0);
    MUST(buf_printf(digest, "sha256:%s", strrchr(name.data, '/') + 1));
}

static int try_manifests(struct trial *trial, const struct buf *input)
{
    AUTO_BUF struct buf text = {0}, digest = {0};
    unsigned blobs = 0;
    for (const char *byte = buf_text(input); byte < buf_text(input) + input->length; byte++) {
        if (*byte) {
            MUST(*byte == '$' ? buf_printf(&text, "%s", buf_text(&digest))
                              : buf_add(&text, byte, 1));
        } else if (blobs++ < MAX_BLOBS) {
            save_blob(trial, &text, &digest);
            buf_resize(&text, 0);
        }
    }
    save(trial, "index.json", &text);
    return unpack(trial, IMAGE_OCI, input->length % 4 ? NULL : "app");
}

static void try_settings(const struct buf *input)
{
    AUTO_IMAGE_CONFIG struct image_config config = {0};
    if (image_config_decode(input, &config) == 0)
        CHECK(image_locate(&config, config.project.data + 1).area == AREA_PROJECT);
}

/* What an import accepts, a run must be able to read. */
static void set_up(struct trial *trial)
{
    LOCKED_TREE(tree, trial->volume);
    if (image_setup(tree, &(struct image_setup_options){0}, &trial->config, &trial->error) < 0)
        return;
    AUTO_IMAGE_CONFIG struct image_config loaded = {0};
    struct inode point;
    MUST(image_config_load(tree, &loaded, &trial->error));
    MUST(path_lookup(tree, (struct tree_path){AREA_ROOT, loaded.project.data + 1}, &point));
    CHECK(S_ISDIR(point.mode) && point.size == 0);
    AUTO_IMAGE_USER struct image_user image_user = {0};
    image_user_find(tree, "app:staff", &image_user, &trial->error);
}

static void trial_open(struct trial *trial)
{
    struct daemon *daemon = scratch_daemon();
    AUTO_BUF struct buf blobs = {0};
    MUST(buf_printf(&trial->path, "%s/image", daemon->path));
    MUST(buf_printf(&blobs, "%s/blobs/sha256", trial->path.data));
    MUST(make_directories(blobs.data, 0700));
    trial->directory = open(trial->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    MUST(volume_open(daemon->engine, NULL, &trial->volume));
    LOCKED_TREE(tree, trial->volume);
    MUST(inode_make_root(tree, AREA_ROOT, 0755));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int (*const attempts[])(struct trial *, const struct buf *) = {
        [LAYER] = try_layer, [ARCHIVE] = try_archive, [MANIFESTS] = try_manifests};
    AUTO_BUF struct buf input = {0};
    AUTO(trial_release) struct trial trial = {.directory = -1};
    trial_open(&trial);
    if (size == 0)
        return 0;
    MUST(buf_add(&input, data + 1, size - 1));
    if (data[0] % KINDS == SETTINGS)
        try_settings(&input);
    else if (attempts[data[0] % KINDS](&trial, &input) == 0)
        set_up(&trial);
    else
        CHECK(*trial.error.message);
    return 0;
}

struct member {
    const char *name;
    char type; /* as `ls -l` has it, or h for a hard link */
    const char *text;
};

static void add_tar_seed(enum kind kind, const struct member *members)
{
    char bytes[16384] = {(char)kind};
    size_t used = 0;
    struct archive *tar = archive_write_new();
    archive_write_set_format_pax_restricted(tar);
    archive_write_set_bytes_in_last_block(tar, 1);
    CHECK(archive_write_open_memory(tar, bytes + 1, sizeof(bytes) - 1, &used) == ARCHIVE_OK);
    for (; members->name; members++) {
        struct archive_entry *entry = archive_entry_new();
        char type = members->type;
        size_t size = type == '-' ? strlen(members->text) : 0;
        archive_entry_set_pathname(entry, members->name);
        archive_entry_set_mode(entry, (type == 'd'   ? S_IFDIR
                                       : type == 'l' ? S_IFLNK
                                                     : S_IFREG) |
                                          0755);
        archive_entry_set_size(entry, (la_int64_t)size);
        if (type == 'l' || type == 'h')
            (type == 'l' ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry,
                                                                                   members->text);
        CHECK(archive_write_header(tar, entry) == ARCHIVE_OK);
        archive_write_data(tar, members->text, size);
        archive_entry_free(entry);
    }
    archive_write_free(tar);
    add_seed(bytes, used + 1);
}

#define EMPTY_DIGEST "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define CONFIG                                                                                 \
    "{\"os\":\"linux\",\"rootfs\":{\"diff_ids\":[\"" EMPTY_DIGEST "\"]},\"config\":{\"Env\":[" \
    "\"HOME=/h\"],\"User\":\"1:2\",\"WorkingDir\":\"/w\"}}"

void make_seeds(void)
{
    static const char manifests[] =
        "\2\0" CONFIG "\0{\"config\":{\"digest\":\"$\"},\"layers\":[{\"digest\":\"" EMPTY_DIGEST
        "\"}]}\0{\"manifests\":[{\"digest\":\"$\",\"platform\":{\"os\":\"linux\"}}]}\0"
        "{\"manifests\":[{\"digest\":\"$\",\"annotations\":{\"org.opencontainers.image.ref.name\":"
        "\"x/app:latest\"}}]}";
    static const char settings[] = "\3project=/p\0home=/h\0user=app\0workdir=/w\0env=A=b\0";
    add_seed(manifests, sizeof(manifests) - 1);
    add_seed(settings, sizeof(settings) - 1);
    add_tar_seed(LAYER, (struct member[]){{"etc/passwd", '-', "root:x:0:0::/l:\napp:x:1:2::/h:\n"},
                                          {"etc/group", '-', "staff:x:50:\n"},
                                          {"d/.wh..wh..opq", '-', ""},
                                          {"d", 'd', ""},
                                          {"l", 'l', "/d/../d"},
                                          {"l/a", 'h', "etc/group"},
                                          {"workspace/.wh.a", '-', ""},
                                          {"workspace/a", 'h', "d/a"},
                                          {0}});
    add_tar_seed(
        ARCHIVE,
        (struct member[]){
            {"config", '-', CONFIG},
            {"empty", '-', ""},
            {"a/layer.tar", 'l', "../empty"},
            {"manifest.json", '-',
             "[{\"Config\":\"config\",\"RepoTags\":[\"a:1\"],\"Layers\":[\"a/layer.tar\"]}]"},
            {0}});
}
