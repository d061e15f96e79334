/* Putting a process and its descendants under the tracer. */
#pragma once

/*
 * Starts a tracer beside the caller, which must then exec. `tape` is the daemon's. In a replay
 * `pid_chooser` is a socket that takes the id for the next new process, and answers with an errno.
 * `debugger` is a socket to gdb, or -1.
 */
int tracer_start(int tape, int pid_chooser, int debugger);

/* For the same process, just before its exec: returns when the services, if any, are ready. */
void tracer_await_services(void);
