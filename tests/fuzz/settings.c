/* An input is a byte for a syntax, and then a package manager's settings. */
#include "snapd/toolchains/redact.h"
#include "tests/fuzz/fuzz.h"

static int admit_all(const void *context, const char *key, const char *value)
{
    (void)context;
    (void)key;
    CHECK(!strstr(value, "PRIVATE KEY"));
    return 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf text = {0}, kept = {0};
    if (!size)
        return 0;
    MUST(buf_add(&text, data + 1, size - 1));
    MUST(redact(&(struct redactor){admit_all, NULL}, *data % (SYNTAX_XML + 1), buf_text(&text),
                &kept));
    CHECK(strlen(buf_text(&kept)) == kept.length);
    return 0;
}

void make_seeds(void)
{
    static const char *const seeds[] = {
        [SYNTAX_NPMRC] = "registry=https://a:b@example.test/?token=c\n_auth=\"${A}\" ; d",
        [SYNTAX_YARNRC] = "\"@a:registry\" \"https://example.test/7Kq2Zx9Lm4Vb8Nc3Rt6/\"",
        [SYNTAX_INI] = "[global]\r\nindex-url =\r\n  https://example.test\r\npassword: a",
        [SYNTAX_YAML] = "a:\n  \"b\":\n    token: c\n  d:\n    - e",
        [SYNTAX_VERSIONS] = "node 20 # a",
        [SYNTAX_TOML] = "a.'b' = [\n'''c''', {token = \"\\\"\"}]\n[tools]\nd = {key = 'e'}",
        [SYNTAX_XML] = "<a><proxies><b/></proxies><password>c</password><d>&amp;</d></a>",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        AUTO_BUF struct buf seed = {0};
        MUST(buf_add(&seed, &(char){(char)i}, 1) ?: buf_printf(&seed, "%s", seeds[i]));
        add_seed(seed.data, seed.length);
    }
}
