/* From an unpacked image to a workspace. */
#pragma once

#include "fs/image/areas.h"

struct image_setup_options {
    const char *project; /* its absolute path in the image, or NULL to choose one */
    bool from_host;      /* the project will be imported, and what the image has there is dropped */
};

/*
 * Given a root area, and the image's ENV, WORKDIR and USER, makes the other areas and the few files
 * that a container's runtime supplies. Completes `config`, and stores it.
 */
int image_setup(struct tree *tree, const struct image_setup_options *setup,
                struct image_config *config, struct error *error);
