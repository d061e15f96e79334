/*
 * What a run with --profile gets: the agent's settings, its login, and a way to its API.
 *
 * The agent's directory, such as ~/.claude, is memory that this run alone sees, so nothing in it
 * can reach a snapshot. The parts that are worth keeping are symlinks into the workspace's home. An
 * API key does not enter the run at all: the agent has a stand-in, which api_relay.h replaces.
 */
#pragma once

#include "snapd/agent/login.h"
#include "snapd/agent/settings.h"
#include "snapd/sandbox/api_relay.h"
#include "snapd/sandbox/keeper.h"

/* In an image with several users: the run's, by the ids of a user namespace. */
struct agent_owner {
    bool is_other; /* or else it is the daemon's user */
    int user_namespace;
    uint32_t uid, gid;
};

struct agent {
    char *name;
    struct profile profile;
    struct settings settings;
    struct login login;
    struct api_route api;     /* its `url` is empty if nothing is relayed */
    bool has_own_server;      /* and a key for it, so that the vendor's hosts are of no use */
    struct strings variables; /* for the run, and for no record */
    struct strings passed;    /* the same, of the user's own; --env replaces them */
    struct strings secrets;   /* NAME=VALUE, to be masked; the login adds to them */
    size_t secrets_reported;

    /* From agent_place(). */
    struct buf directory; /* in the run */
    struct strings kept;  /* the directories of the run's home that its symlinks lead to */

    struct agent_owner owner; /* set before agent_install() */

    /* From agent_install(). */
    struct phrase source; /* the directory, as its keeper sees it */
    int shared, fd;       /* the keeper's directory, and that one */
    bool failing;         /* to keep the login, which has been logged */
};

/* Reads all that is needed of the user who has these variables. */
int agent_open(const char *name, char *const *variables, struct agent **out, struct error *error);
void agent_free(struct agent *agent);
DEFINE_CLEANUP(struct agent, agent_free)
#define AUTO_AGENT AUTO(agent_freep)

/* options_merge(), with the profile's options between the defaults and those that were given. */
int agent_merge_options(const struct agent *agent, const struct run_options *defaults,
                        const struct run_options *given, const char *directory,
                        struct run_options *out, struct error *error);

/* Decides its paths in a run with this home. */
int agent_place(struct agent *agent, const char *home);

/* Adds its variables to a run's. */
int agent_set_environment(const struct agent *agent, bool in_image, struct strings *env);

/* Makes its directory, for the run of that name. */
int agent_install(struct agent *agent, struct keeper *keeper, const char *run, struct error *error);

/* Keeps the login in step. Returns whether there are secrets that no earlier call reported. */
bool agent_sync_login(struct agent *agent);
