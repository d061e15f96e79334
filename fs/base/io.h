/* System calls on files, repeated until they are complete. */
#pragma once

#include "fs/base/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

int write_all(int fd, const void *bytes, size_t length);
int pwrite_all(int fd, const void *bytes, size_t length, uint64_t offset);

/* These return the count of bytes, which is short only at the end of the file. */
ssize_t read_full(int fd, void *bytes, size_t length);
ssize_t pread_full(int fd, void *bytes, size_t length, uint64_t offset);

/* Appends all that is left to read. */
int read_rest(int fd, struct buf *out);
int read_file(int directory, const char *path, struct buf *out);

/* Writes one line to a file that exists, such as a setting of the kernel's. */
int write_setting(int directory, const char *path, const char *format, ...) PRINTF_LIKE(3);

/* Gives a file new content, atomically and durably, by way of NAME.new. */
int replace_file(int directory, const char *name, const void *bytes, size_t length);

/* Returns the descriptor of a new file in memory that holds these bytes. */
int memory_file(const void *bytes, size_t length);
