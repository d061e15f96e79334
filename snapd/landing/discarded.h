/* Applied work that the user has since thrown away in the origin. */
#pragma once

#include "snapd/landing/origin.h"

enum discarded_for {
    FOR_APPLY,
    FOR_UPDATE
};

/*
 * Takes such work out of the base of a merge between the origin and the snapshot `source`. An apply
 * then brings it again, and an update leaves it in the workspace.
 */
int discarded_take_from_base(const struct origin *origin, struct drafts *drafts, struct id source,
                             enum discarded_for purpose, struct three_way *three_way);
