/* One command in a bubblewrap sandbox. It never runs unconfined. */
#pragma once

#include "snapd/sandbox/gateway.h"
#include "snapd/sandbox/sandbox_config.h"

struct sandbox_spec {
    const char *name; /* of its cgroup */
    char *const *argv, *const *env;
    const char *directory;
    struct view view;
    int64_t timeout; /* in nanoseconds, or 0 for none */
    struct limits limits;
    const struct cgroup *sibling; /* of a live run with which it shares them, or NULL */
    bool linger, merges_errors;
    bool winds_down;  /* its tracer stops its services */
    bool stands_by;   /* it is built before its run, and may make no mount point in the workspace */
    bool awaits_exec; /* wait until its exec has succeeded or failed; not with a terminal */
    int tape;         /* or 0; with one, the command is traced, and needs a keeper of its own */
    bool replays;     /* the tape */
    struct given_files given;
    struct terminal {
        bool wanted;
        uint16_t rows, columns;
    } terminal;
    struct gateway_spec gateway;
};

/* With a terminal, `input` and `output` are both its master. All but `control` are non-blocking. */
struct sandbox {
    int input; /* close it for the end of input */
    int output, errors;
    int control;      /* readable when there is something for sandbox_await_outcome() */
    int error_output; /* bubblewrap's own error output */
    int instructions;
    int user_namespace; /* once sandbox_identify() has it */
    int calls;          /* from the start on, or -1: the listener on which its trapped calls wait */
    int syncs;          /* the same: readable when a process waits for a sync or a namespace */
    int pid;            /* of the command, as runs see it, from its start on */
    int root_watch;     /* from the start on, or 0 */
    struct sandbox_config config;
    struct keeper *keeper;
    struct cgroup *cgroup;
    struct gateway *gateway;
    bool traps_network, awaits_exec, begun;
    bool was_refused_nesting;
};

#define SANDBOX_INIT                                                                \
    {                                                                               \
        .input = -1, .output = -1, .errors = -1, .control = -1, .error_output = -1, \
        .instructions = -1, .user_namespace = -1, .calls = -1, .syncs = -1          \
    }

/*
 * Starts building a sandbox whose `config` is set; of `spec` it needs only the name, the tape,
 * `sibling` and `stands_by`. Whether or not this or what follows fails, the caller releases the
 * sandbox.
 */
int sandbox_build(struct keeper *keeper, struct cgroups *cgroups, const struct sandbox_spec *spec,
                  struct sandbox *sandbox, struct error *error);

/* Waits until it is built, and returns whether it still matches its `config`. */
bool sandbox_is_intact(const struct sandbox *sandbox);

/* Hands it the command. */
int sandbox_begin(struct cgroups *cgroups, const struct sandbox_spec *spec, struct sandbox *sandbox,
                  struct error *error);

/*
 * Waits until the command has started, or says why it never will. Returns 1 if `awaits_exec` is set
 * and its program cannot be executed: it then says so itself, and ends with 126 or 127.
 */
int sandbox_await_start(struct sandbox *sandbox, const char *directory, struct error *error);

/*
 * Returns the inode number of its processes' user namespace, or 0 if its command has yet to start.
 * Any thread may call it, from before sandbox_begin() on.
 */
uint64_t sandbox_identify(struct sandbox *sandbox);

/* Takes one call that waits on `syncs`, and answers it: a sync with the result of `save`. */
void sandbox_answer_call(struct sandbox *sandbox, int (*save)(void *context), void *context);

/* Waits for the outcome. After one that lingers, a second call waits until nothing is left. */
struct outcome sandbox_await_outcome(const struct sandbox *sandbox);

/*
 * Call it once, when its processes are gone. Returns whether nothing can hold or watch a file
 * through its root any more.
 */
bool sandbox_has_let_go(struct sandbox *sandbox);

/* Any thread may call these three. A signal goes to the command's process group. */
void sandbox_signal(const struct sandbox *sandbox, int signal);
void sandbox_stop(const struct sandbox *sandbox); /* SIGTERM to all, and soon SIGKILL */
void sandbox_kill(const struct sandbox *sandbox);

void sandbox_resize(const struct sandbox *sandbox, uint16_t rows, uint16_t columns);
void sandbox_release(struct sandbox *sandbox);

/* Whether this machine can enforce a limit. */
bool sandbox_can_limit(struct cgroups *cgroups, enum controller controller);
