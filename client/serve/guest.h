/* Work on a sandbox's files, which a run of snapfs-files does inside it. */
#pragma once

#include "client/serve/job.h"

#define GUEST_PROGRAM "snapfs-files"
#define METADATA_PREFIX "user.e2b." /* of the extended attributes that hold a file's metadata */

/* The request for such a run. `arguments` ends with a NULL. */
int guest_make_run(struct request *request, const char *const *arguments, json_t **out);
int guest_start(struct request *request, const char *const *arguments, struct job **out);

/* Replaces `record` with the next. Returns 1, 0 after the last, or the failure that it reports. */
int guest_next(struct request *request, struct job *job, int timeout_ms, json_t **record);

/* Waits until the run has ended, and so is stored. `last` gets its last record, if it has any. */
int guest_finish(struct request *request, struct job *job, json_t **last);
int guest_call(struct request *request, const char *const *arguments, json_t **last);

json_int_t guest_number(const json_t *record, const char *name);

/* The EntryInfo of the file that a record describes. */
json_t *guest_entry(json_t *record);
