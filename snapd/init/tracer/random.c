/*
 * Random bytes. Each request gets a key, which follows from the seed and from the thread's place in
 * the tree of threads, and its bytes follow from the key. So only keys are logged.
 *
 * /dev/urandom stays the real device. A process that opens it is given a second filter, which stops
 * its reads and those of its descendants, and no other process pays for that.
 */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/code_sites.h"
#include "snapd/init/tracer/internal.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#define LONGEST_READ 0x7ffff000 /* the kernel's */

static uint64_t draw_key(struct tracer *tracer, struct tracee *tracee, uint64_t what)
{
    const struct tape_event *recorded = event_claim(tracer, tracee, what);
    uint64_t key = recorded ? recorded->value : event_fresh_key(tracer, tracee);
    tracee->thread->draws++;
    tracee->thread->unknown_draws += tracer->replaying && !recorded;
    event_log(tracer, tracee, what, key, NULL);
    return key;
}

size_t random_fill(struct tracer *tracer, struct tracee *tracee, uint64_t address, size_t length,
                   bool at_exec)
{
    length = min_u64(length, LONGEST_READ);
    if (length == 0)
        return 0;
    uint64_t key = draw_key(tracer, tracee, event_what(EVENT_RANDOM, at_exec ? 0 : length)),
             block[2048];
    for (size_t done = 0, size; done < length; done += size) {
        size = min_u64(length - done, sizeof(block));
        for (size_t i = 0; i * 8 < size; i++)
            block[i] = mix(key, done / 8 + i);
        if (!tracee_write(tracer, tracee, address + done, block, size))
            return done;
    }
    return length;
}

/* What cannot be answered goes to the kernel, which has the right error for it. */
static void answer_if_any(struct tracee *tracee, size_t given)
{
    if (given)
        tracee_answer(tracee, (int64_t)given);
}

void random_getrandom(struct tracer *tracer, struct tracee *tracee)
{
    if (!((unsigned)tracee->regs.rdx & ~(unsigned)(GRND_NONBLOCK | GRND_RANDOM | GRND_INSECURE)))
        answer_if_any(tracee,
                      random_fill(tracer, tracee, tracee->regs.rdi, tracee->regs.rsi, false));
}

static bool is_random_device(const struct tracee *tracee, unsigned long long fd)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", tracee->pid, (int)fd);
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) &&
           (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
}

static size_t give_scattered(struct tracer *tracer, struct tracee *tracee)
{
    size_t total = 0;
    struct iovec part;
    for (uint64_t i = 0; i < tracee->regs.rdx && tracee->regs.rdx <= UIO_MAXIOV; i++) {
        if (!tracee_read(tracer, tracee, tracee->regs.rsi + i * sizeof(part), &part, sizeof(part)))
            break;
        size_t given = random_fill(tracer, tracee, (uintptr_t)part.iov_base, part.iov_len, false);
        total += given;
        if (given < part.iov_len)
            break;
    }
    return total;
}

void random_read(struct tracer *tracer, struct tracee *tracee)
{
    const struct user_regs_struct *regs = &tracee->regs;
    if (is_random_device(tracee, regs->rdi))
        answer_if_any(tracee, regs->orig_rax == SYS_read || regs->orig_rax == SYS_pread64
                                  ? random_fill(tracer, tracee, regs->rsi, regs->rdx, false)
                                  : give_scattered(tracer, tracee));
}

/* Linux 5.10 to 5.17 refused these too, so programs know to fall back on read(). */
void random_transfer(struct tracer *tracer, struct tracee *tracee)
{
    (void)tracer;
    const struct user_regs_struct *regs = &tracee->regs;
    if (is_random_device(tracee, regs->orig_rax == SYS_sendfile ? regs->rsi : regs->rdi))
        tracee_answer(tracee, -EINVAL);
}

/* Searching a compiler takes tenths of a second, and the answer only explains a divergence. */
void random_check_code(struct tracer *tracer, const char *path)
{
    if (tracer->replaying && !(tracer->header->gaps >> GAP_RDRAND & 1) &&
        code_sites_of(path, SITES_RANDOM))
        tape_note_gap(tracer->tape, GAP_RDRAND);
}

static void repeat_call(struct tracer *tracer, struct tracee *tracee)
{
    if (tracee->regs.rax != 0)
        tape_note_gap(tracer->tape, GAP_DEVICE);
    tracee->process->reads_stop = true;
    tracee_rewind(tracee);
}

/* Turns the thread's call into one that installs the filter, and then starts it over. */
void random_watch_reads(struct tracer *tracer, struct tracee *tracee)
{
    uint8_t filter[sizeof(tracee->thread->scratch)];
    uint64_t address = tracee_scratch(tracee);
    if (tracee->process->reads_stop ||
        !tracee_write(tracer, tracee, address, filter,
                      calls_read_filter(address, filter, sizeof(filter))))
        return;
    tracee->regs.orig_rax = SYS_seccomp;
    tracee->regs.rdi = SECCOMP_SET_MODE_FILTER;
    tracee->regs.rsi = SECCOMP_FILTER_FLAG_TSYNC;
    tracee->regs.rdx = address;
    tracee_store(tracee);
    tracee->on_return = repeat_call;
}
