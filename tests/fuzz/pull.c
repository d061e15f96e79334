/*
 * An input that starts with a brace is a description, a NUL, and a node. They are given the hashes
 * that no fuzzer could find: $T in the description stands for the node's, and $P for its pack's.
 * Any other input is a whole bundle.
 */
#include "tests/fuzz/fuzz.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/store/record.h"
#include "fs/tree/check.h"
#include "fs/tree/file.h"
#include "snapd/remote/pack.h"
#include "snapd/remote/pull.h"
#include "snapd/remote/push.h"
#include "snapd/runs/run_report.h"
#include "snapd/workspace/refs.h"

#include <fcntl.h>

#define CONTENT "hello"
#define TREE "{\"project\":\"$T\",\"next\":9}"

static const char *const descriptions[] = {
    "{\"version\":1,\"path\":\"/p\",\"packs\":[\"$P\"],\"ancestors\":[\"$T\"],\"snapshot\":" TREE
    ",\"config\":{\"env\":[\"A\",\"B=1\"],\"ro\":[\"/\"],\"net\":\"host\",\"memory\":\"1G\"}}",
    "{\"version\":1,\"packs\":[\"$P\"],\"snapshot\":{\"project\":\"$T\",\"home\":\"$T\","
    "\"tmp\":\"$T\",\"next\":9},\"path\":\"/p\"}",
    "{\"version\":1,\"path\":\"/tmp/p\",\"packs\":[\"$P\"],\"snapshot\":" TREE ",\"before\":" TREE
    ",\"logs\":" TREE ",\"run\":{\"command\":[\"true\"],\"cwd\":\"/\",\"reason\":\"exit\","
    "\"exit\":0,\"environment\":[\"HOME=/tmp/h\"],\"limits\":{\"output\":4},\"hashes\":[\"a\"],"
    "\"network\":[{\"host\":\"h\",\"port\":1}],\"recording\":{\"uncontrolled\":[\"spin\"]},"
    "\"options\":{\"allow\":[\"h\"],\"secret\":[\"S\"],\"publish\":[\"1\"],\"pids\":0}}}",
};

static struct phrase beside_store(const struct daemon *daemon, const char *name)
{
    return phrase("%s-%s", daemon->path, name);
}

static void write_file(struct phrase path, const void *bytes, size_t length)
{
    AUTO_CLOSE int fd = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CHECK(fd >= 0);
    MUST(write_all(fd, bytes, length));
}

static size_t make_leaf(struct daemon *daemon, char *out)
{
    AUTO_TREE struct tree tree;
    tree_open(engine_pool(daemon->engine), NULL, &tree);
    struct inode made;
    struct tree_state state;
    struct new_file file = own_file(&tree, S_IFREG | 0644);
    MUST(inode_make_root(&tree, AREA_PROJECT, 0755));
    MUST(path_make_directories(&tree, (struct tree_path){AREA_PROJECT, "d/e"}, &made));
    MUST(name_create(&tree, (struct place){area_root(AREA_PROJECT), "out"}, &file, &made));
    MUST(file_write(&tree, made.id, 0, CONTENT, strlen(CONTENT)));
    MUST(tree_seal(&tree, &state));
    return (size_t)MUST(
        store_get(daemon->store, OBJECT_NODE, &state.roots[AREA_PROJECT], out, NODE_SIZE));
}

static struct hash hash_of(enum object_type type, const void *bytes, size_t length)
{
    struct hash name;
    MUST(object_name(type, bytes, length, &name));
    return name;
}

static struct hash add_object(enum object_type type, const void *bytes, size_t length,
                              struct buf *pack, struct buf *index)
{
    struct hash name = hash_of(type, bytes, length);
    AUTO_CODEC struct codec *codec = codec_take();
    CHECK(codec);
    MUST(record_encode(codec, type, &name, bytes, length));
    uint32_t size = htole32((uint32_t)codec->bytes.length);
    MUST(buf_add(pack, codec->bytes.data, codec->bytes.length));
    MUST(buf_add(index, &name, sizeof(name)) ?: buf_add(index, &size, sizeof(size)));
    return name;
}

static void write_directory(const char *top, const char *input, size_t size)
{
    size_t length = strnlen(input, size), skipped = min_u64(length + 1, size);
    AUTO_BUF struct buf pack = {0}, index = {0}, text = {0}, name = {0};
    add_object(OBJECT_DATA, CONTENT, strlen(CONTENT), &pack, &index);
    struct hash node = add_object(OBJECT_NODE, input + skipped, min_u64(size - skipped, OBJECT_MAX),
                                  &pack, &index),
                id = hash_of(OBJECT_DATA, index.data, index.length);
    for (size_t at = 0; at < length; at++)
        MUST(input[at] == '$' && at + 1 < length
                 ? buf_printf(&text, "%s", hash_text(input[++at] == 'T' ? &node : &id).text)
                 : buf_add(&text, input + at, 1));
    struct hash checksum = hash_of(OBJECT_DATA, text.data, text.length);
    MUST(buf_printf(&name, "%s\n%s", hash_text(&checksum).text, text.data));
    MUST(make_directories(phrase("%s/" PACKS_FOLDER, top).text, 0700));
    MUST(make_directories(phrase("%s/" NAMES_FOLDER, top).text, 0700));
    write_file(phrase("%s/%s", top, pack_key(&id, PACK_SUFFIX).text), pack.data, pack.length);
    write_file(phrase("%s/%s", top, pack_key(&id, INDEX_SUFFIX).text), index.data, index.length);
    write_file(phrase("%s/" NAMES_FOLDER "x", top), name.data, name.length);
}

static void check_no_rights(const json_t *options)
{
    static const char *const rights[] = {"ro", "net", "allow", "publish", "secret"};
    for (size_t i = 0; i < COUNT_OF(rights); i++)
        CHECK(!json_object_get(options, rights[i]));
}

static int note_damage(void *context, struct tree_path where)
{
    (void)context;
    fail_at(__FILE__, __LINE__, "a pulled tree is damaged at", where.path);
}

static void check_outcome(const struct caller *caller, const json_t *result)
{
    AUTO_REF struct opened_ref opened = {0};
    struct tree_state state;
    MUST(ref_open(caller, "x@base", &opened));
    MUST(tree_seal(&opened.tree, &state));
    AUTO_CHECKER struct checker checker = {.pool = opened.tree.pool};
    CHECK(check_state(&checker, &state, note_damage, NULL) == 0);
    CHECK(!opened.record.origin);
    AUTO_JSON json_t *config =
        schema_encode(&run_options_schema, config_options(opened.record.config), 0);
    check_no_rights(config);
    if (!json_text(result, "run"))
        return;
    AUTO_JSON json_t *report = NULL;
    MUST(run_report(caller->daemon, strtoll(json_text(result, "run") + 1, NULL, 10),
                    REPORT_OUTPUT | REPORT_CHANGES, &report));
    check_no_rights(json_object_get(report, "options"));
    CHECK(json_flag(json_object_get(report, "options"), "pulled"));
}

static int try_pull(const char *data, size_t size)
{
    struct caller caller = {.daemon = scratch_daemon(), .error = &(struct error){0}};
    bool is_bundle = size == 0 || *data != '{';
    struct phrase path = beside_store(caller.daemon, is_bundle ? "input.snapfs" : "remote");
    if (is_bundle)
        write_file(path, data, size);
    else
        write_directory(path.text, data, size);
    AUTO_REMOTE struct remote remote = {.address = path.text};
    AUTO_JSON json_t *result = NULL;
    TRY(pull(&caller, &remote, &(struct pull_request){.workspace = "x"}, &result));
    check_outcome(&caller, result);
    return 0;
}

static void add_good_seed(const struct buf *seed)
{
    MUST(try_pull(seed->data, seed->length));
    add_seed(seed->data, seed->length);
}

void make_seeds(void)
{
    char leaf[NODE_SIZE];
    size_t length = make_leaf(scratch_daemon(), leaf);
    for (size_t i = 0; i < COUNT_OF(descriptions); i++) {
        AUTO_BUF struct buf seed = {0};
        MUST(buf_add(&seed, descriptions[i], strlen(descriptions[i]) + 1));
        MUST(buf_add(&seed, leaf, length));
        add_good_seed(&seed);
    }
    struct daemon *daemon = scratch_daemon();
    struct phrase path = beside_store(daemon, "seed.snapfs");
    AUTO_REMOTE struct remote remote = {.address = path.text, .writing = true};
    AUTO_JSON json_t *result = NULL;
    AUTO_BUF struct buf bundle = {0};
    MUST(push(&(struct caller){.daemon = daemon, .error = &(struct error){0}}, &remote,
              &(struct push_request){.source = "ws@v2", .name = "x"}, &result));
    MUST(read_file(AT_FDCWD, path.text, &bundle));
    add_good_seed(&bundle);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_pull((const char *)data, size);
    return 0;
}
