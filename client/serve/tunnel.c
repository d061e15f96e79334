#include "client/serve/tunnel.h"

#include "fs/base/thread.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    CLOSING_MS = 10000 /* of silence from the server, once the client has stopped sending */
};

struct tunnel {
    struct job *job;
    int client;
    struct MHD_UpgradeResponseHandle *handle;
    struct buf inward; /* the job's `received` goes outward */
};

/* Moves what it can in one direction, and says what that waits for. Returns -1 at its end. */
static int pump(struct pollfd *from, struct pollfd *to, struct buf *bytes)
{
    if (!bytes->length) {
        TRY(buf_reserve(bytes, STREAM_CHUNK));
        ssize_t n = recv(from->fd, bytes->data, STREAM_CHUNK, MSG_DONTWAIT);
        TRY(n == 0 || (n < 0 && errno != EAGAIN) ? -1 : 0);
        buf_resize(bytes, n < 0 ? 0 : (size_t)n);
    }
    ssize_t n =
        bytes->length ? send(to->fd, bytes->data, bytes->length, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    TRY(n < 0 && errno != EAGAIN ? -1 : 0);
    buf_remove(bytes, 0, n < 0 ? 0 : (size_t)n);
    if (bytes->length)
        to->events |= POLLOUT;
    else
        from->events |= POLLIN;
    return 0;
}

static void tunnel_close(struct tunnel *tunnel)
{
    MHD_upgrade_action(tunnel->handle, MHD_UPGRADE_ACTION_CLOSE);
    job_close(tunnel->job);
    buf_free(&tunnel->inward);
    free(tunnel);
}

static void *run_tunnel(void *context)
{
    struct tunnel *tunnel = context;
    for (bool client_sends = true;;) {
        struct pollfd waits[] = {{.fd = tunnel->client}, {.fd = tunnel->job->socket}};
        if (client_sends && pump(&waits[0], &waits[1], &tunnel->inward) < 0) {
            client_sends = false;
            shutdown(tunnel->job->socket, SHUT_WR);
        }
        if (pump(&waits[1], &waits[0], &tunnel->job->received) < 0)
            break;
        waits[1].fd = waits[1].events ? waits[1].fd : -1;
        if (poll(waits, COUNT_OF(waits), client_sends ? -1 : CLOSING_MS) == 0 ||
            (!client_sends && (waits[0].revents & (POLLHUP | POLLERR))))
            break;
    }
    tunnel_close(tunnel);
    return NULL;
}

/* With TLS this thread goes on to encrypt, so the tunnel needs another. */
static void begin_tunnel(void *job, struct MHD_Connection *connection, void *own, const char *early,
                         size_t early_length, MHD_socket client,
                         struct MHD_UpgradeResponseHandle *handle)
{
    (void)connection;
    (void)own;
    struct tunnel *tunnel = malloc(sizeof(*tunnel));
    if (!tunnel) {
        MHD_upgrade_action(handle, MHD_UPGRADE_ACTION_CLOSE);
        return;
    }
    *tunnel =
        (struct tunnel){.job = STEAL(*(struct job **)job), .client = client, .handle = handle};
    if (buf_add(&tunnel->inward, early ?: "", early_length) < 0 ||
        thread_start_detached(run_tunnel, tunnel) < 0)
        tunnel_close(tunnel);
}

struct MHD_Response *tunnel_response(struct job **job)
{
    return MHD_create_response_for_upgrade(begin_tunnel, job);
}
