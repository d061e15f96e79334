/* What `run` and `replay` say about a recording. */
#include "client/cli/show.h"
#include "client/proto/gaps.h"

#include <unistd.h>

static bool has_gap(const json_t *run, const char *name)
{
    JSON_EACH (gap, json_object_get(json_object_get(run, "recording"), "uncontrolled"))
        if (strcmp(json_string_value(gap) ?: "", name) == 0)
            return true;
    return false;
}

/* Each is printed once. A run may have put the terminal in raw mode. */
static void show_gap(const struct gap *gap, const char *line_end)
{
    static bool shown[COUNT_OF(gaps)];
    if (!shown[gap - gaps])
        fprintf(stderr, "snapfs: not controlled: %s%s", gap->words, line_end);
    shown[gap - gaps] = true;
}

void show_gap_at_once(const char *name)
{
    for (const struct gap *gap = gaps; name && gap < gaps + COUNT_OF(gaps); gap++)
        if (!gap->usual && strcmp(name, gap->name) == 0)
            show_gap(gap, isatty(STDERR_FILENO) ? "\r\n" : "\n");
}

void show_gaps(const json_t *run, const json_t *original, bool all)
{
    for (const struct gap *gap = gaps; gap < gaps + COUNT_OF(gaps); gap++)
        if ((all || !gap->usual) && (has_gap(run, gap->name) || has_gap(original, gap->name)))
            show_gap(gap, "\n");
}

void put_schedule_event(const json_t *event)
{
    printf("  step %lld: thread %lld", json_number(event, "step"), json_number(event, "thread"));
    put_detail(" (", field(event, "program"));
    put_detail("): ", field(event, "event"));
}

void show_switches(const json_t *run)
{
    const json_t *switches = json_object_get(json_object_get(run, "recording"), "switches");
    if (json_array_size(switches))
        puts("switches   the last points at which a thread was switched out:");
    JSON_EACH (event, switches) {
        put_schedule_event(event);
        putchar('\n');
    }
}

void show_recording(const json_t *run)
{
    const json_t *recording = json_object_get(run, "recording");
    const char *id = field(run, "run");
    json_int_t attempts = json_number(run, "attempts"), seed = json_number(recording, "seed");
    show_gaps(run, NULL, false);
    if (json_flag(recording, "lost"))
        remark("the recording of %s could not be stored", id);
    else if (json_flag(recording, "service_failed"))
        remark("the command of %s was not started, as a service failed", id);
    else if (json_flag(run, "could_not_start"))
        remark("%s exited with %lld, which says that its command could not be started", id,
               json_number(run, "exit"));
    else if (json_flag(run, "failed"))
        remark("%s failed after %lld attempt%s, with seed %lld, in %s; repeat it with: snapfs "
               "replay %s",
               id, attempts, plural(attempts), seed, field(run, "workspace"), id);
    else if (attempts && may_remark())
        remark("no failure in %lld attempt%s", attempts, plural(attempts));
    else if (json_is_object(recording) && may_remark())
        remark("recorded %s%s, with seed %lld", id, json_flag(recording, "exact") ? " exactly" : "",
               seed);
}
