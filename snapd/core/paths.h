/* Paths in a workspace, as users write them. */
#pragma once

#include "fs/image/rooted.h"
#include "fs/tree/path.h"

/* Reads `PATH`, `home:PATH` and so on, or an absolute path in the origin. `storage` backs `out`. */
int user_path_parse(const char *text, const char *origin, struct buf *storage,
                    struct tree_path *out, struct error *error);

/* "" for the project, or "home:" and so on. */
const char *user_path_prefix(enum area area);

/* For a path that is to be made. A file called ~ would invite the user to type `rm -r ~`. */
int user_path_refuse_tilde(const char *text, struct error *error);

bool user_path_is_in_root(const char *text);

/*
 * user_path_parse(), for a path that is to be used in `tree`. In an image, `root:PATH` and `/PATH`
 * name what a run finds there, in whichever area, by way of the image's symlinks.
 */
int user_path_find(const struct tree *tree, const char *text, const char *origin,
                   enum last_name last, struct buf *storage, struct tree_path *out,
                   struct error *error);
