/*
 * What stat() says. The workspace repeats its files' numbers and times by itself, all but those of
 * its device and mount. For any other file the answer is logged, and given again unless it is a
 * regular file that has another size now.
 */
#include "snapd/init/tracer/exact/exact.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

static bool is_in_workspace(struct exact *exact, uint64_t device)
{
    return journal_value(exact, devices_is_workspace(exact->tracer, device));
}

static void pass_stat(struct exact *exact, struct task *task, uint64_t address)
{
    struct stat real;
    if (!task_read(exact, task, address, &real, sizeof(real)))
        return;
    struct stat shown = real;
    if (exact->tracer->replaying)
        shown.st_dev = devices_as_recorded(exact->tracer, real.st_dev);
    if (!is_in_workspace(exact, real.st_dev))
        journal_bytes(exact, &shown, sizeof(shown));
    if (exact->tracer->replaying && (!S_ISREG(real.st_mode) || shown.st_size == real.st_size))
        task_write(exact, task, address, &shown, sizeof(shown));
}

static void pass_statx(struct exact *exact, struct task *task, uint64_t address)
{
    struct statx real;
    if (!task_read(exact, task, address, &real, sizeof(real)))
        return;
    struct statx shown = real;
    uint64_t device = makedev(real.stx_dev_major, real.stx_dev_minor);
    if (exact->tracer->replaying) {
        shown.stx_dev_major = major(devices_as_recorded(exact->tracer, device));
        shown.stx_dev_minor = minor(devices_as_recorded(exact->tracer, device));
    }
    if (is_in_workspace(exact, device))
        journal_bytes(exact, &shown.stx_mnt_id, sizeof(shown.stx_mnt_id));
    else
        journal_bytes(exact, &shown, sizeof(shown));
    if (exact->tracer->replaying && (!S_ISREG(real.stx_mode) || shown.stx_size == real.stx_size))
        task_write(exact, task, address, &shown, sizeof(shown));
}

static void pass_status(struct exact *exact, struct task *task)
{
    results_pass(exact, task);
    if (task->state != TASK_STOPPED || task->tracee->regs.rax)
        return;
    if (task_call(task) == SYS_statx)
        pass_statx(exact, task, task_argument(task, 4));
    else
        pass_stat(exact, task, task_argument(task, task_call(task) == SYS_newfstatat ? 2 : 1));
}

void file_status_enter(struct exact *exact, struct task *task)
{
    (void)exact;
    task->on_return = pass_status;
}
