#include "fs/base/spelling.h"

#include "fs/base/bytes.h"

#include <ctype.h>

enum {
    LONGEST_WORD = 256
};

/* Levenshtein's, blind to case. */
static size_t distance(const char *a, const char *b)
{
    size_t row[LONGEST_WORD + 1], length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = min_u64(replaced, min_u64(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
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
