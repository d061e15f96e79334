#include "fs/store/crash_guard.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>

static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
static struct sigaction earlier_actions[COUNT_OF(crashes)];
static _Thread_local const struct guarded_file *volatile guarded;

/* On return, a fault happens again, and meets the earlier action. */
static void handle_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (guarded)
        rename(guarded->path, guarded->aside);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &earlier_actions[i], NULL);
    if (info->si_code <= 0)
        raise(number);
}

static void catch_crashes(void)
{
    struct sigaction action = {.sa_sigaction = handle_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &action, &earlier_actions[i]);
}

const struct guarded_file *crash_guard_enter(const struct guarded_file *file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_crashes);
    const struct guarded_file *outer = guarded;
    guarded = file;
    return outer;
}

void crash_guard_leave(const struct guarded_file **outer)
{
    guarded = *outer;
}
