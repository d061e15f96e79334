/* Waiting on non-blocking sockets. Each call gives -ECANCELED once `stop` is readable. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

/* Gives -ETIMEDOUT at a deadline by clock_steady(). */
int relay_await(int fd, short events, int stop, int64_t deadline);

int relay_connect(int fd, const struct sockaddr *address, socklen_t size, int stop);
int relay_send(int fd, const char *bytes, size_t length, int stop);

/*
 * Carries bytes both ways, and each side's end to the other, until both have ended. After `stop`,
 * what the run had sent is still delivered, for a while.
 */
int relay_between(int inside, int outside, int stop);
