/* The instructions at a mark or before a call, which are moved aside to make room for a jump. */
#pragma once

#include "snapd/init/tracer/instruction.h"

#include <stddef.h>

enum {
    JUMP_LENGTH = 5,
    SITE_BYTES = 24, /* enough for any */
    MOVED_BYTES = 64,
};

struct patch_site {
    uint64_t address;
    uint8_t code[SITE_BYTES];
    struct instruction instructions[JUMP_LENGTH];
    size_t count;  /* 0 if the first cannot be moved */
    size_t length; /* of them all, which may be too short for a jump */
};

/* A site while it is patched. */
struct moved_site {
    const struct patch_site *site;
    uint64_t area;    /* of the matcher */
    uint64_t address; /* of the moved code, within that */
    const uint8_t *starts;
};

/* Fills in the rest from `address` and `code`, with instructions of at least `length` bytes. */
void patch_site_decode(struct patch_site *site, size_t length);

/*
 * Writes code for `address` that does what the site does, and then goes on behind it. `starts` gets
 * the offset of each instruction in that. Returns its length, or 0 if `address` is too far away.
 */
size_t patch_site_move(const struct patch_site *site, uint64_t address, uint8_t *out,
                       uint8_t *starts);

/* Writes a jump of JUMP_LENGTH bytes. */
void patch_site_jump(uint8_t *out, uint64_t from, uint64_t to);
