/* Changes as a patch in git's format. */
#pragma once

#include "fs/merge/changes.h"

/* Of one file in a patch, which is held in memory. */
#define PATCH_FILE_LIMIT (256 * MIB)

struct line_counts {
    uint64_t insertions, deletions;
    bool binary;
};

/* Appends the patch of one change. Where a rename began, there is none. */
int patch_write(const struct changes *changes, const struct file_change *change, struct buf *out);

int patch_count(const struct changes *changes, const struct file_change *change,
                struct line_counts *out);

/* The alphabet of a binary patch. */
#define BASE85 \
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"

/* The characters that a quoted name writes with a backslash, and the letters that follow it. */
#define QUOTED_CHARACTERS "\a\b\t\n\v\f\r\"\\"
#define QUOTED_LETTERS "abtnvfr\"\\"
