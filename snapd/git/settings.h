/* The git settings that are in effect in a directory of the host, in the order that git reads. */
#pragma once

#include "fs/base/buf.h"
#include "snapd/git/allow.h"

enum git_scope {
    GIT_SCOPE_SYSTEM,
    GIT_SCOPE_GLOBAL,
    GIT_SCOPE_REPOSITORY,
    GIT_SCOPE_COMMAND, /* the caller's variables */
};

enum git_source {
    GIT_SOURCE_USER,    /* only the user can have written it */
    GIT_SOURCE_PROJECT, /* a file that `apply` can write, so it may name no path of the host */
    GIT_SOURCE_CHOSEN, /* a file of the host that such a file includes, so it is not a run's to read
                        */
};

struct git_setting {
    const char *key;
    const char *value; /* NULL for a key alone, and "" if it is withheld */
    const char *file;  /* free of symlinks, or "" */
    enum git_use use;
    enum git_scope scope;
    enum git_source source;
    bool is_carried; /* it is the repository's, in a file of which a workspace has a copy */
};

struct git_settings {
    ARRAY(struct git_setting) items;
    const char *program; /* the caller's git, or NULL if there is none */
    bool is_broken;      /* git rejects the configuration, and there are no items */
    bool is_elsewhere;   /* a git on PATH may have a system file other than /etc/gitconfig */
    struct buf text;     /* which the others point into */
};

#define AUTO_GIT_SETTINGS AUTO(git_settings_release)

/* `origin` is NULL for no repository. git is started only when one of its files has changed. */
int git_settings_read(char *const *caller, const char *origin, struct git_settings *out);
void git_settings_release(struct git_settings *settings);

/* The setting that counts, or NULL. */
const struct git_setting *git_settings_get(const struct git_settings *settings, const char *key);

/* Whether the key is set, and true. */
bool git_settings_flag(const struct git_settings *settings, const char *key);

/* Appends a setting as a configuration file has it. */
int git_setting_write(const char *key, const char *value, struct buf *out);

/*
 * Returns 1 with the path of git's file of this name in the user's configuration directory, or 0.
 */
int git_user_file(char *const *caller, const char *name, struct buf *out);

/*
 * Appends the absolute path of the global ignore file that is in effect in `origin`, which need not
 * exist; or nothing, if git would read none. Without an environment it is the daemon's user's.
 * `origin` may be NULL.
 */
int git_config_excludes_file(char *const *caller_environment, const char *origin, struct buf *out);
