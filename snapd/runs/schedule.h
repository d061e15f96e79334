/* What a client is told of an exact recording's schedule. The tape is not trusted. */
#pragma once

#include "snapd/init/protocol/schedule.h"

#include <jansson.h>

/* The last places at which a thread lost its turn, the oldest first. */
json_t *schedule_switches(const struct tape_schedule *schedule);

/* The first event of a replay that was not the recorded one, or null. */
json_t *schedule_divergence(const struct tape_schedule *schedule);
