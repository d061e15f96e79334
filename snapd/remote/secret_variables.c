#include "snapd/remote/secret_variables.h"

#include "fs/base/map.h"
#include "fs/secrets/tokens.h"
#include "snapd/sandbox/environment.h"

int secret_variables_take_typed(json_t *options, struct strings *values)
{
    AUTO_STRINGS struct strings settings = {0};
    size_t before = values->count;
    TRY(json_to_strings(json_object_get(options, "env"), &settings));
    ARRAY_EACH (setting, &settings) {
        char *sign = strchr(*setting, '=');
        int secret = sign ? tokens_variable_has_one(*setting) : 0;
        TRY(secret <= 0 ? secret : strings_add(values, *setting));
        if (secret)
            *sign = '\0';
    }
    return values->count == before
               ? 0
               : json_put(options, "env", json_from_strings(strings_array(&settings)));
}

static bool has_string(const json_t *array, const char *text, size_t length)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *each = json_array_get(array, i);
        if (json_string_length(each) == length &&
            strncmp(json_string_value(each), text, length) == 0)
            return true;
    }
    return false;
}

/* Gives 1 if a run had the variable only because it was asked for, as it has PATH anyway. */
static int was_passed_on(const json_t *options, char *variable)
{
    AUTO_STRINGS struct strings usual = {0};
    if (!has_string(json_object_get(options, "env"), variable, strcspn(variable, "=")))
        return 0;
    return environment_select((char *[]){variable, NULL}, (char *[]){NULL}, &usual) ?: !usual.count;
}

int secret_variables_take(json_t *record, struct strings *variables)
{
    json_t *options = json_object_get(record, "options");
    AUTO_JSON json_t *kept = json_array();
    AUTO_STRINGS struct strings environment = {0};
    TRY(secret_variables_take_typed(options, variables));
    TRY(json_to_strings(json_object_get(record, "environment"), &environment));
    ARRAY_EACH (variable, &environment) {
        int secret = was_passed_on(options, *variable);
        TRY(secret);
        TRY(secret ? strings_add(variables, *variable) : json_push(kept, json_bytes(*variable)));
    }
    return json_put(record, "environment", STEAL(kept));
}

struct token_listing {
    struct map ancestors;  /* by id */
    struct strings tokens; /* with repeats */
};

static void token_listing_release(struct token_listing *listing)
{
    map_free(&listing->ancestors);
    strings_free(&listing->tokens);
}

static int list_tokens_of_run(void *context, const char *key, json_t *record)
{
    (void)key;
    struct token_listing *listing = context;
    AUTO_STRINGS struct strings variables = {0};
    if (!map_get(&listing->ancestors, id_number(id_parse(json_text(record, "before"))) | 1))
        return 0;
    TRY(secret_variables_take(record, &variables));
    ARRAY_EACH (variable, &variables)
        TRY(tokens_list_in_variable(*variable, &listing->tokens));
    return 0;
}

int secret_variables_list_tokens(struct store *store, const struct lineage *lineage,
                                 struct strings *tokens)
{
    AUTO(token_listing_release) struct token_listing listing = {0};
    ARRAY_EACH (node, &lineage->nodes)
        TRY(map_set(&listing.ancestors, id_number(node->id) | 1, 1));
    TRY(catalog_each(store, KEY_ALL_RUNS, list_tokens_of_run, &listing));
    strings_sort(&listing.tokens);
    const char *previous = "";
    ARRAY_EACH (token, &listing.tokens) {
        TRY(strcmp(previous, *token) == 0 ? 0 : strings_add(tokens, *token));
        previous = *token;
    }
    return 0;
}
