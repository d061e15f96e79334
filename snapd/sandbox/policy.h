/* Which hosts a run may reach. Nothing here touches the network. */
#pragma once

#include "fs/base/phrase.h"
#include "snapd/init/protocol/address.h"

enum {
    HOST_MAX = 255,
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

struct endpoint {
    char host[HOST_MAX + 1]; /* in lower case, with no final dot; an address in its usual form */
    uint16_t port;           /* 0 for none */
};

/*
 * Reads HOST, HOST:PORT, an IPv6 address bare or in brackets, or a URL that starts so, or returns
 * -EINVAL. The host of a `rule` may start with "*.".
 */
int endpoint_parse(const char *text, bool rule, struct endpoint *out);

struct endpoint endpoint_of_address(const union address *address);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

/* As --allow takes it. */
struct phrase endpoint_text(const struct endpoint *endpoint);

bool name_is_below(const char *name, const char *domain);

#define POLICY_SETS "@npm, @pip, @cargo, @go and @maven"

/* The one of POLICY_SETS that `text` names, or NULL. */
const char *policy_set_name(const char *text);

/* Whether a rule is @public: every name, as far as it leads to a public address, and those. */
bool policy_is_everywhere(const char *rule);

/* `rules` are what --allow was given, up to a NULL. With port 0, any port will do. */
bool policy_allows_name(char *const *rules, const struct endpoint *wanted);

/* The same, by a rule other than @public. */
bool policy_lists(char *const *rules, const struct endpoint *wanted);

bool policy_allows_every_port(char *const *rules, const char *host);
bool policy_is_public(const union address *address);

/* Whether an allowed name may lead to this address: it is public, or was itself allowed. */
bool policy_allows_address(char *const *rules, const union address *address);

/* Reads [HOSTPORT:]PORT, or returns -EINVAL. A host port of 0 is any that is free. */
int publication_parse(const char *text, uint16_t *host_port, uint16_t *port);
