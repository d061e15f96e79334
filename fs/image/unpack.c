/*
 * Trust passes down a chain of digests: from the index to the manifest, from there to the
 * configuration and each layer as stored, and from the configuration to each layer as unpacked.
 */
#include "fs/image/unpack.h"

#include "fs/image/layer.h"
#include "fs/image/manifest.h"

static int read_settings(const json_t *settings, struct image_config *out)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(settings, "Env"), i, item) {
        const char *variable = json_string_value(item) ?: "";
        if (*variable != '=' && strchr(variable, '='))
            TRY(strings_add(&out->env, variable));
    }
    return buf_printf(&out->user, "%s", text_field(settings, "User"))
               ?: buf_printf(&out->workdir, "%s", text_field(settings, "WorkingDir"));
}

/* Also finds a missing layer before any is read. A repeated layer adds nothing to the budget. */
static int measure(const struct source *source, const struct strings *layers, uint64_t *out)
{
    *out = 0;
    ARRAY_EACH (name, layers) {
        AUTO(span_close) struct span span = {.fd = -1};
        TRY(source_find(source, *name, &span));
        char **first = strings_array(layers);
        while (strcmp(*first, *name) != 0)
            first++;
        *out += first == name ? min_u64(span.length, UINT64_C(1) << 50) : 0;
    }
    return 0;
}

static int verify(struct unpack_context *unpack_context, struct span span, const char *name,
                  const char *digest)
{
    AUTO(stream_closep) struct stream *stream = NULL;
    return stream_open(unpack_context, span, name, digest, false, &stream) ?: stream_finish(stream);
}

static int unpack_layer(struct volume *volume, const struct source *source, const char *file,
                        const char *unpacked_digest, size_t number)
{
    AUTO(span_close) struct span span = {.fd = -1};
    AUTO(stream_closep) struct stream *stream = NULL;
    AUTO_BUF struct buf name = {0};
    struct unpack_context *unpack_context = source->unpack_context;
    TRY(buf_printf(&name, "layer %zu of %s", number, source->path));
    if (!digest_is_valid(unpacked_digest))
        return FAIL(unpack_context->error, -EINVAL, "the configuration has no digest for %s",
                    name.data);
    TRY(source_find(source, file, &span));
    struct digest_text stored_digest = digest_in_name(file);
    if (*stored_digest.text)
        TRY(verify(unpack_context, span, name.data, stored_digest.text));
    TRY(stream_open(unpack_context, span, name.data, unpacked_digest, true, &stream));
    return layer_apply(volume, unpack_context, stream, name.data) ?: stream_finish(stream);
}

int image_unpack(struct volume *volume, const struct unpack_request *request,
                 struct image_config *config, struct progress *progress, struct error *error)
{
    struct unpack_context unpack_context = {.progress = progress, .error = error};
    AUTO_SOURCE struct source source;
    AUTO_MANIFEST struct manifest manifest = {0};
    uint64_t size;
    TRY(source_open(&unpack_context, request, &source));
    TRY(manifest_read(&source, request->format, request->tag, &manifest));
    TRY(read_settings(json_object_get(manifest.config, "config"), config));
    TRY(measure(&source, &manifest.layers, &size));
    unpack_context.budget = budget_for(source.size ?: size, request->max_size);

    const json_t *digests = json_object_get(json_object_get(manifest.config, "rootfs"), "diff_ids");
    size_t count = strings_count(&manifest.layers);
    if (json_array_size(digests) != count)
        return FAIL(error, -EINVAL,
                    "the manifest of %s lists %zu layers, and its configuration %zu", request->path,
                    count, json_array_size(digests));
    for (size_t i = 0; i < count; i++)
        TRY(unpack_layer(volume, &source, strings_array(&manifest.layers)[i],
                         json_string_value(json_array_get(digests, i)) ?: "", i + 1));
    return 0;
}
