/* What the spelling of a ref tells without the daemon. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the part of a ref before the @ is a run's id. */
bool ref_is_of_run(const char *ref);

#define ORIGIN_SUFFIX ".origin" /* after a workspace's name, it names the directory itself */

/* The length of the workspace's name that starts a ref, without that suffix. */
size_t ref_stem_length(const char *ref);

/* Whether the part of a ref before the @ has that suffix. */
bool ref_is_of_origin(const char *ref);

/* Whether a ref starts with the name ".", as do .@good and ..origin. */
bool ref_is_of_dot(const char *ref);
