/* The end of what a run has written to its terminal, to be shown on another. It is never stored. */
#pragma once

#include "fs/base/buf.h"

struct scrollback {
    struct buf bytes;
    struct buf modes; /* the sequences that set the terminal's modes as they were before those */
    bool is_cut;
};

void scrollback_release(struct scrollback *scrollback);
int scrollback_add(struct scrollback *scrollback, const char *bytes, size_t length);

/* Appends it, less the questions to a terminal, whose answers would now come as input. */
int scrollback_replay(const struct scrollback *scrollback, struct buf *out);

/* Appends what returns a terminal that has shown it to a state that suits a shell. */
int scrollback_undo_modes(const struct scrollback *scrollback, struct buf *out);
