/*
 * The host's ids that stand for the users of images, and the one user namespace that maps them.
 * Its id 0 is the daemon's user, and the ids from 1 are that user's range in /etc/subuid. If the
 * daemon is root's, 0 is from a range too, and root itself has the id after the last. Thread-safe.
 */
#pragma once

#include "fs/base/error.h"

#include <stdint.h>

struct id_range {
    int user_namespace;  /* stays open as long as the daemon runs */
    uint32_t uids, gids; /* how many there are from 1 on */
};

/* Where there is none, the error says why and how to get one. That answer is kept for a moment. */
int id_range_open(struct id_range *out, struct error *error);

/* Makes the next call look again, if there was none. */
void id_range_forget_failure(void);
