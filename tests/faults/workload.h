/* One life of a store, step by step, with what must be in it after each. */
#pragma once

#include "tests/unit/driver.h"

extern const size_t workload_steps;

/* For a test suite. */
void workload_set_up(void);
void workload_tear_down(void);

/* Begins again with an empty store, and calls that are counted from 0. */
void workload_reset(void);

/* Only what happens in here passes through the seam. */
int workload_perform(size_t step);

/* Valid until the next reset or restart. */
struct daemon *workload_daemon(void);

bool workload_is_restore(size_t step);
bool workload_is_changing_request(size_t step);

/* Makes durable whatever a step that failed has done. */
int workload_settle(void);

/* Closes the store as a killed daemon leaves it, and opens it again. */
void workload_restart(void);

/* Gives 1 if the store is as after the step, 0 if as before it, or an error of reading. */
int workload_observe(size_t step);

/*
 * Checks that what a power cut leaves opens, is sound, can be collected, and is as after step
 * `last`, or else after `first`.
 */
void workload_check_cut(size_t first, size_t last, unsigned per_mille);

/* Says where a check has failed. */
void workload_describe(const char *format, ...) PRINTF_LIKE(1);
extern char workload_place[128];
