#pragma once

#include "client/serve/sandboxes.h"

/* A sandbox or a snapshot, as lists and GET give it: without its token. */
json_t *api_describe(const struct sandbox *sandbox);
