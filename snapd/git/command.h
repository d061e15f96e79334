/* Commands of the caller's git on a repository of the host, which start no program but git's own.
 */
#pragma once

#include "snapd/git/settings.h"

struct git_command {
    const char *program;
    char *const *env;
    const char *directory;  /* to start in, or NULL */
    const char *repository; /* or NULL, for git to find it */
    const char *worktree;   /* in place of the repository's own, or NULL */
    const char *overrides;  /* a file from git_command_overrides(), or NULL */
    bool is_bounded; /* in memory and output, as a few hostile trees can stand for billions */
    struct error *error;
};

/* Fills in the variables for such commands. Returns 1 with the path of git, or 0 if there is none.
 */
int git_command_prepare(char *const *caller, const char *origin, struct strings *env,
                        struct buf *program);

/* Appends a configuration that turns off each program that a fetch would take from `settings`. */
int git_command_overrides(const struct git_settings *settings, struct buf *out);

/*
 * Gives git's exit status, and the first line of its errors in `complaint`. `input` and `output`
 * are descriptors, or -1.
 */
int git_command_try(const struct git_command *command, const char *const *arguments, int input,
                    int output, struct buf *complaint);

/* The same, and appends what it prints. `input` may be NULL. */
int git_command_capture(const struct git_command *command, const char *const *arguments,
                        const struct buf *input, struct buf *out, struct buf *complaint);

/* The same for a command that must succeed. */
int git_command_output(const struct git_command *command, const char *const *arguments,
                       const struct buf *input, struct buf *out);

/*
 * Asks the caller's git which ref HEAD names in the origin. Gives 1 after appending it, or nothing
 * if HEAD is detached; or 0 if git cannot tell.
 */
int git_head_ref(char *const *caller, const char *origin, struct buf *out);
