/*
 * A replay's tracer can be the remote target of a gdb, which debugs one process of the run.
 *
 * - The rest of the tracer never sees a breakpoint: gdb_intercept() takes that stop, answers gdb,
 *   and resumes the thread. The turn only seems to take long, and no patience runs out meanwhile.
 * - gdb changes nothing. It cannot write, and threads run in the recorded order whichever it
 *   resumes.
 */
#include "fs/base/io.h"
#include "snapd/init/tracer/exact/gdb.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define POLL_INTERVAL (20 * MILLISECOND)
#define LONG_TURN (100 * MILLISECOND)

static struct gdb gdb = {.socket = -1, .memory = -1};

bool gdb_is_connected(void)
{
    return gdb.socket >= 0;
}

int64_t gdb_clock(void)
{
    return clock_steady() - gdb.held_for;
}

void gdb_begin(struct exact *exact)
{
    gdb.exact = exact;
    gdb.socket = exact->tracer->debugger;
}

static void open_memory(void)
{
    close_fd(&gdb.memory);
    gdb.memory = open(phrase("/proc/%d/mem", gdb.process).text, O_RDONLY | O_CLOEXEC);
    gdb.breakpoints.count = 0;
    memset(gdb.watchpoints, 0, sizeof(gdb.watchpoints));
}

static void note_exec(const struct task *task)
{
    AUTO_BUF struct buf path = {0}, reason = {0};
    open_memory();
    gdb.selected = task->pid;
    gdb_read_program(&gdb, &path);
    buf_printf(&reason, "exec:");
    gdb_add_hex(&reason, path.data, path.length);
    buf_printf(&reason, ";");
    gdb_stop(&gdb, task, SIGTRAP, buf_text(&reason));
}

/* For a stop that no thread of the process has caused. */
static void stop_somewhere(int signal)
{
    struct task *task = gdb_thread(&gdb, gdb.selected);
    ARRAY_EACH (other, &gdb.exact->tasks)
        task = task ?: gdb_thread(&gdb, (*other)->pid);
    if (task)
        gdb_stop(&gdb, task, signal, "");
}

/* A thread that is running is interrupted only if it computes, since that could cut a call short.
 */
void gdb_poll(void)
{
    if (gdb.socket < 0 || clock_steady() - gdb.polled_at < POLL_INTERVAL)
        return;
    gdb.polled_at = clock_steady();
    gdb.interrupts |= gdb_asks_to_interrupt(&gdb);
    if (!gdb.interrupts || gdb.is_held || gdb.was_interrupted)
        return;
    const struct task *current = gdb.exact->current;
    if (gdb.armed && gdb.polled_at - gdb.armed_at > LONG_TURN)
        gdb.was_interrupted = ptrace(PTRACE_INTERRUPT, gdb.armed->pid, NULL, NULL) == 0;
    else if (!current || current->group != gdb.process || current->state != TASK_RUNNING)
        stop_somewhere(SIGINT);
}

static void report_end(struct phrase packet)
{
    gdb_send_text(&gdb, "%s", packet.text);
    gdb.process = 0;
    close_fd(&gdb.socket);
}

/* It is reported ahead, since the tracer may be killed as soon as the run's command has ended. */
static void note_exit(const struct task *task)
{
    int status = (int)(task->tracee->regs.rdi & 0xff);
    if (status) {
        gdb_print(&gdb, phrase("the process is about to exit with status %d", status).text);
        gdb_stop(&gdb, task, 0, "");
    }
    if (gdb.socket >= 0)
        report_end(phrase("W%02x", status));
}

void gdb_note_turn(struct task *task, int64_t event, int signal)
{
    gdb_poll();
    if (gdb.socket < 0 || task->state != TASK_STOPPED)
        return;
    if (!gdb.process && culprit_is(gdb.exact, task)) {
        gdb.process = task->group;
        open_memory();
        return gdb_stop(&gdb, task, SIGTRAP, "");
    }
    if (task->group != gdb.process)
        return;
    if (event == stop_event(STOP_TRACE, PTRACE_EVENT_EXEC)) {
        note_exec(task);
    } else if (signal && !gdb.passes[gdb_signal_number(signal)]) {
        gdb_stop(&gdb, task, signal, "");
    } else if (event == stop_event(STOP_CALL, SYS_exit_group)) {
        note_exit(task);
    }
}

void gdb_note_divergence(void)
{
    if (gdb.socket < 0 || !gdb.waits || gdb.told_of_divergence)
        return;
    gdb.told_of_divergence = true;
    gdb_print(&gdb,
              "the replay has diverged from the recording; it continues without the recording");
    stop_somewhere(0);
}

void gdb_note_end(void)
{
    if (gdb.socket < 0)
        return;
    gdb_print(&gdb, "the recording ends here");
    stop_somewhere(0);
    gdb_send_text(&gdb, "X%02x", gdb_signal_number(SIGKILL));
    _exit(0);
}

void gdb_hold(bool holds, const struct moved_site *moved)
{
    gdb.is_held = holds;
    gdb.moved = gdb.exact->current && gdb.exact->current->group == gdb.process ? moved : NULL;
}

int gdb_before_resume(struct task *task, int request)
{
    gdb_disarm(&gdb);
    return task->group == gdb.process && request == PTRACE_CONT && !gdb.is_held
               ? gdb_arm(&gdb, task)
               : request;
}

bool gdb_intercept(struct task *task, int status)
{
    if (gdb.socket < 0)
        return false;
    if (task == gdb.armed && gdb_take_trap(&gdb, status))
        return true;
    if (WIFSTOPPED(status))
        return false;
    gdb.only = gdb.only == task->pid ? 0 : gdb.only;
    if (task->pid == gdb.process)
        report_end(WIFEXITED(status) ? phrase("W%02x", WEXITSTATUS(status))
                                     : phrase("X%02x", gdb_signal_number(WTERMSIG(status))));
    return false;
}
