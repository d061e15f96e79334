/* Detecting changes to the host's files that a sandbox shows, cheaply enough for every run. */
#pragma once

#include "snapd/runs/plan.h"

/* Adds a line for each path that is looked at: a hash, a space and the path. */
int fingerprint_make(const struct plan *plan, struct strings *lines);

/* Makes lines that still hold say the same on any machine that has the same files. It is slow. */
void fingerprint_make_portable(struct strings *lines);

/* Adds the paths whose lines are in only one of the two. */
int fingerprint_compare(const struct strings *old, const struct strings *new,
                        struct strings *paths);

/* Moves from `paths` to `out` those that have no line in `new`. */
int fingerprint_take_unseen(const struct strings *new, struct strings *paths, struct strings *out);

/* The path that a line is about. */
const char *fingerprint_path(const char *line);
