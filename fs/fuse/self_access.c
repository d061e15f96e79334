/*
 * The daemon's one way to make system calls on its own mount.
 *
 * A thread that waits for a FUSE answer cannot be killed. If it shared the descriptor table, then
 * after a SIGKILL it would keep the connection open, and wait forever for threads that are gone. So
 * these calls are made by the self-access thread, which has a table of its own with none of the
 * daemon's descriptors.
 *
 * The handlers recognize that thread by its id, and let it change nothing.
 */
#include "fs/base/channel.h"
#include "fs/base/directory.h"
#include "fs/base/mount_table.h"
#include "fs/fuse/internal.h"
#include "fs/fuse/private_mount.h"
#include "fs/tree/path.h"

#include <linux/openat2.h>
#include <sys/vfs.h>

struct isolation {
    int kept;
    int (*work)(void *context);
    void *context;
    int result;
};

static void *isolated_main(void *argument)
{
    struct isolation *isolation = argument;
    isolation->result =
        close_others(STDERR_FILENO, isolation->kept) ?: isolation->work(isolation->context);
    return NULL;
}

int isolate(int kept, int (*work)(void *context), void *context)
{
    ASSERT(may_take(LOCK_MOUNT_READER));
    struct isolation isolation = {kept, work, context, 0};
    pthread_t thread;
    TRY(-pthread_create(&thread, NULL, isolated_main, &isolation));
    pthread_join(thread, NULL);
    return isolation.result;
}

struct task {
    struct mount *mount;
    int (*enter)(void *task);
    self_access_work *work;
    void *context;
};

bool is_self_access(fuse_req_t request)
{
    const struct mount *mount = fuse_req_userdata(request);
    pid_t self_thread = mount->self_thread;
    return self_thread && fuse_req_ctx(request)->pid == self_thread;
}

static int open_root(const struct mount *mount)
{
    return open(mount_is_private(mount) ? PRIVATE_MOUNT_PATH : mount->path,
                O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int enter_and_read(void *context)
{
    const struct task *task = context;
    AUTO_CLOSE int root = open_root(task->mount);
    return root < 0 ? -ESTALE : task->work(task->mount, root, task->context);
}

/* On another mount, or if the handlers did not recognize the thread, its calls would be real. */
static int enter_and_work(void *context)
{
    const struct task *task = context;
    struct mount *mount = task->mount;
    mount->self_thread = gettid();
    mount->self_thread_recognised = false;
    AUTO_CLOSE int root = open_root(mount);
    struct statfs unused;
    if (root < 0 || fstatfs(root, &unused) < 0 || !mount->self_thread_recognised)
        return -ESTALE;
    return task->work(mount, root, task->context);
}

static int visit_and_work(void *context)
{
    const struct task *task = context;
    return private_mount_visit(task->mount->namespace, task->enter, context);
}

static int run_task(struct task task)
{
    return isolate(task.mount->namespace,
                   mount_is_private(task.mount) ? visit_and_work : task.enter, &task);
}

int self_access_read(struct mount *mount, self_access_work *work, void *context)
{
    return run_task((struct task){mount, enter_and_read, work, context});
}

int self_access_run(struct mount *mount, self_access_work *work, void *context)
{
    int r = run_task((struct task){mount, enter_and_work, work, context});
    mount->self_thread = 0;
    return r;
}

/* A process in the workspace may have swapped any component for a symlink or a mount. */
int self_open_name(int directory, const char *path, int flags)
{
    return open_resolving(directory, path, flags | O_NOFOLLOW,
                          RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

int self_open(struct mount *mount, int root, file_id id, int flags)
{
    if (area_of(id) == AREA_LIMBO)
        return -ENOENT;
    AUTO_BUF struct buf path = {0};
    AUTO_TREE struct tree view;
    {
        LOCKED_TREE(tree, mount->volume);
        tree_clone(tree, &view);
        TRY(frame_area_path(&mount->frame, tree, area_of(id), &path));
    }
    TRY(path_of(&view, id, &path));
    return self_open_name(root, path.data, flags);
}
