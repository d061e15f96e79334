/* gdb, as a second run in the fork of a replay, where it finds the same programs and sources. */
#pragma once

#include "snapd/replay/run_group.h"

/* The socket between gdb and the tracer, and the pipe that takes the replay's output to gdb. */
struct debugger_link {
    int tracers, gdbs;
    int output_reader, output_writer;
};

#define DEBUGGER_LINK_INIT \
    {                      \
        -1, -1, -1, -1     \
    }

int debugger_link_open(struct debugger_link *link);
void debugger_link_close(struct debugger_link *link);

/*
 * run_execute() for gdb, with the streams of `session` and its command as more arguments. The
 * replay has started, as the only member of `group`.
 */
int debugger_run(const struct caller *caller, const struct run_request *session,
                 struct debugger_link *link, struct run_group *group, struct run_client client,
                 json_t **report);
