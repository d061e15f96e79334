/*
 * A remote is a set of files, each of which appears whole or not at all. docs/format.md says which.
 *
 * Caveats:
 * - Nothing that is read from one is trusted.
 * - Several threads use one at a time, each with an error of its own.
 * - -EHOSTUNREACH means that retries did not help, and that a later attempt may.
 */
#pragma once

#include "fs/base/lock.h"
#include "snapd/core/daemon.h"

enum {
    REMOTE_VERSION = 1,
    REMOTE_NAME_MAX = 128,
};

#define FORMAT_KEY "format"
#define PACKS_FOLDER "packs/"
#define NAMES_FOLDER "names/"

/* The progress of a transfer, out of what is so far known to be needed. */
struct meter {
    uint64_t objects, bytes, total;
    uint64_t under_way; /* more bytes, of requests that have yet to end */
    uint64_t furthest;  /* the most that the two have come to, for showing */
    /* Called often, by one thread at a time. A negative errno ends the transfer. May be NULL. */
    int (*report)(void *context, const struct meter *meter);
    void *context;
};

struct span {
    uint64_t offset, length;
};

struct remote;
typedef int remote_visitor(void *context, const char *name, uint64_t size);

struct remote_kind {
    /* Appends as much of the span as the file has, or returns -ENOENT. */
    int (*get)(struct remote *remote, const char *key, struct span span, struct buf *out,
               struct error *error);
    /* Makes or replaces a file, durably. */
    int (*put)(struct remote *remote, const char *key, const struct buf *bytes,
               struct error *error);
    /* Visits the files of a folder in any order, some perhaps twice. */
    int (*list)(struct remote *remote, const char *folder, remote_visitor *visit, void *context,
                struct error *error);
    void (*close)(void *state);
    bool is_networked; /* so immutable files are worth caching */
};

struct remote {
    const struct remote_kind *kind;
    void *state; /* the kind's */
    struct daemon *daemon;
    const char *address; /* as the user wrote it */
    bool writing;
    mode_t umask;
    struct mutex lock;
    struct meter meter; /* lock */
    atomic_int failure; /* once it is set, every thread gives up */
};

#define AUTO_REMOTE AUTO(remote_close)

/* The caller fills in `address`, `writing`, `umask` and the meter's report. */
int remote_open(const struct caller *caller, struct remote *remote);
void remote_close(struct remote *remote);

/* These call the kind's functions, and add a message to every failure except a missing file. */
int remote_get(struct remote *remote, const char *key, struct span span, struct buf *out,
               struct error *error);
int remote_put(struct remote *remote, const char *key, const struct buf *bytes,
               struct error *error);
int remote_list(struct remote *remote, const char *folder, remote_visitor *visit, void *context,
                struct error *error);

void remote_expect(struct remote *remote, uint64_t bytes);

/* Adds to the progress, perhaps 0. Fails if the transfer is cancelled. */
int remote_advance(struct remote *remote, uint64_t objects, uint64_t bytes);

/* Changes the count of bytes that are under way, and fails in the same case. */
int remote_note_under_way(struct remote *remote, int64_t change);

/* Sleeps, unless the transfer is cancelled. */
int remote_pause(struct remote *remote, int64_t nanoseconds);

int remote_check_name(const char *name, struct error *error);

/* The kinds. `path` is absolute. */
int directory_open(struct remote *remote, const char *path, struct error *error);
int bundle_open(struct remote *remote, const char *path, struct error *error);
int s3_open(struct remote *remote, const char *location, const struct caller *caller);

/* Makes a new remote's own name durable, if its directory can be read. The path is absolute. */
int remote_sync_place(const char *path);
