/* The parts of the API. Each table ends with a NULL method. */
#pragma once

#include "client/serve/http.h"

enum {
    PORT_ENVD = 49983, /* commands and files */
    PORT_INTERPRETER = 49999,
};

extern const struct route sandbox_routes[], listing_routes[], metrics_routes[];
extern const struct route process_routes[], file_routes[], watch_routes[];
extern const struct route interpreter_routes[];

int download(struct request *request);

/* These take the body as it comes, and so begin before it. */
int upload_begin(struct request *request);
int ports_begin(struct request *request);

/* Checks who is asking, and chooses the handler. `is_known` is set if a key or token was right. */
int routes_choose(struct request *request, bool *is_known);

/* Holds the sandbox that the path names in the request, or returns -ENOENT. */
int routes_find_sandbox(struct request *request);
