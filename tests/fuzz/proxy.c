/*
 * An input is what a run sends its proxy or its name server. It is only parsed: nothing connects.
 */
#include "snapd/sandbox/proxy.h"

#include "snapd/sandbox/dns.h"
#include "tests/fuzz/fuzz.h"

static void try_as_query(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf reply = {0};
    struct dns_query query;
    if (dns_parse(data, size, &query) < 0)
        return;
    CHECK(query.length <= size && !strpbrk(query.name.host, " /\r\n*"));
    MUST(dns_reply(&query, ns_r_noerror, &(struct in_addr){0}, &reply));
    MUST(dns_adopt_reply(&query, &reply));
    CHECK(reply.length <= NS_PACKETSZ);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf head = {0};
    AUTO(proxy_request_release) struct proxy_request request = {0};
    const struct endpoint *target = &request.target;
    try_as_query(data, size);
    MUST(buf_add(&head, data, size));
    endpoint_parse(head.data, true, &(struct endpoint){0});
    MUST(buf_printf(&head, "\r\n\r\n"));
    if (proxy_parse(head.data, &request) < 0)
        return 0;
    CHECK(target->port && *target->host && !strpbrk(target->host, " /\r\n*"));
    CHECK(!policy_allows_name((char *[]){NULL}, target));
    return 0;
}

void make_seeds(void)
{
    static const char *const seeds[] = {
        "CONNECT example.test:443 HTTP/1.1\r\nHost: example.test",
        "CONNECT [2001:db8::1]:443 HTTP/1.1",
        "GET http://192.0.2.1:8080/a?b HTTP/1.1\r\nProxy-Connection: close\r\nUpgrade: websocket",
        "POST http://example.test/ HTTP/1.1\r\nContent-Length: 12",
        "*.example.test:80",
    };
    static const char query[] = "id\1\0\0\1\0\0\0\0\0\0\7example\4test\0\0\1\0\1";
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed(seeds[i], strlen(seeds[i]));
    add_seed(query, sizeof(query) - 1);
}
