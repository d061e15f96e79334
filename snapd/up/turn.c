#include "snapd/up/turn.h"

#include "fs/base/clock.h"

#define POLL_INTERVAL (5 * MILLISECOND)

static struct mutex turns_lock;
static struct ids turns; /* turns_lock */

int pause_briefly(const struct daemon *daemon, const struct cancellation *cancellation)
{
    clock_sleep(POLL_INTERVAL);
    return (cancellation && cancellation->is_requested(cancellation->context)) || daemon->closing
               ? -ECANCELED
               : 0;
}

/* Returns 1 if it was free. */
static int try_turn(struct id workspace)
{
    GUARD(&turns_lock);
    return ids_contain(&turns, workspace) ? 0 : ARRAY_PUSH(&turns, workspace) ?: 1;
}

int turn_take(struct daemon *daemon, struct id workspace, const struct cancellation *cancellation,
              struct turn *out)
{
    ASSERT(may_take(LOCK_ORIGIN));
    while (!TRY(try_turn(workspace)))
        TRY(pause_briefly(daemon, cancellation));
    out->workspace = workspace;
    return 0;
}

void turn_release(struct turn *turn)
{
    GUARD(&turns_lock);
    for (size_t i = turns.count; i-- > 0;)
        if (id_equal(turns.items[i], turn->workspace))
            ARRAY_REMOVE(&turns, i, 1);
}
