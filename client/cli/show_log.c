/* What `log` prints: a list, or a graph. */
#include "client/cli/show.h"

#include <string.h>

DEFINE_ARRAY(lanes, const char *);

static bool waits_for(const struct lanes *lanes, size_t lane, const char *id)
{
    return lanes->items[lane] && strcmp(lanes->items[lane], id) == 0;
}

/* Returns the lane that waits for `id`, opening one if need be. */
static int lane_for(struct lanes *lanes, const char *id)
{
    size_t count = lanes->count, unused = 0;
    for (size_t i = 0; i < count; i++)
        if (waits_for(lanes, i, id))
            return (int)i;
    while (unused < count && lanes->items[unused])
        unused++;
    if (unused == count)
        TRY(ARRAY_PUSH(lanes, id));
    lanes->items[unused] = id;
    return (int)unused;
}

static void join_lanes(struct lanes *lanes, size_t into, const char *id)
{
    size_t last = into;
    for (size_t i = into + 1; i < lanes->count; i++)
        if (waits_for(lanes, i, id))
            last = i;
    if (last == into)
        return;
    for (size_t i = 0; i < lanes->count; i++) {
        bool joins = i > into && waits_for(lanes, i, id), crossed = i >= into && i < last;
        putchar(joins ? '\'' : i == into ? '+' : lanes->items[i] ? '|' : crossed ? '-' : ' ');
        putchar(i + 1 == lanes->count ? '\n' : crossed ? '-' : ' ');
        if (joins)
            lanes->items[i] = NULL;
    }
}

static void show_labels(const json_t *holder)
{
    JSON_EACH (label, json_object_get(holder, "labels")) {
        put_detail(" [", json_string_value(label));
        putchar(']');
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

/*
 * Draws snapshots, newest first, in lanes. Each lane waits for one snapshot: the parent of the last
 * one drawn in it. Lanes that wait for the same snapshot join just above it.
 */
static void show_graph(const json_t *snapshots)
{
    AUTO_ARRAY struct lanes lanes = {0};
    JSON_EACH (snapshot, snapshots) {
        const char *id = json_text(snapshot, "snapshot");
        int own = lane_for(&lanes, id);
        if (own < 0)
            return;
        join_lanes(&lanes, (size_t)own, id);
        while (!lanes.items[lanes.count - 1])
            lanes.count--;
        for (size_t i = 0; i < lanes.count; i++)
            printf("%c ", i == (size_t)own ? '*' : lanes.items[i] ? '|' : ' ');
        describe(snapshot);
        lanes.items[own] =
            json_string_value(json_array_get(json_object_get(snapshot, "parents"), 0));
    }
}

static json_int_t changes_of(const json_t *entry)
{
    return json_number(entry, "changed") + json_number(entry, "changed_home");
}

static void put_changes(const json_t *entry)
{
    printf("%lld changed", changes_of(entry));
    if (json_number(entry, "changed_home"))
        printf(", %lld of them in the home", json_number(entry, "changed_home"));
}

static void put_run(const json_t *run)
{
    printf(" %s (", field(run, "run"));
    put_ending(run);
    fputs(", ", stdout);
    put_changes(run);
    fputs("): ", stdout);
    put_words(stdout, json_object_get(run, "command"));
}

static void put_other_step(const json_t *entry)
{
    show_labels(entry);
    if (!changes_of(entry))
        return;
    fputs(" (", stdout);
    put_changes(entry);
    putchar(')');
}

static void show_entry(const json_t *entry, int name_width, size_t folded)
{
    put_time(stdout, json_text(entry, "time"));
    printf("  %s  ", field(entry, "snapshot"));
    if (name_width)
        printf("%-*s  ", name_width, field(entry, "workspace"));
    fputs(field(entry, "kind"), stdout);
    put_detail(" from ", json_text(entry, "from"));
    put_detail(" of ", json_text(entry, "undone"));
    fputs(json_array_size(json_object_get(entry, "paths")) ? " -- " : "", stdout);
    put_words(stdout, json_object_get(entry, "paths"));
    if (json_text(entry, "run"))
        put_run(entry);
    else
        put_other_step(entry);
    put_detail(": ", json_text(entry, "message"));
    if (folded)
        printf(", after %zu more", folded);
    putchar('\n');
}

/* While a run follows the directory, each save there is a step. They share one line. */
static size_t count_folded(const json_t *entries, size_t index)
{
    const json_t *first = json_array_get(entries, index), *next;
    size_t count = 0;
    while (text_is(first, "kind", "sync") &&
           text_is(next = json_array_get(entries, index + count + 1), "kind", "sync") &&
           text_is(next, "workspace", json_text(first, "workspace")) &&
           !json_array_size(json_object_get(next, "labels")))
        count++;
    return count;
}

void show_log(const json_t *result, const json_t *request)
{
    if (json_flag(request, "graph")) {
        show_graph(json_object_get(result, "snapshots"));
        return;
    }
    const json_t *entries = json_object_get(result, "entries");
    bool one_name = json_text(request, "workspace");
    JSON_EACH (entry, entries)
        one_name &= text_is(entry, "workspace", json_text(json_array_get(entries, 0), "workspace"));
    int name_width = one_name ? 0 : widest(entries, "workspace", "");
    for (size_t i = 0, folded; i < json_array_size(entries); i += 1 + folded) {
        folded = count_folded(entries, i);
        show_entry(json_array_get(entries, i), name_width, folded);
    }
}
