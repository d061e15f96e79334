/* Copies of a task's memory, which show the words that it changes while it computes. */
#pragma once

#include "snapd/init/tracer/exact/mappings.h"
#include "snapd/init/tracer/exact/mark.h"

/* All zeroes is none. */
struct samples {
    unsigned count;
    ARRAY(struct sampled_page *) pages;
    struct map by_address;
    struct mappings mappings;
    uint64_t vectors[MARK_VECTOR_WORDS], changed_vectors;
};

void samples_free(struct samples *samples);

/* About how long one takes. */
int64_t samples_cost(const struct task *task);

/* The task is stopped, and its registers are loaded. */
int samples_take(struct samples *samples, struct exact *exact, struct task *task);

/* Describes the moment of the last sample. */
void samples_make_mark(struct samples *samples, struct task *task, struct mark *out);

/* One of those that a mark hashes. */
unsigned long long *mark_register(struct user_regs_struct *regs, size_t index);
