/* It knows only common instructions, since a recording can step on until it comes to one. */
#include "snapd/init/tracer/exact/patch_site.h"

#include <string.h>

enum {
    SHORT_JUMP = 0xeb,
    NEAR_JUMP = 0xe9,
    ESCAPE = 0x0f,
    LONGEST_PREFIXES = 4,
};

/*
 * What follows each opcode, 16 to a row: . unknown, - nothing, m a ModRM byte, 1 a byte, z a word
 * of the operand's size, q the same up to 8 bytes, b ModRM and a byte, Z ModRM and a word, g a
 * group whose ModRM decides, j a jump's byte, J a jump's four.
 */
static const char plain_forms[] = "mmmm1z..mmmm1z.."
                                  "mmmm1z..mmmm1z.."
                                  "mmmm1z..mmmm1z.."
                                  "mmmm1z..mmmm1z.."
                                  "................"
                                  "----------------"
                                  "...m.....Z.b...."
                                  "jjjjjjjjjjjjjjjj"
                                  "bZ.bmmmmmmmm.m.."
                                  "----------......"
                                  "........1z......"
                                  "11111111qqqqqqqq"
                                  "bb....gg........"
                                  "mmmm............"
                                  ".........J.j...."
                                  "......gg......gg";
static const char escaped_forms[] = "................"
                                    "mmmmmmmm......mm"
                                    "........mmmmmmmm"
                                    "................"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "bbbbmmm.......mm"
                                    "JJJJJJJJJJJJJJJJ"
                                    "mmmmmmmmmmmmmmmm"
                                    "...m...........m"
                                    "mm....mm....mmmm"
                                    "mm.............."
                                    "................"
                                    "................"
                                    "................";

static char form_in_group(uint8_t opcode, uint8_t modrm)
{
    unsigned member = modrm >> 3 & 7;
    if (opcode >= 0xfe)
        return member < 2 ? 'm' : '.';
    if (member == 0)
        return opcode & 1 ? 'Z' : 'b';
    return opcode >= 0xf6 && member >= 2 ? 'm' : '.';
}

/* Returns the offset behind the operand that starts at `at`. */
static size_t skip_operand(const uint8_t *code, size_t at, struct instruction *out)
{
    unsigned mode = code[at] >> 6, base = code[at] & 7;
    at++;
    if (mode == 3)
        return at;
    if (mode == 0 && base == 5)
        out->displacement = (uint8_t)at;
    if (base == 4)
        base = code[at++] & 7;
    return at + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool is_prefix(uint8_t byte)
{
    return byte && strchr("\x66\xf0\xf2\xf3\x2e\x3e\x64\x65", byte);
}

static bool decode(const uint8_t *code, struct instruction *out)
{
    size_t at = 0, word = 4;
    for (; at < LONGEST_PREFIXES && is_prefix(code[at]); at++)
        word = code[at] == 0x66 ? 2 : word;
    bool wide = (code[at] & 0xf8) == 0x48;
    at += (code[at] & 0xf0) == 0x40;
    bool escaped = code[at] == ESCAPE;
    at += escaped;
    uint8_t opcode = code[at++];
    char form = (escaped ? escaped_forms : plain_forms)[opcode];
    if (form == 'g')
        form = form_in_group(opcode, code[at]);
    if (form == '.' || (word == 2 && strchr("jJ", form)))
        return false;
    if (strchr("mbZ", form))
        at = skip_operand(code, at, out);
    if (form == 'j') {
        out->jump = opcode;
        out->distance = code[at] - (code[at] & 0x80) * 2;
    } else if (form == 'J') {
        out->jump = escaped ? opcode - 0x10 : SHORT_JUMP;
        memcpy(&out->distance, code + at, sizeof(out->distance));
    }
    at += strchr("1bj", form)    ? 1
          : form == 'J'          ? 4
          : !strchr("zZq", form) ? 0
          : !wide                ? word
          : form == 'q'          ? 8
                                 : 4;
    out->length = (uint8_t)at;
    return true;
}

void patch_site_decode(struct patch_site *site)
{
    site->count = site->length = 0;
    while (site->length < JUMP_LENGTH) {
        struct instruction next = {.start = (uint8_t)site->length};
        if (!decode(site->code + site->length, &next))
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

bool patch_site_move(const struct patch_site *site, uint64_t address, uint8_t *out, uint8_t *starts)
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
                out[at++] = ESCAPE;
            out[at++] = one->jump == SHORT_JUMP ? NEAR_JUMP : one->jump + 0x10;
            field = at;
            at += sizeof(distance);
        }
        if (field)
            reaches &= put_distance(out + field, address + at, end + (uint64_t)(int64_t)distance);
    }
    patch_site_jump(out + at, address + at, site->address + site->length);
    return reaches;
}
