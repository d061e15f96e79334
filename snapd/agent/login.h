/* The user's file of tokens for an agent, and its copy in a run, kept equal. */
#pragma once

#include "snapd/agent/profile.h"

#include <sys/stat.h>

struct login {
    const struct profile_login *profile; /* borrowed; NULL if there is nothing to keep equal */
    struct buf path;                     /* on the host */
    json_t *agreed;                      /* the fields that both had last */
    struct stat own, copy;               /* as they were last seen */
};

/* Reads the user's file, if there is one. `text` gets all of it. */
int login_open(const struct profile_login *profile, const char *directory, struct login *out,
               struct buf *text);
void login_release(struct login *login);

bool login_exists(const struct login *login);

/*
 * Brings a change of either file to the other; the copy is in `directory`. Adds each new token to
 * `secrets`, as login=TOKEN.
 */
int login_sync(struct login *login, int directory, struct strings *secrets);

/* Adds the tokens that it has now. */
int login_list_secrets(const struct login *login, struct strings *secrets);

/* Adds a digest of each of a login's tokens in `secrets`, by which a push finds their copies. */
int login_add_digests(const struct strings *secrets, struct strings *digests);
