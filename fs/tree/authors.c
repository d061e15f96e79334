#include "fs/tree/authors.h"

struct author {
    struct author *next;
    int64_t run;
    char *prefix;
    author_identifier *identify;
    void *context;
    writer_id writer; /* WRITER_NOBODY until it is known, and once its processes are gone */
    struct marks marks;
    struct author_status status;
    bool had_other_writers;
};

#define EACH_AUTHOR(author, authors) \
    for (struct author * (author) = (authors)->first; (author); (author) = (author)->next)

void authors_init(struct authors *authors)
{
    authors->lock = (struct mutex){.rank = LOCK_AUTHORS};
}

void authors_release(struct authors *authors)
{
    while (authors->first)
        authors_remove(authors, authors->first->run);
}

static struct author *find(const struct authors *authors, int64_t run)
{
    struct author *author = authors->first;
    while (author && author->run != run)
        author = author->next;
    return author;
}

int authors_add(struct authors *authors, int64_t run, const char *prefix)
{
    AUTO_FREE struct author *author = calloc(1, sizeof(*author));
    if (!author || !(author->prefix = strdup(prefix)))
        return -ENOMEM;
    GUARD(&authors->lock);
    author->run = run;
    author->next = authors->first;
    authors->first = STEAL(author);
    return 0;
}

void authors_adopt(struct authors *authors, struct authors *newcomer)
{
    GUARD(&authors->lock);
    struct author *author = atomic_exchange(&newcomer->first, NULL);
    author->next = authors->first;
    authors->first = author;
    authors->arrivals++;
}

void authors_remove(struct authors *authors, int64_t run)
{
    GUARD(&authors->lock);
    struct author *leaver = find(authors, run);
    if (!leaver)
        return;
    if (authors->first == leaver)
        authors->first = leaver->next;
    EACH_AUTHOR (author, authors)
        if (author->next == leaver)
            author->next = leaver->next;
    marks_release(&leaver->marks);
    free(leaver->prefix);
    free(leaver);
}

void authors_identify(struct authors *authors, int64_t run, author_identifier *identify,
                      void *context)
{
    GUARD(&authors->lock);
    struct author *author = find(authors, run);
    if (!author)
        return;
    author->identify = identify;
    author->context = context;
    author->status.ended = !identify;
    author->writer = WRITER_NOBODY;
}

int authors_list(struct authors *authors, struct run_numbers *out)
{
    GUARD(&authors->lock);
    EACH_AUTHOR (author, authors)
        TRY(ARRAY_PUSH(out, author->run));
    return 0;
}

int authors_status(struct authors *authors, int64_t run, struct author_status *out)
{
    GUARD(&authors->lock);
    const struct author *author = find(authors, run);
    *out = author ? author->status : (struct author_status){0};
    return author ? 0 : -ENOENT;
}

int authors_copy_marks(struct authors *authors, int64_t run, struct marks *out)
{
    GUARD(&authors->lock);
    const struct author *author = find(authors, run);
    AUTO_BUF struct buf bytes = {0};
    return author ? marks_encode(&author->marks, true, &bytes) ?: marks_decode(out, &bytes)
                  : -ENOENT;
}

void authors_set_wrote(struct authors *authors, int64_t run, bool wrote)
{
    GUARD(&authors->lock);
    struct author *author = find(authors, run);
    if (author)
        author->status.wrote = wrote;
}

void authors_store_always(struct authors *authors)
{
    GUARD(&authors->lock);
    EACH_AUTHOR (author, authors)
        author->had_other_writers = true;
}

static int store_part(struct author *author, struct store *store)
{
    AUTO_BUF struct buf bytes = {0}, key = {0}, batch = {0};
    TRY(marks_encode(&author->marks, false, &bytes));
    if (bytes.length == 0)
        return 0;
    TRY(buf_printf(&key, "%s%016llx", author->prefix, (unsigned long long)author->status.parts));
    TRY(batch_put(&batch, key.data, bytes.data, bytes.length) ?: store_apply(store, &batch));
    marks_stored(&author->marks);
    author->status.parts++;
    return 0;
}

int authors_store(struct authors *authors, struct store *store)
{
    GUARD(&authors->lock);
    EACH_AUTHOR (author, authors)
        TRY(author->had_other_writers ? store_part(author, store) : 0);
    return 0;
}

static writer_id writer_of(struct author *author)
{
    if (author->writer == WRITER_NOBODY && author->identify)
        author->writer = author->identify(author->context);
    return author->writer;
}

int authors_list_writers(struct authors *authors, struct writer_ids *out)
{
    GUARD(&authors->lock);
    EACH_AUTHOR (author, authors)
        TRY(writer_of(author) == WRITER_NOBODY ? 0 : ARRAY_PUSH(out, author->writer));
    return 0;
}

writer_id authors_sole_writer(struct authors *authors)
{
    GUARD(&authors->lock);
    struct author *only = authors->first;
    return only && !only->next && !authors->exposed ? writer_of(only) : WRITER_UNKNOWN;
}

static unsigned marks_for(struct author *author, writer_id writer)
{
    if (writer == WRITER_STEP)
        return MARK_STEP;
    if (writer == WRITER_NOBODY || writer_of(author) == WRITER_NOBODY)
        return MARK_OTHER;
    if (writer == WRITER_UNKNOWN)
        return MARK_OWN | MARK_OTHER;
    return writer == author->writer ? MARK_OWN : MARK_OTHER;
}

void authors_note(struct authors *authors, writer_id writer, struct write_effects effects)
{
    ASSERT(holds_rank(LOCK_VOLUME));
    if (!authors_any(authors))
        return;
    GUARD(&authors->lock);
    EACH_AUTHOR (author, authors) {
        struct marks *marks = &author->marks;
        unsigned by = marks_for(author, writer);
        author->status.wrote |= by & MARK_OWN;
        author->had_other_writers |= by != MARK_OWN;
        if (effects.changed)
            marks_add_file(marks, effects.changed, by);
        if (effects.removed)
            marks_add_removal(marks, effects.removed, by);
        if (effects.moved)
            marks_add_removal(marks, effects.moved, by);
        if (effects.moved && effects.added && effects.moved->id != effects.added->id)
            marks_carry_file(marks, effects.moved->id, effects.added->id);
        if (effects.added)
            marks_add_entry(marks, effects.added,
                            effects.moved ? marks_of_entry(marks, effects.moved) : by);
    }
}
