/* The text around the sections of a patch. None of it that could be a change is passed over. */
#pragma once

#include "fs/patch/reader.h"

/*
 * Whether the next line starts with a dash only as an item of a list or a rule does, and is not
 * also a line of `file`, which may be NULL.
 */
bool prose_sees_dash(const struct patch_reader *reader, struct text *file);

/* Whether the next line is the "-- " above a mail's signature. */
bool prose_sees_signature(const struct patch_reader *reader);

/* Whether the next line is part of a patch's frame, such as a header or a fence, and not prose. */
bool prose_sees_frame(const struct patch_reader *reader);

/* Passes over text up to the next header or commit. `file` is the one patched last, or NULL. */
int prose_skip(struct patch_reader *reader, struct text *file);

/* Passes over a commit's message. */
int prose_skip_message(struct patch_reader *reader);
