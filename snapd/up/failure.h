/* Saying how a service or a setup has failed. */
#pragma once

#include "snapd/catalog/run_record.h"

/* The result of a service, or a setup, that failed. Clients get the code "service". */
#define ESERVICE ECHILD

/* Returns -ESERVICE, and says how the run that `what` names has ended. */
int explain_ending(const struct run_record *record, const char *what, struct error *error);

/* Appends the last lines that a run printed. */
int log_tail(struct daemon *daemon, json_int_t run, struct buf *out);
