/* The checks of locks abort in a build with assertions, and do nothing in any other. */
#include "fs/base/lock.h"
#include "tests/unit/fixture.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct mutex workspace = {.rank = LOCK_WORKSPACE}, other = {.rank = LOCK_WORKSPACE},
                    volume = {.rank = LOCK_VOLUME};
static struct rwlock removal = {.rank = LOCK_REMOVAL};

static bool aborts(void (*act)(void))
{
    int status;
    pid_t child = MUST(fork());
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        close(STDERR_FILENO);
        act();
        _exit(0);
    }
    MUST(waitpid(child, &status, 0));
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

static void take_in_order(void)
{
    GUARD_SHARED(&removal);
    mutex_lock(&workspace);
    GUARD(&volume);
    mutex_unlock(&workspace);
    ASSERT(holds_rank(LOCK_REMOVAL) && !holds_exclusively(&removal));
    ASSERT(holds_mutex(&volume) && !holds_mutex(&workspace) && !may_take(LOCK_WORKSPACE));
}

static void take_out_of_order(void)
{
    GUARD(&volume);
    GUARD_EXCLUSIVE(&removal);
}

static void take_two_of_one_rank(void)
{
    GUARD(&workspace);
    GUARD(&other);
}

static void claim_the_wrong_lock(void)
{
    GUARD(&other);
    ASSERT(holds_mutex(&workspace));
}

Test(lock, may_be_taken_in_order_and_released_in_any)
{
    cr_assert_not(aborts(take_in_order));
}

Test(lock, misuse_is_caught_if_assertions_are_on)
{
    cr_assert_eq(aborts(take_out_of_order), assertions_enabled);
    cr_assert_eq(aborts(take_two_of_one_rank), assertions_enabled);
    cr_assert_eq(aborts(claim_the_wrong_lock), assertions_enabled);
}
