#include "snapd/init/tracer/exact/patch_site.h"

#include <string.h>

enum {
    NEAR_JUMP = 0xe9
};

void patch_site_decode(struct patch_site *site, size_t length)
{
    site->count = site->length = 0;
    while (site->length < length && site->count < JUMP_LENGTH) {
        struct instruction next = {.start = (uint8_t)site->length};
        if (!instruction_decode(site->code + site->length, &next) || next.is_fixed)
            return;
        site->instructions[site->count++] = next;
        site->length += next.length;
        if (next.jump == SHORT_JUMP)
            return;
    }
}

static bool put_distance(uint8_t *out, uint64_t from, uint64_t to)
{
    int32_t distance = (int32_t)(to - from);
    memcpy(out, &distance, sizeof(distance));
    return distance == (int64_t)(to - from);
}

void patch_site_jump(uint8_t *out, uint64_t from, uint64_t to)
{
    *out = NEAR_JUMP;
    put_distance(out + 1, from + JUMP_LENGTH, to);
}

size_t patch_site_move(const struct patch_site *site, uint64_t address, uint8_t *out,
                       uint8_t *starts)
{
    size_t at = 0;
    bool reaches = true;
    for (size_t i = 0; i < site->count; i++) {
        const struct instruction *one = site->instructions + i;
        uint64_t end = site->address + one->start + one->length;
        int32_t distance = one->distance;
        size_t field = 0;
        starts[i] = (uint8_t)at;
        if (!one->jump) {
            memcpy(out + at, site->code + one->start, one->length);
            field = one->displacement ? at + one->displacement : 0;
            memcpy(&distance, out + field, field ? sizeof(distance) : 0);
            at += one->length;
        } else {
            if (one->jump != SHORT_JUMP)
                out[at++] = OPCODE_ESCAPE;
            out[at++] = one->jump == SHORT_JUMP ? NEAR_JUMP : one->jump + 0x10;
            field = at;
            at += sizeof(distance);
        }
        if (field)
            reaches &= put_distance(out + field, address + at, end + (uint64_t)(int64_t)distance);
    }
    patch_site_jump(out + at, address + at, site->address + site->length);
    return reaches ? at + JUMP_LENGTH : 0;
}
