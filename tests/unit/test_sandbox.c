/* What the sandbox decides without starting anything: hosts, ports and masks. */
#include "snapd/runs/secrets.h"
#include "snapd/sandbox/proxy.h"
#include "tests/unit/fixture.h"

#include <netdb.h>

#define RULES(...) ((char *[]){__VA_ARGS__, NULL})

static bool allows_name(char *const *rules, const char *text)
{
    struct endpoint wanted;
    return endpoint_parse(text, false, &wanted) == 0 && policy_allows_name(rules, &wanted);
}

static bool allows_address(char *const *rules, const char *address)
{
    struct addrinfo *found;
    cr_assert_eq(
        getaddrinfo(address, "443", &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found), 0,
        "%s", address);
    union address copy;
    memcpy(&copy, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return policy_allows_address(rules, &copy);
}

Test(sandbox, a_rule_allows_its_own_host_and_a_wildcard_those_below_it)
{
    char **rules = RULES("Example.org", "*.example.net", "git.example:22",
                         "https://a.example/simple/", " [0:0::1]:80\r");
    static const char *const allowed[] = {"example.org:443",     "EXAMPLE.ORG.:80",
                                          "a.b.example.net:443", "git.example:22",
                                          "a.example:443",       "[::1]:80"};
    static const char *const denied[] = {"a.example.org:443",
                                         "example.org.evil.example:443",
                                         "example.net:443",
                                         "evilexample.net:443",
                                         ".example.net:443",
                                         "git.example:23",
                                         "example.org@evil.example:443",
                                         "*.example.net:443",
                                         "example.org:65979",
                                         "[::1]:81",
                                         ""};
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        cr_expect(allows_name(rules, allowed[i]), "%s", allowed[i]);
    for (size_t i = 0; i < COUNT_OF(denied); i++)
        cr_expect_not(allows_name(rules, denied[i]), "%s", denied[i]);
}

Test(sandbox, a_name_may_lead_only_to_a_public_address)
{
    static const char *const closed[] = {"0.0.0.0",
                                         "10.1.2.3",
                                         "100.64.0.1",
                                         "127.0.0.2",
                                         "168.63.129.16",
                                         "169.254.1.1",
                                         "172.16.0.1",
                                         "172.31.255.255",
                                         "192.168.1.1",
                                         "224.0.0.1",
                                         "255.255.255.255",
                                         "2130706433",
                                         "::",
                                         "::1",
                                         "fe80::1",
                                         "fd00::1",
                                         "ff02::1",
                                         "::ffff:127.0.0.1",
                                         "::10.0.0.1",
                                         "64:ff9b::a9fe:101",
                                         "2002:c0a8:101::",
                                         "2001::1"};
    static const char *const open[] = {"192.0.2.1",        "172.32.0.1",  "172.15.255.255",
                                       "100.128.0.1",      "2001:db8::1", "::ffff:192.0.2.1",
                                       "64:ff9b::c000:201"};
    for (size_t i = 0; i < COUNT_OF(closed); i++)
        cr_expect_not(allows_address(RULES("localhost", "*.1"), closed[i]), "%s", closed[i]);
    for (size_t i = 0; i < COUNT_OF(open); i++)
        cr_expect(allows_address(RULES("a.example"), open[i]), "%s", open[i]);
}

Test(sandbox, a_private_address_is_open_where_it_was_allowed_literally)
{
    cr_expect(allows_address(RULES("10.0.0.5"), "10.0.0.5"));
    cr_expect(allows_address(RULES("10.0.0.5:443"), "10.0.0.5"));
    cr_expect(allows_address(RULES("FD00:0::1"), "fd00::1"));
    cr_expect_not(allows_address(RULES("10.0.0.5:80"), "10.0.0.5"));
    cr_expect_not(allows_address(RULES("10.0.0.5"), "10.0.0.50"));
}

Test(sandbox, a_plain_request_is_sent_on_for_the_host_that_was_checked)
{
    AUTO(proxy_request_release) struct proxy_request request = {0};
    MUST(proxy_parse("GET http://a.example?q HTTP/1.1\r\nhost: b.example\r\nproxy-authorization: "
                     "x\r\nAccept: y\r\n\r\n",
                     &request));
    cr_expect_str_eq(endpoint_text(&request.target).text, "a.example:80");
    cr_expect_str_eq(request.rest.data,
                     "/?q HTTP/1.1\r\nHost: a.example\r\nAccept: y\r\nConnection: close\r\n");
}

static bool is_proxied(const char *no_proxy, const char *text)
{
    AUTO(upstream_release) struct upstream upstream = {0};
    struct endpoint target;
    MUST(upstream_read(
        RULES("ALL_PROXY=socks5h://proxy.example", phrase("no_proxy=%s", no_proxy).text), &upstream,
        &(struct error){0}));
    MUST(endpoint_parse(text, false, &target));
    return upstream_choose(&upstream, &target, false);
}

Test(sandbox, no_proxy_lists_domains_ports_and_networks)
{
    static const char list[] =
        "A.example, .b.example,*.c.example,d.example:81,10.0.0.0/9,fd00::/8,,";
    static const char *const direct[] = {"a.example:1",   "x.a.example:1", "b.example:1",
                                         "x.c.example:1", "d.example:81",  "10.127.0.1:1",
                                         "[fd12::1]:1"};
    static const char *const proxied[] = {"xa.example:1", "d.example:80", "10.128.0.1:1",
                                          "[fe80::1]:1"};
    for (size_t i = 0; i < COUNT_OF(direct); i++)
        cr_expect_not(is_proxied(list, direct[i]), "%s", direct[i]);
    for (size_t i = 0; i < COUNT_OF(proxied); i++)
        cr_expect(is_proxied(list, proxied[i]) && !is_proxied("*", proxied[i]), "%s", proxied[i]);
}

Test(sandbox, secrets_are_masked_wherever_the_output_is_cut)
{
    static const char text[] = "aab abab abc ababc ab";
    struct strings names = {RULES("SHORT", "LONG", "EMPTY"), .count = 3};
    AUTO_STRINGS struct strings secrets = {0};
    MUST(secrets_look_up(&names, RULES("SHORT=aba", "LONG=ababc", "EMPTY="), &secrets,
                         &(struct error){0}));
    for (size_t step = 1; step < sizeof(text); step++) {
        AUTO_BUF struct buf pending = {0}, out = {0};
        for (size_t at = 0; at < strlen(text); at += step)
            MUST(buf_add(&pending, text + at, min_u64(step, strlen(text) - at))
                     ?: secrets_mask(&secrets, &pending, false, &out));
        MUST(secrets_mask(&secrets, &pending, true, &out));
        cr_expect_str_eq(out.data, "aab [secret:SHORT]b abc [secret:LONG] ab");
    }
    AUTO_RUN_RECORD struct run_record record = {0};
    MUST(strings_add(&record.command, text) ?: text_set(&record.cwd, "[secret:OTHER] [secret:"));
    MUST(secrets_mask_record(&secrets, &record));
    cr_expect_str_eq(record.command.items[0], "aab [secret:SHORT]b abc [secret:LONG] ab");
    MUST(secrets_reveal_record(&secrets, &record));
    cr_expect_str_eq(record.command.items[0], text);
    cr_expect_str_eq(record.cwd, "[secret:OTHER] [secret:");
}
