/* Refusing to write under a process that has a database in the user's directory open. */
#pragma once

#include "fs/transfer/write.h"
#include "snapd/landing/origin.h"

/* These return -EBUSY, naming the process: for any database there, or for those of a write. */
int databases_check_all_closed(const struct origin *origin);
int databases_check_closed(const struct origin *origin, const struct host_write *write);
