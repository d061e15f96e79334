/* Which files git would ignore: those that the rules name and no index lists. */
#pragma once

#include "fs/base/table.h"
#include "fs/tree/path.h"

/* The rules that lie outside a project. All zeroes is none. */
struct outer_rules {
    struct strings global; /* the user's, for every repository */

    /* Of a repository of the host that holds the project. */
    struct buf repository; /* its git directory */
    struct buf prefix;     /* the project's path in it, with a last slash, or "" at its top */
    struct strings above;  /* its rules, rewritten as if they stood at its top */
};

void outer_rules_release(struct outer_rules *outer);

/* Adds the rules in the text of an ignore file to a list of strings. The text is cut up. */
int ignore_parse(struct buf *text, struct strings *rules);

/* Whether those rules name a path, leaving aside the directories above it. */
bool ignore_rules_name(const struct strings *rules, const char *path, bool directory);

struct ignore {
    const struct tree *rules;  /* has the .gitignore files; with NULL, nothing is ignored */
    const struct tree *former; /* its rules count too for a path that `rules` lacks; may be NULL */
    const struct tree *sides[2];     /* a file that these track is tracked too; may be NULL */
    const struct outer_rules *outer; /* may be NULL */
    struct table directories, former_directories; /* what has been read so far */
};

/* Returns 1 if a path is ignored, else 0. A directory is only if nothing below it is tracked. */
int ignore_test(struct ignore *ignore, const char *path, bool directory);

/* Returns 1 if a new file in a directory would be ignored, whatever its name. */
int ignore_test_contents(struct ignore *ignore, const char *directory);

/*
 * Gives 1 if a path is ignored, or is a directory that is there for ignored files. Whoever names
 * such a path means those files.
 */
int ignore_covers(struct ignore *ignore, const char *path);

/* Returns 1 if an index lists a file, or if there is none that could. */
int ignore_is_tracked(struct ignore *ignore, const char *path);

void ignore_release(struct ignore *ignore);
