#include "snapd/git/cache.h"

#include "fs/base/clock.h"
#include "fs/base/lock.h"

#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

enum {
    ENTRIES = 32
};

struct cache_entry {
    XXH128_hash_t question; /* it may hold the caller's secrets, so it is not kept */
    uint64_t stamp;
    struct buf files; /* each with a NUL */
    struct buf answer;
};

static struct {
    struct mutex lock; /* guards the rest, and is not held while files are looked at */
    struct cache_entry entries[ENTRIES];
    size_t oldest;
} cache;

static void entry_release(struct cache_entry *entry)
{
    buf_free(&entry->files);
    buf_free(&entry->answer);
}

/* `settled` receives the time from which a further change is sure to give another stamp. */
static uint64_t stat_files(const struct buf *files, int64_t *settled)
{
    uint64_t stamp = 0;
    for (size_t at = 0; at < files->length; at += strlen(files->data + at) + 1) {
        struct stat status = {0};
        stat(files->data + at, &status);
        /* Each git command changes .git, and each program changes /dev/null. */
        struct timespec time = S_ISREG(status.st_mode) ? status.st_ctim : (struct timespec){0};
        int64_t changed = time.tv_sec * SECOND + time.tv_nsec,
                tick = time.tv_nsec ? 10 * MILLISECOND : 2 * SECOND;
        uint64_t facts[] = {status.st_dev, status.st_ino, status.st_uid, (uint64_t)changed};
        stamp = XXH3_64bits_withSeed(facts, sizeof(facts), stamp);
        if (changed + tick > *settled)
            *settled = changed + tick;
    }
    return stamp;
}

static struct cache_entry *find(XXH128_hash_t question)
{
    for (struct cache_entry *entry = cache.entries; entry < cache.entries + ENTRIES; entry++)
        if (entry->answer.length && XXH128_isEqual(entry->question, question))
            return entry;
    return NULL;
}

static bool copy_out(XXH128_hash_t question, struct cache_entry *out)
{
    GUARD(&cache.lock);
    const struct cache_entry *entry = find(question);
    out->stamp = entry ? entry->stamp : 0;
    return entry && buf_add(&out->files, buf_text(&entry->files), entry->files.length) == 0 &&
           buf_add(&out->answer, entry->answer.data, entry->answer.length) == 0;
}

bool git_cache_get(const struct buf *question, struct buf *answer)
{
    AUTO(entry_release) struct cache_entry entry = {0};
    int64_t unused = 0;
    if (!copy_out(XXH3_128bits(question->data, question->length), &entry) ||
        stat_files(&entry.files, &unused) != entry.stamp)
        return false;
    *answer = entry.answer;
    entry.answer = (struct buf){0};
    return true;
}

void git_cache_put(const struct buf *question, const struct buf *answer, char *const *files,
                   int64_t asked)
{
    AUTO(entry_release)
    struct cache_entry entry = {.question = XXH3_128bits(question->data, question->length)};
    for (; *files; files++)
        if (buf_add_string(&entry.files, *files) < 0)
            return;
    int64_t settled = 0;
    entry.stamp = stat_files(&entry.files, &settled);
    if (settled > asked || buf_add(&entry.answer, answer->data, answer->length) < 0)
        return;
    GUARD(&cache.lock);
    struct cache_entry *slot = find(entry.question) ?: &cache.entries[cache.oldest++ % ENTRIES];
    entry_release(slot);
    *slot = entry;
    entry.files = entry.answer = (struct buf){0};
}
