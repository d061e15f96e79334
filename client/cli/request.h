/* Sending an invocation to the daemon, with the caller's streams, terminal and signals. */
#pragma once

#include "client/cli/command.h"

performer request_perform;

/* The same, with --no-track in the daemon's terms. */
performer request_init, request_config;

/* The same, with no terminal for the attempts of --until-fail, which run side by side. */
performer request_run;

/* The same, and with --shell as interactive as a run. */
performer request_replay;

/* The same, with the output escaped wherever it goes to a terminal. */
performer request_logs;

/* The same, with all output added to `kept`. */
int request_keeping_output(const struct invocation *invocation, struct buf *kept, json_t **answer);

/* Fails if the request has any of these options. `names` ends with a NULL. */
int request_refuse_options(const json_t *request, const char *const *names, const char *hint,
                           json_t **answer);

/* Comes before a command, and acts on the trait IMPORTS. It gives no result. */
performer request_import_if_new;

/* The commands that do more in the client. */
performer request_diff, request_stats;   /* beside their printers */
performer request_agent, request_attach; /* agent.c */

/* Each is in the file of its name, but request_bisect in explore.c. */
performer request_daemon, request_explore, request_bisect, request_hook, request_mcp,
    request_report, request_serve;
