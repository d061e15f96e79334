#include "client/cli/signals.h"

#include <signal.h>
#include <stddef.h>
#include <sys/signalfd.h>

/* `numbers` ends with 0. */
static int catch_signals(const int *numbers, int flags)
{
    sigset_t set;
    sigemptyset(&set);
    for (struct sigaction action; *numbers; numbers++)
        if (sigaction(*numbers, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, *numbers);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | flags);
    if (fd >= 0)
        sigprocmask(SIG_BLOCK, &set, NULL);
    return fd;
}

int catch_signals_for_run(bool terminal)
{
    signal(SIGTTIN, SIG_IGN); /* in the background, the terminal reads as empty */
    return catch_signals((const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2,
                                       terminal ? SIGWINCH : 0, 0},
                         SFD_NONBLOCK);
}

int catch_interruptions(void)
{
    return catch_signals((const int[]){SIGINT, SIGTERM, SIGHUP, SIGPIPE, 0}, 0);
}
