/* A tool is a description of its arguments, and a few requests to the daemon. */
#pragma once

#include "client/flows/excerpt.h"
#include "client/mcp/mcp.h"

enum parameter_kind {
    TAKES_TEXT,
    TAKES_BYTES, /* may hold NULs */
    TAKES_TEXTS,
    TAKES_COUNT,
    TAKES_FLAG,
    TAKES_REF, /* a text that names a workspace or a snapshot, */
    TAKES_RUN, /* or a run; both must be of the project */
};

struct parameter {
    const char *name;
    enum parameter_kind kind;
    bool required;
    const char *description;
};

enum {
    TOOL_READS = 1,     /* and changes nothing */
    TOOL_RUNS = 2,      /* commands, which may have the network */
    TOOL_WAITS = 4,     /* for as long as something else takes, so it ends with the client */
    TOOL_APPLIES = 8,   /* to the origin */
    TOOL_DESTROYS = 16, /* what undo does not bring back */
    TOOL_TAKES_RUN_OPTIONS = 32, /* those that their table offers to models */
};

struct tool_call {
    const struct tool *tool;
    const struct mcp_settings *settings;
    json_t *arguments;
    int cancel;     /* readable once the client no longer waits */
    json_t *answer; /* as in daemon_call.h */
};

/* Both tables end with a NULL name. */
struct tool {
    const char *name, *description;
    const struct parameter *parameters;
    unsigned traits;
    int (*perform)(struct tool_call *call);
};

#define PARAMETERS(...) ((const struct parameter[]){__VA_ARGS__, {0}})
#define WORKSPACE_PARAMETER                                \
    {                                                      \
        "workspace", TAKES_REF, true, "A workspace's name" \
    }
#define REF_PARAMETER(role)                                                                  \
    {                                                                                        \
        "ref", TAKES_REF, true, role ": WS, WS@LABEL, WS@base, @ID, r17@before or r17@after" \
    }
#define PAGE_PARAMETER                                                            \
    {                                                                             \
        "offset", TAKES_COUNT, false, "Where to go on, as an earlier result said" \
    }

extern const struct tool file_tools[], history_tools[], landing_tools[], run_tools[];

/* tool.c: the catalogue, as tools/list gives it. */
json_t *tools_describe(const struct mcp_settings *settings);
const struct tool *tool_find(const struct mcp_settings *settings, const char *name,
                             struct error *error);

/* Checks the arguments, and performs the call. */
int tool_perform(struct tool_call *call);

static inline const char *argument(const struct tool_call *call, const char *name)
{
    return json_text(call->arguments, name);
}

/* Adds the server's variables to `fields`, and gives those back. */
json_t *tool_with_environment(const struct tool_call *call, json_t *fields);

/* Sends `fields`, which it takes over. `streams` may be NULL. */
int tool_stream(struct tool_call *call, const char *verb, json_t *fields,
                const struct snapfs_streams *streams);

static inline int tool_request(struct tool_call *call, const char *verb, json_t *fields)
{
    return tool_stream(call, verb, fields, NULL);
}

/* The same, with `bytes` as the request's input. */
int tool_feed(struct tool_call *call, const char *verb, json_t *fields, const char *bytes,
              size_t length);

/* The same, with its output going to an excerpt. */
int tool_gather(struct tool_call *call, const char *verb, json_t *fields, struct excerpt *out);

/* Replaces the answer, taking over the reference. */
int tool_answer(struct tool_call *call, json_t *answer);

/* bounds.c: what the user's settings allow. These leave an answer only if they fail. */
int bounds_check_project(struct tool_call *call);
int bounds_check_replay(struct tool_call *call);
int bounds_check_restart(struct tool_call *call);
int bounds_run_fields(struct tool_call *call, const char *ref, json_t **out);

/* The origin of the served project, which is imported if need be; or NULL if all are served. */
int bounds_origin(struct tool_call *call, const char **out);

/* truncate.c: results that fit a model's context. */

/* Both ends of a text. `again` is the call that gives the rest, but for its offset. */
int truncate_ends(json_t *result, const char *key, const struct excerpt *text, const char *again);

int truncate_tail(json_t *result, const char *key, const struct excerpt *text);

/* One page, with "next_offset" unless it is the last. */
int truncate_page(json_t *result, const char *key, const struct excerpt *text, uint64_t lines);

/* A run's "stdout" and "stderr", which share the budget. */
int truncate_output(json_t *run, size_t budget);

/* Keeps the items of a list that fit, and counts the others in KEY_omitted. */
int truncate_list(json_t *result, const char *key, size_t budget);

/* The same from the call's "offset" on, with "next_offset". */
int truncate_list_page(struct tool_call *call, const char *key);
