/* A Model Context Protocol server on standard input and output. docs/agents.md describes it. */
#pragma once

#include "client/flows/daemon_call.h"

/* What the user has allowed. No tool's argument reaches beyond it. */
struct mcp_settings {
    const char *project; /* the real path of the one directory to serve, or NULL for all */
    const char *directory;
    const json_t *run_fields; /* of every run: options, and "environment" */
    bool allow_apply;
    size_t budget; /* bytes of text in one result */
    int stop;      /* a descriptor that ends the server once it is readable */
};

/* Returns when the input ends, and every call has. */
int mcp_serve(const struct mcp_settings *settings, struct error *error);
