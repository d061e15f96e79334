/* What passes between a client and the daemon. docs/protocol.md describes it. */
#pragma once

#include "client/proto/json.h"

#include <sys/un.h>

enum {
    PROTOCOL_VERSION = 1,
    FRAME_MAX = 64 * 1024 * 1024, /* holds a run's captured output, however it is escaped */
    STREAM_CHUNK = 64 * 1024,     /* fits a socket's buffer, so sending input never blocks */
    DAEMON_EXIT_LOCKED = 75,      /* another daemon has locked the store */
    DAEMON_EXIT_SILENT = 76,      /* the daemon that snapfsd started does not answer */
};

#define SOCKET_NAME "daemon.sock"
#define WANT_INPUT "{\"want_input\":true}"
#define PING "{\"ping\":true}"
#define PONG "{\"pong\":true}"

enum channel {
    CHANNEL_MESSAGE, /* a JSON object */
    CHANNEL_INPUT,   /* an empty one is the end of input */
    CHANNEL_OUTPUT,
    CHANNEL_ERRORS,
};

/* Where the store is, unless one is named. It need not exist. */
int wire_default_store(struct buf *path, struct error *error);

/* The socket's address by way of the open store directory, as a store's path may be too long. */
struct sockaddr_un wire_address(int store_directory);

/* Returns a non-blocking connection to a store's socket. -EAGAIN is a full queue of connections. */
int wire_connect(const char *store);

int wire_send(int socket, enum channel channel, const void *bytes, size_t length);

/* Appends a frame, for a caller that sends it later. */
int wire_frame(struct buf *out, enum channel channel, const void *bytes, size_t length);

/* Takes over the reference to `message`. */
int wire_send_message(int socket, json_t *message);

/* Replaces `payload` and returns the channel. The end of the connection is -ECONNRESET. */
int wire_receive(int socket, struct buf *payload);

/* Whether the peer has gone, or has sent a message, perhaps behind some input. Reads nothing. */
bool wire_is_interrupted(int socket);

/* Waits until a non-blocking socket has one of the poll() `events`. */
struct wire_waiter {
    int (*await)(void *context, int socket, short events);
    void *context;
};

/* wire_send() and wire_receive() on a non-blocking socket. */
int wire_send_waiting(int socket, struct wire_waiter waiter, enum channel channel,
                      const void *bytes, size_t length);
int wire_receive_waiting(int socket, struct wire_waiter waiter, struct buf *payload);

/* {"error": {"code": ..., "message": ..., "hint": ...}}, the code being chosen by the errno. */
json_t *wire_error(int result, const struct error *error);

/* The process's variables, as a request's "environment". */
json_t *own_environment(void);

/* Its working directory, or where that was if it has been removed; or NULL. The caller frees it. */
char *own_directory(void);
