#pragma once

#include "fs/base/error.h"

/* Returns a socket that listens on ADDRESS:PORT, and puts its host and port in the settings. */
int listener_open(const char *text, struct error *error);
