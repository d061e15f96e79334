#include "fs/secrets/credentials.h"

#include "fs/base/directory.h"
#include "fs/merge/diff.h"
#include "fs/merge/repository.h"
#include "fs/secrets/rules.h"
#include "fs/secrets/tokens.h"
#include "fs/secrets/tracked.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"

DEFINE_ARRAY(flags, bool);

#define SETTINGS_LIMIT (16 * MIB) /* a larger file of settings stays behind whole */

struct search {
    const struct tree *tree;
    struct tracked tracked;
    struct map found; /* by file_id */
    struct credentials *out;
};

static void search_release(struct search *search)
{
    tracked_release(&search->tracked);
    map_free(&search->found);
}

void credentials_free(struct credentials *credentials)
{
    ARRAY_FREE_OWNING(credentials, path);
}

/* Returns 1, with the file's content and what remains of that, if it has tokens. */
static int read_redacted(const struct tree *tree, const struct inode *file, bool settings,
                         struct buf *content, struct buf *rest)
{
    TRY(content_read(tree, file, content) ?: tokens_remove(content, settings, rest));
    return rest->length != content->length;
}

struct naming {
    const struct tree *tree;
    struct strings *paths;
};

static int add_path(void *context, const struct entry *entry)
{
    const struct naming *naming = context;
    AUTO_BUF struct buf path = {0};
    TRY(path_of_entry(naming->tree, entry, &path));
    return strings_add(naming->paths, path.data);
}

static int list_paths(const struct tree *tree, file_id id, struct strings *paths)
{
    return entry_list_links(tree, id, add_path, &(struct naming){tree, paths});
}

/*
 * Gives 1 if the file is a credential of a kind, with the content that git must have for it to
 * count as tracked. A token that was added to tracked settings is not.
 */
static int confirm(const struct tree *tree, const struct inode *file, const char *path,
                   enum credential_kind *kind, struct buf *content)
{
    AUTO_BUF struct buf rest = {0};
    if (*kind == CREDENTIAL_SETTINGS) { /* lines cannot be taken out of UTF-16 or a swap file */
        TRY(file->size > SETTINGS_LIMIT ? 0 : content_read(tree, file, &rest));
        if (file->size > SETTINGS_LIMIT || content_is_binary(&rest))
            *kind = CREDENTIAL_FILE;
        buf_free(&rest);
    }
    if (*kind == CREDENTIAL_FILE)
        return file->size > 0;
    if (*kind != NO_CREDENTIAL)
        return file->size <= SETTINGS_LIMIT
                   ? read_redacted(tree, file, *kind == CREDENTIAL_SETTINGS, content, &rest)
                   : 0;
    if (file->size > KEY_FILE_LIMIT)
        return 0;
    *kind = CREDENTIAL_FILE;
    return content_read(tree, file, &rest) ?: credential_is_key(path, &rest);
}

static int has_secret(const char *path, const struct buf *content)
{
    AUTO_STRINGS struct strings tokens = {0};
    if (content_is_binary(content) || credential_is_key(path, content))
        return 1;
    return tokens_list(content, &tokens) ?: tokens.count != 0;
}

/*
 * Gives 1 if git has all that is secret in a file. It may have a placeholder or a cipher under that
 * path, or just the intent to add it.
 */
static int is_in_git(struct search *search, const struct inode *file, const char *path)
{
    AUTO_BUF struct buf content = {0};
    if (!TRY(tracked_has(&search->tracked, path, NULL)) || file->size > SETTINGS_LIMIT)
        return 0;
    TRY(content_read(search->tree, file, &content));
    return TRY(tracked_has(&search->tracked, path, &content)) || !TRY(has_secret(path, &content));
}

/* Returns 1 if git has the file, or it came with an image's packages, whose keys are public. */
static int is_published(struct search *search, const struct inode *file, const char *path,
                        enum credential_kind kind, const struct buf *content)
{
    enum area area = area_of(file->id);
    if (area == AREA_PROJECT)
        return kind == CREDENTIAL_FILE ? is_in_git(search, file, path)
                                       : tracked_has(&search->tracked, path, content);
    return area == AREA_ROOT && path_is_within(path, "usr") && !path_is_within(path, "usr/src") &&
           !path_is_within(path, "usr/local/etc");
}

static int add_credentials(struct search *search, file_id id, const struct strings *paths,
                           enum credential_kind kind)
{
    ARRAY_EACH (path, paths) {
        struct credential credential = {area_of(id), strdup(*path), kind == CREDENTIAL_FILE,
                                        kind == CREDENTIAL_SETTINGS};
        TRY(ARRAY_PUSH_OWNING(search->out, path, credential));
    }
    return map_set(&search->found, id, 1);
}

static int add_unpublished(struct search *search, const struct inode *file,
                           const struct strings *paths, enum credential_kind kind,
                           const struct buf *content)
{
    ARRAY_EACH (path, paths)
        if (TRY(is_published(search, file, *path, kind, content)))
            return 0;
    return add_credentials(search, file->id, paths, kind);
}

/* `name` is the path by which it was found: one of its own, or a symlink's. */
static int judge(struct search *search, const struct inode *file, const char *name)
{
    AUTO_STRINGS struct strings paths = {0};
    AUTO_BUF struct buf content = {0};
    enum credential_kind kind = credential_kind_of(name);
    if (!S_ISREG(file->mode) || map_get(&search->found, file->id))
        return 0;
    if (!TRY(confirm(search->tree, file, name, &kind, &content)))
        return 0;
    TRY(list_paths(search->tree, file->id, &paths));
    return add_unpublished(search, file, &paths, kind, &content);
}

static int examine(struct search *search, file_id id)
{
    AUTO_STRINGS struct strings paths = {0};
    struct inode inode;
    TRY(inode_get(search->tree, id, &inode));
    TRY(is_content(&inode) ? list_paths(search->tree, id, &paths) : 0);
    ARRAY_EACH (path, &paths) {
        struct inode file = inode;
        if (S_ISREG(inode.mode) ||
            path_lookup_following(search->tree, (struct tree_path){area_of(id), *path}, &file) == 0)
            TRY(judge(search, &file, *path));
    }
    return 0;
}

int credentials_find(const struct tree *tree, const struct file_ids *suspects,
                     struct credentials *out)
{
    AUTO(search_release) struct search search = {tree, .tracked.tree = tree, .out = out};
    ARRAY_EACH (id, suspects)
        TRY(examine(&search, *id));
    return 0;
}

struct file_search {
    const struct tree *tree;
    file_id id;
    const struct strings *tokens;
    size_t longest;
    bool *seen; /* for each token */
    struct buf bytes;
};

static void note_tokens(const struct file_search *search)
{
    bool *seen = search->seen;
    ARRAY_EACH (token, search->tokens) {
        *seen =
            *seen || memmem(buf_text(&search->bytes), search->bytes.length, *token, strlen(*token));
        seen++;
    }
}

/* It reads on into the next extent, for a token that starts in this one. */
static int search_extent(void *context, const struct extent *extent)
{
    struct file_search *search = context;
    size_t length = extent->length + search->longest;
    buf_resize(&search->bytes, 0);
    TRY(buf_reserve(&search->bytes, length));
    ssize_t n = TRY(file_read(search->tree, search->id, extent->start, search->bytes.data, length));
    buf_resize(&search->bytes, (size_t)n);
    note_tokens(search);
    return 0;
}

/* Sets in `seen` which tokens a file or symlink has. Returns 1 if any. */
static int search_file(const struct tree *tree, const struct inode *file,
                       const struct strings *tokens, struct flags *seen)
{
    struct file_search search = {tree, file->id, .tokens = tokens};
    TRY(ARRAY_RESERVE(seen, tokens->count));
    ARRAY_EACH (token, tokens) {
        search.longest = max_u64(search.longest, strlen(*token));
        seen->items[seen->count++] = false;
    }
    search.seen = seen->items;
    int r = S_ISREG(file->mode)   ? extent_scan(tree, file->id, 0, search_extent, &search)
            : S_ISLNK(file->mode) ? content_read(tree, file, &search.bytes)
                                  : 0;
    note_tokens(&search);
    buf_free(&search.bytes);
    return r ?: memchr(seen->items, true, seen->count) != NULL;
}

struct token_search {
    struct search search;
    const struct tree *before;
    const struct strings *tokens;
};

/* Returns 1 if a file has a token that it did not have before. */
static int has_gained_token(const struct token_search *written, const struct difference *difference)
{
    AUTO_ARRAY struct flags has = {0}, had = {0};
    int r = search_file(written->search.tree, difference->new, written->tokens, &has);
    if (r <= 0 || !difference->old)
        return r;
    TRY(search_file(written->before, difference->old, written->tokens, &had));
    for (size_t i = 0; i < has.count; i++)
        if (has.items[i] && !had.items[i])
            return 1;
    return 0;
}

static int examine_written(void *context, const struct difference *difference)
{
    struct token_search *written = context;
    struct search *search = &written->search;
    const struct inode *file = difference->new;
    AUTO_STRINGS struct strings paths = {0};
    if (!file || !is_content(file) || repository_prefix(difference->where.path) ||
        map_get(&search->found, file->id))
        return 0;
    if (!TRY(has_gained_token(written, difference)))
        return 0;
    return list_paths(search->tree, file->id, &paths)
               ?: add_credentials(search, file->id, &paths, CREDENTIAL_FILE);
}

static int note_known(struct search *search)
{
    ARRAY_EACH (known, search->out) {
        struct inode file;
        TRY(path_lookup(search->tree, (struct tree_path){known->area, known->path}, &file));
        TRY(map_set(&search->found, file.id, 1));
    }
    return 0;
}

int credentials_find_written(const struct tree *before, const struct tree *after,
                             const struct strings *tokens, struct credentials *out)
{
    struct token_search written = {{after, .out = out}, before, tokens};
    int r = note_known(&written.search)
                ?: diff_all_areas(before, after, DIFF_CONTENT, examine_written, &written);
    search_release(&written.search);
    return r;
}

struct original {
    const struct tree *tree;
    struct inode file;
};

struct copy_search {
    struct search search;
    ARRAY(struct original) originals;
};

static void copy_search_release(struct copy_search *copies)
{
    search_release(&copies->search);
    ARRAY_FREE(&copies->originals);
}

static int add_original(struct copy_search *copies, const struct tree *tree,
                        const struct credential *credential)
{
    struct original original = {.tree = tree};
    struct tree_path where = {credential->area, credential->path};
    bool is_there = path_lookup(tree, where, &original.file) == 0 && S_ISREG(original.file.mode);
    return is_there &&
                   (tree != copies->search.tree || map_get(&copies->search.found, original.file.id))
               ? ARRAY_PUSH(&copies->originals, original)
               : 0;
}

static int examine_copy(void *context, const struct difference *difference)
{
    struct copy_search *copies = context;
    struct search *search = &copies->search;
    const struct inode *file = difference->new;
    if (!file || !S_ISREG(file->mode) || map_get(&search->found, file->id))
        return 0;
    int same = 0;
    ARRAY_EACH (original, &copies->originals)
        if (!same && original->file.size == file->size)
            same = content_equal(original->tree, &original->file, search->tree, file);
    if (same <= 0)
        return same;
    AUTO_STRINGS struct strings paths = {0};
    TRY(list_paths(search->tree, file->id, &paths));
    return add_unpublished(search, file, &paths, CREDENTIAL_FILE, NULL);
}

int credentials_find_copies(const struct tree *before, const struct credentials *originals,
                            const struct tree *after, struct credentials *out)
{
    AUTO(copy_search_release)
    struct copy_search copies = {.search = {after, .tracked.tree = after, .out = out}};
    TRY(note_known(&copies.search));
    ARRAY_EACH (each, originals)
        if (each->whole)
            TRY(add_original(&copies, before, each) ?: add_original(&copies, after, each));
    return copies.originals.count
               ? diff_all_areas(before, after, DIFF_CONTENT, examine_copy, &copies)
               : 0;
}

static int has_tokens(const struct tree *tree, char *path, struct credential *out)
{
    AUTO_BUF struct buf content = {0};
    enum credential_kind kind = credential_kind_of(path);
    struct inode file;
    TRY(content_find(tree, path, &file));
    *out = (struct credential){AREA_PROJECT, path, .settings = kind == CREDENTIAL_SETTINGS};
    return (out->settings || kind == CREDENTIAL_URLS) && S_ISREG(file.mode) &&
                   file.size <= SETTINGS_LIMIT
               ? confirm(tree, &file, path, &kind, &content)
               : 0;
}

int credential_find_lacking(const struct tree *pulled, const struct tree *own, char *path,
                            struct credential *out)
{
    struct inode ours, theirs;
    TRY(content_find(own, path, &ours));
    TRY(content_find(pulled, path, &theirs));
    *out = (struct credential){AREA_PROJECT, path, .whole = true};
    if (!is_content(&ours) || !is_present(&theirs))
        return is_content(&ours);
    if (TRY(has_tokens(pulled, path, out)))
        return 0;
    return has_tokens(own, path, out);
}

int credential_list_values(const struct tree *tree, const struct credential *credential,
                           struct strings *values)
{
    AUTO_BUF struct buf content = {0};
    struct inode file;
    TRY(path_lookup(tree, (struct tree_path){credential->area, credential->path}, &file));
    return file.size > KEY_FILE_LIMIT
               ? 0
               : content_read(tree, &file, &content) ?: tokens_list(&content, values);
}

static int put_back_times(struct tree *tree, const struct inode *was)
{
    struct inode now;
    TRY(inode_get(tree, was->id, &now));
    now.mtime = was->mtime;
    now.ctime = was->ctime;
    return inode_put(tree, &now);
}

static int remove_file(struct tree *tree, struct tree_path where)
{
    AUTO_BUF struct buf parent = {0};
    const char *name;
    struct inode directory;
    TRY(path_split(where.path, &parent, &name));
    TRY(path_lookup(tree, (struct tree_path){where.area, buf_text(&parent)}, &directory));
    TRY(name_remove(tree, (struct place){directory.id, name}, false, NULL));
    return put_back_times(tree, &directory);
}

int credential_withhold(struct tree *tree, const struct credential *credential)
{
    AUTO_BUF struct buf content = {0}, rest = {0};
    struct tree_path where = {credential->area, credential->path};
    struct inode file;
    TRY(path_lookup(tree, where, &file));
    if (credential->whole)
        return remove_file(tree, where);
    TRY(read_redacted(tree, &file, credential->settings, &content, &rest));
    TRY(file_truncate(tree, file.id, 0));
    return file_write(tree, file.id, 0, buf_text(&rest), rest.length)
               ?: put_back_times(tree, &file);
}
