/*
 * The tracer and all tasks are kept on one CPU, where a switch costs least. Tasks are told of the
 * CPUs that they would have had, so that runtimes start as many threads as in a plain run.
 */
#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/exact.h"

static int nth_cpu(const cpu_set_t *cpus, unsigned n)
{
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus) && n-- == 0)
            return (int)cpu;
    return 0;
}

/* A replay takes the same CPU where it can, since cpuid tells a program which one it is on. */
void cpus_pin(struct exact *exact, pid_t command)
{
    if (sched_getaffinity(0, sizeof(exact->cpus), &exact->cpus) < 0) {
        CPU_SET(0, &exact->cpus);
        return;
    }
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)nth_cpu(&exact->cpus, exact->schedule->cpu % (unsigned)CPU_COUNT(&exact->cpus)),
            &one);
    sched_setaffinity(0, sizeof(one), &one);
    sched_setaffinity(command, sizeof(one), &one);
}

void cpus_begin(struct exact *exact, struct task *command)
{
    journal_bytes(exact, &exact->cpus, sizeof(exact->cpus));
    command->cpus = exact->cpus;
}

static struct task *named(const struct exact *exact, struct task *task)
{
    return (pid_t)task_argument(task, 0) ? tasks_find(exact, (pid_t)task_argument(task, 0)) : task;
}

void cpus_get(struct exact *exact, struct task *task)
{
    const struct task *target = named(exact, task);
    size_t room = (unsigned)task_argument(task, 1),
           last = (size_t)nth_cpu(&exact->cpus, (unsigned)CPU_COUNT(&exact->cpus) - 1),
           length = (last / 64 + 1) * sizeof(long);
    if (target && room >= length && room % sizeof(long) == 0 &&
        task_write(exact, task, task_argument(task, 2), &target->cpus, length))
        tracee_answer(task->tracee, (int64_t)length);
}

void cpus_set(struct exact *exact, struct task *task)
{
    struct task *target = named(exact, task);
    cpu_set_t wanted;
    CPU_ZERO(&wanted);
    if (!target || !task_read(exact, task, task_argument(task, 2), &wanted,
                              min_u64((unsigned)task_argument(task, 1), sizeof(wanted))))
        return;
    CPU_AND(&wanted, &wanted, &exact->cpus);
    if (CPU_COUNT(&wanted))
        target->cpus = wanted;
    tracee_answer(task->tracee, CPU_COUNT(&wanted) ? 0 : -EINVAL);
}

void cpus_current(struct exact *exact, struct task *task)
{
    int values[] = {nth_cpu(&task->cpus, 0), 0}; /* the CPU, and its node */
    for (int i = 0; i < 2; i++)
        if (task_argument(task, i) &&
            !task_write(exact, task, task_argument(task, i), values + i, sizeof(*values)))
            return;
    tracee_answer(task->tracee, 0);
}
