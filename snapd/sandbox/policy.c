#include "snapd/sandbox/policy.h"

#include "fs/base/cleanup.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define SPACES " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-_"

/* Returns the rest of the text, or NULL. */
static const char *take_port(const char *text, uint16_t *out)
{
    char *end;
    unsigned long number = isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : UINT32_MAX;
    *out = (uint16_t)number;
    return number > UINT16_MAX ? NULL : end;
}

static int check_name(char *host, bool rule)
{
    size_t length = strlen(host);
    if (length && host[length - 1] == '.')
        host[length - 1] = '\0';
    const char *name = rule && strncmp(host, "*.", 2) == 0 ? host + 2 : host;
    return *name && *name != '.' && !name[strspn(name, NAME_CHARACTERS)] && !strstr(name, "..")
               ? 0
               : -EINVAL;
}

int endpoint_parse(const char *text, bool rule, struct endpoint *out)
{
    text += strspn(text, SPACES);
    size_t scheme = strcspn(text, ":/");
    text += strncmp(text + scheme, "://", 3) == 0 ? scheme + 3 : 0;
    char authority[HOST_MAX + sizeof("[]:65535")] = {0}, *host = authority, *port = NULL;
    size_t length = strcspn(text, "/?#" SPACES);
    if (length >= sizeof(authority) ||
        (isspace((unsigned char)text[length]) && text[length + strspn(text + length, SPACES)]))
        return -EINVAL;
    for (size_t i = 0; i < length; i++)
        authority[i] = (char)tolower((unsigned char)text[i]);
    if (*host == '[') {
        if (!(port = strchr(++host, ']')) || (port[1] && port[1] != ':'))
            return -EINVAL;
        *port = '\0';
        port = port[1] ? port + 2 : NULL;
    } else if ((port = strchr(host, ':')) && !strchr(port + 1, ':')) {
        *port++ = '\0';
    } else {
        port = NULL;
    }
    struct endpoint endpoint = {0};
    const char *rest = port ? take_port(port, &endpoint.port) : "";
    if (!rest || *rest || (port && !endpoint.port) || strlen(host) > HOST_MAX)
        return -EINVAL;
    struct in6_addr address;
    if (inet_pton(AF_INET6, host, &address) == 1)
        inet_ntop(AF_INET6, &address, endpoint.host, sizeof(endpoint.host));
    else if (check_name(host, rule) == 0)
        memcpy(endpoint.host, host, strlen(host) + 1);
    else
        return -EINVAL;
    *out = endpoint;
    return 0;
}

struct endpoint endpoint_of_address(const union address *address)
{
    struct endpoint endpoint = {.port = address_port(address)};
    int family = address->any.sa_family;
    inet_ntop(family,
              family == AF_INET ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr,
              endpoint.host, sizeof(endpoint.host));
    return endpoint;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

struct phrase endpoint_text(const struct endpoint *endpoint)
{
    return !endpoint->port ? phrase("%s", endpoint->host)
                           : phrase(strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u",
                                    endpoint->host, endpoint->port);
}

bool name_is_below(const char *name, const char *domain)
{
    size_t suffix = strlen(domain), length = strlen(name);
    return length > suffix + 1 && name[length - suffix - 1] == '.' &&
           strcmp(name + length - suffix, domain) == 0;
}

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, SPACES);
    return strncasecmp(text, word, strlen(word)) == 0 &&
           !text[strlen(word) + strspn(text + strlen(word), SPACES)];
}

bool policy_is_everywhere(const char *rule)
{
    return is_word(rule, "@public");
}

const char *policy_set_name(const char *text)
{
    static const char *const names[][2] = {
        {"@npm", "@npm"}, {"@pnpm", "@npm"},    {"@yarn", "@npm"},
        {"@pip", "@pip"}, {"@pypi", "@pip"},    {"@uv", "@pip"},
        {"@go", "@go"},   {"@cargo", "@cargo"}, {"@maven", "@maven"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_word(text, names[i][0]))
            return names[i][1];
    return NULL;
}

/* localhost:PORT names that port of the loopback as plainly as an address does. */
static bool matches(const struct endpoint *rule, const struct endpoint *wanted, bool wildcards)
{
    if (rule->port && wanted->port && rule->port != wanted->port)
        return false;
    if (rule->port && strcmp(rule->host, "localhost") == 0 &&
        (strcmp(wanted->host, "127.0.0.1") == 0 || strcmp(wanted->host, "::1") == 0))
        return true;
    if (*rule->host != '*')
        return strcmp(rule->host, wanted->host) == 0;
    return wildcards && name_is_below(wanted->host, rule->host + 2);
}

static bool is_listed(char *const *rules, const struct endpoint *wanted, bool wildcards)
{
    for (struct endpoint rule; *rules; rules++)
        if (endpoint_parse(*rules, true, &rule) == 0 && matches(&rule, wanted, wildcards))
            return true;
    return false;
}

/* A name without a dot is one of the local network. */
static bool may_be_public(const char *host)
{
    union address address = {0};
    return address_parse(host, &address) >= 0
               ? policy_is_public(&address)
               : strchr(host, '.') && !name_is_below(host, "localhost");
}

bool policy_lists(char *const *rules, const struct endpoint *wanted)
{
    return is_listed(rules, wanted, true);
}

bool policy_allows_name(char *const *rules, const struct endpoint *wanted)
{
    for (char *const *rule = rules; *rule; rule++)
        if (policy_is_everywhere(*rule) && may_be_public(wanted->host))
            return true;
    return policy_lists(rules, wanted);
}

bool policy_allows_every_port(char *const *rules, const char *host)
{
    for (struct endpoint rule; *rules; rules++)
        if (endpoint_parse(*rules, true, &rule) == 0 && !rule.port && strcmp(rule.host, host) == 0)
            return true;
    return false;
}

static bool is_public_v4(const uint8_t *bytes)
{
    static const struct {
        uint8_t first, second, third, bits;
    } closed[] = {
        {0, 0, 0, 8},     {10, 0, 0, 8},   {100, 64, 0, 10},  {127, 0, 0, 8},   {169, 254, 0, 16},
        {172, 16, 0, 12}, {192, 0, 0, 24}, {192, 168, 0, 16}, {198, 18, 0, 15}, {224, 0, 0, 3},
    };
    static const uint8_t azure_platform[] = {168, 63, 129, 16}; /* each machine's own host */
    unsigned address = (unsigned)bytes[0] << 16 | (unsigned)bytes[1] << 8 | bytes[2];
    for (size_t i = 0; i < COUNT_OF(closed); i++) {
        unsigned network =
            (unsigned)closed[i].first << 16 | (unsigned)closed[i].second << 8 | closed[i].third;
        if ((address ^ network) >> (24 - closed[i].bits) == 0)
            return false;
    }
    return memcmp(bytes, azure_platform, sizeof(azure_platform)) != 0;
}

/* Three kinds of IPv6 address embed an IPv4 address, and Teredo embeds an obfuscated one. */
static bool is_public_v6(const struct in6_addr *address)
{
    static const uint8_t nat64[12] = {0, 0x64, 0xff, 0x9b}, six_to_four[] = {0x20, 2},
                         teredo[] = {0x20, 1, 0, 0};
    const uint8_t *bytes = address->s6_addr;
    if (IN6_IS_ADDR_V4MAPPED(address) || memcmp(bytes, nat64, sizeof(nat64)) == 0)
        return is_public_v4(bytes + 12);
    if (memcmp(bytes, six_to_four, sizeof(six_to_four)) == 0)
        return is_public_v4(bytes + 2);
    return (bytes[0] & 0xe0) == 0x20 && memcmp(bytes, teredo, sizeof(teredo)) != 0;
}

bool policy_is_public(const union address *address)
{
    return address->any.sa_family == AF_INET ? is_public_v4((const uint8_t *)&address->v4.sin_addr)
                                             : is_public_v6(&address->v6.sin6_addr);
}

bool policy_allows_address(char *const *rules, const union address *address)
{
    struct endpoint literal = endpoint_of_address(address);
    return policy_is_public(address) || is_listed(rules, &literal, false);
}

int publication_parse(const char *text, uint16_t *host_port, uint16_t *port)
{
    text = take_port(text + strspn(text, SPACES), host_port);
    *port = *host_port;
    if (text && *text == ':')
        text = take_port(text + 1, port);
    return text && !text[strspn(text, SPACES)] && *port ? 0 : -EINVAL;
}
