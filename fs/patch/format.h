/* What the files that write and read git's format share. */
#pragma once

#include "fs/text/diff.h"

/* The alphabet of a binary patch, and the most bytes that one of its lines holds. */
#define BASE85 \
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
#define BINARY_LINE 52

/* The characters that a quoted name writes with a backslash, and the letters that follow it. */
#define QUOTED_CHARACTERS "\a\b\t\n\v\f\r\"\\"
#define QUOTED_LETTERS "abtnvfr\"\\"

#define BLOB_ID_DIGITS 40

struct blob_id {
    char text[BLOB_ID_DIGITS + 1];
};

/* The SHA-1 by which git names a file's content. */
int blob_id_of(struct text *text, struct blob_id *out);

/* Gives 1 if an id, which may be shortened, is that of a text. An empty one is not. */
int blob_id_matches(const struct blob_id *id, struct text *text);

/* These write what follows a file's header. */
int patch_write_hunks(const struct text_diff *diff, struct sink sink);
int patch_write_binary(const struct text_diff *diff, struct sink sink);
