/* Printing results. What a script needs goes to standard output; remarks go only to a terminal. */
#pragma once

#include "client/cli/command.h"
#include "client/flows/daemon_call.h"

/* A string, or "-" if it is missing. */
static inline const char *field(const json_t *object, const char *key)
{
    return json_text(object, key) ?: "-";
}

static inline bool may_remark(void)
{
    return isatty(STDERR_FILENO);
}

/* Prints how to recover the removed "workspace" from its last "snapshot". */
void put_removal(const json_t *removed);

/* How a run ended, such as "exit 3" or "timeout". */
void put_ending(const json_t *run);

/* show.c: workspaces and their files. */
result_printer show_init, show_export, show_mount, show_snapshot, show_fork, show_rewind, show_rm;
int status_of_rewind(const json_t *result); /* EXIT_NO if a service did not restart */

/* Each port that a run has published, between `before` and `after`. */
void put_published(FILE *stream, const char *before, const json_t *run, const char *after);

/* show_run.c and show_replay.c */
result_printer show_config, show_run, show_ending, show_ps, show_record, show_stop;
reply_printer show_replay;
int status_of_run(const json_t *result);
int status_of_replay(const json_t *result);
bool replay_is_session(const json_t *request); /* in a shell or gdb, so nothing is compared */

/* show_up.c. The first puts each service on a line, after `indent`. */
void put_services(const char *indent, const json_t *rows);
void put_log_tail(const json_t *object); /* its "log", to standard error */
result_printer show_restart;
reply_printer show_up, show_trust;
int status_of_up(const json_t *result);

/* show_recording.c: what `run` and `replay` say about a recording. */
void put_schedule_event(const json_t *event);
void show_switches(const json_t *run);
void show_recording(const json_t *run);

/* Lists what was not recorded; with `all`, even the usual gaps. `original` may be NULL. */
void show_gaps(const json_t *run, const json_t *original, bool all);
void show_gap_at_once(const char *name); /* which may be NULL */

/* show_landing.c: merge, apply and update. */
void show_name_status(const json_t *changes);
reply_printer show_landing;
reply_printer show_merge_remarks; /* conflicts, and what was passed over */
int status_of_landing(const json_t *result);

/* show_agent.c */
reply_printer show_agent;
result_printer show_attach, show_agent_started;
void show_agent_ended(const json_t *run, FILE *stream);
int status_of_agent(const json_t *result);

/* show_explore.c */
reply_printer show_explore;
int status_of_explore(const json_t *result);

/* Draws the rows on standard error, over the last ones. The context is the count of their lines. */
void show_live(void *context, const json_t *rows);
void erase_live(size_t *lines);

/* show_bisect.c */
reply_printer show_bisect;
int status_of_bisect(const json_t *result);
void show_bisect_live(void *lines, const json_t *rows);

/* show_diff.c. The first lists no more than `limit` files, and counts them all. */
void show_stat(const json_t *diff, size_t limit);
void put_stat(FILE *stream, const json_t *diff, size_t limit);
void show_patch(const char *patch, size_t length);

/* show_left_out.c: which secrets a push left out, and how to supply them. */
void show_left_out_of_push(const json_t *result);

/* For a replay of `run`, or else for work in `workspace`. */
void show_to_supply(const json_t *left_out, const char *run, const char *workspace);

/* show_store.c */
result_printer show_gc, show_df, show_fsck, show_doctor;
int status_of_check(const json_t *result);

/* Each is in the file of its name. */
reply_printer show_branch, show_diff, show_log, show_stats;

/* daemon.c and hook.c */
reply_printer show_daemon;
result_printer show_hook;
int status_of_hook(const json_t *result);

/* Names the paths outside a project that runs lack, and the command that shows them. */
void show_outside(const json_t *result);
