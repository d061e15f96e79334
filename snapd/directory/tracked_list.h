/* Keeps the list that client/proto/tracked.h describes. */
#pragma once

#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

/* Lists a directory if it is tracked and its workspace exists. A failure is only logged. */
void tracked_list_update(struct daemon *daemon, struct id root, bool tracked);
