#include "fs/base/clock.h"
#include "snapd/core/moment.h"
#include "tests/unit/fixture.h"

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW (1774861200 * SECOND) /* Monday 2026-03-30 11:00 there, a day into summer time */

Test(moment, days_and_clock_times_are_read_in_the_given_zone)
{
    static const char *const cases[][2] = {
        {"10:30", "2026-03-30T08:30:00"},
        {"14:30", "2026-03-29T12:30:00"},
        {"2:30pm", "2026-03-29T12:30:00"},
        {"9 am", "2026-03-30T07:00:00"},
        {"today", "2026-03-29T22:00:00"},
        {"yesterday", "2026-03-29T09:00:00"},
        {"Yesterday 01:00", "2026-03-29T00:00:00"},
        {"friday 17:00:05", "2026-03-27T16:00:05"},
        {"mon 12:00", "2026-03-23T11:00:00"},
        {"2025-12-30", "2025-12-29T23:00:00"},
        {"2025-12-30 09:00", "2025-12-30T08:00:00"},
        {"2025-12-30T09:00:00.25Z", "2025-12-30T09:00:00.259999"},
        {"2025-12-30 09:00 -05:00", "2025-12-30T14:00:00"},
        {"2 hours ago", "2026-03-30T07:00:00"},
    };
    moment_prepare();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time;
        MUST(moment_parse(cases[i][0], BERLIN, NOW, &time));
        cr_assert(strncmp(clock_text(time).text, cases[i][1], strlen(cases[i][1])) == 0, "%s is %s",
                  cases[i][0], clock_text(time).text);
    }
}

Test(moment, what_is_no_time_or_has_not_come_is_refused)
{
    static const char *const malformed[] = {"",      " ",    "soon",       "14:60",      "24:00",
                                            "13pm",  "ago",  "2026-02-30", "2026-13-01", "9:00 x",
                                            "month", "10mm", "yesterdays"};
    int64_t time;
    moment_prepare();
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        cr_assert_eq(moment_parse(malformed[i], BERLIN, NOW, &time), -EINVAL, "%s", malformed[i]);
    cr_assert_eq(moment_parse("today 11:01", BERLIN, NOW, &time), -ERANGE);
    cr_assert_eq(moment_parse("9999-12-31", BERLIN, NOW, &time), -ERANGE);
}
