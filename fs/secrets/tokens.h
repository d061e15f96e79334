/* The tokens and passwords in a text. */
#pragma once

#include "fs/base/buf.h"

struct token {
    const char *start;
    size_t length; /* 0 if there is none */
};

/*
 * The first that a URL has before its host. For HTTP that is all up to and with the @, since a
 * token often stands for the user. Otherwise it is the colon and the password.
 */
struct token tokens_in_url(const char *text, const char *end);

/* Appends a text without those, and with `settings` also without the lines that set one. */
int tokens_remove(const struct buf *text, bool settings, struct buf *out);

/* The first word that looks generated. `end` is not within a word. */
struct token tokens_random_word(const char *at, const char *end);

/* Adds to a list of strings the values in a credential file that are too long to be mere words. */
int tokens_list(const struct buf *text, struct strings *values);

/* The same for a NAME=VALUE string. What turns up by chance, such as "production", is not added. */
int tokens_list_in_variable(const char *variable, struct strings *values);

/* Returns 1 if a NAME=VALUE string is plainly a credential, by its name or a password in a URL. */
int tokens_variable_has_one(const char *variable);
