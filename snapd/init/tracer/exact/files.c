/*
 * Calls on files, by the kind of file.
 *
 * - A call on a regular file ends within the turn. It sleeps for the filesystem, but for no task.
 * - The kernel wakes the writers of a full pipe in no fixed order, and the run's output is full at
 *   moments that do not repeat. So a write to it begins only when the one before has ended.
 * - What /proc and /sys say is logged, except for a process's own arguments, environment and
 *   memory, which hold secrets and repeat by themselves.
 */
#include "snapd/init/tracer/exact/exact.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* It asks no filesystem. The mode is 0 if there is no such file. */
static struct statx look_at(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) < 0)
        status = (struct statx){0};
    return status;
}

static uint64_t device_of(const struct statx *status)
{
    return makedev(status->stx_dev_major, status->stx_dev_minor);
}

void files_begin(struct exact *exact, const struct task *command)
{
    for (size_t fd = 0; fd < COUNT_OF(exact->standard_files); fd++) {
        struct statx status = look_at(task_file_path(command, fd).text);
        exact->standard_files[fd] = (struct file_identity){device_of(&status), status.stx_ino};
    }
}

static bool is_standard(const struct exact *exact, const struct statx *status, int fd)
{
    return status->stx_ino == exact->standard_files[fd].inode &&
           device_of(status) == exact->standard_files[fd].device;
}

static bool is_kernels_report(const struct exact *exact, const struct statx *status,
                              const char *path)
{
    char target[PATH_MAX];
    if (devices_is_workspace(exact->tracer, device_of(status)))
        return false;
    ssize_t length = readlink(path, target, sizeof(target) - 1);
    target[length > 0 ? length : 0] = 0;
    const char *name = basename(target);
    return (starts_with(target, "/proc/") || starts_with(target, "/sys/")) &&
           strcmp(name, "environ") != 0 && strcmp(name, "cmdline") != 0 && strcmp(name, "mem") != 0;
}

void files_read(struct exact *exact, struct task *task)
{
    struct phrase path = task_file_path(task, task_argument(task, 0));
    struct statx status = look_at(path.text);
    bool plain = task_call(task) == SYS_read;
    if (S_ISREG(status.stx_mode)) {
        if ((plain || task_call(task) == SYS_pread64) &&
            is_kernels_report(exact, &status, path.text))
            syscalls_give(exact, task);
        return;
    }
    if (S_ISCHR(status.stx_mode))
        random_read(exact->tracer, task->tracee);
    if (tracee_is_answered(task->tracee))
        return;
    if ((plain || task_call(task) == SYS_readv) && is_standard(exact, &status, STDIN_FILENO))
        streams_read_input(exact, task);
    else if (S_ISSOCK(status.stx_mode))
        streams_read_socket(exact, task);
    else
        syscalls_block(exact, task);
}

/* If nobody reads the output, the run must still go on. */
static void await_other_writers(struct exact *exact, const struct task *task)
{
    static bool gave_up;
    for (size_t i = 0; i < exact->tasks.count && !gave_up && exact->mode != JOURNAL_CLOSED; i++) {
        struct task *other = exact->tasks.items[i];
        if (other->state == TASK_BLOCKED && other->output == task->output && other->on_return &&
            (gave_up = !task_await(exact, other, PATIENCE)))
            tape_note_gap(exact->tracer->tape, GAP_BLOCKED);
    }
}

/* An eventfd has no type, and takes a write at once. */
void files_write(struct exact *exact, struct task *task)
{
    struct statx status = look_at(task_file_path(task, task_argument(task, 0)).text);
    if (!(status.stx_mode & S_IFMT))
        return stir(exact, STIR_FILES);
    if (S_ISREG(status.stx_mode))
        return;
    task->output = is_standard(exact, &status, STDOUT_FILENO)   ? STDOUT_FILENO
                   : is_standard(exact, &status, STDERR_FILENO) ? STDERR_FILENO
                                                                : 0;
    if (!task->output)
        return (S_ISSOCK(status.stx_mode) ? sends_write : syscalls_block)(exact, task);
    await_other_writers(exact, task);
    if (task->state == TASK_STOPPED)
        sends_write_output(exact, task);
}

void files_transfer(struct exact *exact, struct task *task)
{
    random_transfer(exact->tracer, task->tracee);
    if (tracee_is_answered(task->tracee))
        return;
    syscalls_block(exact, task);
    if (task_call(task) == SYS_sendfile)
        task->blocks =
            !S_ISREG(look_at(task_file_path(task, task_argument(task, 0)).text).stx_mode);
}

/* Opening a FIFO waits for its other end. */
void files_open(struct exact *exact, struct task *task)
{
    int argument = task_call(task) == SYS_openat,
        directory = argument ? (int)task_argument(task, 0) : AT_FDCWD;
    struct tracee_path path;
    if (tracee_read_path(exact->tracer, task->tracee, directory, task_argument(task, argument),
                         &path) &&
        S_ISFIFO(look_at(path.text).stx_mode))
        syscalls_block(exact, task);
}

void files_control(struct exact *exact, struct task *task)
{
    int command = (int)task_argument(task, 1);
    if (command == F_SETLKW || command == F_OFD_SETLKW)
        syscalls_block(exact, task);
    else if (command == F_SETLK || command == F_OFD_SETLK || command == F_SETPIPE_SZ)
        stir(exact, STIR_FILES);
}

/* How much waits in a socket or in the run's input depends on the moment. */
void files_ioctl(struct exact *exact, struct task *task)
{
    unsigned request = (unsigned)task_argument(task, 1);
    if (request == FIONREAD || request == TIOCOUTQ)
        syscalls_give(exact, task);
    else
        stir(exact, STIR_FILES);
}
