#include "snapd/runs/schedule.h"

#include "fs/base/bytes.h"
#include "fs/base/phrase.h"
#include "snapd/core/options.h"

#include <seccomp.h>
#include <string.h>

static json_t *describe_call(const char *words, int64_t number)
{
    AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_X86_64, (int)number);
    return json_sprintf("%s %s", words, name ?: "an unknown call");
}

static json_t *describe_event(int64_t event)
{
    int64_t kind = event & (STOP_KINDS - 1), detail = (event - kind) / STOP_KINDS;
    switch (kind) {
    case STOP_CALL:
        return describe_call("before", detail);
    case STOP_RETURN:
        return describe_call("after", detail);
    case STOP_BLOCKED:
        return describe_call("waiting in", detail);
    case STOP_SIGNAL:
        return json_sprintf("at signal %d", (int)detail);
    case STOP_TRACE:
        return json_string("at the start of a thread or program");
    case STOP_PREEMPTED:
        return json_string(detail == PREEMPTED_AT_LOCK       ? "at a lock or channel"
                           : detail == PREEMPTED_AFTER_CHILD ? "after starting a child"
                                                             : "preempted");
    case STOP_RESULT:
        return json_sprintf("a call returned %lld", (long long)detail);
    default:
        return json_string("ended");
    }
}

static json_t *describe(const struct schedule_event *event)
{
    return json_pack("{s:I, s:i, s:i, s:o, s:o}", "step", (json_int_t)(event->step % SEED_LIMIT),
                     "pid", event->pid, "thread", event->thread, "program",
                     json_bytes(phrase("%.*s", (int)sizeof(event->name), event->name).text),
                     "event", describe_event(event->event));
}

json_t *schedule_switches(const struct tape_schedule *schedule)
{
    json_t *switches = json_array();
    uint32_t count = schedule->switch_count;
    for (uint32_t i = count - (uint32_t)min_u64(count, SWITCHES_KEPT); i != count; i++)
        json_array_append_new(switches, describe(schedule->switches + i % SWITCHES_KEPT));
    return switches;
}

json_t *schedule_divergence(const struct tape_schedule *schedule)
{
    if (!schedule->divergence.step)
        return json_null();
    json_t *divergence = describe(&schedule->divergence);
    json_object_set_new(divergence, "expected", describe_event(schedule->expected));
    return divergence;
}
