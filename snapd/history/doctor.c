#include "snapd/history/doctor.h"

#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/fuse/mount.h"
#include "fs/tree/inode.h"
#include "snapd/sandbox/sandbox.h"

#define LOW_SPACE (64 * MIB)

/* A check leaves its finding in the error's message, whether it passes or not. */
static int check_store(struct history *history, struct error *finding)
{
    struct statvfs space;
    TRY(store_statvfs(history->store, &space));
    uint64_t available = (uint64_t)space.f_bavail * space.f_frsize;
    error_format(finding, 0, "%s, with %llu MiB free", history->path,
                 (unsigned long long)(available / MIB));
    if (available >= LOW_SPACE)
        return store_sync(history->store);
    error_hint(finding, "free some space on that filesystem");
    return -ENOSPC;
}

static int mount_scratch(struct volume *volume, const char *path, struct error *finding)
{
    {
        LOCKED_TREE(tree, volume);
        TRY(inode_make_root(tree, AREA_PROJECT, 0700));
    }
    struct mount *mount;
    TRY(mount_start(volume, path, false, &mount, finding));
    return mount_stop(mount, true, finding);
}

static int check_fuse(struct history *history, struct error *finding)
{
    AUTO(volume_closep) struct volume *volume = NULL;
    AUTO_BUF struct buf path = {0};
    TRY(volume_open(history->engine, NULL, &volume));
    TRY(buf_printf(&path, "%s/mnt/.doctor-%s", history->path, id_random().text));
    TRY(make_directories(path.data, 0700));
    int r = mount_scratch(volume, path.data, finding);
    rmdir(path.data);
    return r ?: FAIL(finding, 0, "a test mount worked");
}

static int check_sandbox(struct history *history, struct error *finding)
{
    (void)history;
    struct sandbox_spec spec = {.argv = (char *[]){"/bin/true", NULL},
                                .env = (char *[]){NULL},
                                .directory = "/",
                                .user = "user",
                                .home = "/",
                                .timeout = 30 * SECOND};
    struct sandbox sandbox;
    struct outcome outcome;
    TRY(sandbox_start(&spec, &sandbox, finding));
    int r = sandbox_wait(&sandbox, &outcome, finding);
    sandbox_release(&sandbox);
    TRY(r);
    if (outcome.ending != ENDED_EXIT || outcome.code != 0)
        return FAIL(finding, -EIO, "/bin/true failed in a sandbox");
    return FAIL(finding, 0, "a test command ran");
}

int doctor_examine(struct history *history, json_t **out)
{
    static const struct {
        const char *name;
        int (*check)(struct history *history, struct error *finding);
    } checks[] = {{"store", check_store}, {"fuse", check_fuse}, {"sandbox", check_sandbox}};

    AUTO_JSON json_t *results = json_array();
    bool all_ok = true;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        struct error finding = {0};
        int r = checks[i].check(history, &finding);
        all_ok &= r == 0;
        TRY(json_push(results,
                      json_pack("{s:s, s:b, s:o, s:o}", "name", checks[i].name, "ok", r == 0,
                                "message",
                                json_bytes(*finding.message ? finding.message : error_text(r)),
                                "hint", json_bytes(finding.hint))));
    }
    *out = json_pack("{s:b, s:O}", "ok", all_ok, "checks", results);
    return 0;
}
