/* What a recording can fail to control, first in the order of its tape's bits. */
#pragma once

#include <stdbool.h>

static const struct gap {
    const char *name, *words;
    bool usual; /* and seldom matters, so it is printed only if a replay diverged */
} gaps[] = {
    {"full", "all that came after the recording was full", false},
    {"layout", "the address layout, which this kernel does not let a process fix", false},
    {"rdtsc", "rdtsc, which this kernel does not trap", false},
    {"spin", "rdtsc in a thread that was spinning on a clock", true},
    {"rdrand", "the processor's own random numbers (rdrand, rdseed)", true},
    {"32-bit", "a 32-bit program", false},
    {"memory", "a process that closed its memory to tracing", false},
    {"pids", "process ids, which this kernel does not let a namespace choose", false},
    {"urandom", "/dev/urandom, in a process that could not be given a seccomp filter", false},
    {"files", "the times and numbers of files, after two million changes", false},
    {"signal", "a signal from outside the run, or from a timer of CPU time", false},
    {"blocked", "a call that slept for a second where none was expected to", false},
    {"network", "what came from the network, or to a published port", false},
    {"services", "the project's services, which ran beside the recording", false},
};
