/*
 * libsnapfs: a connection to the daemon of one snapfs store.
 *
 *     cc program.c $(pkg-config --cflags --libs snapfs)
 *
 * Requests and answers are JSON text. protocol.md, in snapfs's documentation, lists the verbs and
 * their fields; an answer is what the command of the same name prints with --json. Every failure
 * comes as {"error": {"code": ..., "message": ..., "hint": ...}}.
 *
 * Caveats:
 * - One thread uses a connection at a time. Open one for each request that is to run in parallel,
 *   and do not carry one across fork().
 * - Strings that a function gives through a `char **` belong to the caller, who passes them to
 *   free(). They are NULL if memory ran out. Pass NULL for one that is not wanted.
 * - Starting the daemon makes a child process, and waits for it: the caller sees a SIGCHLD.
 * - Output is written with write(), so a pipe without a reader raises SIGPIPE.
 * - The library prints nothing of its own, sets no signal handler and has no global state.
 */
#ifndef SNAPFS_H
#define SNAPFS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SNAPFS_API __attribute__((visibility("default")))

typedef struct snapfs snapfs;

/* The release of the library that is loaded, as "MAJOR.MINOR.PATCH". The string is static. */
SNAPFS_API const char *snapfs_version(void);

/* The flags of snapfs_connect(). */
enum {
    /* Fail with -ECONNREFUSED rather than start the daemon, and never replace an older one. */
    SNAPFS_NO_START = 1,
    /* Give each request this process's `directory` and `environment`, unless it has its own.
     * Relative paths need the first; a run finds its PATH, home and toolchains by the second. */
    SNAPFS_SEND_CONTEXT = 2,
};

/*
 * Connects to the daemon of the directory `store`, making the store and starting the daemon if need
 * be. NULL is the user's default: $SNAPFS_HOME, $XDG_DATA_HOME/snapfs or ~/.local/share/snapfs.
 * Returns 0 and the connection in `out`, or a negative errno and an error object in `problem`.
 * The other of the two is set to NULL.
 */
SNAPFS_API int snapfs_connect(const char *store, unsigned flags, snapfs **out, char **problem);

/* Ends a connection, which may be NULL. The daemon, its mounts and its detached runs go on. */
SNAPFS_API void snapfs_close(snapfs *client);

/* Takes output in place of descriptor `fd`. Returns 0, or a negative errno to end the request. */
typedef int snapfs_taker(void *context, int fd, const char *bytes, size_t length);

/*
 * Where the streams of a request come from and go to. Start from SNAPFS_STREAMS_INIT. The
 * descriptors stay the caller's. Callbacks run on the calling thread, and what they are given lasts
 * until they return.
 */
struct snapfs_streams {
    /*
     * sizeof(struct snapfs_streams), so that fields can be added. An older library than this header
     * ignores those that it does not know.
     */
    size_t size;
    /* A descriptor of -1 is empty, or discards. Input is read only as the daemon asks for it. */
    int input, output, errors;
    /* -1, or a signalfd whose signals are passed on to a run; SIGWINCH as the size of `output`. */
    int signals;
    /* -1, or a descriptor such as an eventfd. Once it is readable, the request ends with
     * -ECANCELED, and the daemon drops its work when the connection is closed. */
    int cancel;
    /* NULL, or is given each message that comes before the answer, such as progress. */
    void (*event)(void *context, const char *json);
    /* NULL, or takes all output. `output` and `errors` then only tell the two streams apart. */
    snapfs_taker *take;
    /* Passed to both callbacks. */
    void *context;
};

#define SNAPFS_STREAMS_INIT                                                 \
    {                                                                       \
        sizeof(struct snapfs_streams), -1, -1, -1, -1, -1, NULL, NULL, NULL \
    }

/*
 * Makes one request, such as {"verb": "fork", "ref": "app", "names": ["fix"]}, and waits for its
 * answer. `streams` may be NULL. A daemon of an older release is replaced first, if it is idle.
 *
 * If the daemon has gone without reading the request, the library connects again as
 * snapfs_connect() would, and sends it to the next. No request is carried out twice. A request may
 * take any time, but a daemon that gives no sign of life for 10 seconds ends it with -ETIMEDOUT.
 *
 * Returns 0 with the verb's result in `answer`; a run whose command fails is a result too.
 * Returns 1 with an error object if the daemon refused; the connection can be used again.
 * Returns a negative errno with an error object otherwise; the connection can then only be closed.
 */
SNAPFS_API int snapfs_request(snapfs *client, const char *request,
                              const struct snapfs_streams *streams, char **answer);

#ifdef __cplusplus
}
#endif

#endif
