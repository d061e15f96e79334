#include "fs/image/manifest.h"

#include <stdio.h>

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#elif defined(__i386__)
#define ARCHITECTURE "386"
#elif defined(__arm__)
#define ARCHITECTURE "arm"
#elif defined(__powerpc64__)
#define ARCHITECTURE "ppc64le"
#elif defined(__s390x__)
#define ARCHITECTURE "s390x"
#elif defined(__riscv)
#define ARCHITECTURE "riscv64"
#else
#define ARCHITECTURE "unknown"
#endif

#define AUTO_JSON AUTO(json_decrefp)
#define REF_NAME "org.opencontainers.image.ref.name"

enum {
    INDEX_DEPTH = 8,
    LAYER_LIMIT = 1000,   /* Docker's is about 125 */
    SURVEY_LIMIT = 10000, /* manifests that are read to see what they are */
    LISTED_LIMIT = 400,   /* bytes of a hint's list */
};

void manifest_release(struct manifest *manifest)
{
    json_decref(STEAL(manifest->config));
    strings_free(&manifest->layers);
}

struct digest_text digest_in_name(const char *name)
{
    struct digest_text digest = {""};
    const char *last = basename(name);
    size_t length = strcspn(last, ".");
    if (strcmp(last + length, "") == 0 || strcmp(last + length, ".json") == 0)
        snprintf(digest.text, sizeof(digest.text), "%s:%.*s", length == 128 ? "sha512" : "sha256",
                 (int)min_u64(length, 128), last);
    return length <= 128 && digest_is_valid(digest.text) ? digest : (struct digest_text){""};
}

/* Both an index's "platform" and a configuration have these fields. A missing field matches. */
static bool fits_machine(const json_t *platform)
{
    const char *os = text_field(platform, "os"), *machine = text_field(platform, "architecture");
    return (!*os || strcmp(os, "linux") == 0) && (!*machine || strcmp(machine, ARCHITECTURE) == 0);
}

static int list_item(struct buf *list, const char *first, const char *second)
{
    return list->length > LISTED_LIMIT
               ? 0
               : buf_printf(list, "%s%.100s%s%.20s", list->length ? ", " : "", first,
                            *second ? "/" : "", second);
}

/* Docker saves names from its own registry in this short form; other tools use the long form. */
static const char *short_name(const char *name)
{
    static const char *const leads[] = {"docker.io/library/", "docker.io/"};
    for (size_t i = 0; i < COUNT_OF(leads); i++)
        if (starts_with(name, leads[i]))
            return name + strlen(leads[i]);
    return name;
}

/* `wanted` may leave out a name's registry and its `latest`, or be the tag alone. */
static bool name_matches(const char *name, const char *wanted)
{
    size_t length = strlen(name), count = strlen(wanted);
    for (int pass = 0; pass < 2; pass++) {
        if (count <= length && strncmp(name + length - count, wanted, count) == 0 &&
            (count == length || strchr("/:", name[length - count - 1])))
            return true;
        if (length < strlen(":latest") || strcmp(name + length - strlen(":latest"), ":latest") != 0)
            break;
        length -= strlen(":latest");
    }
    return false;
}

/* Keeps those entries of an index or of Docker's manifest.json that have the tag. */
struct choice {
    const char *tag;
    json_t *chosen;
    bool exact; /* a whole name has matched, so no part of one counts */
    struct buf names;
};

static void choice_release(struct choice *choice)
{
    json_decref(choice->chosen);
    buf_free(&choice->names);
}

static int offer(struct choice *choice, json_t *entry, const char *name)
{
    TRY(*name ? list_item(&choice->names, name, "") : 0);
    bool exact = choice->tag && strcmp(short_name(name), choice->tag) == 0;
    if (exact && !choice->exact)
        json_array_clear(choice->chosen);
    choice->exact |= exact;
    if (choice->tag && !exact && (choice->exact || !name_matches(name, choice->tag)))
        return 0;
    if (json_array_get(choice->chosen, json_array_size(choice->chosen) - 1) == entry)
        return 0;
    return json_array_append(choice->chosen, entry) < 0 ? -ENOMEM : 0;
}

static int refuse_choice(const struct source *source, const struct choice *choice)
{
    struct error *error = source->unpack_context->error;
    if (json_array_size(choice->chosen))
        error_format(error, 0, "%s holds several images", source->path);
    else
        error_format(error, 0, "%s holds no image%s%s", source->path, choice->tag ? " named " : "",
                     choice->tag ?: "");
    if (choice->names.length)
        error_hint(error, "after the path, add a colon and one of: %s", choice->names.data);
    return json_array_size(choice->chosen) ? -EINVAL : -ENOENT;
}

/* The digest is checked before it becomes part of a path. */
static int blob_name(const struct source *source, const json_t *descriptor, struct buf *out)
{
    const char *digest = text_field(descriptor, "digest");
    if (!digest_is_valid(digest))
        return FAIL(source->unpack_context->error, -EINVAL,
                    "the image %s has \"%.200s\" where a sha256 or sha512 digest belongs",
                    source->path, digest);
    return buf_printf(out, "blobs/%.6s/%s", digest, strchr(digest, ':') + 1);
}

static int read_blob(const struct source *source, const json_t *descriptor, json_t **out)
{
    AUTO_BUF struct buf name = {0};
    return blob_name(source, descriptor, &name)
               ?: source_read_json(source, name.data, text_field(descriptor, "digest"), out);
}

static const char *annotation(const json_t *entry, const char *key)
{
    return text_field(json_object_get(entry, "annotations"), key);
}

/* Docker and containerd put the tag alone in the standard annotation, which images may share. */
static const char *name_of(const json_t *entry)
{
    const char *whole = annotation(entry, "io.containerd.image.name");
    return *whole ? whole : annotation(entry, REF_NAME);
}

/* Some old builders gave the last of these. */
static bool is_config_type(const char *type)
{
    return !*type || strcmp(type, "application/vnd.oci.image.config.v1+json") == 0 ||
           strcmp(type, "application/vnd.docker.container.image.v1+json") == 0 ||
           strcmp(type, "application/octet-stream") == 0;
}

/* BuildKit and cosign give an artifact an image's configuration, so its layers count too. */
static bool is_image_manifest(const json_t *manifest)
{
    if (!is_config_type(text_field(json_object_get(manifest, "config"), "mediaType")))
        return false;
    const json_t *layers = json_object_get(manifest, "layers"), *layer;
    size_t i;
    json_array_foreach (layers, i, layer) {
        const char *type = text_field(layer, "mediaType");
        if (!*type || strstr(type, ".image.layer.") || strstr(type, ".image.rootfs."))
            return true;
    }
    return json_array_size(layers) == 0;
}

/* Tells images from artifacts: SBOMs, attestations, signatures, and indexes of nothing else. */
struct survey {
    const struct source *source;
    json_t *parts; /* its keys are the digests that nested indexes list */
    int reads;
};

static void survey_release(struct survey *survey)
{
    json_decref(survey->parts);
}

/* A layout may lack blobs. What cannot be read counts as an image, and fails if it is chosen. */
static int is_image(struct survey *survey, const json_t *entry, int depth)
{
    if (!is_config_type(text_field(entry, "artifactType")) ||
        *annotation(entry, "io.containerd.manifest.subject") ||
        *annotation(entry, "vnd.docker.reference.type"))
        return 0;
    AUTO_JSON json_t *manifest = NULL;
    if (depth > INDEX_DEPTH || survey->reads++ > SURVEY_LIMIT ||
        read_blob(survey->source, entry, &manifest) < 0) {
        *survey->source->unpack_context->error = (struct error){0};
        return 1;
    }
    const json_t *parts = json_object_get(manifest, "manifests"), *part;
    if (!parts)
        return is_config_type(text_field(manifest, "artifactType")) && is_image_manifest(manifest);
    int found = 0;
    size_t i;
    json_array_foreach (parts, i, part) {
        if (json_object_set_new(survey->parts, text_field(part, "digest"), json_true()) < 0)
            return -ENOMEM;
        found = found ?: TRY(is_image(survey, part, depth + 1));
    }
    return found;
}

/* Lists the images of an index. ORAS also lists each part of a nested one, without a name. */
static int list_images(const struct source *source, const json_t *index, json_t **out)
{
    AUTO(survey_release) struct survey survey = {source, json_object(), 0};
    if (!(*out = json_array()) || !survey.parts)
        return -ENOMEM;
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(index, "manifests"), i, entry)
        if (TRY(is_image(&survey, entry, 0)) && json_array_append(*out, entry) < 0)
            return -ENOMEM;
    for (i = json_array_size(*out); i-- > 0;) {
        entry = json_array_get(*out, i);
        if (!*name_of(entry) && json_object_get(survey.parts, text_field(entry, "digest")))
            json_array_remove(*out, i);
    }
    return 0;
}

/* A variant such as amd64's v3 needs more of the processor, so the plainest is taken. */
static int choose_platform(const struct source *source, const json_t *entries, json_t **out)
{
    AUTO_BUF struct buf others = {0};
    size_t i;
    json_t *entry, *best = NULL;
    json_array_foreach (entries, i, entry) {
        const json_t *platform = json_object_get(entry, "platform"),
                     *rival = json_object_get(best, "platform");
        if (!fits_machine(platform))
            TRY(list_item(&others, text_field(platform, "os"),
                          text_field(platform, "architecture")));
        else if (!best || (platform && !rival) ||
                 (platform &&
                  strcmp(text_field(platform, "variant"), text_field(rival, "variant")) < 0))
            best = entry;
    }
    if (!best)
        return FAIL(source->unpack_context->error, -ENOTSUP,
                    "%s has no image for linux/" ARCHITECTURE "%s%s", source->path,
                    others.length ? ", only for " : "", buf_text(&others));
    return read_blob(source, best, out);
}

/* Entries are one image if they are the same blob, or the platforms of one name. */
static bool are_one_image(const json_t *entries)
{
    const json_t *first = json_array_get(entries, 0), *entry;
    size_t i;
    json_array_foreach (entries, i, entry)
        if (strcmp(text_field(entry, "digest"), text_field(first, "digest")) != 0 &&
            (strcmp(name_of(entry), name_of(first)) != 0 || !json_object_get(entry, "platform")))
            return false;
    return first;
}

static int find_oci_manifest(const struct source *source, struct choice *choice, json_t **out)
{
    AUTO_JSON json_t *index = NULL, *images = NULL;
    TRY(source_read_json(source, "index.json", NULL, &index)
            ?: list_images(source, index, &images));
    size_t i;
    json_t *entry;
    json_array_foreach (images, i, entry) {
        TRY(offer(choice, entry, name_of(entry)));
        if (!name_matches(name_of(entry), annotation(entry, REF_NAME)))
            TRY(offer(choice, entry, annotation(entry, REF_NAME)));
    }
    if (!are_one_image(choice->chosen))
        return refuse_choice(source, choice);
    TRY(choose_platform(source, choice->chosen, out));
    for (int depth = 0; json_object_get(*out, "manifests") && depth < INDEX_DEPTH; depth++) {
        AUTO_JSON json_t *nested = STEAL(*out), *parts = NULL;
        TRY(list_images(source, nested, &parts) ?: choose_platform(source, parts, out));
    }
    return 0;
}

static int check_layers(const struct source *source, const json_t *layers)
{
    if (!json_is_array(layers))
        return FAIL(source->unpack_context->error, -EINVAL,
                    "the manifest of %s has no list of layers", source->path);
    return json_array_size(layers) > LAYER_LIMIT
               ? FAIL(source->unpack_context->error, -E2BIG, "%s has more than %d layers",
                      source->path, LAYER_LIMIT)
               : 0;
}

static int read_oci(const struct source *source, struct choice *choice, struct manifest *out)
{
    AUTO_JSON json_t *manifest = NULL;
    TRY(find_oci_manifest(source, choice, &manifest));
    const json_t *layers = json_object_get(manifest, "layers"), *layer;
    TRY(check_layers(source, layers));
    size_t i;
    json_array_foreach (layers, i, layer) {
        AUTO_BUF struct buf name = {0};
        if (strstr(text_field(layer, "mediaType"), "+encrypted"))
            return FAIL_HINT(source->unpack_context->error, -ENOTSUP,
                             "skopeo copy --decryption-key makes a plain copy",
                             "the layers of %s are encrypted", source->path);
        TRY(blob_name(source, layer, &name) ?: strings_add(&out->layers, name.data));
    }
    return read_blob(source, json_object_get(manifest, "config"), &out->config);
}

static int read_docker(const struct source *source, struct choice *choice, struct manifest *out)
{
    AUTO_JSON json_t *images = NULL;
    TRY(source_read_json(source, "manifest.json", NULL, &images));
    size_t i, j;
    json_t *image, *item;
    json_array_foreach (images, i, image) {
        TRY(offer(choice, image, ""));
        json_array_foreach (json_object_get(image, "RepoTags"), j, item)
            TRY(offer(choice, image, json_string_value(item) ?: ""));
    }
    if (json_array_size(choice->chosen) != 1)
        return refuse_choice(source, choice);
    image = json_array_get(choice->chosen, 0);
    TRY(check_layers(source, json_object_get(image, "Layers")));
    json_array_foreach (json_object_get(image, "Layers"), i, item)
        TRY(strings_add(&out->layers, json_string_value(item) ?: ""));
    /* Some builders name it sha256:HEX. */
    const char *name = text_field(image, "Config");
    struct digest_text digest = digest_in_name(strchr(name, ':') ? strchr(name, ':') + 1 : name);
    return source_read_json(source, name, *digest.text ? digest.text : NULL, &out->config);
}

/* A user who names the wrong format is told which one it is. */
static int check_format(const struct source *source, bool docker)
{
    AUTO(span_close) struct span span = {.fd = -1};
    struct error *error = source->unpack_context->error;
    int r = source_find(source, docker ? "manifest.json" : "index.json", &span);
    if (r != -ENOENT)
        return r;
    bool is_other = source_find(source, docker ? "index.json" : "manifest.json", &span) == 0;
    return FAIL_HINT(error, -EINVAL,
                     !is_other ? "for a root directory, unpacked, write rootfs:DIR"
                     : docker  ? "it looks like one for oci-archive:"
                               : "it looks like one for docker-archive:",
                     "%s is not %s: it has no %s", source->path,
                     docker ? "an archive from docker save" : "an OCI layout",
                     docker ? "manifest.json" : "index.json");
}

int manifest_read(const struct source *source, enum image_format format, const char *tag,
                  struct manifest *out)
{
    AUTO(choice_release)
    struct choice choice = {.tag = tag ? short_name(tag) : NULL, .chosen = json_array()};
    bool docker = format == IMAGE_DOCKER_ARCHIVE;
    TRY(check_format(source, docker));
    TRY((docker ? read_docker : read_oci)(source, &choice, out));
    if (!fits_machine(out->config))
        return FAIL(source->unpack_context->error, -ENOTSUP,
                    "%s is an image for %.20s/%.20s, and this machine is linux/" ARCHITECTURE,
                    source->path, text_field(out->config, "os"),
                    text_field(out->config, "architecture"));
    return 0;
}
