#pragma once

#include "fs/base/buf.h"

/*
 * Matches a relative path as a line of .gitignore would: a pattern with no slash but a trailing one
 * matches the last name at any depth, and a trailing slash matches directories alone.
 */
bool glob_matches(const char *pattern, const char *path, bool directory);

/* The same for the path or any directory above it. */
bool glob_matches_within(const char *pattern, const char *path, bool directory);

/* Appends a pattern, of one line, that matches a text. A newline matches any character. */
int glob_add_literal(struct buf *pattern, const char *text);

/* For the patterns in our own tables: fnmatch(), with ksh's @(a|b) and in any case. */
bool pattern_matches(const char *pattern, const char *text);
