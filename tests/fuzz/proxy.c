/*
 * An input is the head of a request from a run to its proxy. It is only parsed: nothing connects.
 */
#include "snapd/sandbox/proxy.h"

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf head = {0}, forward = {0};
    struct endpoint target;
    MUST(buf_add(&head, data, size));
    endpoint_parse(head.data, true, &target);
    MUST(buf_printf(&head, "\r\n\r\n"));
    if (proxy_parse(head.data, &target, &forward) < 0)
        return 0;
    CHECK(target.port && *target.host && !strpbrk(target.host, " /\r\n*"));
    CHECK(!policy_allows_name((char *[]){NULL}, &target));
    return 0;
}

void make_seeds(void)
{
    static const char *const seeds[] = {
        "CONNECT example.test:443 HTTP/1.1\r\nHost: example.test",
        "CONNECT [2001:db8::1]:443 HTTP/1.1",
        "GET http://192.0.2.1:8080/a?b HTTP/1.1\r\nProxy-Connection: close\r\nUpgrade: websocket",
        "*.example.test:80",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed(seeds[i], strlen(seeds[i]));
}
