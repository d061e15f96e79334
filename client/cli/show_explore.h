/* What `explore` prints, while it runs and at the end. */
#pragma once

#include "client/cli/show.h"

result_shower show_explore;
int status_of_explore(const json_t *result);

/* Draws the rows on standard error, over the last ones. The context is the count of their lines. */
void show_live(void *context, const json_t *rows);
void erase_live(size_t *lines);
