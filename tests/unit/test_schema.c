#include "client/proto/run_options.h"

#include <criterion/criterion.h>

struct port {
    json_int_t number;
    char *host;
};

struct sample {
    char name[8];
    int colour;
    struct optional_number exit;
    json_int_t limit;
    struct strings words;
    struct port first;
    ARRAY(struct port) ports;
};

static const struct schema port_schema =
    SCHEMA(struct port, FIELD(struct port, number, .flags = TRAVELS | WRITE_EMPTY),
           FIELD(struct port, host));

static const char *const colours[] = {"", "red", "green", NULL};

static const struct schema sample_schema =
    SCHEMA(struct sample, FIELD(struct sample, name), ENUM_FIELD(struct sample, colour, colours),
           FIELD(struct sample, exit), FIELD(struct sample, limit, .flags = WRITE_NULL),
           FIELD(struct sample, words), RECORD_FIELD(struct sample, first, &port_schema),
           RECORDS_FIELD(struct sample, ports, &port_schema, .flags = TRAVELS));

/* Decodes, copies and encodes again. Gives the result of the decoding. */
static int round_trip(const char *text, unsigned only, const char *expected)
{
    struct sample sample = {0}, copy;
    AUTO_JSON json_t *json = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    cr_assert(json);
    int r = schema_decode(&sample_schema, json, only, &sample);
    cr_assert_eq(schema_copy(&sample_schema, &sample, &copy), 0);
    schema_release(&sample_schema, &sample);
    AUTO_JSON json_t *again = schema_encode(&sample_schema, &copy, 0);
    schema_release(&sample_schema, &copy);
    AUTO_BUF struct buf written = {0};
    cr_assert_eq(json_encode(again, &written), 0);
    if (expected)
        cr_assert_str_eq(written.data, expected);
    return r;
}

Test(schema, a_record_comes_back_as_it_was)
{
    const char *text = "{\"name\":\"1234567\",\"colour\":\"green\",\"exit\":0,\"limit\":-3,"
                       "\"words\":[\"a\",\"\"],\"first\":{\"number\":0,\"host\":\"h\"},"
                       "\"ports\":[{\"number\":1},{\"number\":2,\"host\":\"\"}]}";
    cr_assert_eq(round_trip(text, 0, text), 0);
}

Test(schema, empty_null_and_unknown_fields_are_the_same)
{
    cr_assert_eq(round_trip("{\"exit\":null,\"limit\":0,\"words\":[],\"first\":{},\"new\":1}", 0,
                            "{\"limit\":null}"),
                 0);
}

Test(schema, a_value_of_the_wrong_type_is_refused)
{
    static const char *const texts[] = {"[]",
                                        "{\"name\":\"12345678\"}",
                                        "{\"colour\":\"blue\"}",
                                        "{\"exit\":\"0\"}",
                                        "{\"words\":[\"a\",1]}",
                                        "{\"first\":[]}",
                                        "{\"ports\":[{\"host\":\"h\"},{\"host\":\"a\\u0000\"}]}",
                                        "{\"ports\":[null]}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_assert_eq(round_trip(texts[i], 0, NULL), -EBADMSG, "%s", texts[i]);
}

Test(schema, a_pull_brings_only_the_fields_that_travel)
{
    cr_assert_eq(round_trip("{\"exit\":\"x\",\"ports\":[{\"number\":1,\"host\":\"h\"}]}", TRAVELS,
                            "{\"limit\":null,\"ports\":[{\"number\":1}]}"),
                 0);
    cr_assert_eq(round_trip("{\"ports\":[{\"number\":-1}]}", TRAVELS, NULL), -EBADMSG);
}

Test(schema, each_run_option_is_named_as_its_flag_is)
{
    EACH_RUN_OPTION (option) {
        cr_assert_eq(strlen(option->flag), strlen(option->field.name));
        for (size_t i = 0; option->flag[i]; i++)
            cr_assert_eq(option->flag[i] == '-' ? '_' : option->flag[i], option->field.name[i]);
    }
}
