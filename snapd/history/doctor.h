#pragma once

#include "snapd/history/history.h"

/* Tries the store, a mount and a sandbox for real. Gives {"ok", "checks"}. */
int doctor_examine(struct history *history, json_t **out);
