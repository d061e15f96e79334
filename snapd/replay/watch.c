#include "snapd/replay/watch.h"

#include "client/proto/wire.h"
#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "snapd/runs/supervise.h"

#define INPUT_LIMIT (256 * MIB) /* all of it is in memory, for the runs that are yet to start */

enum {
    WAITS_EACH = 1 + SUPERVISE_WAITS
};

struct player {
    struct run *run;
    size_t fed;
};

size_t watch_count(const struct watch *watch)
{
    return watch->players.count;
}

int watch_start(struct watch *watch, const struct caller *caller, const struct run_request *request)
{
    size_t waits = 1 + (watch_count(watch) + 1) * WAITS_EACH;
    TRY(ARRAY_RESERVE(&watch->players, 1) ?: ARRAY_RESERVE(&watch->waits, waits));
    struct player player = {0};
    return run_start(caller, request, &player.run) ?: ARRAY_PUSH(&watch->players, player);
}

void watch_stop(struct watch *watch)
{
    ARRAY_EACH (player, &watch->players)
        sandbox_stop(&player->run->sandbox);
}

static void check(struct watch *watch, int result)
{
    if (result < 0 && !watch->failure) {
        watch->failure = result;
        watch_stop(watch);
    }
}

static int hear_client(struct watch *watch)
{
    AUTO_BUF struct buf payload = {0};
    if (wire_receive(watch->client, &payload) != CHANNEL_INPUT || !watch->asked)
        return -ECANCELED;
    watch->asked = false;
    watch->input_ended = payload.length == 0;
    return watch->input.length + payload.length > INPUT_LIMIT
               ? -EFBIG
               : buf_add(&watch->input, payload.data, payload.length);
}

/* Gives the descriptor to wait on before the run can be fed more, or -1. */
static int hunger(struct watch *watch, const struct player *player)
{
    struct run *run = player->run;
    if (run->sandbox.input < 0 || player->fed < watch->input.length)
        return run->sandbox.input;
    if (watch->input_ended) {
        supervise_end_input(run);
    } else if (watch->client_feeds && !watch->asked && !watch->failure) {
        watch->asked = true;
        check(watch, wire_send(watch->client, CHANNEL_MESSAGE, WANT_INPUT, strlen(WANT_INPUT)));
    }
    return -1;
}

static void await(struct watch *watch, int64_t deadline)
{
    struct pollfd *waits = watch->waits.items, *own = waits + 1;
    int64_t longest = (deadline - clock_steady()) / MILLISECOND + 1;
    ARRAY_EACH (player, &watch->players) {
        own[0] = (struct pollfd){hunger(watch, player), POLLOUT, 0};
        int wait = supervise_prepare(player->run, true, own + 1);
        longest = wait < longest ? wait : longest;
        own += WAITS_EACH;
    }
    waits[0] = (struct pollfd){watch->failure ? -1 : watch->client, POLLIN, 0};
    poll(waits, (nfds_t)(own - waits), longest < 0 ? 0 : (int)longest);
    if (waits[0].revents)
        check(watch, hear_client(watch));
}

struct run *watch_next(struct watch *watch, int64_t deadline)
{
    while (watch->players.count && clock_steady() < deadline) {
        await(watch, deadline);
        const struct pollfd *own = watch->waits.items + 1;
        for (size_t i = 0; i < watch_count(watch); i++, own += WAITS_EACH) {
            struct player *player = watch->players.items + i;
            struct run *run = player->run;
            if (own[0].revents)
                player->fed += supervise_feed(run, watch->input.data + player->fed,
                                              watch->input.length - player->fed);
            if (supervise_react(run, own + 1, NULL, NULL)) {
                ARRAY_REMOVE(&watch->players, i, 1);
                return run;
            }
        }
    }
    return NULL;
}

void watch_release(struct watch *watch)
{
    ARRAY_EACH (player, &watch->players) {
        sandbox_kill(&player->run->sandbox);
        supervise_until_end(player->run);
        run_finish(player->run, &(struct error){0});
    }
    ARRAY_FREE(&watch->players);
    ARRAY_FREE(&watch->waits);
    buf_free(&watch->input);
}
