#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/base/spelling.h"
#include "fs/base/units.h"
#include "tests/unit/fixture.h"

Test(base, durations_take_the_usual_spellings)
{
    static const struct {
        const char *text;
        int64_t milliseconds;
    } cases[] = {{"90", 90000},           {"90s", 90000},        {"1.5h", 5400000},
                 {"500ms", 500},          {"1h30m", 5400000},    {".5", 500},
                 {" 10 Min\r\n", 600000}, {"2 days", 172800000}, {"0", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t duration = -1;
        MUST(parse_duration(cases[i].text, &duration));
        cr_expect_eq(duration, cases[i].milliseconds * MILLISECOND, "%s", cases[i].text);
    }
}

Test(base, what_is_no_duration_is_refused)
{
    static const char *const cases[] = {"",     "s",  "-1",   "1e3", "0x10", "inf",
                                        "1,5h", "5x", "1h30", ".",   "1..2", "99999999999999d"};
    int64_t duration;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_eq(parse_duration(cases[i], &duration), -EINVAL, "%s", cases[i]);
}

Test(base, globs_match_as_in_gitignore)
{
    static const struct {
        const char *pattern, *path;
        bool directory, matches;
    } cases[] = {
        {"*.o", "src/a.o", false, true},
        {"*.o", "a.o/b", false, false},
        {"build/", "x/build", true, true},
        {"build/", "build", false, false},
        {"/build", "x/build", true, false},
        {"./build", "build", true, true},
        {"src/*.c", "src/a/b.c", false, false},
        {"src/**/*.c", "src/b.c", false, true},
        {"**/cache", "a/b/cache", true, true},
        {"docs/**", "docs/a/b", false, true},
        {"docs/**", "docs", true, false},
        {"", "a", false, false},
        {"**/a/**/a/**/a/**/a/**/a/**/a/**/a/**/a/**/a/**/a/**/b",
         "a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a", false,
         false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_eq(glob_matches(cases[i].pattern, cases[i].path, cases[i].directory),
                     cases[i].matches, "%s on %s", cases[i].pattern, cases[i].path);
}

Test(base, only_a_close_word_is_suggested)
{
    struct suggestion suggestion = {.typed = "fix1"};
    suggestion_offer(&suggestion, "main");
    cr_assert_null(suggestion.best);
    suggestion_offer(&suggestion, "fix-2");
    suggestion_offer(&suggestion, "fix-1");
    cr_assert_str_eq(suggestion.best, "fix-1");
}

Test(base, a_path_is_within_whole_components_only)
{
    cr_expect(path_is_within("/a/b", "/a"));
    cr_expect(path_is_within("/a", "/a"));
    cr_expect(path_is_within("/a", "/"));
    cr_expect_not(path_is_within("/ab", "/a"));
}

Test(base, a_table_finds_what_it_holds_as_it_grows)
{
    static struct table_link links[1000];
    struct table table = {0};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        table_insert(&table, &links[i], i);
    TABLE_EACH (link, &table)
        if (link->hash % 2)
            table_remove(&table, link);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        CHECK(table_find(&table, i, NULL) == (i % 2 ? NULL : &links[i]), "%zu", i);
    cr_assert_eq(table.count, COUNT_OF(links) / 2);
    table_clear(&table, NULL);
}
