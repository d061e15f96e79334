/* The lines that start one file's section of a patch. */
#pragma once

#include "fs/patch/format.h"
#include "fs/patch/reader.h"

struct header {
    uint64_t at;
    struct buf old, new; /* names */
    bool created, deleted;
    bool renamed, copied;
    bool plain_names; /* they have no prefix such as a/ */
    bool in_order;    /* the `*** Begin Patch` form, in which sections and hunks apply in turn */
    bool from_tool;   /* it has ids or times, so its line numbers were not made up */
    bool has_sides;   /* the lines --- and +++ */
    bool needs_body;  /* since it says that the content changes */
    mode_t mode;      /* git's, or 0 to keep it */
    struct blob_id old_id, new_id; /* shortened, or empty */
};

void header_release(struct header *header);

/* Whether the next lines are --- and +++. */
bool header_sees_sides(const struct patch_reader *reader);
bool header_sees(const struct patch_reader *reader);

/* Whether a mail or a commit of a log starts here. Its message may hold any text. */
bool header_sees_commit(const struct patch_reader *reader);

int header_read(struct patch_reader *reader, struct header *out);
