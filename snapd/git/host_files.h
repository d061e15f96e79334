/* The files of the host that a git configuration names, as far as a run may have them. */
#pragma once

#include "snapd/git/settings.h"
#include "snapd/toolchains/toolchains.h"

struct git_host_files {
    const struct toolchain_search *search; /* has the caller's variables and the origin */
    const char *program;                   /* the caller's git, or NULL */
    const char *project;                   /* where the run has the origin's files, or NULL */
    const char *directory;                 /* of the run, in which copies are put */
    struct host_mounts *host_mounts;       /* NULL in an image, which sees nothing of the host */
    struct view_files *copies;
};

/* Returns 1 with the value by which a run finds what a setting names, or 0 if it needs no other. */
int git_host_files_provide(const struct git_host_files *files, const struct git_setting *setting,
                           struct buf *value);

/*
 * Shows the programs that a command names by path. Returns 1 if it names a file that stays unseen.
 */
int git_host_files_show_programs(const struct git_host_files *files,
                                 const struct git_setting *setting);

/* Shows the programs that the hooks in the origin's .git are symlinks to. */
int git_host_files_show_linked_hooks(const struct git_host_files *files);

/* Gives the run a copy of a file at `path`. Returns 1, or 0 if it is no text file. */
int git_host_files_copy(const struct git_host_files *files, const char *source, const char *path);
