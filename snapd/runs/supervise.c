#include "snapd/runs/supervise.h"

#include "fs/base/clock.h"
#include "snapd/runs/secrets.h"
#include "snapd/runs/service_output.h"

#include <termios.h>

#define LONGEST_PAUSE (250 * MILLISECOND)
#define SHORTEST_PAUSE (2 * MILLISECOND)

enum {
    BYTES_PER_NANOSECOND =
        2, /* faster than any writer, so a check comes before the limit is reached */
    CHUNK = 64 * 1024,
    LAST_CHUNKS = 16, /* enough to empty the largest pipe; a lingering process may write for ever */
    WAIT_SYNCS = STREAM_ORDER + 1,
};

static int64_t growth(const struct run *run)
{
    LOCKED_TREE(tree, run->workspace->volume);
    return tree->growth;
}

void supervise_set_quota(const struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    const struct run *newest = workspace->runs;
    while (newest && !newest->sandbox.config.limits.are_shared)
        newest = newest->next;
    if (workspace->mount)
        mount_set_quota(workspace->mount, newest ? newest->record.limits.disk : 0);
}

void supervise_begin(struct run *run, bool shares_limits)
{
    int64_t disk = run->record.limits.disk;
    run->transcript = transcript_open(run->workspace->daemon, &run->record);
    if (shares_limits)
        mount_set_quota(run->workspace->mount, disk);
    run->growth_ceiling = disk && !shares_limits ? growth(run) + disk : INT64_MAX / 2;
    run->started = clock_steady();
}

static int store_token_digests(struct run *run)
{
    GUARD(&run->workspace->lock);
    AUTO_BUF struct buf batch = {0};
    TRY(login_add_digests(&run->agent->secrets, &run->record.token_digests));
    if (run->ended || !run->record.token_digests.count)
        return 0;
    return run_record_put(&batch, &run->record)
               ?: store_apply(run->workspace->daemon->store, &batch);
}

/* An agent may have a new token, and print it at once. The run's end stores its record again. */
static void sync_agent_login(struct run *run)
{
    if (!run->agent || !agent_sync_login(run->agent))
        return;
    secrets_sort(&run->agent->secrets);
    store_token_digests(run);
}

/* The kernel ends one process of a run that is out of memory; this ends the rest. */
static void check_limits(struct run *run)
{
    sync_agent_login(run);
    service_output_trim(run);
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

static void store_bytes(struct run *run, enum stream stream, const char *bytes, size_t length,
                        bool last)
{
    AUTO_BUF struct buf masked = {0};
    const struct strings *secrets = run->agent ? &run->agent->secrets : &run->secrets;
    sync_agent_login(run);
    if (!secrets->count)
        transcript_write(&run->transcript, stream, bytes, length);
    else if (buf_add(&run->unmasked[stream], bytes, length) < 0 ||
             secrets_mask(secrets, &run->unmasked[stream], last, &masked) < 0)
        run->transcript.failed = true;
    else
        transcript_write(&run->transcript, stream, masked.data, masked.length);
}

/* Returns whether there was anything. A terminal ends with EIO. */
static bool drain(struct run *run, enum stream stream, output_handler *handle, void *context)
{
    char chunk[CHUNK];
    ssize_t n = read(stream_fd(run, stream), chunk, sizeof(chunk));
    if (n == 0 || (n < 0 && errno != EAGAIN))
        run->open[stream] = false;
    if (n <= 0)
        return false;
    store_bytes(run, stream, chunk, (size_t)n, false);
    if (handle)
        handle(context, stream, chunk, (size_t)n);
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
        store_bytes(run, STREAM_INPUT, bytes, (size_t)n, false);
    return (size_t)n;
}

void supervise_end_input(struct run *run)
{
    close_fd(&run->sandbox.input);
    run->input_ended = true;
}

int supervise_prepare(const struct run *run, bool wants_output, struct pollfd *waits)
{
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++)
        waits[stream] = (struct pollfd){wants_output ? stream_fd(run, stream) : -1, POLLIN, 0};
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

bool supervise_react(struct run *run, const struct pollfd *waits, output_handler *handle,
                     void *context)
{
    if (waits[WAIT_SYNCS].revents & POLLIN)
        sandbox_answer_call(&run->sandbox, save_workspace, run->workspace);
    else if (waits[WAIT_SYNCS].revents) /* its last process is gone */
        close_fd(&run->sandbox.syncs);
    bool ended = waits[STREAM_ORDER].revents;
    if (ended)
        run->outcome = sandbox_await_outcome(&run->sandbox);
    if (ended && run->outcome.had_no_route && run->sandbox.gateway)
        gateway_note_unanswered(run->sandbox.gateway);
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++) {
        for (int left = ended ? LAST_CHUNKS : waits[stream].revents != 0;
             left && drain(run, stream, handle, context);)
            left--;
        if (ended && !run->outcome.lingers)
            store_bytes(run, stream, "", 0, true);
    }
    if (ended)
        store_bytes(run, STREAM_INPUT, "", 0, true);
    if (ended && run->outcome.ending == ENDED_MEMORY)
        run->broken_limit = ENDED_MEMORY;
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

/* What --allow lacks. A masked host is of no use there. */
static int name_missing_rule(const struct traffic *traffic, struct run_connection *connection)
{
    if (traffic->verdict == VERDICT_PRIVATE)
        return text_set(&connection->allow, endpoint_text(&traffic->address).text);
    return traffic->verdict == VERDICT_DENIED &&
                   strcmp(connection->host, traffic->endpoint.host) == 0
               ? text_set(&connection->allow, endpoint_text(&traffic->endpoint).text)
               : 0;
}

static int note_network(const struct run *run, struct run_record *record)
{
    static const char verdicts[][WORD_SIZE] = {[VERDICT_ALLOWED] = "allowed",
                                               [VERDICT_DENIED] = "denied",
                                               [VERDICT_PRIVATE] = "private",
                                               [VERDICT_UNREACHABLE] = "unreachable"};
    AUTO_ARRAY struct traffic_list traffic = {0};
    TRY(gateway_traffic(run->sandbox.gateway, &traffic));
    ARRAY_EACH (earlier, &record->network) {
        free(earlier->host);
        free(earlier->allow);
    }
    record->network.count = record->published.count = 0;
    ARRAY_EACH (each, &traffic) {
        struct run_connection added = {.port = each->endpoint.port,
                                       .count = (json_int_t)each->count};
        memcpy(added.verdict, verdicts[each->verdict], WORD_SIZE);
        AUTO_FREE char *host = strdup(each->endpoint.host);
        TRY(host ? secrets_mask_host(&run->secrets, &host) : -ENOMEM);
        added.host = host;
        TRY(ARRAY_PUSH(&record->network, added));
        host = NULL;
        TRY(name_missing_rule(each, ARRAY_TOP(&record->network)));
    }
    ARRAY_EACH (listener, gateway_listeners(run->sandbox.gateway))
        if (listener->target)
            TRY(ARRAY_PUSH(&record->published,
                           (struct published_port){listener->port, listener->target}));
    return 0;
}

int supervise_note_usage(const struct run *run, struct run_record *record)
{
    if (!run->ended) {
        record->wall_ms = SOME_NUMBER((clock_steady() - run->started) / MILLISECOND);
        record->pids_exhausted = cgroup_refused_a_fork(run->sandbox.cgroup);
        record->peak_memory = (json_int_t)cgroup_peak_memory(run->sandbox.cgroup);
    }
    return note_network(run, record);
}
