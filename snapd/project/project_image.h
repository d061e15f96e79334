/* The image that a project asks for, in snapfs.yaml or in a devcontainer.json. */
#pragma once

#include "snapd/core/daemon.h"

/* A path is absolute, or starts at the top of the project. Any member may be NULL. */
struct project_image {
    const char *file; /* that names it; NULL if none does */
    size_t line;
    char *image, *dockerfile, *context, *target, *project;
    struct strings arguments; /* each NAME=VALUE */
    struct strings variables; /* the names of the user's own that went into any of these */
    struct strings unused;    /* keys that would change the image, and are passed over */
};

#define AUTO_PROJECT_IMAGE AUTO(project_image_release)
void project_image_release(struct project_image *image);

/* Takes an --image as it is, and any other text as the name of one in a registry. */
int project_image_set_name(struct project_image *image, const char *text);

/* Appends the value of one of the caller's variables, and notes that. Returns 1 if it is set. */
int project_image_take_variable(const struct caller *caller, struct project_image *image,
                                const char *name, struct buf *out);

/* Appends it as a grant: as people read it, and as trust keeps it. */
int project_image_describe(const struct project_image *image, struct buf *out);
