/* Which files hold credentials, by their paths or by their content. */
#pragma once

#include "fs/base/buf.h"

enum credential_kind {
    NO_CREDENTIAL,
    CREDENTIAL_FILE,     /* it is there to hold them */
    CREDENTIAL_SETTINGS, /* a tool's settings, which may have tokens among them */
    CREDENTIAL_URLS,     /* git's record of where it has fetched from */
};

/* Of a file that is taken for a private key. */
#define KEY_FILE_LIMIT (64 * KIB)

/* Whether any path that ends with this name has a kind. */
bool credential_name_is_suspect(const char *name);

enum credential_kind credential_kind_of(const char *path);

/* Whether a file that has these bytes in it may be a private key, or have a token in a URL. */
bool credential_bytes_are_suspect(const char *bytes, size_t length);

/* A program that only mentions a key, or has one in a string, is none. */
bool credential_is_key(const char *path, const struct buf *content);
