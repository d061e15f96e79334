/* A second process that keeps a killed daemon from hanging on its own notifications. */
#pragma once

/* Call this before there are threads, or descriptors that the watchdog should not hold. */
int watchdog_start(void);
void watchdog_stop(void);

/*
 * Returns a second descriptor of a FUSE connection, which the watchdog holds too until
 * watchdog_done(). Without a watchdog, as in a process that never started one, the descriptor still
 * works.
 */
int watchdog_guard(int connection);
void watchdog_done(int guarded);
