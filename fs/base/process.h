/* Starting programs with nothing of the caller's but what is listed. */
#pragma once

#include "fs/base/buf.h"

#include <sys/types.h>

struct process_spec {
    char *const *argv; /* argv[0] is looked for on PATH unless it has a slash */
    char *const *env;
    const int *fds; /* fds[i] becomes descriptor i; -1 stands for /dev/null */
    int fd_count;
};

/* The child leads a new session, starts in "/", and has every signal at its default. */
int process_start(const struct process_spec *spec, pid_t *out);

/* Returns the wait status. */
int process_wait(pid_t pid);

/*
 * Runs a program to its end and gives its wait status. `passed`, unless -1, is its descriptor 3.
 * `complaint` receives the first line that it printed.
 */
int process_run(char *const *argv, char *const *env, int passed, struct buf *complaint);

/* Finds one of this project's programs: beside the running one, or else in `installed`. */
int process_find_companion(const char *name, const char *installed, struct buf *path);
