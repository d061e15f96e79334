/* Finding the few files of a stored tree that may give away more than they should. */
#pragma once

#include "fs/tree/tree.h"

/* Both lists are in order. All zeroes is an empty survey. */
struct secret_survey {
    struct file_ids suspects; /* by their names or their content, they may be credentials */
    struct file_ids loose;    /* they use only a part of some blob, whose rest was overwritten */
};

void secret_survey_release(struct secret_survey *survey);

int secret_survey_take(struct pool *pool, const struct tree_state *state,
                       struct secret_survey *out);
