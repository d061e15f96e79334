/*
 * Which process a failure began in, for a debugger. A process that fails passes the blame on to its
 * last child that failed, unless it then started another, which succeeded. A crash is never
 * excused.
 */
#include "snapd/init/tracer/exact/exact.h"

#include <sys/syscall.h>
#include <sys/wait.h>

struct suspect {
    struct culprit self, blamed; /* the second has no pid if no child is to blame */
    pid_t parent;
    uint64_t began, blamed_at; /* steps */
    bool crashed;              /* the one that is blamed */
};

static struct suspect *find(const struct exact *exact, pid_t pid)
{
    ARRAY_EACH (suspect, &exact->suspects)
        if ((*suspect)->self.pid == pid)
            return *suspect;
    return NULL;
}

/*
 * The tracer may be killed at any moment, so the tape is kept up to date. A run that is cut off
 * most likely waits for the youngest line of the command's children.
 */
static void blame_youngest(const struct exact *exact)
{
    pid_t pid = exact->mode == JOURNAL_WRITING ? exact->command : 0;
    for (const struct suspect *last; (last = find(exact, pid));) {
        exact->schedule->culprit = last->self;
        pid = 0;
        ARRAY_EACH (suspect, &exact->suspects)
            if ((*suspect)->parent == last->self.pid && (*suspect)->began > last->began)
                pid = (*suspect)->self.pid;
    }
}

void culprit_note_process(struct exact *exact, pid_t pid, pid_t parent)
{
    struct suspect *suspect = malloc(sizeof(*suspect));
    if (!suspect || ARRAY_PUSH(&exact->suspects, suspect) < 0)
        _exit(1);
    *suspect = (struct suspect){.self.pid = pid, .parent = parent, .began = exact->steps};
    blame_youngest(exact);
}

void culprit_note_exec(struct exact *exact, pid_t pid)
{
    struct suspect *suspect = find(exact, pid);
    if (!suspect)
        return;
    suspect->self.programs++;
    suspect->blamed = (struct culprit){0};
    suspect->crashed = false;
    blame_youngest(exact);
}

static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGFPE ||
           signal == SIGILL || signal == SIGTRAP;
}

void culprit_note_turn(struct exact *exact, const struct task *task, int64_t event, int signal)
{
    bool may_end = event == stop_event(STOP_CALL, SYS_exit_group) || is_crash(signal);
    if (!may_end || task->group != exact->command || exact->mode != JOURNAL_WRITING)
        return;
    const struct suspect *command = find(exact, task->group);
    if (command)
        exact->schedule->culprit = command->blamed.pid && !signal ? command->blamed : command->self;
}

static void pass_blame(const struct exact *exact, const struct suspect *child, int status,
                       struct suspect *parent)
{
    bool failed = status && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE);
    if (failed && (child->crashed || !parent->crashed)) {
        parent->blamed = child->blamed.pid ? child->blamed : child->self;
        parent->blamed_at = exact->steps;
        parent->crashed = child->crashed;
    } else if (!status && !parent->crashed && child->began > parent->blamed_at) {
        parent->blamed = (struct culprit){0};
    }
}

void culprit_note_end(struct exact *exact, pid_t pid, int status)
{
    struct suspect *suspect = find(exact, pid);
    if (!suspect)
        return;
    if (WIFSIGNALED(status) && is_crash(WTERMSIG(status)) && !suspect->crashed) {
        suspect->blamed = suspect->self;
        suspect->crashed = true;
    }
    struct suspect *parent = find(exact, suspect->parent);
    if (parent)
        pass_blame(exact, suspect, status, parent);
    for (size_t i = exact->suspects.count; i-- > 0;)
        if (exact->suspects.items[i] == suspect)
            ARRAY_REMOVE(&exact->suspects, i, 1);
    free(suspect);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        blame_youngest(exact);
}

bool culprit_is(const struct exact *exact, const struct task *task)
{
    const struct tape_schedule *schedule = exact->schedule;
    if (*schedule->debugged)
        return strncmp(schedule->debugged, task->tracee->thread->name,
                       sizeof(schedule->debugged)) == 0;
    const struct suspect *suspect = find(exact, task->group);
    return suspect && memcmp(&suspect->self, &schedule->culprit, sizeof(suspect->self)) == 0;
}
