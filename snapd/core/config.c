#include "snapd/core/config.h"

#include <stdatomic.h>

struct config {
    atomic_uint holders;
    struct run_options options;
};

int config_new(struct run_options *options, struct config **out)
{
    if (!(*out = malloc(sizeof(**out))))
        return -ENOMEM;
    **out = (struct config){1, *options};
    *options = no_options;
    return 0;
}

struct config *config_hold(struct config *config)
{
    if (config)
        config->holders++;
    return config;
}

void config_release(struct config *config)
{
    if (!config || --config->holders)
        return;
    run_options_release(&config->options);
    free(config);
}

const struct run_options *config_options(const struct config *config)
{
    return config ? &config->options : &no_options;
}

DECODER(decode)
{
    AUTO_RUN_OPTIONS struct run_options options = {0};
    return schema_decode(&run_options_schema, json, only, &options) ?: config_new(&options, value);
}

ENCODER(encode)
{
    return schema_encode(&run_options_schema, config_options(*(struct config *const *)value), only);
}

static int copy(const struct field *field, const void *from, void *to)
{
    (void)field;
    *(struct config **)to = config_hold(*(struct config *const *)from);
    return 0;
}

static void release(const struct field *field, void *value)
{
    (void)field;
    config_release(*(struct config **)value);
}

const struct field_type config_type = {decode, encode, NULL, copy, release};
