/* skopeo and buildah, run on the host with the caller's variables, and so with their logins. */
#pragma once

#include "snapd/core/daemon.h"
#include "snapd/toolchains/programs.h"

/* Clients get the code "build". The message's lines after the first are the end of the output. */
#define EBUILD ENOEXEC

struct tool_watcher {
    /*
     * Gets each line that a program prints, and NULL every 100 ms, with the bytes that a download
     * has come to, or else 0. A negative errno ends the program. May be NULL.
     */
    int (*report)(void *context, const char *line, uint64_t bytes);
    void *context;
};

struct tool {
    const struct caller *caller;
    struct tool_watcher watcher;
    struct buf program; /* its path */
    struct strings env;
    const char *directory; /* to start in; NULL for the caller's */
    bool downloads;        /* what it writes is reported as bytes */
    struct strings last;   /* the last lines that it printed */
    struct buf step;       /* the last that began a step of a Dockerfile */
};

#define AUTO_TOOL AUTO(tool_release)
void tool_release(struct tool *tool);

/*
 * Finds a program on the caller's PATH, but not in `origin`, which may be NULL. If there is none,
 * the error is -ENOTSUP, and names its package. `out` starts as all zeroes.
 */
int tool_find(const struct caller *caller, enum optional_program program, const char *origin,
              struct tool *out);

/*
 * Runs a command to its end, and gives its exit status. Its process group is killed when this
 * returns, or when the daemon dies. `output`, unless NULL, receives standard output.
 */
int tool_run(struct tool *tool, const struct strings *argv, struct buf *output);

/* Why the last command failed, in its own words. */
const char *tool_complaint(struct tool *tool);
