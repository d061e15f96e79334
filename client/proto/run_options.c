#include "client/proto/run_options.h"

#define AS_FIELD(member, type, kind, traits, ...) \
    FIELD(struct run_options, member, .flags = traits),
#define AS_ROW(member, type, kind, traits, name, letter, value, help, ...)              \
    {FIELD(struct run_options, member, .flags = traits), name, .syntax = SYNTAX_##kind, \
     __VA_ARGS__},

/* clang-format off */
const struct schema run_options_schema = SCHEMA(struct run_options,
    RUN_OPTIONS(AS_FIELD)
    WORKSPACE_OPTIONS(AS_FIELD)
    FIELD(struct run_options, pulled),
    FIELD(struct run_options, git_config));

const struct run_option run_option_table[] = {
    RUN_OPTIONS(AS_ROW)
    WORKSPACE_OPTIONS(AS_ROW)
    {.flag = NULL},
};
/* clang-format on */
