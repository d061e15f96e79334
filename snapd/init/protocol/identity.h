/* The user and the names that a run sees. */
#pragma once

#include <unistd.h>

#define HOST_NAME "snapfs"

/* Programs such as PostgreSQL refuse to run as uid 0. */
enum {
    ROOT_STAND_IN = 1000
};

static inline uid_t sandbox_uid(void)
{
    return geteuid() ?: ROOT_STAND_IN;
}

static inline gid_t sandbox_gid(void)
{
    return getegid() ?: ROOT_STAND_IN;
}
