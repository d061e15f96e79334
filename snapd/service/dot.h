/* What "." and `WS.origin` in a request mean before its verb begins. */
#pragma once

#include "snapd/catalog/catalog.h"
#include "snapd/service/call.h"

/* Brings up to date whatever the request names in these ways, and spells out the refs. */
int dot_prepare(struct call *call, const char *verb);

/*
 * For a verb on a history alone. In an origin, "." in either field stands for the directory, and
 * the request gets the `cwd` that a run would. The workspace is left as it is.
 */
int dot_prepare_history(struct call *call, const char *field, const char *ref_field);

/* Makes the result say what the name in a field stands for. Nothing is brought up to date. */
int dot_describe(struct call *call, const char *field);

/* dot_prepare() for one ref, of a verb that deals with the directory itself. */
int dot_prepare_ref(struct call *call, const char *field);

enum named {
    NAMES_WORKSPACE,
    NAMES_DIRECTORY,
    NAMES_BOTH,
};

/* Returns what a field names. Unless that is a workspace, gives the one that `init` made. */
int dot_classify(const struct call *call, const char *field, struct id *root);
