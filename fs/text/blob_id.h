/* The hash by which git names a file's content. */
#pragma once

#include "fs/text/text.h"

#include <openssl/evp.h>

#define BLOB_ID_DIGITS 40

struct blob_id {
    char text[BLOB_ID_DIGITS + 1];
};

int blob_hash(struct text *text, const EVP_MD *algorithm, uint8_t out[EVP_MAX_MD_SIZE]);

/* The SHA-1, in hex. */
int blob_id_of(struct text *text, struct blob_id *out);

/* Returns 1 if an id, which may be shortened, is that of a text. An empty one is not. */
int blob_id_matches(const struct blob_id *id, struct text *text);
