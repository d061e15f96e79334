/*
 * libsnapfs: a connection to the daemon of one store.
 *
 * Caveats:
 * - One thread uses a connection at a time. Open one for each request that is to run in parallel.
 * - Requests and answers are JSON text, as docs/protocol.md describes them.
 * - Strings that a function gives belong to the caller, who passes them to free().
 */
#ifndef SNAPFS_H
#define SNAPFS_H

#include <stddef.h>

#define SNAPFS_API __attribute__((visibility("default")))

typedef struct snapfs snapfs;

enum {
    SNAPFS_NO_START = 1, /* fail with -ECONNREFUSED rather than start the daemon */
};

/*
 * Connects to the daemon of `store` (NULL for the user's default), starting it if need be. Gives 0,
 * or a negative errno and in `problem` an {"error": ...} object, which is NULL without memory.
 */
SNAPFS_API int snapfs_connect(const char *store, unsigned flags, snapfs **out, char **problem);
SNAPFS_API void snapfs_close(snapfs *client);

/* Is given output in place of the descriptor `fd`. A negative errno ends the request. */
typedef int snapfs_taker(void *context, int fd, const char *bytes, size_t length);

/* Where the streams of a request come from and go to. A descriptor of -1 is empty, or discards. */
struct snapfs_streams {
    size_t size; /* sizeof(struct snapfs_streams), so that fields can be added */
    int input, output, errors;
    int signals; /* a signalfd, whose signals are passed on to a run; SIGWINCH as the size of
                    `output` */
    void (*event)(void *context, const char *json); /* progress; may be NULL */
    void *context;
    snapfs_taker *take; /* may be NULL */
};

#define SNAPFS_STREAMS_INIT                                             \
    {                                                                   \
        sizeof(struct snapfs_streams), -1, -1, -1, -1, NULL, NULL, NULL \
    }

/*
 * Makes one request; `streams` may be NULL. Gives 0 with the verb's result in `answer`, 1 with the
 * daemon's {"error": ...} object, or a negative errno with such an object (or NULL) if the
 * connection failed, after which it can only be closed.
 */
SNAPFS_API int snapfs_request(snapfs *client, const char *request,
                              const struct snapfs_streams *streams, char **answer);

#endif
