/* The files that the store keeps of a run, as logs/rNUMBER.SUFFIX. */
#pragma once

#include "snapd/catalog/run_record.h"

/* `logs` is the daemon's. The second returns the descriptor of an empty file, for writing. */
int log_file_open(int logs, json_int_t run, const char *suffix);
int log_file_create(int logs, json_int_t run, const char *suffix);

/* Appends all of one. */
int log_file_read(int logs, json_int_t run, const char *suffix, struct buf *out);

/* Deletes those of the runs that have expired. */
int log_files_sweep(struct daemon *daemon);
