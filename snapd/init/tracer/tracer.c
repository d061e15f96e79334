/*
 * The tracer follows every thread of a recorded run with ptrace, and stands between them and
 * whatever differs from one run to the next. For an exact recording it also chooses which thread
 * runs, which exact/turns.c explains. The loop here serves --parallel, and lets all run at once.
 *
 * - It lives inside the sandbox, with the run's rights and under its limits. It has nothing
 *   that the run lacks, so it is no way out. If it dies, the kernel kills all that it traced.
 * - It is nobody's parent: the command stays the keeper's child, and has no child that it did not
 *   start. It ends when the last thread has.
 * - This loop never waits for one thread in particular. What is left to do when a call returns is
 *   noted in the thread's `on_return`.
 */
#include "snapd/init/tracer/tracer.h"

#include "fs/base/channel.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "snapd/init/protocol/schedule.h"
#include "snapd/init/tracer/internal.h"
#include "snapd/init/tracer/service_processes.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define OPTIONS                                                                               \
    (PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | \
     PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE)

/* A thread that execs takes the id of its process's first thread, which ends with no event. */
static int note_exec(struct tracer *tracer, struct tracee *tracee)
{
    pid_t pid = tracee->pid, former = tracee_event_pid(tracee);
    struct tracee *actual = former && former != pid ? threads_find(tracer, former) : tracee;
    if (!actual)
        return -ENOMEM;
    if (actual != tracee) {
        actual->regs = tracee->regs;
        threads_forget(tracer, pid);
        TRY(threads_rename(tracer, actual, pid));
    }
    TRY(program_prepare(tracer, actual));
    random_check_code(tracer, phrase("/proc/%d/exe", pid).text);
    tracee_resume(actual, 0);
    return 0;
}

static int handle_stop(struct tracer *tracer, struct tracee *tracee, int signal, int event)
{
    if (!tracee->begun) {
        threads_note_first_stop(tracee);
        return 0;
    }
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        ptrace(PTRACE_LISTEN, tracee->pid, NULL, NULL); /* job control */
        return 0;
    }
    if (ptrace(PTRACE_GETREGS, tracee->pid, NULL, &tracee->regs) < 0)
        return 0; /* killed meanwhile */
    if (event == PTRACE_EVENT_EXEC)
        return note_exec(tracer, tracee);
    bool delivers = false;
    if (event == PTRACE_EVENT_SECCOMP) {
        calls_dispatch(tracer, tracee);
    } else if (event && event != PTRACE_EVENT_STOP) {
        pid_t child = tracee_event_pid(tracee);
        TRY(child ? threads_note_child(tracer, tracee, child) : 0);
    } else if (signal == CALL_RETURNED) {
        call_handler *finish = STEAL(tracee->on_return);
        if (finish)
            finish(tracer, tracee);
    } else if (!event) {
        delivers = signal != SIGSEGV || !clocks_serve_counter(tracer, tracee);
    }
    if (!tracee->waits)
        tracee_resume(tracee, delivers ? signal : 0);
    return 0;
}

static int follow(struct tracer *tracer)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            threads_forget(tracer, pid);
            continue;
        }
        struct tracee *tracee = threads_find(tracer, pid);
        TRY(tracee ? handle_stop(tracer, tracee, WSTOPSIG(status), status >> 16) : -ENOMEM);
    }
    return 0;
}

static int attach(struct tracer *tracer, pid_t command)
{
    struct tape_header *header = tracer->header;
    struct tape_take *take = tracer->replaying ? &header->replayed : &header->recorded;
    tracer->last_thread = &take->threads;
    tracer->last_event = &take->events;
    header->spare.address = TAPE_ADDRESS + (uint64_t)((char *)&header->spare - tracer->tape);
    header->spare.busy = true;
    header->takes_turns = tracer->exact;
    devices_begin(tracer);
    TRY(program_load_vdso(tracer));
    TRY(tracer->replaying ? events_index(tracer) : 0);
    TRY(threads_add_first(tracer, command));
    return ptrace(PTRACE_SEIZE, command, NULL, OPTIONS) < 0 ? last_error() : 0;
}

/* It sends its id, waits for permission to attach, and replies with the result. */
static _Noreturn void become_tracer(struct tracer *tracer, pid_t command, int link)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL); /* it must outlast a run that is asked to stop */
    setsid();
    int r = write_all(link, &(pid_t){getpid()}, sizeof(pid_t));
    r = r ?: read_full(link, &(char){0}, 1) == 1 ? attach(tracer, command) : -EPIPE;
    write_all(link, &r, sizeof(r));
    close_others(tracer->tape_fd, tracer->pid_chooser, tracer->debugger);
    if (r < 0 || chdir("/") < 0)
        _exit(1);
    if (tracer->exact)
        turns_follow(tracer, command);
    _exit(follow(tracer) < 0);
}

static int fork_tracer(struct tracer *tracer)
{
    AUTO_CLOSE int ours = -1, theirs = -1;
    TRY(make_packet_pair(&ours, &theirs));
    pid_t command = getpid(), between = fork(), pid;
    if (between == 0) {
        close_fd(&ours);
        if ((pid = fork()) == 0)
            become_tracer(tracer, command, theirs);
        _exit(pid < 0);
    }
    if (between < 0 || waitpid(between, NULL, 0) < 0)
        return last_error();
    close_fd(&theirs);
    if (read_full(ours, &pid, sizeof(pid)) != sizeof(pid))
        return -EAGAIN;
    prctl(PR_SET_PTRACER, pid); /* for Yama; without it there is nothing to ask */
    int r = -EPIPE;
    TRY(write_all(ours, "", 1) ?: read_full(ours, &r, sizeof(r)));
    return r;
}

/* The limit on the stack decides where mappings begin, and how large a thread's stack is. */
static bool fix_layout(struct tape_header *header)
{
    struct rlimit stack;
    if (personality((unsigned)personality(~0U) | ADDR_NO_RANDOMIZE) < 0 ||
        getrlimit(RLIMIT_STACK, &stack) < 0)
        return false;
    if (!header->replaying)
        header->stack_limit = stack.rlim_cur;
    stack.rlim_cur = header->stack_limit;
    return setrlimit(RLIMIT_STACK, &stack) == 0;
}

static void fix_what_can_be(char *tape)
{
    if (!fix_layout(tape_header(tape)))
        tape_note_gap(tape, GAP_LAYOUT);
    if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) < 0)
        tape_note_gap(tape, GAP_COUNTER);
}

static struct annex *annex;

/* It is large, and would count against a limit on the address space. */
static int map_annex(int tape)
{
    struct annex_header header = {0};
    TRY(pread_full(tape, &header, sizeof(header), ANNEX_OFFSET(header)));
    if (!header.service_count && !header.logs_outside)
        return 0;
    annex = mmap(NULL, sizeof(*annex), PROT_READ | PROT_WRITE, MAP_SHARED, tape, TAPE_SIZE);
    return annex == MAP_FAILED ? last_error() : 0;
}

void tracer_await_services(void)
{
    if (annex && annex->header.service_count)
        service_processes_start(annex);
}

int tracer_start(int tape, int pid_chooser, int debugger)
{
    struct tracer tracer = {.tape =
                                mmap(NULL, TAPE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, tape, 0),
                            .tape_fd = tape,
                            .pid_chooser = pid_chooser,
                            .debugger = debugger};
    if (tracer.tape == MAP_FAILED)
        return last_error();
    tracer.header = tape_header(tracer.tape);
    tracer.replaying = tracer.header->replaying;
    tracer.exact = tracer.header->magic == EXACT_TAPE_MAGIC && !tracer.header->other_files;
    TRY(map_annex(tape));
    tracer.annex = annex;
    TRY(fork_tracer(&tracer));
    fix_what_can_be(tracer.tape);
    return tracer.exact ? turns_install_filter() : calls_install_filter(tracer.replaying);
}
