/*
 * The keeper supervises every run of its namespaces. It is the one process there that no run can
 * kill or stop, so each command is made its child, and it keeps the time limits, and the memory
 * limits that no cgroup keeps. When it exits, the kernel ends all that is left; it does so when the
 * daemon's socket closes, for whatever reason.
 *
 * A job's states, in order: launched, begun (its command is being sent), started (its command and
 * namespace are known), perhaps stopping (told to end, until a deadline), killing (sent SIGKILL on
 * every pass), gone. Its outcome is sent when it is gone, or when its command ends if the rest may
 * linger.
 */
#include "fs/base/bytes.h"
#include "fs/base/channel.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "snapd/init/init.h"
#include "snapd/init/memory_watch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define GRACE (2 * SECOND)      /* between SIGTERM and SIGKILL */
#define WIND_DOWN (30 * SECOND) /* for a tracer to stop the services */
#define RECHECK (50 * MILLISECOND)
#define START_TIMEOUT (15 * SECOND) /* not counted against the command's timeout */

struct job {
    bool replays;
    struct directive terms; /* that it began with */
    struct members members;
    struct memory_watch memory;
    struct memory_watch *shared_memory; /* the keeper's, in place of that; or NULL */
    int control, pid_chooser;
    int report, gate; /* one socket: before the start report, and then until bubblewrap exits */
    pid_t group;      /* the launcher's, which the command leaves as it starts */
    pid_t launcher, command; /* 0 once reaped; `command` also until it has started */
    int64_t deadline;        /* or 0 */
    uint64_t unrouted;       /* before its launch */
    bool stopping, killing, answered;
    struct outcome outcome; /* STARTED while it is not known */
};

struct keeper {
    int program, children;
    int icmp;  /* or -1 */
    bool used; /* until then its network has counted nothing */
    ARRAY(struct job) jobs;
    struct memory_watch shared_memory; /* of the jobs that share their limits */
    struct pollfds waits;
};

static void set_ending(struct job *job, enum ending ending, int code)
{
    if (job->outcome.ending == STARTED) {
        job->outcome.ending = ending;
        job->outcome.code = code;
    }
}

static void stop(struct job *job, enum ending ending)
{
    set_ending(job, ending, 0);
    if (job->stopping)
        return;
    job->stopping = true;
    job->killing |= job->report >= 0;
    job->deadline = clock_steady() + GRACE;
    /* An interactive shell ignores SIGTERM. */
    int signal = job->terms.terminal ? SIGHUP : SIGTERM;
    members_signal_tracer(job->command, signal);
    members_signal(&job->members, signal);
    members_signal(&job->members, SIGCONT);
}

static void set_deadline(struct job *job, int64_t extra)
{
    if (job->terms.timeout && !job->stopping)
        job->deadline = clock_steady() + job->terms.timeout + extra;
}

static struct memory_watch *watch_of(struct job *job)
{
    return job->shared_memory ?: &job->memory;
}

static void read_control(struct job *job)
{
    struct directive directive;
    ssize_t length = recv(job->control, &directive, sizeof(directive), MSG_DONTWAIT);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length != sizeof(directive)) {
        set_ending(job, ENDED_KILLED, 0);
        job->killing = true;
    } else if (directive.kind == DIRECT_BEGIN) {
        job->terms = directive;
        job->members.nested = directive.nested;
        if (directive.memory && watch_of(job)->limit != directive.memory)
            memory_watch_begin(watch_of(job), directive.memory);
        set_deadline(job, job->command ? 0 : START_TIMEOUT);
    } else if (directive.kind == DIRECT_STOP) {
        stop(job, ENDED_KILLED);
    } else if (!job->command) {
        members_signal(&job->members, directive.signal);
    } else {
        kill(-job->command, directive.signal);
    }
}

static void read_start_report(struct job *job)
{
    struct start_report start_report;
    int fds[3] = {-1, -1, -1};
    int count =
        receive_with_fds(job->report, &start_report, sizeof(start_report), MSG_DONTWAIT, fds, 3);
    if (count == -EAGAIN)
        return;
    job->gate = steal_fd(&job->report);
    job->members.user_namespace = fds[0];
    job->pid_chooser = job->replays && count > 1 ? steal_fd(&fds[count - 1]) : -1;
    AUTO_CLOSE int handed = fds[1];
    if (count > 0) {
        job->command = start_report.pid;
        set_deadline(job, 0);
        read_control(job); /* DIRECT_BEGIN was sent before its command, but may be unread */
        send_with_fd(job->control, &(struct outcome){.ending = STARTED, .code = job->command},
                     sizeof(struct outcome), handed);
    } else {
        set_ending(job, count == 0 ? NO_DIRECTORY : NEVER_STARTED,
                   count == 0 ? start_report.directory_errno : 0);
        job->killing = true;
    }
}

/* A replay is alone in its namespaces, so the ids that it chooses touch nobody else. */
static void choose_pid(struct job *job)
{
    int pid;
    if (recv(job->pid_chooser, &pid, sizeof(pid), MSG_DONTWAIT) != sizeof(pid)) {
        close_fd(&job->pid_chooser);
        return;
    }
    int problem = -write_setting(AT_FDCWD, "/proc/sys/kernel/ns_last_pid", "%ld", pid - 1L);
    send(job->pid_chooser, &problem, sizeof(problem), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void note_end(struct job *job, int status, const struct rusage *usage)
{
    job->command = 0;
    set_ending(job, WIFEXITED(status) ? ENDED_EXIT : ENDED_SIGNAL,
               WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    job->outcome.had_no_route =
        (status || job->stopping) && unrouted_packets_count() > job->unrouted;
    job->outcome.peak_bytes = max_u64(job->outcome.peak_bytes, (uint64_t)usage->ru_maxrss * KIB);
    job->outcome.cpu_time = (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
                            (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * MICROSECOND;
    if (!job->stopping && job->terms.winds_down) {
        job->stopping = true;
        job->deadline = clock_steady() + WIND_DOWN;
    } else if (!job->stopping) {
        job->deadline = 0;
        job->killing |= !job->terms.linger;
    }
}

static void reap(struct keeper *keeper)
{
    struct signalfd_siginfo drained;
    while (read(keeper->children, &drained, sizeof(drained)) > 0)
        continue;
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
        ARRAY_EACH (job, &keeper->jobs) {
            if (job->report >= 0)
                read_start_report(
                    job); /* it may have been killed before its start report was read */
            if (pid == job->command)
                note_end(job, status, &usage);
            if (pid == job->launcher)
                job->launcher = 0;
        }
    }
}

static void answer(struct job *job, bool lingers)
{
    job->outcome.lingers = lingers;
    if (!job->answered)
        send_with_fd(job->control, &job->outcome, sizeof(job->outcome), -1);
    job->answered = true;
}

static bool is_watched(const struct job *job)
{
    return job->terms.memory && !job->killing;
}

static void take_verdict(const struct watched_run *run)
{
    struct job *job = CONTAINER_OF(run->members, struct job, members);
    job->outcome.peak_bytes = max_u64(job->outcome.peak_bytes, run->used);
    if (!run->must_end)
        return;
    job->outcome.ending = ENDED_MEMORY;
    job->killing = true;
    job->answered = false; /* if it lingered, the daemon hears a second time */
}

static void check_memory(struct keeper *keeper)
{
    AUTO_ARRAY struct watched_runs runs = {0};
    size_t sharing = 0;
    ARRAY_EACH (job, &keeper->jobs)
        sharing += job->shared_memory != NULL;
    ARRAY_EACH (job, &keeper->jobs) {
        bool is_alone = keeper->jobs.count == (job->shared_memory ? sharing : 1);
        if (is_watched(job))
            ARRAY_PUSH(&runs, (struct watched_run){.members = &job->members,
                                                   .watch = watch_of(job),
                                                   .is_alone = is_alone});
    }
    memory_watch_check(&runs);
    ARRAY_EACH (run, &runs)
        take_verdict(run);
}

/* Returns whether anything of the job is left. */
static bool advance(struct job *job, bool alone)
{
    if (job->deadline && clock_steady() >= job->deadline) {
        job->killing |= job->stopping;
        stop(job, ENDED_TIMEOUT);
    }
    if (!job->launcher)
        close_fd(&job->gate);
    if (job->outcome.ending == STARTED)
        return true;
    if (job->killing && alone)
        kill(-1, SIGKILL); /* which no fork can outrun */
    else if (job->killing && (job->launcher || job->report >= 0))
        kill(-job->group, SIGKILL);
    bool left =
        (job->killing ? members_signal(&job->members, SIGKILL) : members_remain(&job->members)) ||
        job->command || job->report >= 0;
    if (!left || !(job->killing || job->stopping))
        answer(job, left);
    return left;
}

static void advance_all(struct keeper *keeper)
{
    for (size_t i = keeper->jobs.count; i-- > 0;) {
        struct job *job = keeper->jobs.items + i;
        if (advance(job, keeper->jobs.count == 1))
            continue;
        close_fd(&job->control);
        close_fd(&job->gate);
        close_fd(&job->members.user_namespace);
        close_fd(&job->pid_chooser);
        ARRAY_REMOVE(&keeper->jobs, i, 1);
    }
}

static int add_job(struct keeper *keeper, const struct keeper_request *request, int *fds, int count)
{
    AUTO_CLOSE int ours = -1, theirs = -1;
    TRY(count < LAUNCH_CGROUPS ? -EMFILE : ARRAY_RESERVE(&keeper->jobs, 1));
    TRY(make_packet_pair(&ours, &theirs));
    pid_t launcher = launch(request, fds, count, theirs, keeper->program);
    TRY(launcher);
    struct job job = {.replays = request->replays,
                      .shared_memory = request->shares_limits ? &keeper->shared_memory : NULL,
                      .control = steal_fd(&fds[LAUNCH_CONTROL]),
                      .report = steal_fd(&ours),
                      .gate = -1,
                      .members.user_namespace = -1,
                      .pid_chooser = -1,
                      .group = launcher,
                      .launcher = launcher,
                      .unrouted = keeper->used ? unrouted_packets_count() : 0};
    if (keeper->used)
        unrouted_packets_forget(keeper->icmp);
    keeper->used = true;
    ARRAY_EACH (other, &keeper->jobs)
        if (watch_of(other) != job.shared_memory)
            memory_watch_note_company(watch_of(other));
    return ARRAY_PUSH(&keeper->jobs, job);
}

static int read_request(struct keeper *keeper)
{
    struct keeper_request request;
    int fds[LAUNCH_MAX] = {0};
    int count = TRY(receive_with_fds(FD_DAEMON, &request, sizeof(request), 0, fds, LAUNCH_MAX));
    if (request.kind == KEEPER_ICMP_SOCKET)
        return send_with_fd(FD_DAEMON, &(int){ENOENT}, sizeof(int), keeper->icmp);
    if (request.kind == KEEPER_SOCKET || request.kind == KEEPER_DIRECTORY) {
        AUTO_CLOSE int fd =
            request.kind == KEEPER_DIRECTORY
                ? open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                : socket(request.family, request.type | SOCK_CLOEXEC | SOCK_NONBLOCK,
                         request.protocol);
        return send_with_fd(FD_DAEMON, &(int){fd < 0 ? errno : 0}, sizeof(int), fd);
    }
    int r = add_job(keeper, &request, fds, count);
    if (r < 0 && count > LAUNCH_ERROR_OUTPUT)
        dprintf(fds[LAUNCH_ERROR_OUTPUT], "%s\n", error_text(r));
    while (count)
        close_fd(&fds[--count]);
    return 0;
}

/* Waits on the daemon, on children, and then on three descriptors for each job. */
static int await(struct keeper *keeper)
{
    struct pollfd own[] = {{FD_DAEMON, POLLIN, 0}, {keeper->children, POLLIN, 0}};
    int64_t now = clock_steady(), wake = INT64_MAX;
    keeper->waits.count = 0;
    TRY(ARRAY_APPEND(&keeper->waits, own, COUNT_OF(own)));
    ARRAY_EACH (job, &keeper->jobs) {
        struct pollfd its[] = {{job->report, POLLIN, 0},
                               {job->killing ? -1 : job->control, POLLIN, 0},
                               {job->killing ? -1 : job->pid_chooser, POLLIN, 0}};
        TRY(ARRAY_APPEND(&keeper->waits, its, COUNT_OF(its)));
        int64_t next = job->killing ? now + RECHECK : job->deadline ?: INT64_MAX;
        next = is_watched(job) && watch_of(job)->due < next ? watch_of(job)->due : next;
        wake = next < wake ? next : wake;
    }
    struct timespec wait = clock_timespec(wake > now ? wake - now : 0);
    ppoll(keeper->waits.items, keeper->waits.count, &wait, NULL);
    return 0;
}

static int serve(struct keeper *keeper)
{
    for (;;) {
        TRY(await(keeper));
        const struct pollfd *waits = keeper->waits.items, *its = waits + 2;
        ARRAY_EACH (job, &keeper->jobs) {
            if (its[0].revents)
                read_start_report(job);
            if (its[1].revents)
                read_control(job);
            if (its[2].revents)
                choose_pid(job);
            its += 3;
        }
        reap(keeper);
        check_memory(keeper);
        advance_all(keeper);
        if (waits[0].revents && read_request(keeper) < 0)
            return 0;
    }
}

int keeper_serve(int program, bool host_network)
{
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    struct keeper keeper = {.program = program,
                            .icmp = host_network ? -1 : unrouted_packets_listen(),
                            .children = signalfd(-1, &child_signal, SFD_NONBLOCK | SFD_CLOEXEC)};
    TRY(print_failure(keeper.children < 0 ? last_error() : 0, "watch for children"));
    TRY(send_with_fd(FD_DAEMON, &(int){0}, sizeof(int), -1));
    int r = serve(&keeper);
    ARRAY_FREE(&keeper.jobs);
    ARRAY_FREE(&keeper.waits);
    return r;
}
