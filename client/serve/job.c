#include "client/serve/job.h"

#include "client/serve/daemon.h"
#include "fs/base/io.h"
#include "fs/base/thread.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum {
    ERRORS_KEPT = 2048
};

static void release(struct job *job)
{
    if (--job->references > 0)
        return;
    close_fd(&job->socket);
    close_fd(&job->theirs);
    close_fd(&job->cancel);
    json_decref(job->request);
    json_decref(job->answer);
    buf_free(&job->received);
    buf_free(&job->errors);
    free(job);
}

static int take_output(void *context, int fd, const char *bytes, size_t length)
{
    struct job *job = context;
    if (fd == job->theirs)
        return write_all(fd, bytes, length);
    TRY(buf_add(&job->errors, bytes, length));
    if (job->errors.length > ERRORS_KEPT)
        buf_remove(&job->errors, 0, job->errors.length - ERRORS_KEPT);
    return 0;
}

static void *perform(void *context)
{
    struct job *job = context;
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.input = streams.output = job->theirs;
    streams.cancel = job->cancel;
    streams.take = take_output;
    streams.context = job;
    job->result = call_daemon(STEAL(job->request), &streams, &job->answer);
    shutdown(job->theirs, SHUT_RDWR);
    release(job);
    return NULL;
}

int job_start(json_t *request, struct job **out)
{
    AUTO_JSON json_t *owned = request;
    int pair[2] = {-1, -1};
    struct job *job = owned ? calloc(1, sizeof(*job)) : NULL;
    if (!job)
        return -ENOMEM;
    job->cancel = eventfd(0, EFD_CLOEXEC);
    int r = job->cancel < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0
                ? last_error()
                : 0;
    job->socket = pair[0];
    job->theirs = pair[1];
    job->request = STEAL(owned);
    job->references = 2;
    if ((r = r ?: thread_start_detached(perform, job)) < 0) {
        job->references = 1;
        release(job);
        return r;
    }
    *out = job;
    return 0;
}

int job_receive(struct job *job, const struct request *client, int timeout_ms)
{
    struct buf *received = &job->received;
    if (!TRY(http_wait(client, job->socket, POLLIN, timeout_ms)))
        return -ETIMEDOUT;
    size_t most = client->room ?: STREAM_CHUNK; /* a remainder would be sent on its own */
    TRY(buf_reserve(received, most));
    ssize_t n = recv(job->socket, received->data + received->length, most, MSG_DONTWAIT);
    if (n < 0)
        return last_error();
    buf_resize(received, received->length + (size_t)n);
    return n > 0;
}

int job_result(const struct job *job, struct error *error)
{
    if (job->result < 0)
        return daemon_failure(job->answer, error);
    const json_t *status = json_object_get(job->answer, "exit");
    if (!status || (json_is_integer(status) && json_integer_value(status) == 0))
        return 0;
    return job->errors.length ? FAIL(error, -EIO, "%s", job->errors.data)
                              : FAIL(error, -EIO, "the run in the sandbox ended early (%s)",
                                     json_text(job->answer, "reason") ?: "killed");
}

void job_cancel(const struct job *job)
{
    eventfd_write(job->cancel, 1);
}

/* It cancels first, so that the end of the socket is not taken for the end of the input. */
void job_close(struct job *job)
{
    job_cancel(job);
    shutdown(job->socket, SHUT_RDWR);
    release(job);
}

static void close_state(void *job)
{
    job_close(job);
}

void job_give(struct job *job, struct request *request)
{
    request->state = job;
    request->release = close_state;
}
