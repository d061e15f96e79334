/* Recognising a random token in files, without keeping the token. */
#pragma once

#include "fs/tree/tree.h"

/* Adds a token's digest to a list that lacks it. A short token gets none: it could be guessed. */
int token_digest_add(const char *token, struct strings *digests);

/* Adds to `tokens` each one with such a digest that is in a file which `after` has changed. */
int token_digests_find(const struct tree *before, const struct tree *after,
                       const struct strings *digests, struct strings *tokens);
