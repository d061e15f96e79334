/* The buffers of a call that reads or writes, for a tracer that makes the call in a task's place.
 */
#pragma once

#include "fs/base/bytes.h"
#include "snapd/init/tracer/exact/exact.h"

#include <sys/uio.h>

#define IO_PIECE (256 * KIB) /* as much as is moved at once */

struct io_request {
    struct iovec parts[UIO_MAXIOV];
    size_t count;
    int flags;
};

/* Returns false for a call that sends to an address, has control data, or is of another kind. */
bool io_request_parse(struct exact *exact, const struct task *task, struct io_request *out);

uint64_t io_request_size(const struct io_request *request);

/* These use up the front of the request, and return how many bytes they could copy. */
size_t io_request_gather(struct exact *exact, const struct task *task, struct io_request *request,
                         char *bytes, size_t room);
size_t io_request_scatter(struct exact *exact, const struct task *task, struct io_request *request,
                          char *bytes, size_t length);

/* Tells a task that has received from a stream that there is no address and no flag. */
void io_request_end_receive(struct exact *exact, const struct task *task);
