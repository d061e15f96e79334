#include "fs/base/spelling.h"

#include "fs/base/bytes.h"

#include <ctype.h>
#include <stdbool.h>

enum {
    LONGEST_WORD = 256
};

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Levenshtein's, blind to case, where two neighbours that are swapped count as one edit. */
static size_t distance(const char *a, const char *b)
{
    size_t rows[3][LONGEST_WORD + 1], length = strlen(b), i = 0;
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;
    for (; a[i]; i++) {
        size_t *next = rows[(i + 1) % 3];
        const size_t *row = rows[i % 3], *earlier = rows[(i + 2) % 3];
        next[0] = i + 1;
        for (size_t j = 0; j < length; j++) {
            next[j + 1] = min_u64(row[j] + !same(a[i], b[j]), min_u64(row[j + 1], next[j]) + 1);
            if (i && j && same(a[i], b[j - 1]) && same(a[i - 1], b[j]))
                next[j + 1] = min_u64(next[j + 1], earlier[j - 1] + 1);
        }
    }
    return rows[i % 3][length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t length = strlen(suggestion->typed);
    if (length > LONGEST_WORD || strlen(candidate) > LONGEST_WORD)
        return;
    size_t edits = distance(suggestion->typed, candidate);
    if (edits <= min_u64(length / 2, 2) && (!suggestion->best || edits < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = edits;
    }
}
