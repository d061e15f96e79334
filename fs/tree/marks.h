/*
 * Who changed which files while one run lived, as that run sees it.
 *
 * Inodes and directory entries are known by their numbers, which a tree hands out in order. So the
 * marks are a sparse bitmap, and a million files take about a megabyte.
 */
#pragma once

#include "fs/base/map.h"
#include "fs/tree/path.h"

enum mark {
    MARK_OWN = 1,   /* by the run */
    MARK_OTHER = 2, /* by another run, or by no run */
    MARK_STEP = 4,  /* by a step that the journal has, such as a merge */
};

/* All zeroes is none. */
struct marks {
    struct map words;
    struct map unstored; /* the keys of the words that changed since marks_stored() */
    bool was_stored;
    bool incomplete; /* memory ran out, so everything counts as changed by everybody */
};

#define AUTO_MARKS AUTO(marks_release)
void marks_release(struct marks *marks);

/* `by` is a set of marks. */
void marks_add_file(struct marks *marks, file_id id, unsigned by);
void marks_add_entry(struct marks *marks, const struct entry *entry, unsigned by);

/* Whoever makes that name again inherits the marks of what it led to. */
void marks_add_removal(struct marks *marks, const struct entry *entry, unsigned by);

/* A file keeps its marks when it moves to another area. */
void marks_carry_file(struct marks *marks, file_id from, file_id to);

/* Those of the entry alone, which a rename carries along. */
unsigned marks_of_entry(const struct marks *marks, const struct entry *entry);

/*
 * Returns the marks of what a path leads to in `tree`, and of each directory above it that `other`
 * has elsewhere.
 */
int marks_of_path(const struct marks *marks, const struct tree *tree, const struct tree *other,
                  struct tree_path where);

/* Appends, as docs/format.md has it, all the marks or those that changed since marks_stored(). */
int marks_encode(const struct marks *marks, bool all, struct buf *out);
void marks_stored(struct marks *marks);

/* Adds what marks_encode() gave. */
int marks_decode(struct marks *marks, const struct buf *bytes);
