/* Telling how long an import has yet to go. */
#pragma once

#include "fs/transfer/transfer.h"

/* transfer_import(). If it takes a while, `progress` comes to have what is expected in all. */
int estimate_and_import(struct volume *volume, const struct import *import,
                        struct progress *progress, struct error *error);
