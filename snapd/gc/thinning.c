/*
 * Time is cut into spans, and only the last checkpoint of each stays. Older spans are wider.
 *
 * A state of the project ages only while the project is there. Time in which the directory was
 * empty does not count, and a pause, in which it may have been gone, counts as a day at most. So
 * whoever comes back to a loss finds all that was there when it happened.
 */
#include "snapd/gc/thinning.h"

#include "snapd/workspace/history.h"
#include "snapd/workspace/refs.h"

#define MINUTE (60 * SECOND)
#define DAY (MINUTE * 60 * 24)

static int64_t span_at(int64_t age)
{
    return age < 10 * MINUTE   ? 1
           : age < 60 * MINUTE ? MINUTE
           : age < DAY         ? 10 * MINUTE
                               : CHECKPOINT_SPACING_LIMIT;
}

static bool is_thinned(const struct journal_step *step, const struct journal_step *later,
                       int64_t age)
{
    return step->kind == KIND_CHECKPOINT && step->time / span_at(age) == later->time / span_at(age);
}

void thinning_choose(struct journal_steps *steps, const bool *emptied, struct thinning thinning)
{
    const struct journal_step *later = NULL;
    int64_t age = 0, project_age = 0;
    bool precedes_loss = false;
    for (size_t i = steps->count; i-- > 0;) {
        struct journal_step *step = &steps->items[i];
        int64_t lasted = (later ? later->time : thinning.now ?: step->time) - step->time;
        lasted = lasted < 0 ? 0 : thinning.now || lasted < DAY ? lasted : DAY;
        age += lasted;
        project_age += emptied[i] ? 0 : lasted;
        int64_t own_age = emptied[i] ? age : project_age;
        step->recent = !later || (precedes_loss && !emptied[i]) ||
                       (own_age <= thinning.keep_for && !is_thinned(step, later, own_age));
        if (step->kind == KIND_CHECKPOINT)
            step->weight = CHANGED_NOTHING; /* undo passes over it */
        precedes_loss = emptied[i] && project_age <= thinning.keep_for;
        later = step;
    }
}

/* One that the user has removed does not stop the clock. */
static bool is_emptied(struct daemon *daemon, const struct journal_step *step)
{
    AUTO_TREE struct tree tree = {0};
    return snapshot_open(daemon, step->snapshot, &tree) == 0 &&
           project_has_visible_entry(&tree) == 0;
}

int thinning_list(struct daemon *daemon, struct journal history, struct thinning thinning,
                  struct journal_steps *out)
{
    TRY(journal_list(daemon, history, (struct journal_limits){0}, out));
    AUTO_FREE bool *emptied = calloc(out->count + 1, sizeof(*emptied));
    if (!emptied)
        return -ENOMEM;
    for (size_t i = 0; i < out->count; i++)
        emptied[i] = is_emptied(daemon, &out->items[i]);
    thinning_choose(out, emptied, thinning);
    return 0;
}
