/*
 * The linker sends the product's writes, syncs and allocations through here, LMDB's too. The disk
 * looks small, so that packs are, and no background thread ticks, so that a run repeats.
 */
#pragma once

#include <stdbool.h>

enum call_kind {
    CALL_WRITE, /* also creating, resizing, renaming and deleting a file */
    CALL_SYNC,
    CALL_ALLOCATE,
    CALL_KINDS
};

struct fault {
    enum call_kind kind;
    int error;
    bool lasts;  /* for the calls that follow as well */
    unsigned at; /* the number of the call, from 1; 0 for none */
};

extern struct seam {
    bool active; /* otherwise calls are neither counted nor failed, and syncs do nothing */
    bool dead;   /* no write or sync arrives, as if the process had been killed */
    struct fault fault;
    unsigned calls[CALL_KINDS];
    void (*before_sync)(void); /* called while the seam is not active */
} seam;
