#include "snapd/init/tracer/instruction.h"

#include <string.h>

enum {
    LONGEST_PREFIXES = 4,
};

enum opcode_map {
    MAP_PLAIN,
    MAP_ESCAPED,
    MAP_0F38,
    MAP_0F3A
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
                                  "...m....zZ1b...."
                                  "jjjjjjjjjjjjjjjj"
                                  "bZ.bmmmmmmmm.m.m"
                                  "----------.-----"
                                  "....----1z------"
                                  "11111111qqqqqqqq"
                                  "bb.-..bZ.-..-1.."
                                  "mmmm....mmmmmmmm"
                                  "1111....zJ.j...."
                                  "....--gg------mm";
static const char escaped_forms[] = ".m...-.....-.m.."
                                    "mmmmmmmmmmmmmmmm"
                                    "........mmmmmmmm"
                                    ".-.............."
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "bbbbmmm-mmmmmmmm"
                                    "JJJJJJJJJJJJJJJJ"
                                    "mmmmmmmmmmmmmmmm"
                                    "..-mbm.....mbmmm"
                                    "mm.m..mmm.bmmmmm"
                                    "mmbmbbbm--------"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmm.";

static bool is_among(const char *bytes, uint8_t byte)
{
    return byte && strchr(bytes, byte);
}

/* Skips the escapes or the vector prefix before an opcode. */
static unsigned skip_to_opcode(const uint8_t *code, size_t *at)
{
    uint8_t first = code[*at], second = code[*at + 1];
    switch (first) {
    case OPCODE_ESCAPE:
        *at += second == 0x38 || second == 0x3a ? 2 : 1;
        return second == 0x38 ? MAP_0F38 : second == 0x3a ? MAP_0F3A : MAP_ESCAPED;
    case 0xc5:
        *at += 2;
        return MAP_ESCAPED;
    case 0xc4:
    case 0x62:
        *at += first == 0x62 ? 4 : 3;
        return (second & (first == 0x62 ? 0xfU : 0x1fU)) ?: ~0U;
    default:
        return MAP_PLAIN;
    }
}

static int form_of(unsigned map, uint8_t opcode, uint8_t modrm)
{
    if (map != MAP_PLAIN)
        return map == MAP_ESCAPED ? escaped_forms[opcode]
               : map == MAP_0F38  ? 'm'
               : map == MAP_0F3A  ? 'b'
                                  : '.';
    if (plain_forms[opcode] != 'g')
        return plain_forms[opcode];
    return (modrm >> 3 & 7) >= 2 ? 'm' : opcode & 1 ? 'Z' : 'b';
}

static bool is_fixed(unsigned map, uint8_t opcode, uint8_t modrm)
{
    unsigned member = modrm >> 3 & 7;
    if (map != MAP_PLAIN)
        return map == MAP_ESCAPED && is_among("\x01\x05\x0b\x31\xa2\xae\xc7", opcode);
    return is_among("\x9c\x9d\xa4\xa5\xa6\xa7\xaa\xab\xac\xad\xae\xaf\xc3\xcc\xcd\xe0\xe1\xe2\xe3"
                    "\xe8\xf4",
                    opcode) ||
           (opcode >= 0xd8 && opcode <= 0xdf) || (opcode == 0xff && member >= 2 && member <= 5) ||
           ((opcode == 0xc6 || opcode == 0xc7) && member);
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

bool instruction_decode(const uint8_t *code, struct instruction *out)
{
    size_t at = 0, word = 4;
    *out = (struct instruction){.start = out->start};
    for (; at < LONGEST_PREFIXES && is_among("\x66\xf0\xf2\xf3\x2e\x3e\x64\x65", code[at]); at++)
        word = code[at] == 0x66 ? 2 : word;
    bool wide = (code[at] & 0xf8) == 0x48;
    at += (code[at] & 0xf0) == 0x40;
    unsigned map = skip_to_opcode(code, &at);
    uint8_t opcode = code[at++];
    int form = form_of(map, opcode, code[at]);
    if (form == '.' || (word == 2 && strchr("jJ", form)))
        return false;
    out->is_fixed = is_fixed(map, opcode, code[at]);
    if (strchr("mbZ", form))
        at = skip_operand(code, at, out);
    if (form == 'j') {
        out->jump = opcode;
        out->distance = code[at] - (code[at] & 0x80) * 2;
    } else if (form == 'J') {
        out->jump = map == MAP_ESCAPED ? opcode - 0x10 : SHORT_JUMP;
        memcpy(&out->distance, code + at, sizeof(out->distance));
    }
    at += strchr("1bj", form)    ? 1
          : form == 'J'          ? 4
          : !strchr("zZq", form) ? 0
          : !wide                ? word
          : form == 'q'          ? 8
                                 : 4;
    out->length = (uint8_t)at;
    return at < INSTRUCTION_ROOM;
}
