/*
 * Signature version 4. libcurl can sign too, but the one in Debian 13 takes a + in a query for a
 * space, and Amazon's continuation tokens hold some.
 */
#pragma once

#include "snapd/remote/s3_settings.h"

/* The URL is signed as it is, so its query must be sorted, and all escaped as by http_escape(). */
struct signed_request {
    const char *url;
    bool is_upload;
    struct hash body; /* its SHA-256, so that the server refuses one that was damaged on the way */
};

/* Adds the request's headers to a list of strings, each as NAME:VALUE. They last for 15 minutes. */
int signature_headers(const struct s3_settings *settings, const struct signed_request *request,
                      struct strings *out);

int signature_digest(const char *bytes, size_t length, struct hash *out);
