#include "fs/database/classify.h"

#include "fs/base/glob.h"

#include <sys/stat.h>
#include <xxhash.h>

enum {
    MAGIC_LIMIT = 16
};

/* What git, the filesystem or a merge may put into any directory. */
static const char *const never_members[] = {"/.git*", "/.keep", "/lost+found", "/~theirs*", NULL};

void database_release(struct database *database)
{
    buf_free(&database->path);
}

void database_memo_release(struct database_memo *memo)
{
    buf_free(&memo->clear);
}

static bool is_listed(const struct database_engine *engine, const char *const *list,
                      const char *rest)
{
    for (; list && *list; list++)
        if (engine->mark ? glob_matches_within(*list, rest, false) : strcmp(*list, rest) == 0)
            return true;
    return false;
}

enum database_role database_role(const struct database *database, const char *path)
{
    const struct database_engine *engine = database->engine;
    size_t length = database->path.length;
    if (strncmp(path, buf_text(&database->path), length) != 0)
        return DATABASE_OUTSIDER;
    const char *rest = path + length;
    if (engine->mark &&
        (!*rest || (length && *rest++ != '/') || is_listed(engine, never_members, rest)))
        return DATABASE_OUTSIDER;
    const char *const *members = engine->endings ?: engine->members;
    if (members && !is_listed(engine, members, rest))
        return DATABASE_OUTSIDER;
    if (is_listed(engine, engine->transient, rest))
        return DATABASE_TRANSIENT;
    if (is_listed(engine, engine->diagnostics, rest))
        return DATABASE_DIAGNOSTIC;
    return is_listed(engine, engine->logs, rest) ? DATABASE_LOG : DATABASE_DATA;
}

bool database_is_setting(const struct database *database, const char *member)
{
    size_t length = database->path.length;
    return is_listed(database->engine, database->engine->settings,
                     member + length + (member[length] == '/'));
}

int database_member_path(const struct database *database, const char *name, struct buf *out)
{
    buf_resize(out, 0);
    return buf_printf(out, "%s%s%s", buf_text(&database->path),
                      database->engine->mark && database->path.length ? "/" : "", name);
}

int database_leader_path(const struct database *database, struct buf *out)
{
    return database_member_path(database, database->engine->mark ?: "", out);
}

uint64_t database_key(const struct database *database, enum area area)
{
    return XXH3_64bits_withSeed(buf_text(&database->path), database->path.length,
                                area * 2 + !database->engine->mark)
               ?: 1;
}

static bool is_whole_pages(const struct database_engine *engine, uint64_t size)
{
    return size && size % engine->page == 0;
}

static int is_leader(struct database_source *source, const struct database_engine *engine,
                     const char *name)
{
    uint64_t size;
    char start[MAGIC_LIMIT];
    int type = TRY(source->look(source, name, &size));
    if (type != S_IFREG || (engine->page && !is_whole_pages(engine, size)))
        return 0;
    if (!engine->magic)
        return 1;
    ssize_t n = TRY(source->read(source, name, start, engine->magic_size));
    return (size_t)n == engine->magic_size && memcmp(start, engine->magic, (size_t)n) == 0;
}

static int has_companion(struct database_source *source, const struct database_engine *engine)
{
    uint64_t size;
    for (const char *const *name = engine->companions; name && *name; name++)
        if (TRY(source->look(source, *name, &size)))
            return 1;
    return !engine->companions;
}

static int identify(const struct database_engine *engine, const char *path, size_t length,
                    struct database *out)
{
    out->engine = engine;
    buf_resize(&out->path, 0);
    return buf_add(&out->path, path, length) ?: 1;
}

int database_of_directory(struct database_source *source, const char *path, struct database *out)
{
    for (const struct database_engine *engine = database_engines; engine->name; engine++)
        if (engine->mark && TRY(is_leader(source, engine, engine->mark)) &&
            TRY(has_companion(source, engine)))
            return identify(engine, path, strlen(path), out);
    return 0;
}

/* The length of a path without the ending that it has. */
static size_t stem_length(const struct database_engine *engine, const char *path)
{
    size_t length = strlen(path);
    for (const char *const *ending = engine->endings + 1; *ending; ending++)
        if (length > strlen(*ending) && ends_with(path, *ending))
            return length - strlen(*ending);
    return length;
}

bool database_may_include(const char *path, uint64_t size)
{
    for (const struct database_engine *engine = database_engines; engine->name; engine++)
        if (engine->endings && (path[stem_length(engine, path)] || is_whole_pages(engine, size)))
            return true;
    return false;
}

size_t database_stem_length(const char *path)
{
    size_t length = strlen(path);
    for (const struct database_engine *engine = database_engines; engine->name; engine++)
        if (engine->endings)
            length = min_u64(length, stem_length(engine, path));
    return length;
}

bool database_may_be_log(const char *path)
{
    for (const struct database_engine *engine = database_engines; engine->name; engine++)
        for (const char *const *log = engine->logs; log && *log; log++)
            if (engine->mark ? glob_matches(strrchr(*log, '/') + 1, path, false)
                             : strcmp(*log, path + stem_length(engine, path)) == 0)
                return true;
    return false;
}

int database_of_file(struct database_source *source, const char *path, struct database *out)
{
    const char *name = basename(path);
    for (const struct database_engine *engine = database_engines; engine->name; engine++) {
        if (!engine->endings)
            continue;
        size_t length = stem_length(engine, name);
        AUTO_FREE char *stem = strndup(name, length);
        if (TRY(stem ? is_leader(source, engine, stem) : -ENOMEM))
            return identify(engine, path, (size_t)(name - path) + length, out);
    }
    return 0;
}

typedef int database_test(struct database_source *source, const char *path, struct database *out);

/* The first `length` bytes of the path are the directory in which the test is made. */
static int in_any_source(const struct database_search *search, const char *path, size_t length,
                         database_test *test, struct database *out)
{
    AUTO_FREE char *directory = strndup(path, length);
    int found = directory ? 0 : -ENOMEM;
    for (struct database_source *const *source = search->sources; *source && !found; source++)
        if ((found = (*source)->enter(*source, directory)) > 0)
            found = test(*source, test == database_of_file ? path : directory, out);
    return found;
}

static bool is_clear(const struct database_memo *memo, struct tree_path where, size_t length)
{
    return memo && memo->area == where.area &&
           (length ? strncmp(buf_text(&memo->clear), where.path, length + 1) == 0
                   : memo->top_is_clear);
}

static int note_clear(struct database_memo *memo, struct tree_path where, size_t length)
{
    memo->area = where.area;
    memo->top_is_clear = true;
    buf_resize(&memo->clear, 0);
    return buf_add(&memo->clear, where.path, length + (length > 0));
}

int database_classify(const struct database_search *search, struct tree_path where,
                      struct database *out)
{
    const char *path = where.path;
    bool clear = true;
    size_t length = 0;
    if (!*path)
        return 0;
    for (const char *end = path; end; end = strchr(end + 1, '/')) {
        length = (size_t)(end - path);
        if (is_clear(search->memo, where, length))
            continue;
        int found = in_any_source(search, path, length, database_of_directory, out);
        if (found < 0 || (found && database_role(out, path) != DATABASE_OUTSIDER))
            return found;
        clear &= !found;
        if (clear && search->memo)
            TRY(note_clear(search->memo, where, length));
    }
    if (search->followers_only && !database_may_include(path, 0))
        return 0;
    return in_any_source(search, path, length, database_of_file, out);
}
