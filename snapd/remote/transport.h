/*
 * Moving all the objects of some trees, less those that the other side has. `packs` has the ids of
 * packs that hold them all.
 */
#pragma once

#include "fs/tree/reach.h"
#include "snapd/remote/remote.h"

/* The caller keeps a collection off the trees. Adds to `packs`. */
int upload_objects(struct remote *remote, const struct object_refs *roots, struct hashes *packs,
                   struct error *error);

/* A collection may take them again at any time, since nothing names them. */
int download_objects(struct remote *remote, const struct object_refs *roots,
                     const struct hashes *packs, struct error *error);
