/* Waiting on non-blocking sockets. Each call returns -ECANCELED once `stop` is readable. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

/* Returns -ETIMEDOUT at a deadline by clock_steady(). */
int relay_await(int fd, short events, int stop, int64_t deadline);

int relay_connect(int fd, const struct sockaddr *address, socklen_t size, int stop);
int relay_send(int fd, const char *bytes, size_t length, int stop);

/*
 * Copies bytes and end-of-file both ways until both sides have ended. After `stop`, what the run
 * had sent is still delivered, up to a timeout.
 */
int relay_between(int inside, int outside, int stop);
