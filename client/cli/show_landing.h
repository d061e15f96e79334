/* What diff, merge, apply, update and explore show, and how they exit. */
#pragma once

#include "client/cli/show.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"

/* Whether a stream is a terminal, and NO_COLOR and TERM allow it. */
bool wants_colour(FILE *stream);

/* These give the code if `colour`, else "". */
static inline const char *paint(bool colour, const char *code)
{
    return colour ? code : "";
}

static inline const char *unpaint(bool colour)
{
    return paint(colour, "\033[m");
}

static inline const char *plural(json_int_t count)
{
    return count == 1 ? "" : "s";
}

/* show_diff.c */
int request_diff(const struct invocation *invocation, json_t **answer);
void show_name_status(const json_t *changes);
result_shower show_diff;

/* show_landing.c */
result_shower show_landing;
int status_of_landing(const json_t *result);

/* show_explore.c */
int request_explore(const struct invocation *invocation, json_t **answer);
result_shower show_explore;
int status_of_explore(const json_t *result);

/* The run options of a request, with the environment. */
json_t *run_fields_of(const json_t *request);

/* Blocks the signals that would end the process, and gives a descriptor that they make readable. */
int catch_interruptions(void);
