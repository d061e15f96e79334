#pragma once

#include "fs/patch/reader.h"

/* Reads what follows "GIT binary patch", and adds what it makes of `old` to `out`. */
int patch_read_binary(struct patch_reader *reader, struct text *old, struct spool *out);
