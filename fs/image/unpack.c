/*
 * Trust passes down a chain of digests: from the index to the manifest, from there to the
 * configuration and each layer as stored, and from the configuration to each layer as unpacked.
 */
#include "fs/image/unpack.h"

#include "fs/image/layer.h"
#include "fs/image/layer_cache.h"
#include "fs/image/manifest.h"

const char *image_format_parse(const char *image, enum image_format *out)
{
    static const char *const prefixes[] = {[IMAGE_OCI] = "oci:",
                                           [IMAGE_OCI_ARCHIVE] = "oci-archive:",
                                           [IMAGE_DOCKER_ARCHIVE] = "docker-archive:",
                                           [IMAGE_ROOTFS] = "rootfs:"};
    for (*out = 0; *out < COUNT_OF(prefixes); ++*out)
        if (starts_with(image, prefixes[*out]))
            return image + strlen(prefixes[*out]);
    return NULL;
}

/* [""] is how a Dockerfile takes back what its base image set. */
static int read_words(const json_t *list, struct strings *out)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item) {
        const char *word = json_string_value(item) ?: "";
        TRY(*word || json_array_size(list) > 1 ? strings_add(out, word) : 0);
    }
    return 0;
}

static int read_settings(const json_t *settings, struct image_config *out)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(settings, "Env"), i, item) {
        const char *variable = json_string_value(item) ?: "";
        if (*variable != '=' && strchr(variable, '='))
            TRY(strings_add(&out->env, variable));
    }
    TRY(read_words(json_object_get(settings, "Entrypoint"), &out->entrypoint));
    TRY(read_words(json_object_get(settings, "Cmd"), &out->cmd));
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
                  const char *digest, bool decompress)
{
    AUTO(stream_closep) struct stream *stream = NULL;
    return stream_open(unpack_context, span, name, digest, decompress, &stream)
               ?: stream_finish(stream);
}

/* Without a volume, the layer is only checked. */
static int unpack_layer(struct volume *volume, const struct unpack_request *request,
                        const struct source *source, const char *file, const char *unpacked_digest,
                        size_t number)
{
    AUTO(span_close) struct span span = {.fd = -1};
    AUTO(stream_closep) struct stream *stream = NULL;
    AUTO_BUF struct buf name = {0};
    struct unpack_context *unpack_context = source->unpack_context;
    TRY(buf_printf(&name, "layer %zu of %s", number, source->path));
    TRY(source_find(source, file, &span));
    struct digest_text stored = digest_in_name(file);
    int r = *stored.text ? verify(unpack_context, span, name.data, stored.text, false) : 0;
    if (r < 0)
        return r != -ECANCELED && request->is_fetched && unlinkat(source->fd, file, 0) == 0
                   ? -EAGAIN
                   : r;
    if (!volume)
        return *stored.text ? 0 : verify(unpack_context, span, name.data, unpacked_digest, true);
    TRY(stream_open(unpack_context, span, name.data, unpacked_digest, true, &stream));
    return layer_apply(volume, unpack_context, stream, name.data) ?: stream_finish(stream);
}

/* Only a limit that the user set counts what is not unpacked again. */
static int reuse(struct volume *volume, struct unpack_context *unpack_context,
                 const struct unpack_request *request, const struct unpacked *unpacked)
{
    struct budget *budget = &unpack_context->budget;
    if (request->max_size)
        TRY(budget_spend(budget, unpacked->spent - min_u64(unpacked->spent, budget->spent),
                         unpack_context->error));
    unpack_context->progress->files = unpacked->files;
    unpack_context->progress->bytes = unpacked->bytes;
    LOCKED_TREE(tree, volume);
    tree_reset(tree, &unpacked->state);
    return 0;
}

static int unpack_layers(struct volume *volume, const struct unpack_request *request,
                         const struct source *source, char *const *files, const json_t *digests)
{
    struct unpack_context *context = source->unpack_context;
    struct layer_key key = {""};
    struct unpacked unpacked = {0};
    for (size_t i = 0; files[i]; i++) {
        const char *digest = json_string_value(json_array_get(digests, i)) ?: "";
        if (!digest_is_valid(digest))
            return FAIL(context->error, -EINVAL,
                        "the configuration has no digest for layer %zu of %s", i + 1, source->path);
        key = layer_key_above(key, digest);
        if (request->cache && TRY(layer_cache_find(request->cache, key, &unpacked))) {
            TRY(request->is_fetched ? 0
                                    : unpack_layer(NULL, request, source, files[i], digest, i + 1));
            TRY(reuse(volume, context, request, &unpacked));
            continue;
        }
        uint64_t spent_before = context->budget.spent;
        TRY(unpack_layer(volume, request, source, files[i], digest, i + 1));
        unpacked.files = context->progress->files;
        unpacked.bytes = context->progress->bytes;
        unpacked.spent += context->budget.spent - spent_before;
        if (request->cache)
            TRY(volume_save(volume, &unpacked.state)
                    ?: layer_cache_add(request->cache, key, &unpacked));
    }
    return 0;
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
    return unpack_layers(volume, request, &source, strings_array(&manifest.layers), digests);
}
