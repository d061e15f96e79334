/*
 * Calls on files, by the kind of file.
 *
 * - A call on a regular file ends within the turn. It sleeps for the filesystem, but for no task.
 * - What /proc and /sys say is logged, except for a process's own arguments, environment and
 *   memory, which hold secrets and repeat by themselves.
 * - The run's input comes at its own pace, so a replay reads it in the recorded amounts.
 */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/exact.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

struct fd_path {
    char text[48];
};

static struct fd_path path_of(const struct task *task, uint64_t fd)
{
    struct fd_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/fd/%d", task->pid, (int)fd);
    return path;
}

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
    struct statx input = look_at(path_of(command, 0).text);
    exact->input_device = device_of(&input);
    exact->input_inode = input.stx_ino;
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

/* Returns how much there was. */
static int64_t copy_input(struct exact *exact, struct task *task, int64_t wanted)
{
    AUTO_CLOSE int input = task_borrow_file(task, task_argument(task, 0));
    char piece[PAGE_SIZE];
    int64_t done = 0;
    for (int64_t began = clock_steady(); done < wanted && clock_steady() - began < PATIENCE;) {
        if (poll(&(struct pollfd){input, POLLIN, 0}, 1, 1) <= 0)
            continue;
        ssize_t length = read(input, piece, min_u64(sizeof(piece), (uint64_t)(wanted - done)));
        if (length <= 0 || !task_write(exact, task, task_argument(task, 1) + (uint64_t)done, piece,
                                       (size_t)length))
            break;
        done += length;
    }
    return done;
}

static void give_input(struct exact *exact, struct task *task)
{
    int64_t expected = journal_value(exact, RESTART_CALL),
            result = expected > 0 ? copy_input(exact, task, expected) : expected;
    if (result != expected)
        journal_diverge(exact, task, stop_event(STOP_RESULT, expected),
                        stop_event(STOP_RESULT, result));
    if (!following(exact) && result <= 0)
        return tracee_rewind(task->tracee);
    task->tracee->regs.rax = (uint64_t)result;
    tracee_restore(task->tracee);
}

void files_read(struct exact *exact, struct task *task)
{
    struct fd_path path = path_of(task, task_argument(task, 0));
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
    syscalls_block(exact, task);
    if (plain && following(exact) && status.stx_ino == exact->input_inode &&
        device_of(&status) == exact->input_device) {
        tracee_answer(task->tracee, 0);
        task->on_return = give_input;
    }
}

void files_write(struct exact *exact, struct task *task)
{
    if (!S_ISREG(look_at(path_of(task, task_argument(task, 0)).text).stx_mode))
        syscalls_block(exact, task);
}

void files_transfer(struct exact *exact, struct task *task)
{
    random_transfer(exact->tracer, task->tracee);
    if (tracee_is_answered(task->tracee))
        return;
    syscalls_block(exact, task);
    if (task_call(task) == SYS_sendfile)
        task->blocks = !S_ISREG(look_at(path_of(task, task_argument(task, 0)).text).stx_mode);
}

void files_make_node(struct exact *exact, struct task *task)
{
    (void)task;
    exact->has_fifos = true;
}

/* Opening a FIFO waits for its other end. Only a run that has made one pays for looking. */
void files_open(struct exact *exact, struct task *task)
{
    int argument = task_call(task) == SYS_openat,
        directory = argument ? (int)task_argument(task, 0) : AT_FDCWD;
    struct tracee_path path;
    if (exact->has_fifos &&
        tracee_read_path(exact->tracer, task->tracee, directory, task_argument(task, argument),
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
