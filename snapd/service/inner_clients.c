#include "snapd/service/inner_clients.h"

#include "client/lib/client.h"
#include "fs/base/io.h"
#include "fs/base/thread.h"
#include "snapd/service/call.h"

#include <sys/socket.h>

struct inner_connection {
    struct inner_clients *clients;
    int socket;
};

static int serve_frame(const struct inner_connection *connection)
{
    AUTO_JSON json_t *request = NULL;
    TRY(request_receive(connection->socket, &request));
    return request ? dispatch(connection->clients->daemon, connection->socket, request) : 0;
}

static void *serve(void *argument)
{
    AUTO_FREE struct inner_connection *connection = argument;
    while (serve_frame(connection) == 0)
        continue;
    close(connection->socket);
    sem_post(&connection->clients->ended);
    return NULL;
}

void inner_clients_open(struct inner_clients *clients, struct daemon *daemon)
{
    *clients = (struct inner_clients){.daemon = daemon};
    sem_init(&clients->ended, 0, 0);
}

int inner_clients_connect(void *context, snapfs **out)
{
    struct inner_clients *clients = context;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return last_error();
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    AUTO_FREE struct inner_connection *connection = malloc(sizeof(*connection));
    if (!connection)
        return -ENOMEM;
    *connection = (struct inner_connection){clients, ours};
    TRY(thread_start_detached(serve, connection));
    connection = NULL;
    steal_fd(&ours);
    clients->made++;
    return client_adopt(&theirs, clients->daemon->path, out);
}

void inner_clients_close(struct inner_clients *clients)
{
    while (clients->made)
        clients->made -= sem_wait(&clients->ended) == 0;
    sem_destroy(&clients->ended);
}
