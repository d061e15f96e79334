/*
 * A digest is "LENGTH SHA256 END". A search looks for END, the token's last few bytes, and hashes
 * what comes before them.
 */
#include "fs/secrets/token_digest.h"

#include "fs/base/bytes.h"
#include "fs/base/hex.h"
#include "fs/base/phrase.h"
#include "fs/merge/diff.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"

#include <openssl/sha.h>

enum {
    END_LENGTH = 4,
    SHORTEST_TOKEN = 12,
    LONGEST_TOKEN = 16 * 1024,
};

static struct phrase digest_of(const char *token, size_t length)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof(hash) + 1];
    hex_write(SHA256((const unsigned char *)token, length, hash), sizeof(hash), hex);
    return phrase("%zu %s %.*s", length, hex, END_LENGTH, token + length - END_LENGTH);
}

static bool is_usable_length(size_t length)
{
    return length >= SHORTEST_TOKEN && length <= LONGEST_TOKEN;
}

int token_digest_add(const char *token, struct strings *digests)
{
    if (!is_usable_length(strlen(token)))
        return 0;
    struct phrase digest = digest_of(token, strlen(token));
    return strings_add_once(digests, digest.text);
}

struct search {
    const struct tree *tree;
    const struct strings *digests;
    struct strings *tokens;
    file_id file;
    struct buf bytes;
};

static int search_bytes(const struct search *search, const char *digest)
{
    size_t length = strtoul(digest, NULL, 10);
    if (!is_usable_length(length) || length > search->bytes.length || strlen(digest) < END_LENGTH)
        return 0;
    const char *wanted = strchr(digest, '\0') - END_LENGTH,
               *end = search->bytes.data + search->bytes.length;
    for (const char *at = search->bytes.data + length - END_LENGTH;
         (at = memmem(at, (size_t)(end - at), wanted, END_LENGTH)); at++) {
        const char *start = at + END_LENGTH - length;
        if (strcmp(digest_of(start, length).text, digest) != 0)
            continue;
        AUTO_BUF struct buf token = {0};
        TRY(buf_add(&token, start, length));
        return strings_add_once(search->tokens, token.data);
    }
    return 0;
}

/* It reads on into the next extent, for a token that starts in this one. */
static int search_extent(void *context, const struct extent *extent)
{
    struct search *search = context;
    size_t length = extent->length + LONGEST_TOKEN;
    buf_resize(&search->bytes, 0);
    TRY(buf_reserve(&search->bytes, length));
    ssize_t n =
        TRY(file_read(search->tree, search->file, extent->start, search->bytes.data, length));
    buf_resize(&search->bytes, (size_t)n);
    ARRAY_EACH (digest, search->digests)
        TRY(search_bytes(search, *digest));
    return 0;
}

static int search_file(void *context, const struct difference *difference)
{
    struct search *search = context;
    if (!difference->new || !S_ISREG(difference->new->mode))
        return 0;
    search->file = difference->new->id;
    return extent_scan(search->tree, search->file, 0, search_extent, search);
}

int token_digests_find(const struct tree *before, const struct tree *after,
                       const struct strings *digests, struct strings *tokens)
{
    struct search search = {after, digests, .tokens = tokens};
    int r = digests->count ? diff_all_areas(before, after, DIFF_CONTENT, search_file, &search) : 0;
    buf_free(&search.bytes);
    return r;
}
