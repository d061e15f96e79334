#include "fs/merge/merger.h"

#define BESIDE "~theirs"

int merger_conflict_above(const struct merger *merger, const char *path, size_t length,
                          const char *kind)
{
    struct conflicts *conflicts = &merger->merge->conflicts;
    const struct conflict *last = ARRAY_LAST(conflicts);
    if (last && strncmp(last->path, path, length) == 0 && !last->path[length])
        return 0;
    return ARRAY_PUSH_OWNING(conflicts, path, (struct conflict){strndup(path, length), kind});
}

int merger_conflict(const struct merger *merger, const char *path, const char *kind)
{
    return merger_conflict_above(merger, path, strlen(path), kind);
}

int merger_add_job(struct merger *merger, struct job job)
{
    struct queued_job queued = {job.path,
                                inode_summarize(&job.base),
                                inode_summarize(&job.ours),
                                inode_summarize(&job.theirs),
                                job.moved,
                                job.settled};
    return ARRAY_PUSH(&merger->jobs, queued);
}

int merger_name_beside(const struct merger *merger, const char *path, size_t length,
                       struct buf *out)
{
    const char *slash = memrchr(path, '/', length);
    size_t start = slash ? (size_t)(slash - path) + 1 : 0;
    int kept = (int)(start + min_u64(length - start, NAME_LIMIT - sizeof(BESIDE "4294967295")));
    for (unsigned number = 0;; number++) {
        struct inode ours, theirs;
        buf_resize(out, 0);
        TRY(buf_printf(out, "%.*s" BESIDE "%.0u", kept, path, number));
        TRY(content_find(merger->ours, out->data, &ours));
        TRY(content_find(merger->theirs, out->data, &theirs));
        if (!is_present(&ours) && !is_present(&theirs))
            return buf_printf(out, "%s", path + length);
    }
}

mode_t job_merged_mode(const struct job *job)
{
    mode_t theirs = (job->base.mode ^ job->theirs.mode) & ACCESSPERMS;
    if ((job->base.mode ^ job->ours.mode) & S_IFMT)
        theirs = 0;
    return (plain_mode(&job->ours) & ~theirs) | (job->theirs.mode & theirs);
}
