/* A tool is a description of its arguments, and a few requests to the daemon. */
#pragma once

#include "client/flows/excerpt.h"
#include "client/mcp/mcp.h"
#include "fs/base/phrase.h"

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
    TOOL_MEANS_ORIGIN = 64,      /* by ".", and not the workspace */
};

struct tool_call {
    const struct tool *tool;
    const struct mcp_settings *settings;
    json_t *arguments;
    int cancel;        /* readable once the client no longer waits */
    json_t *answer;    /* as in daemon_call.h */
    struct phrase dot; /* the workspace that is to be as "." is, up to date with its directory */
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
#define PAGE_PARAMETER                                                                   \
    {                                                                                    \
        "offset", TAKES_COUNT, false, "Where to continue, as given in an earlier result" \
    }

extern const struct tool file_tools[], history_tools[], landing_tools[], run_tools[];

static inline const char *argument(const struct tool_call *call, const char *name)
{
    return json_text(call->arguments, name);
}

static inline bool tool_takes_as_dot(const struct tool_call *call, const char *ref)
{
    return *call->dot.text && ref && strcmp(ref, call->dot.text) == 0;
}

/* Adds the server's variables to `fields`, and returns `fields`. */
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
