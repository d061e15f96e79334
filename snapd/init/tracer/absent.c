/* For processors that the tracer does not know. The daemon refuses to record there. */
#include "snapd/init/tracer/tracer.h"

#include <errno.h>

int tracer_start(int tape, int pid_chooser, int debugger)
{
    (void)debugger;
    (void)tape;
    (void)pid_chooser;
    return -ENOTSUP;
}

void tracer_await_services(void)
{
}
