#include "fs/base/clock.h"
#include "snapd/gc/thinning.h"
#include "tests/unit/fixture.h"

#define MINUTE (60 * SECOND)
#define DAY (MINUTE * 60 * 24)

enum {
    STEPS = 30 * 24 * 60 /* one a minute, for a month */
};

static bool emptied[STEPS];

static struct journal_steps thin(void)
{
    struct journal_steps steps = {0};
    for (int i = 0; i < STEPS; i++)
        cr_assert_eq(
            ARRAY_PUSH(&steps, (struct journal_step){.time = i * MINUTE, .kind = KIND_CHECKPOINT}),
            0);
    thinning_choose(&steps, emptied, (struct thinning){7 * DAY, 0});
    return steps;
}

static int count_kept(const struct journal_steps *steps, int from, int to)
{
    int count = 0;
    for (int i = from; i < to; i++)
        count += steps->items[i].recent;
    return count;
}

Test(thinning, checkpoints_get_sparser_with_age_and_then_expire)
{
    AUTO_ARRAY struct journal_steps steps = thin();
    int hour = STEPS - 60, day = STEPS - 24 * 60, week = STEPS - 7 * 24 * 60;
    cr_assert_eq(count_kept(&steps, hour, STEPS), 60);
    cr_assert_eq(count_kept(&steps, day, hour), 23 * 6);
    cr_assert_eq(count_kept(&steps, week, day), 6 * 24);
    cr_assert_eq(count_kept(&steps, 0, week - 1), 0);
}

Test(thinning, what_came_before_a_directory_was_emptied_does_not_age)
{
    int loss = 24 * 60;
    for (int i = loss; i < STEPS; i++)
        emptied[i] = true;
    AUTO_ARRAY struct journal_steps steps = thin();
    cr_assert_eq(count_kept(&steps, loss - 59, loss), 59);
    cr_assert_geq(count_kept(&steps, 0, loss - 60), 23 * 6);
    cr_assert_eq(count_kept(&steps, loss, STEPS - 8 * 24 * 60), 0);
}

Test(thinning, a_long_absence_counts_as_one_day)
{
    struct journal_step items[] = {{.time = 0, .kind = KIND_CHECKPOINT},
                                   {.time = DAY, .kind = KIND_CHECKPOINT},
                                   {.time = 100 * DAY, .kind = KIND_CHECKPOINT}};
    struct journal_steps steps = {items, COUNT_OF(items), 0};
    thinning_choose(&steps, emptied, (struct thinning){7 * DAY, 0});
    cr_assert_eq(count_kept(&steps, 0, 3), 3);
}
