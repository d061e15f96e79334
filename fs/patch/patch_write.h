/* Changes as a patch in git's format. */
#pragma once

#include "fs/merge/changes.h"
#include "fs/text/text.h"

/* Of one file in a patch. */
#define PATCH_FILE_LIMIT (256 * MIB)

struct line_counts {
    uint64_t insertions, deletions;
    bool binary;
};

/* Writes the patch of one change, in pieces of up to OBJECT_MAX. A rename's source has none. */
int patch_write(const struct changes *changes, const struct file_change *change, struct sink sink);

int patch_count(const struct changes *changes, const struct file_change *change,
                struct line_counts *out);
