/*
 * Starts a run's services, each when those that it depends on are ready, and then the command. When
 * that has ended, stops them in the opposite order. The rules are those of `snapfs up`.
 *
 * Each of these actions is an entry in the journal. So a replay takes it between the same two
 * turns, and does not look whether a service is ready.
 */
#include "snapd/init/tracer/exact/services.h"

#include "snapd/init/protocol/address.h"
#include "snapd/init/tracer/service_processes.h"

#include <linux/netlink.h>
#include <stdio.h>
#include <sys/wait.h>

#define SETTLING_TIME (500 * MILLISECOND)
#define LONGEST_SETTLING (5 * SECOND)
#define STOPPING_TIME (5 * SECOND)
#define LOOK_INTERVAL MILLISECOND

/* An entry's number is one of these, plus ACTIONS times the service's. */
enum action {
    NO_ACTION,
    START_SERVICE,
    START_PROBE,
    START_COMMAND,
    FAIL_AS_ENDED,
    FAIL_BY_PROBE,
    FAIL_AS_LATE,
    STOP_SERVICE,
    FINISH,
    ACTIONS = 16
};

struct process_state {
    bool is_started, has_ended;
    int status;
};

struct service_state {
    struct process_state own, probe;
    int64_t began; /* on the run's clock */
    bool is_ready, is_stopped;
};

struct services {
    const struct annex_service *plans;
    size_t count;
    struct service_state states[ANNEX_SERVICES];
    int diagnostics;
    bool command_is_started;
    int64_t looked, stopping_since;
};

static uint64_t action_on(size_t service, enum action action)
{
    return service * ACTIONS + action;
}

void services_begin(struct exact *exact, struct task *command)
{
    static struct services services;
    struct annex *annex = exact->tracer->annex;
    if (!annex || !annex->header.service_count)
        return;
    services.plans = annex->services;
    services.count = annex->header.service_count;
    services.diagnostics = socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    exact->services = &services;
    while (exact->command && !__atomic_load_n(&annex->header.is_forked, __ATOMIC_ACQUIRE))
        tasks_idle(exact, TICK);
    if (!exact->command)
        _exit(0);
    lineage_begin(exact, command);
    ARRAY_EACH (task, &exact->tasks)
        (*task)->cpus = command->cpus;
}

void services_note_exit(struct exact *exact, pid_t pid, int status)
{
    struct services *services = exact->services;
    for (size_t i = 0; services && i < services->count; i++) {
        struct service_state *state = services->states + i;
        struct process_state *process = services->plans[i].pid == pid         ? &state->own
                                        : services->plans[i].probe_pid == pid ? &state->probe
                                                                              : NULL;
        if (process && !process->has_ended)
            *process = (struct process_state){true, true, status};
    }
}

static bool is_idle(const struct exact *exact)
{
    ARRAY_EACH (task, &exact->tasks)
        if ((*task)->state == TASK_STOPPED)
            return false;
    return true;
}

static bool listens(const struct services *services, int family, uint16_t port)
{
    union address address = address_loopback(family, port);
    return address_has_listener(services->diagnostics, &address);
}

/* A recorded service is slower, so one without a check is also given time to come to rest. */
static bool has_become_ready(const struct exact *exact, size_t i, int64_t age)
{
    const struct services *services = exact->services;
    const struct annex_service *plan = services->plans + i;
    if (plan->is_task || plan->probe_pid)
        return plan->is_task ? services->states[i].own.has_ended
                             : services->states[i].probe.has_ended;
    if (plan->ready_port)
        return listens(services, AF_INET, plan->ready_port) ||
               listens(services, AF_INET6, plan->ready_port);
    return age > (is_idle(exact) ? SETTLING_TIME : LONGEST_SETTLING);
}

static bool may_start(const struct services *services, size_t i)
{
    for (size_t other = 0; other < services->count; other++)
        if (services->plans[i].depends_on[other] && !services->states[other].is_ready)
            return false;
    return true;
}

static enum action advance(const struct exact *exact, size_t i, int64_t now)
{
    const struct annex_service *plan = exact->services->plans + i;
    struct service_state *state = exact->services->states + i;
    if (!state->own.is_started)
        return may_start(exact->services, i) ? START_SERVICE : NO_ACTION;
    if (state->own.has_ended && (state->own.status || !(plan->is_task || plan->lingers)))
        return FAIL_AS_ENDED;
    if (plan->probe_pid && !state->probe.is_started)
        return START_PROBE;
    if (state->probe.status)
        return FAIL_BY_PROBE;
    state->is_ready = state->is_ready || has_become_ready(exact, i, now - state->began);
    return !state->is_ready && plan->ready_timeout && now - state->began > plan->ready_timeout
               ? FAIL_AS_LATE
               : NO_ACTION;
}

static uint64_t choose_start(const struct exact *exact, int64_t now)
{
    const struct services *services = exact->services;
    size_t ready = 0;
    for (size_t i = 0; i < services->count; i++) {
        enum action action = advance(exact, i, now);
        if (action)
            return action_on(i, action);
        ready += services->states[i].is_ready;
    }
    for (size_t i = 0; i < services->count; i++)
        if (!services->states[i].own.is_started && may_start(services, i))
            return action_on(i, START_SERVICE);
    return ready == services->count ? START_COMMAND : NO_ACTION;
}

/* A service leads a process group, which a script's server stays in. */
static bool is_live(const struct exact *exact, size_t i)
{
    const struct services *services = exact->services;
    ARRAY_EACH (task, &exact->tasks)
        if (services->states[i].own.is_started && (*task)->state != TASK_GONE &&
            getpgid((*task)->pid) == services->plans[i].pid)
            return true;
    return false;
}

static bool is_needed(const struct exact *exact, size_t i)
{
    for (size_t other = 0; other < exact->services->count; other++)
        if (exact->services->plans[other].depends_on[i] && is_live(exact, other))
            return true;
    return false;
}

static uint64_t choose_stop(const struct exact *exact, int64_t now)
{
    struct services *services = exact->services;
    bool any_is_live = false;
    services->stopping_since = services->stopping_since ?: now;
    for (size_t i = 0; i < services->count; i++) {
        if (!is_live(exact, i))
            continue;
        any_is_live = true;
        if (!services->states[i].is_stopped && !is_needed(exact, i))
            return action_on(i, STOP_SERVICE);
    }
    return any_is_live && now - services->stopping_since < STOPPING_TIME ? NO_ACTION : FINISH;
}

uint64_t services_choose(struct exact *exact)
{
    struct services *services = exact->services;
    if (!services || (exact->command ? services->command_is_started : !services_wind_down(exact)))
        return NO_ACTION;
    int64_t now = run_clock_real(exact);
    if (now - services->looked < LOOK_INTERVAL && !is_idle(exact))
        return NO_ACTION;
    services->looked = now;
    return exact->command ? choose_start(exact, now) : choose_stop(exact, now);
}

bool services_wind_down(const struct exact *exact)
{
    return exact->services && exact->tracer->annex->header.stops_services;
}

/* No other task has a turn until this one is at its exec, or gone. */
static void release(struct exact *exact, pid_t pid)
{
    const struct task *task = tasks_find(exact, pid);
    if (!task || task->state != TASK_FREE)
        return;
    kill(pid, RELEASE_SIGNAL);
    while (task->state == TASK_FREE)
        tasks_idle(exact, TICK);
}

static struct phrase describe_end(int status)
{
    return WIFEXITED(status) ? phrase("exited with status %d", WEXITSTATUS(status))
                             : phrase("was killed by signal %d", WTERMSIG(status));
}

static void note_failure(struct exact *exact, size_t i, enum action action)
{
    struct annex *annex = exact->tracer->annex;
    const struct annex_service *plan = exact->services->plans + i;
    const struct service_state *state = exact->services->states + i;
    struct phrase what =
        action == FAIL_AS_LATE
            ? phrase("was not ready after %g s", (double)plan->ready_timeout / (double)SECOND)
            : describe_end(action == FAIL_BY_PROBE ? state->probe.status : state->own.status);
    snprintf(annex->header.failure, sizeof(annex->header.failure), "%s %.100s %.100s",
             action == FAIL_BY_PROBE ? "the ready command of" : "the service",
             annex->texts + plan->name.at, what.text);
    annex->header.failed_service = (uint32_t)i + 1;
}

void services_act(struct exact *exact, uint64_t number)
{
    struct services *services = exact->services;
    enum action action = number % ACTIONS;
    size_t i = number / ACTIONS;
    if (!services || !action || i >= services->count)
        return;
    struct service_state *state = services->states + i;
    switch (action) {
    case START_SERVICE:
        state->own.is_started = true;
        state->began = exact->now;
        return release(exact, services->plans[i].pid);
    case START_PROBE:
        state->probe.is_started = true;
        return release(exact, services->plans[i].probe_pid);
    case STOP_SERVICE:
        state->is_stopped = true;
        kill(-services->plans[i].pid, SIGTERM);
        return stir(exact, STIR_ALL);
    case FINISH:
        _exit(0); /* and the kernel kills what is left */
    default:
        if (action != START_COMMAND)
            note_failure(exact, i, action);
        services->command_is_started = true;
        return release(exact, exact->command);
    }
}
