/* What new sandboxes are forked from. */
#pragma once

#include "client/serve/sandboxes.h"

#define PLAIN_HOME "/home/user"
#define PLAIN_SCRATCH "/workspace" /* where frameworks work; it leads into the home */
#define DEFAULT_TEMPLATE "base"

/* Takes one [NAME=]SOURCE of --template into the settings, and imports it if it is an image. */
int templates_add(const char *text, struct error *error);

int templates_find(const char *name, struct buf *ref, enum system *system, struct error *error);
