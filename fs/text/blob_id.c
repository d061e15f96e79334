#include "fs/text/blob_id.h"
#include "fs/base/hex.h"

#include <inttypes.h>

DEFINE_CLEANUP(EVP_MD_CTX, EVP_MD_CTX_free)

static int digest(void *context, const char *bytes, size_t length)
{
    return EVP_DigestUpdate(context, bytes, length) ? 0 : -ENOMEM;
}

int blob_hash(struct text *text, const EVP_MD *algorithm, uint8_t out[EVP_MAX_MD_SIZE])
{
    AUTO(EVP_MD_CTX_freep) EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || !EVP_DigestInit_ex(context, algorithm, NULL))
        return -ENOMEM;
    struct sink sink = {digest, context};
    TRY(sink_printf(sink, "blob %" PRIu64 "%c", text->size, '\0'));
    TRY(text_copy(text, text_whole(text), sink));
    return EVP_DigestFinal_ex(context, out, NULL) ? 0 : -ENOMEM;
}

int blob_id_of(struct text *text, struct blob_id *out)
{
    uint8_t sum[EVP_MAX_MD_SIZE];
    TRY(blob_hash(text, EVP_sha1(), sum));
    hex_write(sum, BLOB_ID_DIGITS / 2, out->text);
    return 0;
}

int blob_id_matches(const struct blob_id *id, struct text *text)
{
    struct blob_id actual;
    return *id->text ? blob_id_of(text, &actual) ?: starts_with(actual.text, id->text) : 0;
}
