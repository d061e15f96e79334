/* Pipes and sockets between our own processes, and the descriptors that travel on them. */
#pragma once

#include <stddef.h>

/* One packet of a fixed size on a Unix socket, with a descriptor or -1. `flags` are recv()'s. */
int send_with_fd(int socket, const void *bytes, size_t length, int fd);
int receive_with_fd(int socket, void *bytes, size_t length, int flags, int *fd);

/* The same with up to PASSED_FDS_MAX descriptors. The second gives how many came. */
enum {
    PASSED_FDS_MAX = 24
};
int send_with_fds(int socket, const void *bytes, size_t length, const int *fds, size_t count);
int receive_with_fds(int socket, void *bytes, size_t length, int flags, int *fds, size_t capacity);

int make_pipe(int *reader, int *writer);
int make_packet_pair(int *ours, int *theirs);

/* Gives the calling thread a descriptor table of its own, with only these; any may be -1. */
int close_all_but(const int *kept, size_t count);
#define close_others(...) \
    close_all_but((int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int))
