/* One command in a bubblewrap sandbox. It never runs unconfined. */
#pragma once

#include "fs/base/buf.h"
#include "snapd/sandbox/control.h"

#include <sys/types.h>

/* A host directory that the command may write to. Parents come before what is mounted on them. */
struct share {
    const char *source, *target;
};

struct sandbox_spec {
    char *const *argv, *const *env;
    const char *directory;
    const char *user, *home; /* for the generated /etc/passwd */
    const struct share *shares;
    size_t share_count;
    int64_t timeout; /* in nanoseconds, or 0 for none */
};

struct sandbox {
    pid_t pid;
    int input;          /* non-blocking; close it for the end of input */
    int output, errors; /* both end once every process of the sandbox has */
    int control;
    int complaints; /* what bubblewrap itself prints */
};

int sandbox_start(const struct sandbox_spec *spec, struct sandbox *out, struct error *error);

/* Any thread may call these two, until sandbox_release(). */
void sandbox_signal(const struct sandbox *sandbox, int signal);
void sandbox_kill(const struct sandbox *sandbox);

/* Waits until every process is gone. Fails if the command never started. */
int sandbox_wait(const struct sandbox *sandbox, struct outcome *out, struct error *error);
void sandbox_release(struct sandbox *sandbox);
