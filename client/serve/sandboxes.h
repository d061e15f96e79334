/*
 * The sandboxes and snapshots. Each is a workspace whose name is its id, and a record in the
 * server's directory. The record is written before the workspace is made and removed after it is
 * gone, so a server that dies leaves no workspace that the next one does not know of.
 */
#pragma once

#include "client/proto/schema.h"
#include "client/serve/residents.h"
#include "fs/base/lock.h"

#include <stdatomic.h>

#define SANDBOX_GONE "The sandbox was not found" /* E2B's own words */

enum system {
    SYSTEM_PLAIN,   /* the host's, with nothing of the user's */
    SYSTEM_PROJECT, /* the host's, with the user's toolchains */
    SYSTEM_IMAGE,
};

struct sandbox_record {
    char id[24];
    char *template_name;
    enum system system;
    json_t *metadata, *env, *network; /* as the request gave them, or NULL */
    struct optional_flag internet;
    bool pauses; /* when its time is up */
    json_int_t started;

    bool is_snapshot;
    char *source, *name; /* of a snapshot: its sandbox, and NULL or what it is called */

    /* To change these, hold `change` and then `sandboxes_lock`. */
    json_int_t ends;
    bool paused;
};

struct sandbox {
    atomic_uint references; /* the list has one */
    struct sandbox_record record;
    struct residents residents;
    struct mutex change; /* held while it is made, paused, resumed, forked or removed */

    /* `sandboxes_lock` */
    bool exists; /* from when its workspace is made until its removal begins */
    struct process *processes;
    size_t lingering; /* ended commands that may have left processes */
};

/* Nothing slow is done under it. */
extern struct mutex sandboxes_lock;

/* A list that holds a reference to each. */
DEFINE_ARRAY(sandbox_list, struct sandbox *);
void sandbox_list_free(struct sandbox_list *list);
#define AUTO_SANDBOXES AUTO(sandbox_list_free)

int sandboxes_load(struct error *error);

/* All sandboxes, or all snapshots, the oldest first. */
int sandboxes_list(bool snapshots, struct sandbox_list *out);

/* Removes or pauses those whose time is up. */
void sandboxes_expire(void);

/* Ends the processes of all of them. */
void sandboxes_stop(void);

/* Forks `ref`. `like` gives all of the record but its id and start. */
int sandbox_create(const struct sandbox_record *like, const char *ref, struct sandbox **out,
                   struct error *error);

/* Returns a reference, or NULL. A snapshot is also found by its name. */
struct sandbox *sandbox_find(const char *id, bool snapshot);
struct sandbox *sandbox_hold(struct sandbox *sandbox);
void sandbox_release(struct sandbox *sandbox);
DEFINE_CLEANUP(struct sandbox, sandbox_release)
#define AUTO_SANDBOX AUTO(sandbox_releasep)

bool sandbox_is_running(const struct sandbox *sandbox);

/* Its live runs, as `ps` gives them. */
int sandbox_list_runs(const struct sandbox *sandbox, json_t **out, struct error *error);

/* Returns 0 or NOT_RUNNING. One whose workspace the user has removed is forgotten. */
int sandbox_check(struct sandbox *sandbox, struct error *error);

/* These need `change`. Pausing ends its processes. */
int sandbox_update(struct sandbox *sandbox, bool paused, json_int_t ends, struct error *error);
int sandbox_remove(struct sandbox *sandbox, struct error *error);
