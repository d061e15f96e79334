/* How a workspace's services stand, and finding one by its name. */
#pragma once

#include "snapd/project/project.h"
#include "snapd/up/roster.h"

struct service_state {
    char *name;
    json_int_t run; /* its latest, or 0 */
    const char *state;
    ARRAY(struct published_port) ports;
};

DEFINE_ARRAY(service_states, struct service_state);

#define AUTO_STATES AUTO(states_free)
void states_free(struct service_states *states);

/* An array of {"name", "run", "state", "ports"}. */
json_t *states_json(const struct service_states *states);

/*
 * Adds each service of a file, and any other that lives. For a file that cannot be read, `file` is
 * NULL, and it adds all that have ever run.
 */
int states_list(struct daemon *daemon, struct id id, const struct project_file *file,
                struct service_states *out);

/* The same for the workspace's own file. */
int states_describe(const struct caller *caller, const char *workspace, struct service_states *out);

/* Adds only the one of that name. */
int states_find(const struct caller *caller, const char *workspace, const char *name,
                struct service_states *out);

/* Adds a live run, under its id if it is no service. Needs the workspace's lock. */
int states_add_run(const struct run *run, struct service_states *out);

/* Returns -ENOENT, with the nearest name. */
int refuse_service(const struct project_file *file, const char *workspace, const char *name,
                   struct error *error);

/*
 * Appends the workspace that a service's name alone refers to: ".", or outside any project the only
 * one that has run such a service. Returns 0 if there is none.
 */
int states_find_workspace(const struct caller *caller, const char *name, struct buf *out);

/* run_lookup(), which also takes SERVICE and WS/SERVICE, and gives the service's latest run. */
int run_lookup_named(const struct caller *caller, const char *name, struct run_record *out);
