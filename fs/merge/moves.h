/* Files that were moved to where a selection passes over them, and would so be lost. */
#pragma once

#include "fs/merge/changes.h"

/*
 * Admits each such file to the selection; or, where its new place is barred, withholds its
 * deletion. Gives 1 if the selection has changed, else 0.
 */
int moves_follow(const struct changes *changes, struct selection *selection);
