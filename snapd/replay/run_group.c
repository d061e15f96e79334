#include "snapd/replay/run_group.h"

#include "client/proto/wire.h"
#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "snapd/runs/supervise.h"

#define INPUT_LIMIT (256 * MIB) /* all of it is in memory, for the runs that are yet to start */
#define BACKGROUND_POLL (10 * MILLISECOND)

enum {
    WAITS_EACH = 1 + SUPERVISE_WAITS
};

struct member {
    struct run *run;
    size_t fed;
    bool ended;
};

static void poll_all(struct run_group *group, bool with_client, int64_t deadline);

static void poll_in_background(void *context)
{
    struct run_group *group = context;
    poll_all(group, false, clock_steady() + BACKGROUND_POLL);
    ticker_wake(&group->background);
}

int run_group_hand_over(struct run_group *group)
{
    return group->members.count
               ? ticker_start(&group->background, BACKGROUND_POLL, poll_in_background, group)
               : 0;
}

int run_group_start(struct run_group *group, const struct caller *caller,
                    const struct run_request *request)
{
    ticker_stop(&group->background);
    size_t waits = 1 + (group->members.count + 1) * WAITS_EACH;
    TRY(ARRAY_RESERVE(&group->members, 1) ?: ARRAY_RESERVE(&group->waits, waits));
    struct member member = {0};
    TRY(request->start_services ? run_group_hand_over(group) : 0);
    int r = run_begin(caller, request, &member.run);
    ticker_stop(&group->background);
    return r ?: ARRAY_PUSH(&group->members, member);
}

struct run *run_group_first(const struct run_group *group)
{
    return group->members.items->run;
}

void run_group_stop(struct run_group *group)
{
    ticker_stop(&group->background);
    ARRAY_EACH (member, &group->members)
        if (!member->ended)
            sandbox_stop(&member->run->sandbox);
}

static void stop_on_failure(struct run_group *group, int result)
{
    if (result < 0 && !group->failure) {
        group->failure = result;
        run_group_stop(group);
    }
}

static int read_client(struct run_group *group)
{
    AUTO_BUF struct buf payload = {0};
    if (wire_receive(group->client, &payload) != CHANNEL_INPUT || !group->asked)
        return -ECANCELED;
    group->asked = false;
    group->input_ended = payload.length == 0;
    return group->input.length + payload.length > INPUT_LIMIT
               ? -EFBIG
               : buf_add(&group->input, payload.data, payload.length);
}

/* Returns the descriptor to wait on before the run can be fed more, or -1. */
static int input_to_poll(struct run_group *group, const struct member *member, bool may_ask)
{
    struct run *run = member->run;
    if (run->sandbox.input < 0 || member->fed < group->input.length)
        return run->sandbox.input;
    if (group->input_ended) {
        supervise_end_input(run);
    } else if (may_ask && group->client_feeds && !group->asked && !group->failure) {
        group->asked = true;
        stop_on_failure(group,
                        wire_send(group->client, CHANNEL_MESSAGE, WANT_INPUT, strlen(WANT_INPUT)));
    }
    return -1;
}

static void react(const struct run_group *group, struct member *member, const struct pollfd *own)
{
    if (own[0].revents)
        member->fed += supervise_feed(member->run, group->input.data + member->fed,
                                      group->input.length - member->fed);
    member->ended = supervise_react(member->run, own + 1, group->on_output, group->output_context);
}

static void poll_all(struct run_group *group, bool with_client, int64_t deadline)
{
    struct pollfd *waits = group->waits.items, *own = waits + 1;
    int64_t longest = (deadline - clock_steady()) / MILLISECOND + 1;
    ARRAY_EACH (member, &group->members) {
        if (member->ended)
            continue;
        own[0] = (struct pollfd){input_to_poll(group, member, with_client), POLLOUT, 0};
        int wait = supervise_prepare(member->run, true, own + 1);
        longest = wait < longest ? wait : longest;
        own += WAITS_EACH;
    }
    waits[0] = (struct pollfd){group->failure || !with_client ? -1 : group->client, POLLIN, 0};
    poll(waits, (nfds_t)(own - waits), longest < 0 ? 0 : (int)longest);
    if (waits[0].revents)
        stop_on_failure(group, read_client(group));
    own = waits + 1;
    ARRAY_EACH (member, &group->members) {
        if (member->ended)
            continue;
        react(group, member, own);
        own += WAITS_EACH;
    }
}

static struct run *take_ended(struct run_group *group)
{
    ARRAY_EACH (member, &group->members) {
        struct run *run = member->run;
        if (member->ended) {
            ARRAY_REMOVE(&group->members, (size_t)(member - group->members.items), 1);
            return run;
        }
    }
    return NULL;
}

struct run *run_group_next(struct run_group *group, int64_t deadline)
{
    struct run *run;
    ticker_stop(&group->background);
    while (!(run = take_ended(group)) && group->members.count && clock_steady() < deadline)
        poll_all(group, true, deadline);
    if (run && run->record.with_services)
        stop_on_failure(group, run_group_hand_over(group));
    return run;
}

void run_group_release(struct run_group *group)
{
    ticker_stop(&group->background);
    ARRAY_EACH (member, &group->members) {
        if (!member->ended) {
            sandbox_kill(&member->run->sandbox);
            supervise_until_end(member->run);
        }
        run_finish(member->run, &(struct error){0});
    }
    ARRAY_FREE(&group->members);
    ARRAY_FREE(&group->waits);
    buf_free(&group->input);
}
