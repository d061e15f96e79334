#include "tests/fuzz/fuzz.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "snapd/catalog/run_record.h"
#include "snapd/files/files.h"
#include "snapd/import/import.h"
#include "snapd/service/lifetime.h"
#include "snapd/workspace/create.h"
#include "snapd/workspace/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    USES_PER_STORE = 500 /* an input adds well under 1 MiB */
};

static struct {
    char *directory;
    unsigned uses;
    struct store *store;
    struct daemon *daemon;
    struct buf catalog; /* as it was when the store was new */
} scratch;

void fail_at(const char *file, int line, const char *what, const char *why)
{
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, what, why);
    abort();
}

void add_seed(const void *bytes, size_t length)
{
    static unsigned count;
    AUTO_BUF struct buf path = {0};
    MUST(buf_printf(&path, "%s/seed-%u", getenv("SNAPFS_SEEDS"), count++));
    AUTO_CLOSE int fd = open(path.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    MUST(fd < 0 ? last_error() : write_all(fd, bytes, length));
}

static void remove_scratch(void)
{
    daemon_close(STEAL(scratch.daemon));
    store_close(STEAL(scratch.store));
    buf_free(&scratch.catalog);
    if (scratch.directory)
        MUST(remove_tree(AT_FDCWD, scratch.directory));
    free(STEAL(scratch.directory));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    atexit(remove_scratch);
    if (getenv("SNAPFS_SEEDS"))
        make_seeds();
    return 0;
}

static void renew_scratch(void)
{
    remove_scratch();
    AUTO_BUF struct buf path = {0};
    MUST(buf_printf(&path, "%s/snapfs-fuzz-XXXXXX", getenv("TMPDIR") ?: "/dev/shm"));
    CHECK(mkdtemp(path.data));
    scratch.directory = realpath(path.data, NULL);
    CHECK(scratch.directory);
    scratch.uses = 0;
}

static void make_directory(const char *name, struct buf *path)
{
    MUST(buf_printf(path, "%s/%s", scratch.directory, name));
    MUST(make_directories(path->data, 0700));
}

struct store *scratch_store(void)
{
    if (!scratch.store || ++scratch.uses == USES_PER_STORE) {
        renew_scratch();
        MUST(store_open(scratch.directory, &scratch.store, &(struct error){0}));
    }
    return scratch.store;
}

static int ignore_progress(void *context, const struct progress *progress)
{
    (void)context;
    (void)progress;
    return 0;
}

static void import_project(const struct caller *caller)
{
    AUTO_BUF struct buf path = {0}, link = {0};
    make_directory("project", &path);
    MUST(buf_printf(&link, "%s/link", path.data));
    CHECK(symlink("d/b", link.data) == 0);
    AUTO_JSON json_t *result = NULL;
    MUST(import_workspace(
        caller,
        &(struct init_request){.directory = path.data, .name = "ws", .excludes = (char *[]){NULL}},
        &(struct progress){.report = ignore_progress}, &result));
}

static int give_once(void *context, struct buf *piece)
{
    const char **text = context;
    buf_resize(piece, 0);
    return *text ? buf_printf(piece, "%s", STEAL(*text)) : 0;
}

static void put_and_label(const struct caller *caller, const char *path, const char *label)
{
    MUST(files_put(caller,
                   &(struct put_request){"ws", path, NULL, give_once, &(const char *){label}},
                   &(struct put_result){0}));
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    MUST(workspace_open(caller, "ws", &workspace));
    MUST(snapshot_create(workspace, &(struct snapshot_request){.label = label}, caller->error));
}

/* A real run needs a mount and a sandbox, so this has only the fields that refs read. */
static void record_run(const struct caller *caller)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    MUST(workspace_open(caller, "ws", &workspace));
    const struct workspace_record *record = &workspace->record;
    AUTO_BUF struct buf batch = {0};
    MUST(run_record_put(&batch,
                        &(struct run_record){1, .workspace = record->id, .before = record->base,
                                             .after = record->current}));
    MUST(store_apply(caller->daemon->store, &batch));
}

static void prepare(struct daemon *daemon)
{
    struct caller caller = {.daemon = daemon,
                            .environment = (char *[]){"HOME=/home/user", "USER=user", NULL},
                            .error = &(struct error){0}};
    import_project(&caller);
    put_and_label(&caller, "a", "v1");
    put_and_label(&caller, "d/b", "v2");
    record_run(&caller);
    AUTO_STRINGS struct strings names = {0};
    MUST(strings_add(&names, "fix-1"));
    MUST(create_forks(&caller, "ws@v1", &names, &(struct id){""}));
}

static int add_entry(void *batch, const struct change *entry)
{
    return batch_put(batch, entry->key, entry->value, entry->length);
}

static bool catalog_is_unchanged(void)
{
    AUTO_BUF struct buf catalog = {0};
    MUST(store_scan(scratch.daemon->store, "", add_entry, &catalog));
    return buf_equal(&catalog, &scratch.catalog);
}

struct daemon *scratch_daemon(void)
{
    if (scratch.daemon && ++scratch.uses < USES_PER_STORE && catalog_is_unchanged())
        return scratch.daemon;
    renew_scratch();
    AUTO_BUF struct buf path = {0};
    make_directory("store", &path);
    MUST(daemon_open(path.data, &scratch.daemon, &(struct error){0}));
    prepare(scratch.daemon);
    MUST(store_scan(scratch.daemon->store, "", add_entry, &scratch.catalog));
    return scratch.daemon;
}
