#include "snapd/git/new_commits.h"

#include "fs/merge/repository.h"

#include <ctype.h>

#define POINTER_START "version https://"
#define POINTER_ID "\noid sha256:"

enum {
    POINTER_LIMIT = 1024, /* bytes, by the specification of Git LFS */
    COMMIT_BATCH = 100,   /* of ids given to one git, so that its output is small */
    BLOB_BATCH = 10000,
    GITLINK = 0160000,
};

typedef int batch_taker(const struct git_command *git, const struct buf *ids, void *context);

void new_commits_release(struct new_commits *commits)
{
    ARRAY_FREE_OWNING(&commits->submodules, path);
    buf_free(&commits->list);
    ARRAY_FREE(&commits->lfs);
}

int new_commits_list(const struct git_command *git, const struct buf *revisions,
                     struct new_commits *out)
{
    return git_command_output(
        git, STRING_LIST("rev-list", "--ignore-missing", "--topo-order", "--parents", "--stdin"),
        revisions, &out->list);
}

bool new_commits_has_tip(const struct new_commits *commits, const char *id)
{
    /* A commit comes after each one that it is a parent of. */
    const char *list = buf_text(&commits->list), *first = strstr(list, id);
    return first && (first == list || first[-1] == '\n');
}

static struct git_id id_at(const char *text)
{
    struct git_id id = {0};
    memcpy(id.hex, text, min_u64(strspn(text, HEX_DIGITS), sizeof(id.hex) - 1));
    return id;
}

static const char *next_line(const char *line)
{
    line = strchrnul(line, '\n');
    return *line ? line + 1 : line;
}

/* Hands over the ids that the lines start with. */
static int in_batches(const struct git_command *git, const char *lines, int size, batch_taker *take,
                      void *context)
{
    while (*lines) {
        AUTO_BUF struct buf ids = {0};
        for (int count = 0; *lines && count < size; count++, lines = next_line(lines))
            TRY(buf_printf(&ids, "%s\n", id_at(lines).hex));
        TRY(take(git, &ids, context));
    }
    return 0;
}

/* The size that ends a line of git cat-file, or -1 for a missing object. */
static long long size_in(const char *line)
{
    const char *last = strrchr(line, ' ');
    return last && isdigit((unsigned char)last[1]) ? strtoll(last, NULL, 10) : -1;
}

static int note_object(struct new_commits *commits, bool is_commit, const char *text)
{
    if (is_commit) {
        const char *signature = strstr(text, "\ngpgsig"), *message = strstr(text, "\n\n");
        commits->unsigned_count += !signature || (message && signature > message);
        return 0;
    }
    const char *line = strstr(text, POINTER_ID);
    struct git_id id = id_at(line ? line + strlen(POINTER_ID) : "");
    return starts_with(text, POINTER_START) && id.hex[GIT_ID_SIZE - 2]
               ? ARRAY_PUSH(&commits->lfs, id)
               : 0;
}

static int read_objects(const struct git_command *git, const struct buf *ids, void *commits)
{
    AUTO_BUF struct buf objects = {0};
    TRY(git_command_output(git, STRING_LIST("cat-file", "--batch"), ids, &objects));
    for (char *at = objects.data, *end = at + objects.length; at < end;) {
        char *header = strsep(&at, "\n");
        long long size = size_in(header);
        if (!at || size < 0 || size >= end - at)
            return -EBADMSG;
        at[size] = '\0';
        TRY(note_object(commits, strstr(header, " commit "), at));
        at += size + 1;
    }
    return 0;
}

static int read_small_blobs(const struct git_command *git, const struct buf *ids, void *commits)
{
    AUTO_BUF struct buf sizes = {0}, small = {0};
    TRY(git_command_output(git, STRING_LIST("cat-file", "--batch-check"), ids, &sizes));
    for (char *rest = sizes.data, *line; (line = strsep(&rest, "\n"));)
        if (size_in(line) > 0 && size_in(line) < POINTER_LIMIT)
            TRY(buf_printf(&small, "%s\n", id_at(line).hex));
    return small.length ? read_objects(git, &small, commits) : 0;
}

static const char *field_of(const char *text, size_t index)
{
    for (const char *space; index-- && (space = strchr(text, ' '));)
        text = space + 1;
    return text;
}

/* An entry has a colon for each parent, the modes of those and of the result, and then their ids.
 */
static int note_change(struct new_commits *commits, const char *entry, const char *path,
                       struct git_id holder, struct buf *blobs)
{
    size_t parents = strspn(entry, ":");
    unsigned long mode = strtoul(field_of(entry, parents), NULL, 8);
    struct git_id id = id_at(field_of(entry, 2 * parents + 1));
    if (mode != GITLINK)
        return S_ISREG(mode) ? buf_printf(blobs, "%s\n", id.hex) : 0;
    return ARRAY_PUSH_OWNING(&commits->submodules, path,
                             (struct submodule_change){strdup(path), id, holder});
}

static int examine_batch(const struct git_command *git, const struct buf *ids, void *commits)
{
    AUTO_BUF struct buf changes = {0}, blobs = {0};
    TRY(read_objects(git, ids, commits));
    TRY(git_command_output(git,
                           STRING_LIST("diff-tree", "--stdin", "-r", "-c", "--root", "-z", "--raw",
                                       "--no-abbrev", "--no-renames", "--ignore-submodules=none"),
                           ids, &changes));
    struct git_id holder = {0};
    for (const char *at = changes.data, *end = at + changes.length; at < end;
         at += strlen(at) + 1) {
        const char *entry = at;
        if (*entry != ':')
            holder = id_at(entry);
        else if ((at += strlen(entry) + 1) < end)
            TRY(note_change(commits, entry, at, holder, &blobs));
        else
            return -EBADMSG;
    }
    return in_batches(git, buf_text(&blobs), BLOB_BATCH, read_small_blobs, commits);
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(a, b);
}

int new_commits_examine(const struct git_command *git, struct new_commits *commits)
{
    TRY(in_batches(git, buf_text(&commits->list), COMMIT_BATCH, examine_batch, commits));
    ARRAY_SORT(&commits->lfs, compare_ids);
    struct git_id *ids = commits->lfs.items;
    size_t kept = 0;
    ARRAY_EACH (id, &commits->lfs)
        if (!kept || strcmp(ids[kept - 1].hex, id->hex) != 0)
            ids[kept++] = *id;
    commits->lfs.count = kept;
    return 0;
}
