/* The caller's profile in the shared files of AWS's tools, by default those in ~/.aws. */
#pragma once

#include "snapd/core/daemon.h"

/* Each section is a list of KEY=VALUE. A key that is indented below `s3 =` is called s3.KEY. */
struct aws_profile {
    struct buf name;
    struct strings credentials, config; /* its section in each file */
    struct strings services;            /* the section that its `services` names */
};

/* `out` starts as all zeroes. A profile must exist only if the caller named it. */
int aws_profile_read(const struct caller *caller, struct aws_profile *out);
void aws_profile_release(struct aws_profile *profile);

/* These return NULL for a key that is missing or blank. The credentials file comes first. */
const char *aws_section_get(const struct strings *section, const char *key);
const char *aws_profile_get(const struct aws_profile *profile, const char *key);

/* Takes the first variable that is not blank, trimmed. Values go into headers, and no message. */
int aws_variable(const struct caller *caller, const char *const *names, struct buf *out);

/* Appends a value from elsewhere in the same way. `source` names it in an error. */
int aws_value(const char *value, const char *source, struct buf *out, struct error *error);
