/* What passes between the daemon, a keeper, and a run that is starting. */
#pragma once

#include "config.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * A keeper's second argument. After an upgrade a daemon that was in use starts the new snapfs-init,
 * so this changes whenever this file, mount_plan.h or the other arguments do.
 */
#define CONTROL_VERSION "12"
#define CONTROL_MISMATCH "snapfs was upgraded while its daemon was running"

/* A copy of bubblewrap, if one is installed. It has our AppArmor profile, and not its own. */
#define OWN_BUBBLEWRAP LIBEXEC_DIRECTORY "/snapfs-bwrap"
#define BUBBLEWRAP_PROFILE "unpriv_bwrap"
#define BUBBLEWRAP_CURE "as root run: install -D /usr/bin/bwrap " OWN_BUBBLEWRAP

/* A keeper's socket to the daemon. It sends an int when ready, and exits when this closes. */
enum {
    FD_DAEMON = 3,
    FD_MOUNT_NAMESPACE, /* if its runs have several users: the one that holds the workspace */
};

/* In the keeper's working directory: what the runs of a workspace share, and each one's root. */
#define SHARED_RUN "run"
#define SHARED_SHM "shm"
#define ASSEMBLED_ROOT "root"

/* The descriptors that bubblewrap is started with. Its own output goes to the daemon. */
enum {
    FD_REPORT = 3, /* a socket to the keeper, for one struct start_report */
    FD_INIT,       /* the program that bubblewrap starts */
    FD_OPTIONS,    /* bubblewrap's */
    FD_FILTER,
    FD_INSTRUCTIONS, /* a socket to the daemon, for enum instruction */
    FD_INPUT,
    FD_OUTPUT,
    FD_ERRORS,
    FD_TAPE, /* of a run that is recorded or replayed */
    FD_COUNT,
};

enum {
    MAX_CGROUPS = 3, /* version 1 has a hierarchy for each of the controllers that we use */
};

/* The descriptors that come with a launch. Those from FD_OPTIONS on keep their order. */
enum {
    LAUNCH_CONTROL, /* struct directives in, two struct outcomes out; its end kills the run */
    LAUNCH_ERROR_OUTPUT,
    LAUNCH_MOUNT_PLAN,
    LAUNCH_OPTIONS,
    LAUNCH_CGROUPS = LAUNCH_OPTIONS + FD_COUNT - FD_OPTIONS,
    LAUNCH_MAX = LAUNCH_CGROUPS + MAX_CGROUPS,
};

/* In a recorded run. They are below every usual pid_max, and above what small pid files name. */
enum {
    RECORDED_FIRST_PID = 20000,
    RECORDED_COMMAND_PID = RECORDED_FIRST_PID + 8,
};

struct directive {
    enum {
        DIRECT_BEGIN, /* comes before the command is sent */
        DIRECT_SIGNAL,
        DIRECT_STOP, /* end the run, after a moment in which it may clean up */
    } kind;
    int signal;
    int64_t timeout; /* in nanoseconds, or 0 for none */
    uint64_t memory; /* the limit that the keeper is to watch, or 0 */
    int linger, terminal, nested;
    int winds_down; /* when the command has ended, its tracer stops the rest */
};

/*
 * What a built sandbox waits for. Each comes with a file. INSTRUCTION_RUN is sent back, with the
 * run's user namespace and the listener for its trapped calls, before the command starts.
 */
enum instruction {
    INSTRUCTION_CHECK, /* its mount plan: it sends this back if no mount has gone, or else exits */
    INSTRUCTION_RUN,   /* a struct exec_request, then strings: directory, arguments, environment */
};

struct keeper_request {
    enum {
        KEEPER_LAUNCH,
        KEEPER_SOCKET,      /* answered with an errno, and a new socket of the private network */
        KEEPER_ICMP_SOCKET, /* the same, with the one that collects its ICMP errors */
        KEEPER_DIRECTORY,   /* the same, with its working directory */
    } kind;
    int family, type, protocol;
    uint64_t pids; /* the limit, unless a cgroup keeps it */
    bool has_users, replays, stands_by;
    bool shares_limits; /* with the keeper's other runs that have this set */
    bool unified;       /* the cgroup is a directory of version 2, and not `tasks` files */
};

/*
 * Descriptors that follow the file of INSTRUCTION_RUN. The command has them from 3 on; but if it is
 * traced, the first is its tracer's socket to a debugger.
 */
struct given_files {
    int fds[2];
    size_t count;
};

struct exec_request {
    uint64_t argument_count;
    uint64_t pids; /* for RLIMIT_NPROC, or 0 */
    bool terminal, merges_errors, traced, replays;
    bool awaits_exec; /* never with a terminal */
    uint16_t rows, columns;
};

struct outcome {
    enum ending {
        STARTED,      /* comes first, with the terminal or `exec_status` if there is one */
        ENDED_EXIT,   /* `code` is the exit status */
        ENDED_SIGNAL, /* `code` is the signal */
        ENDED_TIMEOUT,
        ENDED_KILLED, /* by snapfs */
        ENDED_MEMORY,
        ENDED_DISK,
        ENDED_LOST,    /* with the daemon, or with a keeper killed from outside */
        NO_DIRECTORY,  /* in place of STARTED; `code` is the errno */
        NEVER_STARTED, /* the same; the error output says why */
    } ending;
    int code;
    bool lingers;        /* when the rest ends, the socket closes, after ENDED_MEMORY if so */
    bool had_no_route;   /* it failed, and meanwhile a packet of its network had no route */
    uint64_t peak_bytes; /* of the largest process that the command waited for */
    int64_t cpu_time;
};

/*
 * Comes with the run's user namespace; its terminal or `exec_status`, if it has one; and in a
 * replay a socket, on which the keeper receives the id for the next process and replies with an
 * errno. `exec_status` is a socket that closes at the command's exec, or gets a byte if that fails.
 */
struct start_report {
    int pid;
    int directory_errno;
};
