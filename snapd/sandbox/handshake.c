/*
 * A client must not see its connection succeed before the real one has, and must not be held up
 * meanwhile. So it is sent to a listener that drops every packet, where it waits as for a distant
 * server. Then a second socket on that port connects to the client, which TCP calls a simultaneous
 * open. No listener ever accepts, so there is nothing for another run to connect to.
 */
#include "snapd/sandbox/handshake.h"

#include "snapd/sandbox/relay.h"

#include <fcntl.h>
#include <linux/filter.h>

static int open_shared(struct network *network, int family, int *out)
{
    *out = TRY(network_socket(network, family, SOCK_STREAM, 0));
    return setsockopt(*out, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ? last_error()
                                                                                  : 0;
}

static int bind_near(int fd, const union address *wanted)
{
    union address own = *wanted, loopback = address_loopback(wanted->any.sa_family, 0);
    *(own.any.sa_family == AF_INET ? &own.v4.sin_port : &own.v6.sin6_port) = 0;
    return address_bind(fd, &own) == 0 ? 0 : address_bind(fd, &loopback);
}

static int listen_silently(int fd, const union address *address)
{
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    struct sock_fprog program = {1, &drop};
    TRY(address_bind(fd, address));
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0 ||
                   listen(fd, 1) < 0
               ? last_error()
               : 0;
}

static int start_connecting(int client, const union address *server)
{
    union address own;
    TRY(address_of_socket(client, &own));
    union address spelled = address_for_family(server, own.any.sa_family);
    int flags = fcntl(client, F_GETFL);
    fcntl(client, F_SETFL, flags | O_NONBLOCK);
    int r = address_connect(client, &spelled);
    fcntl(client, F_SETFL, flags);
    return r == -EINPROGRESS ? 0 : r;
}

int handshake_begin(struct network *network, int client, const union address *wanted,
                    struct handshake *out)
{
    union address server;
    TRY(open_shared(network, wanted->any.sa_family, &out->ours));
    TRY(open_shared(network, wanted->any.sa_family, &out->silent));
    TRY(bind_near(out->ours, wanted) ?: address_of_socket(out->ours, &server));
    return listen_silently(out->silent, &server) ?: start_connecting(client, &server);
}

int handshake_finish(struct network *network, int client, struct handshake *handshake)
{
    union address peer;
    TRY(address_of_socket(client, &peer));
    peer = address_unmapped(&peer);
    TRY(relay_connect(handshake->ours, &peer, network->stop));
    close_fd(&handshake->silent);
    return steal_fd(&handshake->ours);
}

void handshake_close(struct handshake *handshake)
{
    close_fd(&handshake->ours);
    close_fd(&handshake->silent);
}
