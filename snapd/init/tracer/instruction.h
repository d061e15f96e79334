/* The length of an x86-64 instruction, and what ties it to its address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SHORT_JUMP = 0xeb,
    OPCODE_ESCAPE = 0x0f,
    BREAKPOINT = 0xcc,
    INSTRUCTION_ROOM = 16, /* the decoder reads no more */
};

struct instruction {
    uint8_t start, length;
    uint8_t displacement; /* where one from %rip is, or 0 */
    uint8_t jump;         /* the short form's opcode, if it is a direct jump */
    int32_t distance;     /* of that jump */
    bool is_fixed;        /* it calls, returns, repeats or traps, so it cannot be moved */
};

/* Fills in all but `start`. Returns false for what it does not know. */
bool instruction_decode(const uint8_t *code, struct instruction *out);
