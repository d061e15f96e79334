/* A second process that keeps a killed daemon from hanging on its own notifications. */
#pragma once

/* Call this before there are threads, or descriptors that the janitor should not hold. */
int janitor_start(void);
void janitor_stop(void);

/*
 * Gives a second descriptor of a FUSE connection, which the janitor holds too until janitor_done().
 * Without a janitor, as in a process that never started one, the descriptor still works.
 */
int janitor_guard(int connection);
void janitor_done(int guarded);
