/* What "." and `WS.origin` in a request mean before its verb begins. */
#pragma once

#include "snapd/catalog/catalog.h"
#include "snapd/service/call.h"

/* Brings up to date whatever the request names in these ways, and spells out the refs. */
int dot_prepare(struct call *call, const char *verb);

/* Puts the name of a workspace in place of the "." that starts the ref in a field. */
int dot_expand(struct call *call, const char *field);

enum named {
    NAMES_WORKSPACE,
    NAMES_DIRECTORY,
    NAMES_BOTH,
};

/* Returns what a field names. Unless that is a workspace, gives the one that `init` made. */
int dot_classify(const struct call *call, const char *field, struct id *root);
