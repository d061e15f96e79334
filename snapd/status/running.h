/* What `status` and `ls` say about live runs. */
#pragma once

#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

/* Adds a workspace's "runs" and "services" to a result. */
int running_describe(const struct caller *caller, const char *name, json_t *result);

struct running {
    struct id workspace;
    json_int_t number;
};

DEFINE_ARRAY(running_list, struct running);

/* Lists the live runs of the whole store. */
int running_list(struct daemon *daemon, struct running_list *out);

/* An array of the names of those that are in one workspace. */
json_t *running_names(const struct running_list *list, struct id workspace);
