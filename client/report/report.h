/* One self-contained HTML page about a workspace or a run. */
#pragma once

#include "client/flows/daemon_call.h"

/* The result has `workspace` and `run`, and counts the `steps` and `explorations` on the page. */
int report_make(const char *subject, const char *directory, struct buf *text, json_t **answer);
