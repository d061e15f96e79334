#include "snapd/sandbox/relay.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>

#define CONNECT_TIMEOUT (15 * SECOND)
#define LAST_BYTES (30 * SECOND)

int relay_await(int fd, short events, int stop, int64_t deadline)
{
    struct pollfd waits[] = {{fd, events, 0}, {stop, POLLIN, 0}};
    for (int64_t left; (left = deadline - clock_steady()) > 0;) {
        struct timespec wait = clock_timespec(left);
        if (ppoll(waits, COUNT_OF(waits), &wait, NULL) > 0)
            return waits[1].revents ? -ECANCELED : 0;
    }
    return -ETIMEDOUT;
}

int relay_connect(int fd, const union address *address, int stop)
{
    int r = address_connect(fd, address);
    TRY(r == -EINPROGRESS ? 0 : r);
    TRY(relay_await(fd, POLLOUT, stop, clock_steady() + CONNECT_TIMEOUT));
    int failure = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    return -failure;
}

int relay_send(int fd, const char *bytes, size_t length, int stop)
{
    for (size_t done = 0; done < length;) {
        TRY(relay_await(fd, POLLOUT, stop, INT64_MAX));
        ssize_t n = send(fd, bytes + done, length - done, MSG_NOSIGNAL);
        if (n < 0 && errno != EAGAIN)
            return last_error();
        done += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

int relay_receive(int fd, size_t limit, int stop, int64_t deadline, struct buf *out)
{
    char chunk[4096];
    TRY(relay_await(fd, POLLIN, stop, deadline));
    ssize_t n = recv(fd, chunk, min_u64(limit, sizeof(chunk)), 0);
    if (n == 0 || (n < 0 && errno != EAGAIN))
        return -ECONNRESET;
    return buf_add(out, chunk, n > 0 ? (size_t)n : 0);
}

/* One direction. It reads only when it has sent all that it read before. */
struct flow {
    int from, to;
    bool ended;
    uint64_t limit; /* what comes after so many more bytes is dropped */
    size_t sent, length;
    char bytes[32 * 1024];
};

static struct pollfd flow_wait(const struct flow *flow)
{
    return flow->sent < flow->length ? (struct pollfd){flow->to, POLLOUT, 0}
                                     : (struct pollfd){flow->ended ? -1 : flow->from, POLLIN, 0};
}

static int flow_step(struct flow *flow)
{
    if (flow->sent == flow->length) {
        ssize_t n = recv(flow->from, flow->bytes, sizeof(flow->bytes), 0);
        if (n < 0)
            return errno == EAGAIN ? 0 : last_error();
        flow->sent = 0;
        flow->length = min_u64((size_t)n, flow->limit);
        flow->limit -= flow->length;
        flow->ended = n == 0;
    }
    ssize_t n = flow->ended ? shutdown(flow->to, SHUT_WR)
                            : send(flow->to, flow->bytes + flow->sent, flow->length - flow->sent,
                                   MSG_NOSIGNAL);
    flow->sent += n > 0 ? (size_t)n : 0;
    return n < 0 && errno != EAGAIN && !flow->ended ? last_error() : 0;
}

int relay_between(int inside, int outside, uint64_t limit, int stop)
{
    struct flow flows[] = {{.from = inside, .to = outside, .limit = limit},
                           {.from = outside, .to = inside, .limit = RELAY_ALL}};
    for (size_t i = 0; i < COUNT_OF(flows); i++)
        setsockopt(flows[i].to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    int64_t deadline = INT64_MAX;
    while (!flows[0].ended || (!flows[1].ended && stop >= 0)) {
        struct pollfd waits[] = {flow_wait(&flows[0]), flow_wait(&flows[1]), {stop, POLLIN, 0}};
        poll(waits, COUNT_OF(waits), stop < 0 ? 1000 : -1);
        if (waits[2].revents) {
            stop = -1;
            deadline = clock_steady() + LAST_BYTES;
        }
        int r = clock_steady() > deadline ? -ECANCELED
                : waits[0].revents        ? flow_step(&flows[0])
                                          : 0;
        if (r < 0) { /* send a reset, so that truncated data does not look complete */
            setsockopt(outside, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                       sizeof(struct linger));
            return r;
        }
        if (waits[1].revents && flow_step(&flows[1]) < 0) {
            shutdown(inside, SHUT_WR);
            flows[1] = (struct flow){.ended = true};
        }
    }
    return 0;
}
