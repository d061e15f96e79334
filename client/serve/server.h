#pragma once

#include "fs/base/error.h"

/* Serves a listening socket from threads of its own. With TLS, the last two are PEM text. */
int server_start(int listener, const char *certificate, const char *key, struct error *error);
