/* System calls on files, repeated until they are complete. */
#pragma once

#include "fs/base/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

int write_all(int fd, const void *bytes, size_t length);
int pwrite_all(int fd, const void *bytes, size_t length, uint64_t offset);

/* These give the count of bytes, which is short only at the end of the file. */
ssize_t read_full(int fd, void *bytes, size_t length);
ssize_t pread_full(int fd, void *bytes, size_t length, uint64_t offset);

/* Appends all that is left to read. */
int read_rest(int fd, struct buf *out);
int read_file(int directory, const char *path, struct buf *out);

/* Writes one line to a file that exists, such as a setting of the kernel's. */
int write_setting(int directory, const char *path, const char *format, ...) PRINTF_LIKE(3);

/* Gives a file new content, atomically and durably, by way of NAME.new. */
int replace_file(int directory, const char *name, const void *bytes, size_t length);

/* Adds the names in a directory to a list of strings, sorted, without "." and "..". */
int list_directory(int directory, struct buf *names);

/* Makes a directory and its missing parents. */
int make_directories(const char *path, mode_t mode);

/* Opens a directory that must be empty, making it if only it is missing. */
int open_empty_directory(const char *path, bool *made, struct error *error);

/* Removes `name` and all below it, whatever the modes, following no symlink. */
int remove_tree(int directory, const char *name);

/* openat2(), close-on-exec, with "" for the directory itself. Gives the descriptor. */
int open_resolving(int directory, const char *path, int flags, uint64_t resolve);

/* Gives the descriptor of a new file in memory that holds these bytes. */
int memory_file(const void *bytes, size_t length);

/* Whether `path` is `top` or lies below it. Both are normalised; "" is above every path. */
bool path_is_within(const char *path, const char *top);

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

/* Gives the calling thread a descriptor table of its own, with only these two; either may be -1. */
int close_others(int a, int b);

uint64_t random_u64(void);
