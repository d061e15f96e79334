/* What the files that write and read git's format share. */
#pragma once

#include "fs/patch/reader.h"
#include "fs/text/blob_id.h"
#include "fs/text/diff.h"

/* The alphabet of a binary patch, and the most bytes that one of its lines holds. */
#define BASE85 \
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
#define BINARY_LINE 52

/* The characters that a quoted name writes with a backslash, and the letters that follow it. */
#define QUOTED_CHARACTERS "\a\b\t\n\v\f\r\"\\"
#define QUOTED_LETTERS "abtnvfr\"\\"

/* These write what follows a file's header. */
int patch_write_hunks(const struct text_diff *diff, struct sink sink);
int patch_write_binary(const struct text_diff *diff, struct sink sink);

/* Reads what follows "GIT binary patch", and adds what it makes of `old` to `out`. */
int patch_read_binary(struct patch_reader *reader, struct text *old, struct spool *out);
