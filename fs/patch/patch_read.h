/* Applying a patch: git's, or a plain unified diff, as people and editors leave them. */
#pragma once

#include "fs/merge/graft.h"

/*
 * Applies `text` to the project of a graft. A patch that is malformed gives -EINVAL, and one that
 * does not fit gives -ENOTEMPTY; the caller's transaction then takes back what was done.
 */
int patch_apply(struct graft *graft, const struct buf *text, struct error *error);

/* What follows is shared by the files that do that. */

/* One line of a patch or of a file, without its newline. */
struct line {
    const char *text;
    size_t length;
};

struct patch_reader {
    const char *next, *end;
    size_t number; /* of the line last taken */
    bool crlf;     /* the file's header has it, so every line has been given one */
    struct error *error;
};

/* Takes the next line if it starts with `lead`, and gives the rest of it. */
bool patch_take(struct patch_reader *reader, const char *lead, struct line *out);
bool patch_sees(const struct patch_reader *reader, const char *lead);

#define PATCH_MALFORMED(reader, what)                                             \
    FAIL_HINT((reader)->error, -EINVAL, "make it again with git diff or diff -u", \
              "line %zu of the patch %s", (reader)->number, what)

/* These read what follows a file's header, and append what it makes of `old`. */
int patch_apply_hunks(struct patch_reader *reader, const char *path, const struct buf *old,
                      struct buf *out);
int patch_apply_binary(struct patch_reader *reader, const struct buf *old, struct buf *out);
