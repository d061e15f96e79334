/* Choosing one image of a source, and finding out what it consists of. */
#pragma once

#include "fs/image/source.h"

struct manifest {
    json_t *config;        /* verified */
    struct strings layers; /* their files' names, the lowest first */
};

#define AUTO_MANIFEST AUTO(manifest_release)

/* `tag` may be NULL. `out` starts as all zeroes. */
int manifest_read(const struct source *source, enum image_format format, const char *tag,
                  struct manifest *out);
void manifest_release(struct manifest *manifest);

/* The digest that a file's name promises, as `blobs/sha256/HEX` and `HEX.json` do; or "". */
struct digest_text {
    char text[sizeof("sha512:") + 128];
};

struct digest_text digest_in_name(const char *name);

static inline const char *text_field(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}
