/*
 * Transferring the objects of some trees, except those that the other side has. `packs` has the ids
 * of packs that hold them all.
 */
#pragma once

#include "fs/tree/reach.h"
#include "snapd/remote/remote.h"

/* The caller protects the trees from a collection. Adds to `packs`. */
int upload_objects(struct remote *remote, const struct object_refs *roots, struct hashes *packs,
                   struct error *error);

/* A collection may free the objects at any time, since nothing refers to them yet. */
int download_objects(struct remote *remote, const struct object_refs *roots,
                     const struct hashes *packs, struct error *error);
