#include "snapd/runs/supervise.h"

#include "fs/base/clock.h"
#include "snapd/runs/secrets.h"

#include <termios.h>

#define LONGEST_PAUSE (250 * MILLISECOND)
#define SHORTEST_PAUSE (2 * MILLISECOND)

enum {
    BYTES_PER_NANOSECOND = 2, /* faster than any writer, so a check comes before the limit does */
    CHUNK = 64 * 1024,
    LAST_CHUNKS = 16, /* empty the largest pipe; what lingers may go on writing for ever */
    WAIT_SYNCS = STREAM_ORDER + 1,
};

static int64_t growth(const struct run *run)
{
    LOCKED_TREE(tree, run->workspace->volume);
    return tree->growth;
}

void supervise_begin(struct run *run, const struct run_limits *run_limits)
{
    transcript_open(run->workspace->daemon, run->number, run_limits->output, &run->transcript);
    run->growth_ceiling =
        run_limits->disk ? growth(run) + (int64_t)run_limits->disk : INT64_MAX / 2;
    run->started = clock_steady();
}

/* The kernel ends one process of a run that is out of memory; this ends the rest. */
static void check_limits(struct run *run)
{
    int64_t room = run->growth_ceiling - growth(run), pause = room / BYTES_PER_NANOSECOND;
    run->next_check = clock_steady() + (pause < SHORTEST_PAUSE  ? SHORTEST_PAUSE
                                        : pause > LONGEST_PAUSE ? LONGEST_PAUSE
                                                                : pause);
    if (run->broken_limit == STARTED)
        run->broken_limit = room < 0                                        ? ENDED_DISK
                            : cgroup_ran_out_of_memory(run->sandbox.cgroup) ? ENDED_MEMORY
                                                                            : STARTED;
    if (run->broken_limit != STARTED)
        sandbox_kill(&run->sandbox);
}

static int stream_fd(const struct run *run, enum stream stream)
{
    return !run->open[stream]        ? -1
           : stream == STREAM_OUTPUT ? run->sandbox.output
                                     : run->sandbox.errors;
}

static void keep(struct run *run, enum stream stream, const char *bytes, size_t length, bool last)
{
    AUTO_BUF struct buf masked = {0};
    if (!run->secrets.count)
        transcript_write(&run->transcript, stream, bytes, length);
    else if (buf_add(&run->unmasked[stream], bytes, length) < 0 ||
             secrets_mask(&run->secrets, &run->unmasked[stream], last, &masked) < 0)
        run->transcript.failed = true;
    else
        transcript_write(&run->transcript, stream, masked.data, masked.length);
}

/* Gives whether there was anything. A terminal ends with EIO. */
static bool drain(struct run *run, enum stream stream, output_taker *take, void *context)
{
    char chunk[CHUNK];
    ssize_t n = read(stream_fd(run, stream), chunk, sizeof(chunk));
    if (n == 0 || (n < 0 && errno != EAGAIN))
        run->open[stream] = false;
    if (n <= 0)
        return false;
    keep(run, stream, chunk, (size_t)n, false);
    if (take)
        take(context, stream, chunk, (size_t)n);
    return true;
}

/* A password prompt turns the echo off, and cannot be told from a line editor, which does too. */
static bool wants_password(int input)
{
    struct termios modes;
    return tcgetattr(input, &modes) == 0 && !(modes.c_lflag & ECHO);
}

size_t supervise_feed(struct run *run, const char *bytes, size_t length)
{
    bool secret = wants_password(run->sandbox.input);
    ssize_t n = write(run->sandbox.input, bytes, length);
    if (n < 0 && errno != EAGAIN)
        close_fd(&run->sandbox.input);
    if (n <= 0)
        return 0;
    run->input_withheld |= secret;
    if (!secret)
        keep(run, STREAM_INPUT, bytes, (size_t)n, false);
    return (size_t)n;
}

void supervise_end_input(struct run *run)
{
    close_fd(&run->sandbox.input);
    run->input_ended = true;
}

int supervise_prepare(const struct run *run, bool hungry, struct pollfd *waits)
{
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++)
        waits[stream] = (struct pollfd){hungry ? stream_fd(run, stream) : -1, POLLIN, 0};
    waits[STREAM_ORDER] = (struct pollfd){run->sandbox.control, POLLIN, 0};
    waits[WAIT_SYNCS] = (struct pollfd){run->sandbox.syncs, POLLIN, 0};
    int64_t left = run->next_check - clock_steady();
    return left > 0 ? (int)(left / MILLISECOND) + 1 : 0;
}

static int save_workspace(void *context)
{
    struct workspace *workspace = context;
    GUARD(&workspace->lock);
    return (workspace->mount ? mount_flush(workspace->mount) : 0) ?: workspace_sync(workspace);
}

bool supervise_react(struct run *run, const struct pollfd *waits, output_taker *take, void *context)
{
    if (waits[WAIT_SYNCS].revents & POLLIN)
        sandbox_answer_sync(&run->sandbox, save_workspace, run->workspace);
    else if (waits[WAIT_SYNCS].revents) /* its last process is gone */
        close_fd(&run->sandbox.syncs);
    bool ended = waits[STREAM_ORDER].revents;
    if (ended)
        run->outcome = sandbox_await_outcome(&run->sandbox);
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++) {
        for (int left = ended ? LAST_CHUNKS : waits[stream].revents != 0;
             left && drain(run, stream, take, context);)
            left--;
        if (ended && !run->outcome.lingers)
            keep(run, stream, "", 0, true);
    }
    if (ended)
        keep(run, STREAM_INPUT, "", 0, true);
    if (ended || clock_steady() >= run->next_check)
        check_limits(run);
    if (ended && run->broken_limit != STARTED)
        run->outcome.ending = run->broken_limit;
    return ended;
}

void supervise_until_end(struct run *run)
{
    struct pollfd waits[SUPERVISE_WAITS];
    do
        poll(waits, COUNT_OF(waits), supervise_prepare(run, true, waits));
    while (!supervise_react(run, waits, NULL, NULL));
}
