/* What the catalog keeps of a workspace's services. */
#pragma once

#include "snapd/up/turn.h"

struct roster_entry {
    char *name;
    json_int_t run; /* its latest */
};

struct roster {
    ARRAY(struct roster_entry) services;
    ARRAY(struct published_port) ports; /* those of the host that were chosen for it */
};

extern const struct schema roster_schema;

#define AUTO_ROSTER AUTO(roster_release)
DEFINE_RELEASE(roster_release, roster, roster_schema)

/* A workspace that never had a service has an empty one. */
int roster_load(struct store *store, struct id workspace, struct roster *out);

/* Returns 0 for a service that never ran. */
json_int_t roster_run(const struct roster *roster, const char *name);

/* These two need the workspace's turn. */
int roster_save(struct store *store, struct id workspace, const struct roster *roster);
int roster_note_run(struct store *store, struct id workspace, const char *name, json_int_t run);

/* The live run of a service, or NULL. Needs the workspace's lock. */
struct run *live_service(const struct workspace *workspace, const char *name);
