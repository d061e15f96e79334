#include "client/proto/json.h"
#include "tests/unit/fixture.h"

Test(json, bytes_that_are_not_utf8_gain_a_twin)
{
    AUTO_JSON json_t *value = json_pack("{s:o, s:s, s:[s, o]}", "path", json_bytes("caf\xe9"),
                                        "plain", "é", "list", "a", json_bytes("\xff"));
    AUTO_BUF struct buf text = {0};
    MUST(json_encode(value, &text));
    cr_assert_str_eq(
        text.data,
        "{\"path\":\"caf\xef\xbf\xbd\",\"plain\":\"é\",\"list\":[\"a\",\"\xef\xbf\xbd\"],"
        "\"path_base64\":\"Y2Fm6Q==\",\"list_base64\":[\"YQ==\",\"/w==\"]}");
}

Test(json, any_bytes_come_back_whole)
{
    seed_random(1);
    for (unsigned round = 0; round < rounds(500); round++) {
        char bytes[12];
        size_t length = below(sizeof(bytes));
        fill_random(bytes, length);
        AUTO_JSON json_t *value = json_pack("{s:[{s:o}]}", "rows", "name",
                                            json_stringn_nocheck(bytes, length)),
                         *again = NULL;
        AUTO_BUF struct buf text = {0};
        MUST(json_encode(value, &text));
        CHECK(utf8_is_valid(text.data, text.length), "round %u", round);
        MUST(json_decode(text.data, text.length, &again));
        CHECK(json_equal(value, again), "%s", text.data);
    }
}

Test(json, a_twin_that_is_not_base64_is_refused)
{
    const char text[] = "{\"a_base64\":\"!!\"}";
    json_t *value;
    cr_assert_eq(json_decode(text, strlen(text), &value), -EPROTO);
}
