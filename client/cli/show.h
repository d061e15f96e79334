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

/* Prints `before` and the escaped text, unless that is NULL. */
void put_detail(const char *before, const char *text);

/* How a run ended, such as "exit 3" or "timeout". */
void put_ending(const json_t *run);

result_shower show_init, show_export, show_mount, show_snapshot, show_fork, show_rewind, show_ls,
    show_rm;
int status_of_rewind(const json_t *result); /* EXIT_NO if a service did not restart */
