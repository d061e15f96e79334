/*
 * The daemon's one way to make system calls on its own mount.
 *
 * A thread that waits for a FUSE answer cannot be killed. If it shared the descriptor table, then
 * after a SIGKILL it would keep the connection open, and wait forever for threads that are gone.
 * So a visitor is a thread with a table of its own, which holds nothing of the daemon's.
 *
 * The handlers know a visitor by its thread id, and let it change nothing.
 */
#include "fs/fuse/internal.h"
#include "fs/tree/path.h"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

struct errand {
    struct mount *mount;
    visit_work *work;
    void *context;
    int result;
};

bool is_visitor(fuse_req_t request)
{
    const struct mount *mount = fuse_req_userdata(request);
    pid_t visitor = mount->visitor;
    return visitor && fuse_req_ctx(request)->pid == visitor;
}

/* Anywhere else, or unrecognised, a visitor's calls would be real. */
static int enter_and_work(struct errand *errand)
{
    struct mount *mount = errand->mount;
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return last_error();
    AUTO_CLOSE int root = open(mount->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statfs unused;
    mount->visitor_recognised = false;
    if (root < 0 || fstatfs(root, &unused) < 0 || !mount->visitor_recognised)
        return -ESTALE;
    return errand->work(mount, root, errand->context);
}

static void *visitor_main(void *argument)
{
    struct errand *errand = argument;
    errand->mount->visitor = gettid();
    errand->result = enter_and_work(errand);
    errand->mount->visitor = 0;
    return NULL;
}

int visit(struct mount *mount, visit_work *work, void *context)
{
    struct errand errand = {mount, work, context, 0};
    pthread_t thread;
    TRY(-pthread_create(&thread, NULL, visitor_main, &errand));
    pthread_join(thread, NULL);
    return errand.result;
}

/* A process in the workspace may have swapped any component for a symlink or a mount. */
int visit_open_name(int directory, const char *path, int flags)
{
    struct open_how how = {.flags = (uint64_t)(flags | O_NOFOLLOW | O_CLOEXEC),
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    int fd = (int)syscall(SYS_openat2, directory, *path ? path : ".", &how, sizeof(how));
    return fd < 0 ? last_error() : fd;
}

int visit_open(struct mount *mount, int root, file_id id, int flags)
{
    if (area_of(id) == AREA_LIMBO)
        return -ENOENT;
    AUTO_BUF struct buf path = {0};
    if (area_of(id) != AREA_PROJECT) {
        char name[AREA_NAME_SIZE];
        area_name(area_of(id), name);
        TRY(path_join(&path, name));
    }
    AUTO_TREE struct tree view;
    volume_view(mount->volume, &view);
    TRY(path_of(&view, id, &path));
    return visit_open_name(root, path.data, flags);
}
