/* Sends requests to a daemon in the test's own process, with no socket. */
#pragma once

#include "snapd/core/daemon.h"
#include "tests/unit/fixture.h"

#define CALLER(of) (&(struct caller){.daemon = (of), .error = &(struct error){.message = ""}})

/*
 * Performs a request, given as the fields of a JSON object with ' for ". Gives -EIO if the answer
 * is an error. `result` may be NULL.
 */
int ask(struct daemon *daemon, const char *fields, json_t **result);

/* A file's content is one of the versions 'A' to 'Z': too large for one object, and unshared. */
const struct buf *version_content(char version);
int put_version(struct daemon *daemon, const char *workspace, const char *path, char version);

/* Gives the version, '-' if there is no such file or ref, and '?' for any other content. */
int read_version(struct daemon *daemon, const char *ref, const char *path);
int tree_version(const struct tree *tree, const char *path);

/* Whether fsck finds nothing wrong. */
bool is_sound(struct daemon *daemon);
