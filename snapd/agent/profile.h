/* What snapfs knows of one coding agent. docs/agent.md describes the fields. */
#pragma once

#include "client/proto/run_options.h"

struct profile_login {
    char *file;
    struct strings fields; /* there is a login if the first one is set */
};

struct profile_api {
    char *url, *url_file, *url_line;
    struct strings url_names, keys, keys_without_login;
    json_t *login, *url_defaults;
};

struct profile {
    struct strings command, no_prompts;
    char *directory, *directory_variable, *home_variable;
    struct strings settings, kept, variables;
    struct profile_login login;
    struct profile_api api;
    struct run_options options;
};

extern const struct schema profile_schema;

DEFINE_RELEASE(profile_release, profile, profile_schema)

/* Finds a profile among the built-in ones and those of the user who has these variables. */
int profile_load(const char *name, char *const *variables, struct profile *out,
                 struct error *error);
