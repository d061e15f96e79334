#include "client/serve/listener.h"

#include "client/serve/encoding.h"
#include "client/serve/settings.h"

#include <netdb.h>

#define ADDRESS_HINT "write it like 127.0.0.1:8080 or [::1]:8080"

static bool is_loopback(const struct sockaddr *address)
{
    return address->sa_family == AF_INET
               ? ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >>
                         IN_CLASSA_NSHIFT ==
                     IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

DEFINE_CLEANUP(struct addrinfo, freeaddrinfo)

static int resolve(const char *text, struct addrinfo **out, struct error *error)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || number_read(colon + 1, UINT16_MAX, &(int64_t){0}) < 0)
        return FAIL_HINT(error, -EINVAL, ADDRESS_HINT, "--listen \"%s\" is not an address", text);
    int brackets = *text == '[' && colon[-1] == ']';
    settings.host = phrase("%.*s", (int)(colon - text), text);
    int r = getaddrinfo(phrase("%.*s", (int)(colon - text) - 2 * brackets, text + brackets).text,
                        colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, out);
    return r ? FAIL_HINT(error, -EINVAL, ADDRESS_HINT, "--listen \"%s\": %s", text, gai_strerror(r))
             : 0;
}

int listener_open(const char *text, struct error *error)
{
    AUTO(freeaddrinfop) struct addrinfo *found = NULL;
    TRY(resolve(text, &found, error));
    settings.is_loopback = is_loopback(found->ai_addr);
    if (!settings.is_loopback && !settings.has_tls)
        return FAIL_HINT(error, -EINVAL, "add --tls-cert and --tls-key",
                         "%s is not a loopback address, so it needs TLS", text);
    AUTO_CLOSE int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, found->ai_addr, &found->ai_addrlen) < 0 ||
        getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV)) {
        int r = FAIL_ERRNO(error, last_error(), "cannot listen on %s", text);
        error_hint(error, "choose another address with --listen; port 0 picks a free port");
        return r;
    }
    settings.port = (unsigned)strtoul(port, NULL, 10);
    if (!settings.has_tls)
        settings.host = phrase(found->ai_family == AF_INET ? "%s" : "[%s]", host);
    else if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0)
        gethostname(settings.host.text, sizeof(settings.host.text));
    return steal_fd(&fd);
}
