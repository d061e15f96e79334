#include "snapd/remote/secret_variables.h"

#include "fs/base/map.h"
#include "fs/secrets/tokens.h"
#include "snapd/sandbox/environment.h"

int secret_variables_take_typed(struct strings *settings, struct strings *values)
{
    ARRAY_EACH (setting, settings) {
        char *sign = strchr(*setting, '=');
        int secret = sign ? tokens_variable_has_one(*setting) : 0;
        TRY(secret <= 0 ? secret : strings_add(values, *setting));
        if (secret)
            *sign = '\0';
    }
    return 0;
}

/* Returns 1 if a run had the variable only because --env named it. It has PATH in any case. */
static int was_passed_on(const struct strings *settings, char *variable)
{
    AUTO_STRINGS struct strings usual = {0};
    AUTO_FREE char *name = strndup(variable, strcspn(variable, "="));
    if (!name || !strings_contain(settings, name))
        return name ? 0 : -ENOMEM;
    return environment_select((char *[]){variable, NULL}, (char *[]){NULL}, &usual) ?: !usual.count;
}

int secret_variables_take(struct run_record *record, struct strings *variables)
{
    AUTO_STRINGS struct strings all = record->environment;
    record->environment = (struct strings){0};
    TRY(secret_variables_take_typed(&record->options.env, variables));
    ARRAY_EACH (variable, &all) {
        int secret = TRY(was_passed_on(&record->options.env, *variable));
        TRY(strings_add(secret ? variables : &record->environment, *variable));
    }
    return 0;
}

struct token_listing {
    struct map ancestors;  /* by id */
    struct strings tokens; /* with repeats */
    struct strings *digests;
};

static void token_listing_release(struct token_listing *listing)
{
    map_free(&listing->ancestors);
    strings_free(&listing->tokens);
}

static int list_tokens_of_run(void *context, const char *key, void *item)
{
    (void)key;
    struct token_listing *listing = context;
    AUTO_STRINGS struct strings variables = {0};
    struct run_record *record = item;
    if (!map_get(&listing->ancestors, id_number(record->before) | 1))
        return 0;
    ARRAY_EACH (digest, &record->token_digests)
        TRY(strings_add_once(listing->digests, *digest));
    TRY(secret_variables_take(record, &variables));
    ARRAY_EACH (variable, &variables)
        TRY(tokens_list_in_variable(*variable, &listing->tokens));
    return 0;
}

int secret_variables_list_tokens(struct store *store, const struct lineage *lineage,
                                 struct strings *tokens, struct strings *digests)
{
    AUTO(token_listing_release) struct token_listing listing = {.digests = digests};
    ARRAY_EACH (node, &lineage->nodes)
        TRY(map_set(&listing.ancestors, id_number(node->id) | 1, 1));
    TRY(catalog_scan(store, KEY_ALL_RUNS, &run_record_schema, list_tokens_of_run, &listing));
    strings_sort_unique(&listing.tokens);
    return strings_add_all(tokens, &listing.tokens);
}
