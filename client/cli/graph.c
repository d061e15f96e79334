/*
 * Draws snapshots, newest first, in lanes. Each lane waits for one snapshot: the parent of the last
 * one drawn in it. Lanes that wait for the same snapshot join just above it.
 */
#include "client/cli/show.h"

#include <string.h>

#define LANE(lanes, i) (BUF_ITEMS(lanes, const char *)[i])

static size_t lane_count(const struct buf *lanes)
{
    return BUF_COUNT(lanes, const char *);
}

static bool waits_for(const struct buf *lanes, size_t lane, const char *id)
{
    return LANE(lanes, lane) && strcmp(LANE(lanes, lane), id) == 0;
}

/* Gives the lane that waits for `id`, opening one if need be. */
static int lane_for(struct buf *lanes, const char *id)
{
    size_t count = lane_count(lanes), unused = count;
    for (size_t i = count; i-- > 0;)
        if (!LANE(lanes, i))
            unused = i;
    for (size_t i = 0; i < count; i++)
        if (waits_for(lanes, i, id))
            return (int)i;
    if (unused == count)
        TRY(buf_add(lanes, &id, sizeof(id)));
    LANE(lanes, unused) = id;
    return (int)unused;
}

static void join_lanes(struct buf *lanes, size_t into, const char *id)
{
    size_t last = into;
    for (size_t i = into + 1; i < lane_count(lanes); i++)
        if (waits_for(lanes, i, id))
            last = i;
    if (last == into)
        return;
    for (size_t i = 0; i < lane_count(lanes); i++) {
        bool joins = i > into && waits_for(lanes, i, id), crossed = i >= into && i < last;
        putchar(joins ? '\'' : i == into ? '+' : LANE(lanes, i) ? '|' : crossed ? '-' : ' ');
        putchar(i + 1 == lane_count(lanes) ? '\n' : crossed ? '-' : ' ');
        if (joins)
            LANE(lanes, i) = NULL;
    }
}

static void describe(const json_t *snapshot)
{
    printf("%s  ", json_text(snapshot, "snapshot"));
    put_time(stdout, json_text(snapshot, "time"));
    printf("  %s %s", json_text(snapshot, "workspace") ?: "-", json_text(snapshot, "kind"));
    show_labels(snapshot);
    const json_t *heads = json_object_get(snapshot, "heads");
    fputs(json_array_size(heads) ? "  <- " : "", stdout);
    put_words(stdout, heads);
    puts(json_flag(snapshot, "removed") ? "  (removed)" : "");
}

void show_graph(const json_t *snapshots)
{
    AUTO_BUF struct buf lanes = {0};
    size_t index;
    const json_t *snapshot;
    json_array_foreach (snapshots, index, snapshot) {
        const char *id = json_text(snapshot, "snapshot");
        int own = lane_for(&lanes, id);
        if (own < 0)
            return;
        join_lanes(&lanes, (size_t)own, id);
        while (!LANE(&lanes, lane_count(&lanes) - 1))
            lanes.length -= sizeof(id);
        for (size_t i = 0; i < lane_count(&lanes); i++)
            printf("%c ", i == (size_t)own ? '*' : LANE(&lanes, i) ? '|' : ' ');
        describe(snapshot);
        LANE(&lanes, own) =
            json_string_value(json_array_get(json_object_get(snapshot, "parents"), 0));
    }
}
