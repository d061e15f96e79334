/* The command line: each command is a description of a request, and a way to show its result. */
#pragma once

#include "client/cli/text.h"

enum {
    EXIT_NO = 1,
    EXIT_ERROR = 2,
    EXIT_PART_WAY = 3,
    EXIT_TIMEOUT = 124,
    EXIT_RUN_ERROR = 125,
    EXIT_SIGNAL = 128,
};

enum value_kind {
    FLAG,
    TEXT,
    LIST,
    NUMBER,
    CHOICE, /* all such options go, in the order given, to CHOICES_FIELD, as {NAME: VALUE} */
};

#define CHOICES_FIELD "choices"

/* Becomes the request's field of the same name, with _ for -. Tables end with a NULL name. */
struct option_spec {
    const char *name;
    enum value_kind kind;
    const char *value_name, *help;
    char letter;
};

/* A LIST takes all that is left. */
struct argument_spec {
    const char *field;
    enum value_kind kind;
    const char *name;
    bool optional;
};

enum {
    SENDS_ENVIRONMENT = 1,
    READS_INPUT = 2,
    CAPTURES = 4,            /* with --json, its output is part of the result */
    IS_RUN = 8,              /* passes signals on, and has a command's exit statuses */
    TAKES_PATHS = 16,        /* after -- */
    MAY_STOP_PART_WAY = 32,  /* so losing the daemon is not "nothing was changed" */
    MAY_BE_INTERACTIVE = 64, /* lends the run its terminal */
    IMPORTS = 128,           /* the git repository around ".", if that means nothing yet */
    TAKES_ORIGIN = 256,      /* WS.origin as its WS */
};

struct invocation;

/* Returns 0 with a result, or a negative number with an {"error"} object or NULL. */
typedef int performer(const struct invocation *invocation, json_t **answer);
typedef void result_printer(const json_t *result);
typedef void reply_printer(const json_t *result, const json_t *request);

struct command {
    const char *name, *summary, *details;
    struct argument_spec arguments[3]; /* ends with a NULL field */
    const struct option_spec *options[3];
    unsigned traits;
    result_printer *show;                /* may be NULL */
    reply_printer *show_for;             /* in its place, if the output depends on the request */
    int (*status)(const json_t *result); /* NULL for 0 */
    performer *perform;                  /* NULL for request_perform() */
};

struct invocation {
    const struct command *command;
    json_t *request;
    bool json, help, version;
};

/* A command's own options, then --json, then NULL. */
const struct option_spec *option_at(const struct command *command, size_t index);

/* For a word such as --name, --name=VALUE or -nVALUE. NULL if there is none. */
const struct option_spec *option_find(const struct command *command, const char *word);

/* Whether it is a flag that config can set, and that --no-NAME therefore switches off. */
bool option_is_negatable(const struct option_spec *option);

/* The request's field for an option. */
struct phrase field_name(const char *option);

/* Turns a row of run_options.h into a struct option_spec. */
#define AS_OPTION(member, type, syntax, flags, name, letter, value_name, help, ...) \
    {name, type, value_name, help, letter},

extern const struct option_spec run_options[];
