/* The git configuration in a workspace's own files. It is untrusted, and names nothing of the host.
 */
#pragma once

#include "fs/image/config.h"

/* Where a run in an image has the user's configuration. All else there is the workspace's. */
#define GIT_IMAGE_DIRECTORY "/dev/gitconfig.d"
#define GIT_IMAGE_FILE GIT_IMAGE_DIRECTORY "/config"

/* Whether the project's repository, or one of its submodules, has a setting for signing. */
bool git_project_may_sign(const struct tree *tree);

/* The same for the home. Where the user signs, any file there may include the one that says so. */
bool git_home_may_sign(const struct tree *tree, bool user_signs);

/* Whether a configuration file in the home holds a text, in any case. Each holds "". */
bool git_home_mentions(const struct tree *tree, const char *text);

/*
 * An image's system file stays its own, so that `git config --system` lasts. It gets a line that
 * includes GIT_IMAGE_FILE, which git passes over where there is none. `path` is the run's PATH.
 */
bool git_image_is_prepared(const struct tree *tree, const char *path);
int git_image_prepare(struct tree *tree, const char *path);
