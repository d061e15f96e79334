#include "snapd/runs/ports.h"

#include "client/proto/wire.h"
#include "fs/base/clock.h"
#include "snapd/runs/run.h"
#include "snapd/sandbox/relay.h"

#include <poll.h>
#include <sys/socket.h>

#define CONNECTING_TIME (10 * SECOND)

enum {
    SHUTDOWN_CHECK_MS = 1000
};

/* The newest run's, if there are several networks. */
static int find_keeper(const struct caller *caller, const char *name, struct keeper **out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(caller, name, &workspace));
    if (workspace->runs)
        *out = keeper_hold(workspace->runs->sandbox.keeper);
    return 0;
}

static int connect_by(struct keeper *keeper, int family, uint16_t port, int64_t timeout)
{
    union address address = address_loopback(family, port);
    AUTO_CLOSE int fd = TRY(keeper_socket(keeper, family, SOCK_STREAM, 0));
    int r = address_connect(fd, &address);
    TRY(r == -EINPROGRESS ? relay_await(fd, POLLOUT, -1, clock_steady() + timeout) : r);
    return getpeername(fd, &address.any, &(socklen_t){sizeof(address)}) < 0 ? last_error()
                                                                            : steal_fd(&fd);
}

int ports_connect_in(struct keeper *keeper, uint16_t port, int64_t timeout)
{
    int fd = connect_by(keeper, AF_INET, port, timeout);
    return fd < 0 ? connect_by(keeper, AF_INET6, port, timeout) : fd;
}

int ports_connect(const struct caller *caller, const char *workspace, json_int_t port)
{
    AUTO(keeper_releasep) struct keeper *keeper = NULL;
    if (port < 1 || port > UINT16_MAX)
        return FAIL(caller->error, -EINVAL, "%lld is not a port", port);
    TRY(find_keeper(caller, workspace, &keeper));
    int fd = keeper && keeper_await(keeper, caller->error) == 0
                 ? ports_connect_in(keeper, (uint16_t)port, CONNECTING_TIME)
                 : -1;
    return fd < 0 ? FAIL(caller->error, -EHOSTUNREACH, "nothing listens on port %lld in %s", port,
                         workspace)
                  : fd;
}

static int request_input(int client)
{
    return wire_send(client, CHANNEL_MESSAGE, WANT_INPUT, strlen(WANT_INPUT));
}

static int take_input(int client, int server, struct buf *input)
{
    if (input->length || TRY(wire_receive(client, input)) != CHANNEL_INPUT)
        return -EPROTO;
    if (!input->length)
        shutdown(server, SHUT_WR);
    return 0;
}

/* What a server will no longer take is dropped, as its reply may still be read. */
static int pass_input(int client, int server, struct buf *input)
{
    ssize_t n = send(server, input->data, input->length, MSG_NOSIGNAL);
    buf_remove(input, 0, n >= 0 ? (size_t)n : errno == EAGAIN ? 0 : input->length);
    return input->length ? 0 : request_input(client);
}

int ports_relay(const struct daemon *daemon, int client, int server)
{
    AUTO_BUF struct buf input = {0};
    char reply[STREAM_CHUNK];
    TRY(request_input(client));
    while (!daemon->closing) {
        struct pollfd waits[] = {{client, POLLIN, 0},
                                 {server, (short)(POLLIN | (input.length ? POLLOUT : 0)), 0}};
        poll(waits, COUNT_OF(waits), SHUTDOWN_CHECK_MS);
        TRY(waits[0].revents ? take_input(client, server, &input) : 0);
        TRY(input.length ? pass_input(client, server, &input) : 0);
        ssize_t n = recv(server, reply, sizeof(reply), 0);
        if (n == 0 || (n < 0 && errno != EAGAIN))
            return 0;
        TRY(n > 0 ? wire_send(client, CHANNEL_OUTPUT, reply, (size_t)n) : 0);
    }
    return -ECANCELED;
}
