/* What the catalog keeps of a run. docs/format.md describes the fields. */
#pragma once

#include "client/proto/run_options.h"
#include "snapd/catalog/names.h"

/* Lower-case letters, digits and dashes, so that it can be shown as it is, whoever wrote it. */
enum {
    WORD_SIZE = 32 + 1
};

/* 0 is no limit, except for `output`. */
struct run_limits {
    json_int_t timeout_ms, memory, pids;
    double cpus;
    json_int_t disk;
    struct optional_number output;
};

struct run_terminal {
    struct optional_number rows, columns; /* set if it had a terminal */
};

struct run_input {
    struct optional_number bytes;
    bool ended, withheld;
};

struct run_recording {
    struct optional_number seed;             /* set if it was recorded or replayed */
    json_t *uncontrolled, *stray, *switches; /* only clients read these */
    bool exact, lost;
    bool logs_network;      /* what came from the hosts that it was allowed */
    bool service_failed;    /* so its command did not start */
    json_int_t reply_bytes; /* that it got from them */
};

/* A host that it asked for. */
struct run_connection {
    char *host;
    char *allow;     /* if it was refused, the value for --allow that it lacked */
    json_int_t port; /* 0 for the look-up of a name */
    char verdict[WORD_SIZE];
    json_int_t count;
};

struct published_port {
    json_int_t host_port, port;
};

/* What `up` started it as. */
struct run_service {
    char *name;  /* NULL if it is no service */
    char *ready; /* a shell command */
    json_int_t ready_port, ready_timeout_ms;
    json_int_t rank;  /* above those of the services that it depends on */
    char *definition; /* a digest of all that it was started with */
    bool is_task;     /* it is ready when it has exited with 0 */
    bool may_end;     /* exiting with 0 before it is ready is no failure */
    bool is_helper;   /* a setup, or the probe of a service */
};

/* A service that runs in the sandbox of an exact recording. */
struct recorded_service {
    char *name, *cwd;
    struct strings command, probe; /* the second exits when it is ready, and may be empty */
    struct strings env;            /* over the run's */
    struct strings depends_on;
    json_int_t ready_port, ready_timeout_ms;
    bool is_task, lingers;
};

DEFINE_ARRAY(recorded_services, struct recorded_service);

void recorded_services_free(struct recorded_services *services);
int recorded_services_copy(const struct recorded_services *from, struct recorded_services *out);

/* Of the file in `logs` that has what a recorded run got from outside, and its kind as a secret. */
#define REPLIES_SUFFIX "replies"

/* A secret that a push left out. */
struct left_out {
    char kind[WORD_SIZE];
    char *name;
    bool made; /* by the run */
};

DEFINE_ARRAY(left_out_list, struct left_out);

struct run_record {
    json_int_t number; /* from its key */

    /* Set when it starts. */
    struct id workspace, before;
    struct strings command, environment, git_environment, toolchain;
    struct strings variables;     /* of a recording; see recorded_variables.h */
    struct strings token_digests; /* of its secrets, and of each token that its agent gets */
    char *cwd, *client;
    bool follows; /* it was started through ".", and gets the directory's changes as they come */
    struct run_options options;
    struct run_service service;
    bool with_services; /* they were started for it, on its throwaway fork */
    struct recorded_services services;
    char *file_problem; /* why it did not get all that the project file says */
    struct run_limits limits;
    struct run_terminal terminal;
    struct run_recording recording;
    bool merges_errors;
    bool attachable; /* it outlives its client */
    json_int_t started, began, replay_of;

    /* Set when it ends. */
    struct id after;
    char reason[WORD_SIZE]; /* "running" until then */
    struct optional_number exit, signal, changed, wall_ms, cpu_ms;
    json_int_t peak_memory, marks;
    struct strings wanted_options; /* that would grant what it seems to have failed for */
    char *wanted_users;            /* why it had one user, if it seems to have failed for that */
    bool pids_exhausted, wanted_network, output_lost, overlapped;
    char hashes[2][WORD_SIZE]; /* of its output and its errors; empty if unknown */
    struct run_input input;
    ARRAY(struct run_connection) network;
    ARRAY(struct published_port) published;
    char linger_limit[WORD_SIZE];

    /* Set by a push or a pull. */
    struct left_out_list left_out;
    bool without_home, other_writers;
};

/* The flags of its fields, besides TRAVELS. */
enum {
    IN_SUMMARY = FIELD_FLAGS,     /* `log` shows it */
    IN_REPORT = FIELD_FLAGS << 1, /* `run` and `show` do too */
    MASKED = FIELD_FLAGS << 2,    /* text in which the run's secrets are masked */
};

extern const struct schema run_record_schema, run_recording_schema, run_service_schema,
    published_schema, left_out_schema;

#define AUTO_RUN_RECORD AUTO(run_record_release)
DEFINE_RELEASE(run_record_release, run_record, run_record_schema)

/* These replace the contents of `out`, which starts as all zeroes. */
int run_record_load(struct store *store, json_int_t number, struct run_record *out);
int run_record_copy(const struct run_record *record, struct run_record *out);

/* The same for `r17` or `17`. The second, given a replay, loads the run that it repeated. */
int run_lookup(const struct caller *caller, const char *id, struct run_record *out);
int run_lookup_original(const struct caller *caller, const char *id, struct run_record *out);

bool run_used_network(const struct run_record *record);
bool run_has_unlogged_network(const struct run_record *record);

int run_record_put(struct buf *batch, const struct run_record *record);

/* For a client: the run's id, its snapshots, and every field that has one of `flags`. */
int run_describe(const struct run_record *record, unsigned flags, json_t **out);
