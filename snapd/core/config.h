/* The run options that `snapfs config` has set. A config never changes, so forks share it. */
#pragma once

#include "snapd/core/options.h"

/* NULL stands for one that sets nothing. */
struct config;
extern const struct field_type config_type;

/* Takes over the contents of `options`. */
int config_new(struct run_options *options, struct config **out);
struct config *config_hold(struct config *config);
void config_release(struct config *config);

const struct run_options *config_options(const struct config *config);
