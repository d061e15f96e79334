/*
 * Each sandbox has new mounts, and the kernel numbers their devices as it likes. git writes those
 * numbers to its index, and in Python one above 256 is an allocation that moves later addresses. So
 * a recording notes them, and a replay puts them into what stat() answers.
 */
#include "snapd/init/tracer/internal.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

/* A place on each. All areas of a workspace are one device. The order is part of the format. */
static const char *const places[TAPE_DEVICES] = {"/tmp",     "/",        "/proc", "/dev",
                                                 "/dev/pts", "/dev/shm", "/usr"};

void devices_begin(struct tracer *tracer)
{
    struct stat status;
    for (size_t i = 0; i < TAPE_DEVICES; i++)
        tracer->devices[i] = stat(places[i], &status) == 0 ? status.st_dev : 0;
    if (!tracer->replaying)
        memcpy(tracer->header->devices, tracer->devices, sizeof(tracer->devices));
}

bool devices_is_workspace(const struct tracer *tracer, uint64_t device)
{
    return device == tracer->devices[0];
}

uint64_t devices_as_recorded(const struct tracer *tracer, uint64_t device)
{
    for (size_t i = 0; i < TAPE_DEVICES; i++)
        if (tracer->devices[i] == device)
            return tracer->header->devices[i] ?: device;
    return device;
}

static void renumber_stat(struct tracer *tracer, struct tracee *tracee)
{
    const struct user_regs_struct *regs = &tracee->regs;
    uint64_t device, address = (regs->orig_rax == SYS_newfstatat ? regs->rdx : regs->rsi) +
                               offsetof(struct stat, st_dev);
    if (regs->rax == 0 && tracee_read(tracer, tracee, address, &device, sizeof(device)))
        tracee_write(tracer, tracee, address, &(uint64_t){devices_as_recorded(tracer, device)},
                     sizeof(device));
}

static void renumber_statx(struct tracer *tracer, struct tracee *tracee)
{
    uint64_t address = tracee->regs.r8 + offsetof(struct statx, stx_dev_major);
    uint32_t halves[2];
    if (tracee->regs.rax != 0 || !tracee_read(tracer, tracee, address, halves, sizeof(halves)))
        return;
    uint64_t device = devices_as_recorded(tracer, makedev(halves[0], halves[1]));
    tracee_write(tracer, tracee, address, (uint32_t[]){major(device), minor(device)},
                 sizeof(halves));
}

void devices_stat(struct tracer *tracer, struct tracee *tracee)
{
    (void)tracer;
    tracee->on_return = tracee->regs.orig_rax == SYS_statx ? renumber_statx : renumber_stat;
}
