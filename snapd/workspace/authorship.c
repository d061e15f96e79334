#include "snapd/workspace/authorship.h"

#include "fs/merge/diff.h"
#include "snapd/workspace/refs.h"

struct noting {
    struct authors *authors;
    writer_id writer;
    const struct tree *old, *new;
};

static int note_side(const struct noting *noting, const struct tree *tree, struct tree_path where,
                     file_id id)
{
    AUTO_BUF struct buf above = {0};
    const char *name;
    struct inode directory;
    struct entry entry;
    if (*where.path) {
        TRY(path_split(where.path, &above, &name));
        TRY(path_lookup(tree, (struct tree_path){where.area, buf_text(&above)}, &directory));
        TRY(entry_find(tree, directory.id, name, &entry));
    }
    const struct entry *named = *where.path ? &entry : NULL;
    authors_note(noting->authors, noting->writer,
                 tree == noting->old ? (struct write_effects){.changed = id, .removed = named}
                                     : (struct write_effects){.changed = id, .added = named});
    return 0;
}

static int note_difference(void *context, const struct difference *difference)
{
    const struct noting *noting = context;
    const struct inode *old = difference->old, *new = difference->new;
    TRY(old ? note_side(noting, noting->old, difference->where, old->id) : 0);
    return new ? note_side(noting, noting->new, difference->where, new->id) : 0;
}

int authorship_note_changes(struct authors *authors, writer_id writer, const struct tree *old,
                            const struct tree *new)
{
    return diff_all_areas(old, new, DIFF_LINKS_TOO, note_difference,
                          &(struct noting){authors, writer, old, new});
}

/* What was written since the snapshot is not the new run's; the others have marked it already. */
int authorship_begin(struct workspace *workspace, json_int_t run, struct id before)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct authors *authors = volume_authors(workspace->volume);
    AUTO(authors_release) struct authors newcomer = {0};
    AUTO_TREE struct tree old = {0};
    authors_init(&newcomer);
    TRY(snapshot_open(workspace->daemon, before, &old));
    TRY(authors_add(&newcomer, run, KEY_MARKS(run).text));
    LOCKED_TREE(tree, workspace->volume);
    TRY(authorship_note_changes(&newcomer, WRITER_NOBODY, &old, tree));
    authors->exposed = workspace->pinned;
    authors_adopt(authors, &newcomer);
    return 0;
}

static int read_part(struct store *store, json_int_t run, json_int_t part, struct buf *out)
{
    return store_lookup(store, catalog_key("%s%016llx", KEY_MARKS(run).text, part).text, out);
}

int authorship_load(struct store *store, json_int_t run, json_int_t parts, struct marks *out)
{
    for (json_int_t part = 0; part < parts; part++) {
        AUTO_BUF struct buf bytes = {0};
        TRY(read_part(store, run, part, &bytes) ?: marks_decode(out, &bytes));
    }
    return 0;
}

int authorship_count_parts(struct workspace *workspace, json_int_t run, json_int_t *out)
{
    struct author_status status;
    if (workspace->volume && authors_status(volume_authors(workspace->volume), run, &status) == 0) {
        *out = (json_int_t)status.parts;
        return 0;
    }
    for (*out = 0;; ++*out) {
        AUTO_BUF struct buf bytes = {0};
        if (!TRY(was_found(read_part(workspace->daemon->store, run, *out, &bytes))))
            return 0;
    }
}

struct sweep {
    struct store *store;
    struct buf batch;
};

static int sweep_part(void *context, const struct change *part)
{
    struct sweep *sweep = context;
    json_int_t run = (json_int_t)strtoull(part->key + strlen(KEY_ALL_MARKS.text), NULL, 16);
    TRY(catalog_has(sweep->store, KEY_RUN(run)) ?: batch_delete(&sweep->batch, part->key));
    return catalog_apply_if_large(sweep->store, &sweep->batch);
}

int authorship_sweep(struct store *store)
{
    struct sweep sweep = {.store = store};
    int r = store_scan(store, KEY_ALL_MARKS.text, sweep_part, &sweep)
                ?: store_apply(store, &sweep.batch);
    buf_free(&sweep.batch);
    return r;
}
