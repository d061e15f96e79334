/* One layer of an image: a tar archive of changes to the root area. */
#pragma once

#include "fs/image/stream.h"

/* After a failure the volume holds a part of the layer. `name` is for messages. */
int layer_apply(struct volume *volume, struct unpack_context *unpack_context, struct stream *stream,
                const char *name);
