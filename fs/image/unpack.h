/* Reading a container image. All of it is untrusted, and nothing of it is written to the host. */
#pragma once

#include "fs/image/config.h"
#include "fs/transfer/transfer.h"

enum image_format {
    IMAGE_OCI,
    IMAGE_OCI_ARCHIVE,
    IMAGE_DOCKER_ARCHIVE,
    IMAGE_ROOTFS, /* has no layers, and is imported like any directory */
};

#define REGISTRY_PREFIX "docker://"

/* Gives what follows the format's prefix in an --image that names a file, or else NULL. */
const char *image_format_parse(const char *image, enum image_format *out);

struct unpack_request {
    enum image_format format;
    const char *path;
    const char *tag;     /* may be NULL if there is only one image for this machine */
    const char *scratch; /* a directory that can hold a compressed archive's content for a while */
    uint64_t max_size;   /* or 0 for the default */
    struct store *cache; /* the volume's store, to use its unpacked layers; or NULL */
    /*
     * The files are snapfs's own copies. A layer that is in the cache is then not checked again,
     * and one that is damaged is removed, which gives -EAGAIN.
     */
    bool is_fetched;
};

/* Applies the layers to a volume's root area, and fills in the image's own settings. */
int image_unpack(struct volume *volume, const struct unpack_request *request,
                 struct image_config *config, struct progress *progress, struct error *error);
