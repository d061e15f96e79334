/* Commands. Each is a run with a thread of its own, which outlives the request that started it. */
#pragma once

#include "client/serve/http.h"
#include "client/serve/sandboxes.h"

struct terminal_size {
    int rows, columns;
};

struct process {
    atomic_uint references; /* its thread has one, for longer than it is listed */

    /* These do not change. */
    struct sandbox *sandbox;
    struct events *events;
    json_t *description; /* a ProcessInfo without the pid */
    int input;           /* a socket, or -1 */
    int terminal;        /* -1, or a pseudo-terminal that only holds the size for the library */
    int signals[2];      /* with a terminal, a pipe to the library */

    /* The thread's own. */
    int their_input;
    json_t *run;

    /* `sandboxes_lock` */
    struct process *next;
    int pid; /* or 0, until it has started */
    struct phrase run_id;
};

struct process_wish {
    json_t *run, *description; /* borrowed */
    bool has_input, has_terminal;
    struct terminal_size size;
};

/* These two reply with the stream of its events. */
int process_launch(struct request *request, const struct process_wish *wish);
int process_follow(struct request *request, struct process *process);

/* Returns a reference to a live one, by its tag if that is not NULL; or NULL. */
struct process *process_find(struct sandbox *sandbox, json_int_t pid, const char *tag);
void process_release(struct process *process);
DEFINE_CLEANUP(struct process, process_release)
#define AUTO_PROCESS AUTO(process_releasep)

json_t *processes_describe(const struct sandbox *sandbox);

int process_resize(struct process *process, struct terminal_size size);

/* After SIGKILL, this waits a moment for its end. */
int process_signal(struct process *process, int signal, struct error *error);
