#include "fs/base/hex.h"
#include "fs/patch/format.h"

#include <inttypes.h>
#include <openssl/evp.h>

DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

static int digest(void *context, const char *bytes, size_t length)
{
    return EVP_DigestUpdate(context, bytes, length) ? 0 : -ENOMEM;
}

int blob_id_of(struct text *text, struct blob_id *out)
{
    uint8_t sum[BLOB_ID_DIGITS / 2];
    AUTO(EVP_MD_CTX_freep) EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || !EVP_DigestInit_ex(context, EVP_sha1(), NULL))
        return -ENOMEM;
    struct sink sink = {digest, context};
    TRY(sink_printf(sink, "blob %" PRIu64 "%c", text->size, '\0'));
    TRY(text_copy(text, text_whole(text), sink));
    if (!EVP_DigestFinal_ex(context, sum, NULL))
        return -ENOMEM;
    hex_write(sum, sizeof(sum), out->text);
    return 0;
}

int blob_id_matches(const struct blob_id *id, struct text *text)
{
    struct blob_id actual;
    return *id->text
               ? blob_id_of(text, &actual) ?: strncmp(actual.text, id->text, strlen(id->text)) == 0
               : 0;
}
