/* Shortening the ancestry that following a directory leaves behind. */
#pragma once

#include "snapd/core/daemon.h"

/* The caller holds the removal_lock exclusively. */
int splice_expired(struct daemon *daemon);
