/*
 * The one place that makes requests for runs. They have the server's options and none of the
 * workspace's, and a client can only narrow those.
 */
#pragma once

#include "client/serve/http.h"
#include "client/serve/sandboxes.h"

struct run_wish {
    json_t *command; /* taken over */
    const json_t *env;
    const char *cwd;    /* these two may be NULL */
    int64_t timeout_ms; /* or 0 */
};

/* For the request's sandbox, as the user that it names. */
int bounds_make_run(struct request *request, struct run_wish wish, json_t **out);

/* Refuses a new sandbox whose variables or network cannot be given. */
int bounds_check(const struct sandbox_record *record, struct error *error);

/* What each sandbox may use. */
json_int_t bounds_cpu_count(void);
json_int_t bounds_memory(void);
json_int_t bounds_disk(void);
