/* A run's transcript with secrets masked, as if it had been given them with --secret. */
#pragma once

#include "snapd/catalog/run_record.h"

/* All zeroes is an empty one. */
struct masking {
    struct strings variables; /* NAME=VALUE, longest first, which a replay masks too */
    struct strings values;    /* from credential files, which it does not */
    bool omits_replies;       /* all that it got from the network */
};

/*
 * Returns 1 if anything may need masking. It has then written the files `out`, `err`, `order` and
 * `in` to the project of `volume`, and made the record's `hashes` and `input` fit them.
 */
int masked_logs_write(const struct daemon *daemon, struct run_record *record,
                      const struct masking *masking, struct volume *volume);
