/* Forks that a client has made and is going to use, as explore's do while they wait their turn. */
#pragma once

#include "fs/base/buf.h"

/* Reserves workspaces by name, until the client at the other end of `socket` hangs up. */
int reservation_add(int socket, const struct strings *names);
bool reservation_covers(const char *name);
