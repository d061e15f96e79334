/* Waiting on non-blocking sockets. Each call returns -ECANCELED once `stop` is readable. */
#pragma once

#include "fs/base/buf.h"
#include "snapd/init/protocol/address.h"

/* Returns -ETIMEDOUT at a deadline by clock_steady(). */
int relay_await(int fd, short events, int stop, int64_t deadline);

int relay_connect(int fd, const union address *address, int stop);
int relay_send(int fd, const char *bytes, size_t length, int stop);

/* Appends at most `limit` bytes of what comes next. The end of the stream is -ECONNRESET. */
int relay_receive(int fd, size_t limit, int stop, int64_t deadline, struct buf *out);

#define RELAY_ALL UINT64_MAX

/*
 * Copies bytes and end-of-file both ways until both sides have ended. After `stop`, what the run
 * had sent is still delivered, up to a timeout. Only `limit` bytes go from the inside out.
 */
int relay_between(int inside, int outside, uint64_t limit, int stop);
