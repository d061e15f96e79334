/* What `run` and `replay` say about a recording. */
#pragma once

#include "client/cli/show.h"

void show_recording(const json_t *run);

/* Lists what was not recorded; with `all`, even the usual gaps. `original` may be NULL. */
void show_gaps(const json_t *run, const json_t *original, bool all);
