/* Finding the word that somebody meant to type. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* borrowed; NULL while nothing offered was close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
