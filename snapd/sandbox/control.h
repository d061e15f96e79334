/* What passes between the daemon and the init process of a sandbox. Both are of one build. */
#pragma once

#include <stdint.h>

/* The descriptors that bubblewrap is started with. Its own output goes to the daemon. */
enum {
    FD_CONTROL = 3, /* packets: signal numbers in, one struct outcome out; its end kills the run */
    FD_ORDERS, /* a struct orders, then strings: the directory, the arguments, the environment */
    FD_INIT,   /* the init program */
    FD_INPUT,
    FD_OUTPUT,
    FD_ERRORS,
    FD_FIRST_FILE, /* the content of each generated file */
};

struct orders {
    int64_t timeout; /* in nanoseconds, or 0 for none */
    uint64_t argument_count;
};

struct outcome {
    enum ending {
        ENDED_EXIT,   /* `code` is the exit status */
        ENDED_SIGNAL, /* `code` is the signal */
        ENDED_TIMEOUT,
        ENDED_KILLED,       /* by snapfs */
        ENDED_LOST,         /* with the daemon, or killed from outside */
        ENDED_NO_DIRECTORY, /* never started; `code` is the errno */
    } ending;
    int code;
};
