/*
 * Keeping the values of --secret out of all that is stored: each becomes [secret:NAME]. The secrets
 * of a run are a list of NAME=VALUE strings, which is only ever in memory.
 */
#pragma once

#include "snapd/catalog/run_record.h"

/* Looks up the variables with these names. */
int secrets_look_up(const struct strings *names, char *const *environment, struct strings *out,
                    struct error *error);

/* Adds a digest of each value, and of each token in one, by which a push finds their copies. */
int secrets_add_digests(const struct strings *secrets, struct strings *digests);

/* Puts the longest values first, as masking needs. */
void secrets_sort(struct strings *secrets);

/* Whether a value is too long to turn up by chance, as "1" and "true" do. */
bool secret_is_distinctive(const char *secret);

/*
 * Moves a stream's bytes from `pending` to `out`. Unless they are its `last`, what may be the start
 * of a secret stays behind.
 */
int secrets_mask(const struct strings *secrets, struct buf *pending, bool last, struct buf *out);

/* Appends a stream that was masked, with the values put back. */
int secrets_reveal_bytes(const struct strings *secrets, const struct buf *masked, struct buf *out);

/* These mask every secret, or put the values back, in place. */
int secrets_mask_list(const struct strings *secrets, struct strings *list);
int secrets_mask_host(const struct strings *secrets, char **host);
int secrets_mask_record(const struct strings *secrets, struct run_record *record);
int secrets_reveal_record(const struct strings *secrets, struct run_record *record);
