/*
 * An entry is a key and a value. A time's key is its file, and a number's is the directory and name
 * that it was taken for, so a replay finds each whatever order its processes come in. Numbers are
 * those of inodes and of places in a listing alike.
 *
 * A number must never be given twice. So a replay moves the tree's counter past all that it may
 * give out, and passes over any that the tree has used, or that the log repeats.
 */
#include "snapd/runs/inode_log.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"

#define LOG_LIMIT (32 * MIB)             /* two million entries */
#define LONGEST_JUMP (UINT64_C(1) << 40) /* of the counter, which must not be run to its end */

enum {
    ENTRY_SIZE = 16
};

static uint64_t record_value(struct tree_hook *hook, uint64_t key, uint64_t value)
{
    struct inode_log *inode_log = CONTAINER_OF(hook, struct inode_log, hook);
    char entry[ENTRY_SIZE];
    put_le64(entry, key);
    put_le64(entry + 8, value);
    inode_log->incomplete |=
        inode_log->log.length >= LOG_LIMIT || buf_add(&inode_log->log, entry, sizeof(entry)) < 0;
    return value;
}

static uint64_t replay_value(struct tree_hook *hook, uint64_t key, uint64_t value)
{
    struct inode_log *inode_log = CONTAINER_OF(hook, struct inode_log, hook);
    uint64_t entry = map_get(&inode_log->first, key);
    if (!entry || map_set(&inode_log->first, key, inode_log->later.items[entry - 1]) < 0)
        return key & HOOK_KEY_NUMBER ? value : value - (uint64_t)inode_log->lead;
    return get_le64(inode_log->log.data + (entry - 1) * ENTRY_SIZE + 8);
}

static void watch(struct inode_log *inode_log, struct volume *volume, struct tree *tree)
{
    inode_log->volume = volume;
    inode_log->hook.next = tree->hooks;
    tree->hooks = &inode_log->hook;
}

void inode_log_record(struct inode_log *inode_log, struct volume *volume)
{
    LOCKED_TREE(tree, volume);
    inode_log->hook.filter = record_value;
    watch(inode_log, volume, tree);
}

/* Gives the entries that cannot be used the key 0. */
static void reserve_numbers(struct inode_log *inode_log, struct tree *tree, size_t count)
{
    uint64_t end = tree->next_number + LONGEST_JUMP;
    for (char *entry = inode_log->log.data; count--; entry += ENTRY_SIZE) {
        uint64_t value = get_le64(entry + 8);
        bool number = get_le64(entry) & HOOK_KEY_NUMBER;
        if (number ? value < tree->next_number || value >= end : value > INT64_MAX)
            put_le64(entry, 0);
        else if (number)
            tree->next_number = value + 1;
    }
}

int inode_log_replay(struct inode_log *inode_log, struct volume *volume, int64_t began)
{
    size_t count = min_u64(inode_log->log.length, LOG_LIMIT) / ENTRY_SIZE;
    TRY(ARRAY_RESERVE(&inode_log->later, count));
    LOCKED_TREE(tree, volume);
    reserve_numbers(inode_log, tree, count);
    for (size_t entry = count; entry; entry--) {
        uint64_t key = get_le64(inode_log->log.data + (entry - 1) * ENTRY_SIZE);
        if (!key)
            continue;
        inode_log->later.items[entry - 1] = (uint32_t)map_get(&inode_log->first, key);
        TRY(map_set(&inode_log->first, key, entry));
    }
    inode_log->lead = began > 0 ? clock_wall() - began : 0;
    inode_log->hook.filter = replay_value;
    watch(inode_log, volume, tree);
    return 0;
}

void inode_log_stop(struct inode_log *inode_log)
{
    if (!inode_log->volume)
        return;
    LOCKED_TREE(tree, STEAL(inode_log->volume));
    struct tree_hook **at = &tree->hooks;
    while (*at != &inode_log->hook)
        at = &(*at)->next;
    *at = inode_log->hook.next;
}

void inode_log_release(struct inode_log *inode_log)
{
    inode_log_stop(inode_log);
    buf_free(&inode_log->log);
    ARRAY_FREE(&inode_log->later);
    map_free(&inode_log->first);
}
