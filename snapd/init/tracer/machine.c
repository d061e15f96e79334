/*
 * What the kernel reports about the machine and its load: logged whole, and returned in a replay.
 */
#include "fs/base/bytes.h"
#include "fs/base/io.h"
#include "snapd/init/tracer/internal.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>

/*
 * The C library counts processors in those of /sys, and failing that in the first. Recordings name
 * them by their place here.
 */
static const char *const recorded_files[] = {
    "/proc/stat",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/loadavg",
    "/proc/uptime",
    "/proc/sys/kernel/random/uuid",
    "/proc/sys/kernel/random/boot_id",
    "/sys/devices/system/cpu/online",
    "/sys/devices/system/cpu/possible",
};

/* Where a call puts its answer, and how long that can be. */
struct answer {
    uint64_t address;
    size_t room;
};

static struct answer answer_of(const struct user_regs_struct *regs)
{
    switch (regs->orig_rax) {
    case SYS_sched_getaffinity:
        return (struct answer){regs->rdx, (unsigned)regs->rsi};
    case SYS_getrusage:
        return (struct answer){regs->rsi, sizeof(struct rusage)};
    case SYS_sysinfo:
        return (struct answer){regs->rdi, sizeof(struct sysinfo)};
    default:
        return (struct answer){regs->rdi, regs->rdi ? sizeof(struct tms) : 0};
    }
}

static void log_answer(struct tracer *tracer, struct tracee *tracee)
{
    const struct user_regs_struct *regs = &tracee->regs;
    struct answer answer = answer_of(regs);
    size_t length = (int64_t)regs->rax < 0                    ? 0
                    : regs->orig_rax == SYS_sched_getaffinity ? regs->rax
                                                              : answer.room;
    AUTO_BUF struct buf bytes = {0};
    if (buf_reserve(&bytes, length + 1) < 0 ||
        !tracee_read(tracer, tracee, answer.address, bytes.data, length))
        return;
    buf_resize(&bytes, length);
    event_log(tracer, tracee, event_what(EVENT_ANSWER, regs->orig_rax), regs->rax, &bytes);
}

void machine_query(struct tracer *tracer, struct tracee *tracee)
{
    const struct tape_event *recorded =
        event_claim(tracer, tracee, event_what(EVENT_ANSWER, tracee->regs.orig_rax));
    struct answer answer = answer_of(&tracee->regs);
    size_t length = 0;
    const void *bytes = recorded ? event_bytes(tracer, recorded, &length) : NULL;
    if (!tracer->replaying)
        tracee->on_return = log_answer;
    else if (bytes && length <= answer.room &&
             tracee_write(tracer, tracee, answer.address, bytes, length))
        tracee_answer(tracee, (int64_t)recorded->value);
}

/* The tracer sees the same files, so it recognizes another path to a file by resolving it. */
static bool leads_to(const struct tracee *tracee, const char *path, const char *file)
{
    if (strcmp(basename(path), basename(file)) != 0)
        return false;
    int directory = tracee->regs.orig_rax == SYS_open ? AT_FDCWD : (int)tracee->regs.rdi;
    char full[PAGE_SIZE + 64];
    if (*path == '/')
        snprintf(full, sizeof(full), "%s", path);
    else if (directory == AT_FDCWD)
        snprintf(full, sizeof(full), "/proc/%d/cwd/%s", tracee->pid, path);
    else
        snprintf(full, sizeof(full), "/proc/%d/fd/%d/%s", tracee->pid, directory, path);
    struct stat one, other;
    return stat(full, &one) == 0 && stat(file, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static int fetch_file(struct tracer *tracer, struct tracee *tracee, size_t index, struct buf *out)
{
    uint64_t what = event_what(EVENT_FILE, index);
    const struct tape_event *recorded = event_claim(tracer, tracee, what);
    if (recorded) {
        size_t length;
        const void *bytes = event_bytes(tracer, recorded, &length);
        return buf_add(out, bytes, length);
    }
    TRY(read_file(AT_FDCWD, recorded_files[index], out));
    event_log(tracer, tracee, what, 0, out);
    return 0;
}

static void drop_stand_in(struct tracer *tracer, struct tracee *tracee)
{
    (void)tracer;
    close_fd(&tracee->stand_in);
    tracee_restore(tracee);
}

/* The program opens a copy in the tracer's memory instead. */
static void stand_in(struct tracer *tracer, struct tracee *tracee, int argument, size_t index)
{
    AUTO_BUF struct buf content = {0};
    AUTO_CLOSE int copy = memfd_create(recorded_files[index], MFD_CLOEXEC);
    char path[32] = {0};
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), copy);
    if (copy < 0 || fetch_file(tracer, tracee, index, &content) < 0 ||
        write_all(copy, content.data, content.length) < 0 ||
        !tracee_write(tracer, tracee, tracee_scratch(tracee), path, sizeof(path)))
        return;
    tracee_swap(tracee, argument, tracee_scratch(tracee));
    tracee->stand_in = steal_fd(&copy);
    tracee->on_return = drop_stand_in;
}

/* A recording that was made without /sys has the count in /proc/stat, so the replay looks there. */
static bool was_absent(const struct tracer *tracer, size_t index)
{
    return starts_with(recorded_files[index], "/sys/") &&
           !event_was_recorded(tracer, event_what(EVENT_FILE, index)) &&
           event_was_recorded(tracer, event_what(EVENT_FILE, 0));
}

void machine_open(struct tracer *tracer, struct tracee *tracee)
{
    int argument = tracee->regs.orig_rax != SYS_open;
    char path[PAGE_SIZE];
    if (!tracee_read_text(tracer, tracee, *tracee_argument(&tracee->regs, argument), path,
                          sizeof(path)))
        return;
    if (*path == '/' && (strstr(basename(path), ".so") || strstr(basename(path), ".node")))
        random_check_code(tracer, path);
    if (strcmp(basename(path), "urandom") == 0 || strcmp(basename(path), "random") == 0)
        return random_watch_reads(tracer, tracee);
    bool plain = tracee->regs.orig_rax != SYS_openat2 &&
                 !(*tracee_argument(&tracee->regs, argument + 1) & (O_ACCMODE | O_NOFOLLOW));
    for (size_t i = 0; plain && i < COUNT_OF(recorded_files); i++) {
        if (!leads_to(tracee, path, recorded_files[i]))
            continue;
        if (was_absent(tracer, i))
            tracee_answer(tracee, -ENOENT);
        else
            stand_in(tracer, tracee, argument, i);
    }
}
