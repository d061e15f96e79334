/*
 * An entry is a key and a value. A time's key is its file, and a number's is the directory and name
 * that it was taken for, so a replay finds each whatever order its processes come in. Numbers are
 * those of inodes and of places in a listing alike.
 *
 * A number must never be given twice. So a replay moves the tree's counter past all that it may
 * give out, and passes over any that the tree has used, or that the log repeats.
 */
#include "snapd/runs/stamps.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"

#define LOG_LIMIT (32 * MIB)             /* two million entries */
#define LONGEST_JUMP (UINT64_C(1) << 40) /* of the counter, which must not be run to its end */

enum {
    ENTRY_SIZE = 16
};

static uint64_t note(struct tree_witness *witness, uint64_t key, uint64_t value)
{
    struct stamps *stamps = CONTAINER_OF(witness, struct stamps, witness);
    char entry[ENTRY_SIZE];
    put_le64(entry, key);
    put_le64(entry + 8, value);
    stamps->incomplete |=
        stamps->log.length >= LOG_LIMIT || buf_add(&stamps->log, entry, sizeof(entry)) < 0;
    return value;
}

static uint64_t recall(struct tree_witness *witness, uint64_t key, uint64_t value)
{
    struct stamps *stamps = CONTAINER_OF(witness, struct stamps, witness);
    uint64_t entry = map_get(&stamps->first, key);
    if (!entry || map_set(&stamps->first, key, BUF_ITEMS(&stamps->later, uint32_t)[entry - 1]) < 0)
        return key & WITNESS_NUMBER ? value : value - (uint64_t)stamps->lead;
    return get_le64(stamps->log.data + (entry - 1) * ENTRY_SIZE + 8);
}

static void watch(struct stamps *stamps, struct volume *volume, struct tree *tree)
{
    stamps->volume = volume;
    stamps->witness.next = tree->witnesses;
    tree->witnesses = &stamps->witness;
}

void stamps_record(struct stamps *stamps, struct volume *volume)
{
    LOCKED_TREE(tree, volume);
    stamps->witness.see = note;
    watch(stamps, volume, tree);
}

/* Gives the entries that cannot be used the key 0. */
static void reserve_numbers(struct stamps *stamps, struct tree *tree, size_t count)
{
    uint64_t end = tree->next_number + LONGEST_JUMP;
    for (char *entry = stamps->log.data; count--; entry += ENTRY_SIZE) {
        uint64_t value = get_le64(entry + 8);
        bool number = get_le64(entry) & WITNESS_NUMBER;
        if (number ? value < tree->next_number || value >= end : value > INT64_MAX)
            put_le64(entry, 0);
        else if (number)
            tree->next_number = value + 1;
    }
}

int stamps_replay(struct stamps *stamps, struct volume *volume, int64_t began)
{
    size_t count = min_u64(stamps->log.length, LOG_LIMIT) / ENTRY_SIZE;
    TRY(buf_reserve(&stamps->later, count * sizeof(uint32_t)));
    LOCKED_TREE(tree, volume);
    reserve_numbers(stamps, tree, count);
    for (size_t entry = count; entry; entry--) {
        uint64_t key = get_le64(stamps->log.data + (entry - 1) * ENTRY_SIZE);
        if (!key)
            continue;
        BUF_ITEMS(&stamps->later, uint32_t)[entry - 1] = (uint32_t)map_get(&stamps->first, key);
        TRY(map_set(&stamps->first, key, entry));
    }
    stamps->lead = began > 0 ? clock_wall() - began : 0;
    stamps->witness.see = recall;
    watch(stamps, volume, tree);
    return 0;
}

void stamps_stop(struct stamps *stamps)
{
    if (!stamps->volume)
        return;
    LOCKED_TREE(tree, STEAL(stamps->volume));
    struct tree_witness **at = &tree->witnesses;
    while (*at != &stamps->witness)
        at = &(*at)->next;
    *at = stamps->witness.next;
}

void stamps_release(struct stamps *stamps)
{
    stamps_stop(stamps);
    buf_free(&stamps->log);
    buf_free(&stamps->later);
    map_free(&stamps->first);
}
