/* Which of the user's git settings a run may have. */
#pragma once

#include <stdbool.h>

#define GIT_IDENTITY_KEYS "@(user|author|committer).@(name|email)"

enum git_use {
    GIT_WITHHELD,
    GIT_PLAIN,
    GIT_SIGNING,     /* demands a signature, which a run cannot make */
    GIT_FILE,        /* names a text file that git reads */
    GIT_HOST_FILE,   /* names certificates, which mean nothing in an image */
    GIT_HOOKS,       /* names a directory */
    GIT_TEMPLATES,   /* likewise */
    GIT_COMMAND,     /* is a command that decides what git stores, or that the user calls by name */
    GIT_HOST_COMMAND /* is a command for the user's comfort, which an image would lack */
};

/* The key is spelled as `git config --list` does. A NULL value stands for a key alone. */
enum git_use git_allow(const char *key, const char *value);

/* Whether a command, a URL or the like seems to hold a password or a token. */
bool git_text_has_secret(const char *text);

/* A value as git reads a boolean. */
bool git_is_true(const char *value);
