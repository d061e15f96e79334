#include "fs/base/buf.h"
#include "tests/unit/fixture.h"

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

Test(array, keeps_its_items_as_it_grows_and_shrinks)
{
    AUTO_ARRAY struct ints numbers = {0};
    cr_assert_null(ARRAY_LAST(&numbers));
    cr_assert_null(ARRAY_FIND(&numbers, &(int){1}, compare_ints));
    for (int i = 1000; i-- > 2;)
        MUST(ARRAY_PUSH(&numbers, i));
    MUST(ARRAY_APPEND(&numbers, ((int[]){0, 1}), 2));
    ARRAY_SORT(&numbers, compare_ints);
    ARRAY_REMOVE(&numbers, 10, 980);
    cr_assert_eq(numbers.count, 20);
    int expected = 0;
    ARRAY_EACH (number, &numbers) {
        cr_assert_eq(*number, expected);
        cr_assert_eq(ARRAY_FIND(&numbers, &expected, compare_ints), number);
        expected = expected == 9 ? 990 : expected + 1;
    }
    cr_assert_eq(*ARRAY_LAST(&numbers), 999);
}

Test(array, refuses_a_size_that_overflows)
{
    AUTO_ARRAY struct ints numbers = {0};
    MUST(ARRAY_PUSH(&numbers, 7));
    cr_assert_eq(ARRAY_RESERVE(&numbers, SIZE_MAX), -ENOMEM);
    cr_assert_eq(ARRAY_RESERVE(&numbers, SIZE_MAX / sizeof(int) + 1), -ENOMEM);
    cr_assert_eq(numbers.items[0], 7);
}

Test(array, of_strings_always_ends_with_null)
{
    AUTO_STRINGS struct strings list = {0};
    for (size_t i = 0; i < 100; i++) {
        cr_assert_null(strings_array(&list)[i]);
        MUST(strings_printf(&list, "%zu", i));
    }
    strings_pop(&list);
    cr_assert_str_eq(list.items[98], "98");
    cr_assert_null(list.items[99]);
}
