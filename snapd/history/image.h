/* A workspace's image, as the verbs meet it. */
#pragma once

#include "fs/image/areas.h"
#include "fs/image/rooted.h"
#include "snapd/history/create.h"

/* Fills a new volume with the image of a request. `origin` is NULL unless the project has one. */
int image_import(const struct caller *caller, const struct init_request *request,
                 const char *origin, struct volume *volume, struct progress *progress);

/* The path that an image is named after: `oci:debian:12` gives `debian`. */
int image_stem(const struct caller *caller, const char *image, struct buf *out);

/* The command that opens the image's shell. */
json_t *image_shell(struct volume *volume);

bool user_path_is_in_root(const char *text);

/*
 * user_path_parse(), for a path that is to be used in `tree`. In an image, `root:PATH` and `/PATH`
 * name what a run finds there, in whichever area, by way of the image's symlinks.
 */
int user_path_find(const struct tree *tree, const char *text, const char *origin,
                   enum last_name last, struct buf *storage, struct tree_path *out,
                   struct error *error);

/* Gives 1 if a stored tree has an image, and seeding would change none of its files. */
int image_areas_are_fresh(const struct tree *tree);
