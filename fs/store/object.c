#include "fs/store/object.h"

#include "fs/base/cleanup.h"
#include "fs/base/hex.h"

#include <openssl/evp.h>

DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

/* Fetched once: looking the algorithm up costs as much as hashing a small object. */
static EVP_MD *sha256;

static void fetch_sha256(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

int object_name(enum object_type type, const void *bytes, size_t length, struct hash *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_sha256);

    uint8_t tag = (uint8_t)type;
    AUTO(EVP_MD_CTX_freep) EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!sha256 || !context || !EVP_DigestInit_ex(context, sha256, NULL) ||
        !EVP_DigestUpdate(context, &tag, 1) || !EVP_DigestUpdate(context, bytes, length) ||
        !EVP_DigestFinal_ex(context, out->bytes, NULL))
        return -ENOMEM;
    return 0;
}

struct hash_text hash_text(const struct hash *hash)
{
    struct hash_text out;
    hex_write(hash, sizeof(*hash), out.text);
    return out;
}

const char *hash_parse(const char *text, struct hash *out)
{
    return hex_read(text, out, sizeof(*out));
}
