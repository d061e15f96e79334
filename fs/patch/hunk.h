/* The hunks of one file's section: reading them, finding their places, and making their changes. */
#pragma once

#include "fs/patch/header.h"

enum {
    HEADINGS_LIMIT = 4
};

/* A section whose header has been read. */
struct hunk_source {
    struct patch_reader *reader;
    const struct header *header;
    const char *path;
    struct text *old;
};

struct side_counts {
    uint64_t old, new;
};

struct hunk {
    uint64_t at; /* in the patch, as are the slices */
    struct slice body;
    struct side_counts counts;
    bool numbered; /* then its @@ line has a `start` and `stated` counts */
    uint64_t start;
    struct side_counts stated;
    struct slice headings[HEADINGS_LIMIT]; /* what follows @@, from the outermost */
    size_t heading_count;
    bool at_end;  /* of the file, says `*** End of File` */
    bool changes; /* it has more than context */
    char last_origin;
};

struct hunk_line {
    char origin;       /* ' ', '+' or '-' */
    struct slice text; /* without its ending */
    bool unended;      /* marked as the last line of a file, with no newline */
};

/* Takes the next line of a hunk's body, and any mark that follows it. */
struct hunk_line hunk_take_line(struct patch_reader *reader, const struct header *header);

/* Returns 1 with the section's next hunk, or 0 if it has no more. */
int hunk_read(const struct hunk_source *source, bool is_first, struct hunk *out);

/* Whether the hunk has fewer lines than its @@ line says. */
bool hunk_is_short(const struct hunk *hunk);

/* Whether it is short, and seems cut off rather than miscounted. The reader stands after it. */
bool hunk_looks_cut(const struct hunk_source *source, const struct hunk *hunk);

/* Where a hunk's old lines are in the file. */
struct hunk_place {
    struct slice lines;
    bool loose; /* line endings or the like were overlooked */
};

/* What the search for one hunk leaves for the next. All zeroes is the start. */
struct hunk_cursor {
    uint64_t number;     /* of hunks so far */
    uint64_t at, line;   /* some line of the file: its offset, and how many come before it */
    int64_t drift;       /* of the last hunk from its stated line */
    uint64_t after_last; /* the offset of the last hunk's end */
};

int hunk_match(const struct hunk_source *source, const struct hunk *hunk,
               struct hunk_cursor *cursor, struct hunk_place *out);

/*
 * Reads the rest of a section, and adds what it makes of the old file to `out`. Gives the count of
 * hunks that change something.
 */
int hunks_apply(const struct hunk_source *source, struct spool *out, struct text *result);
