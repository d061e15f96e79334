/* Which of a run's variables are secret, and the tokens that earlier runs had in theirs. */
#pragma once

#include "snapd/catalog/run_record.h"
#include "snapd/remote/lineage.h"

/*
 * Turns each `--env NAME=VALUE` that is plainly a credential into `--env NAME`,
 * and adds it to `values`.
 */
int secret_variables_take_typed(struct strings *settings, struct strings *values);

/*
 * Moves a run's secret variables from its record to a list of NAME=VALUE strings: those that are
 * plainly credentials, and those that `--env NAME` passed on.
 */
int secret_variables_take(struct run_record *record, struct strings *variables);

/*
 * For the runs that began at these ancestors, lists once each the tokens in their secret variables,
 * and the digests of the tokens that were not stored.
 */
int secret_variables_list_tokens(struct store *store, const struct lineage *lineage,
                                 struct strings *tokens, struct strings *digests);
