/* The parts of an image that are also areas of their own. */
#pragma once

#include "fs/image/config.h"

/*
 * Makes an area a copy of a directory of the root area, with its times and links. Data is shared.
 */
int image_copy_to_area(struct tree *tree, file_id directory, enum area area);

/*
 * Makes the home and tmp areas what the image has beneath their mount points, whatever they held.
 * Does nothing to a tree that has no image.
 */
int image_seed_areas(struct tree *tree);
