/*
 * Moving all the objects of some trees, less those that the other side has. `roots` is an array of
 * struct object_ref, and `packs` one of the ids, as struct hash, of packs that hold them all.
 */
#pragma once

#include "snapd/remote/remote.h"

/* The caller keeps a collection off the trees. Adds to `packs`. */
int upload_objects(struct remote *remote, const struct buf *roots, struct buf *packs,
                   struct error *error);

/* A collection may take them again at any time, since nothing names them. */
int download_objects(struct remote *remote, const struct buf *roots, const struct buf *packs,
                     struct error *error);
