/*
 * The kernel counts the attempts to leave a private network. A connection to an address outside
 * finds no route, and the look-up of a name finds no server on the loopback's UDP port 53. The
 * ICMP error for the latter quotes the query, and so tells the name.
 */
#include "fs/base/io.h"
#include "snapd/init/init.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>

enum {
    FORGOTTEN_MAX = 1000 /* more than the socket holds; another run may be sending all the while */
};

/* Each protocol has a line of names, and then a line of their values. */
static uint64_t counter(const char *table, const char *name)
{
    const char *at = strstr(table, name), *value = at ? strchr(at, '\n') : NULL;
    for (; value && at > table && *at != '\n'; at--)
        if (*at == ' ')
            value = strchr(value + 1, ' ');
    return value ? strtoull(value, NULL, 10) : 0;
}

uint64_t unrouted_packets_count(void)
{
    AUTO_BUF struct buf table = {0};
    if (read_file(AT_FDCWD, "/proc/net/snmp", &table) < 0)
        return 0;
    return counter(buf_text(&table), " OutNoRoutes ") + counter(buf_text(&table), " NoPorts ");
}

int unrouted_packets_listen(void)
{
    return socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_ICMP);
}

void unrouted_packets_forget(int errors)
{
    for (int i = 0; i < FORGOTTEN_MAX && recv(errors, NULL, 0, 0) >= 0; i++)
        continue;
}
