/*
 * Who may ask for what. The key opens everything. A sandbox's tokens are keyed hashes of its id,
 * so they are stored nowhere, and tell nothing of the key or of another sandbox's.
 */
#pragma once

#include "client/serve/http.h"

/* Reads the key into the settings, after making it if there is none. */
int access_load_key(struct error *error);

/* Opens all of one sandbox. */
struct phrase access_token(const char *id);

/* The one that programs pass on to those who visit a sandbox's servers. It runs no code. */
struct phrase access_traffic_token(const char *id);

/* What follows "PORT-ID." in the name of a sandbox's port. On loopback it holds a lesser token. */
struct phrase access_domain(const char *id);

bool access_equal(const char *given, const char *secret);

/* What a Host header names. */
struct host {
    bool is_loopback;
    unsigned port;    /* of a sandbox, or 0 */
    struct phrase id; /* that sandbox's */
    const char *domain;
};

void host_read(const char *text, struct host *out);

/* Whether a URL for /files was signed with this sandbox's token. */
bool access_is_signed(const struct request *request, const char *id);
