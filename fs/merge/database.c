#include "fs/merge/database.h"

#include "fs/tree/file.h"

#define SQLITE_MAGIC "SQLite format 3"

enum {
    SMALLEST_PAGE = 512
};

const char *const sqlite_endings[SQLITE_PARTS] = {"", "-wal", "-journal", "-shm"};

enum sqlite_part sqlite_part_of(const char *path)
{
    const char *dash = strrchr(path, '-');
    for (enum sqlite_part part = SQLITE_WAL; dash && part < SQLITE_PARTS; part++)
        if (strcmp(dash, sqlite_endings[part]) == 0)
            return part;
    return SQLITE_MAIN;
}

int sqlite_find_part(const struct tree *tree, const char *main_path, enum sqlite_part part,
                     struct inode *out)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s%s", main_path, sqlite_endings[part]));
    int r = content_find(tree, buf_text(&path), out);
    if (r < 0 || !is_content(out))
        *out = no_file;
    return r == -EINVAL || r == -ENAMETOOLONG ? 0 : r; /* no file can have the name */
}

static int is_sqlite(const struct tree *tree, const char *path)
{
    struct inode inode;
    char start[sizeof(SQLITE_MAGIC)];
    if (!tree)
        return 0;
    TRY(sqlite_find_part(tree, path, SQLITE_MAIN, &inode));
    if (!S_ISREG(inode.mode) || !inode.size || inode.size % SMALLEST_PAGE)
        return 0;
    TRY(file_read(tree, inode.id, 0, start, sizeof(start)));
    return memcmp(start, SQLITE_MAGIC, sizeof(start)) == 0;
}

static int has_companion(const struct tree *tree, const char *main_path)
{
    struct inode inode = no_file;
    for (enum sqlite_part part = SQLITE_WAL; tree && part < SQLITE_PARTS && !is_present(&inode);
         part++)
        TRY(sqlite_find_part(tree, main_path, part, &inode));
    return is_present(&inode);
}

static int on_any_side(const struct database_sides *sides,
                       int (*test)(const struct tree *, const char *), const char *path)
{
    return test(sides->base, path) ?: test(sides->ours, path) ?: test(sides->theirs, path);
}

int sqlite_find(const struct database_sides *sides, const char *path, struct buf *out)
{
    TRY(buf_add(out, path, strlen(path) - strlen(sqlite_endings[sqlite_part_of(path)])));
    int r = on_any_side(sides, is_sqlite, buf_text(out));
    return r > 0 ? on_any_side(sides, has_companion, buf_text(out)) : r;
}

int database_find(const struct database_sides *sides, struct tree_path where, struct buf *out)
{
    return where.area == AREA_PROJECT ? sqlite_find(sides, where.path, out) : 0;
}

int database_leader(const struct database_sides *sides, const char *path, struct buf *out)
{
    return sqlite_part_of(path) == SQLITE_MAIN ? 0 : sqlite_find(sides, path, out);
}

int database_graft(struct graft *graft, const struct tree *before, struct tree_path where)
{
    AUTO_BUF struct buf path = {0};
    int found = database_find(&(struct database_sides){.ours = before, .theirs = graft->source},
                              where, &path);
    size_t length = path.length;
    for (enum sqlite_part part = 0; found > 0 && part < SQLITE_PARTS; part++) {
        buf_resize(&path, length);
        TRY(buf_printf(&path, "%s", sqlite_endings[part]));
        int r = diff_trees(before, graft->source, (struct tree_path){where.area, path.data},
                           DIFF_CONTENT, graft_difference, graft);
        TRY(r == -ENAMETOOLONG ? 0 : r);
    }
    return found;
}

/* An empty log holds no data, nor does a journal that starts with a zero, nor ever the index. */
static int find_data(const struct tree *tree, const char *main_path, enum sqlite_part part,
                     struct inode *out)
{
    char first = 0;
    TRY(sqlite_find_part(tree, main_path, part, out));
    if (part == SQLITE_MAIN || !S_ISREG(out->mode))
        return 0;
    TRY(part == SQLITE_SHM ? 0 : file_read(tree, out->id, 0, &first, 1));
    if (!first)
        *out = no_file;
    return 0;
}

/* Gives 1 if we have a part as neither of the other sides has it. */
static int is_own(const struct database_sides *sides, const char *main_path, enum sqlite_part part)
{
    struct inode base, ours, theirs;
    TRY(find_data(sides->base, main_path, part, &base));
    TRY(find_data(sides->ours, main_path, part, &ours));
    TRY(find_data(sides->theirs, main_path, part, &theirs));
    int shared = content_equal(sides->ours, &ours, sides->base, &base)
                     ?: content_equal(sides->ours, &ours, sides->theirs, &theirs);
    return shared < 0 ? shared : !shared;
}

static int has_own_data(const struct database_sides *sides, const char *main_path)
{
    int r = 0;
    for (enum sqlite_part part = 0; part < SQLITE_PARTS && r == 0; part++)
        r = is_own(sides, main_path, part);
    return r;
}

int sqlite_differs(const struct tree *one, const struct tree *other, const char *main_path)
{
    return has_own_data(&(struct database_sides){other, one, other}, main_path);
}

int sqlite_is_open(struct database_watch watch, const struct tree *ours, const char *main_path)
{
    return watch.is_locked ? watch.is_locked(watch.context, ours, main_path) : 0;
}

/* Ours is judged file by file, since an apply that was cut off leaves some of each side's. */
int sqlite_weigh(const struct database_sides *sides, struct database_watch watch,
                 const char *main_path)
{
    int ours = has_own_data(sides, main_path) ?: sqlite_is_open(watch, sides->ours, main_path);
    if (ours <= 0)
        return ours < 0 ? ours : SQLITE_TAKE_THEIRS;
    int theirs = sqlite_differs(sides->theirs, sides->base, main_path);
    if (theirs > 0)
        theirs = sqlite_differs(sides->theirs, sides->ours, main_path);
    return theirs < 0 ? theirs : theirs ? SQLITE_CLASH : SQLITE_KEEP_OURS;
}

int data_directory_mark(const struct tree *tree, const char *path, struct buf *out)
{
    static const char *const marks[] = {"PG_VERSION", "ibdata1", "WiredTiger", "CURRENT"};
    struct inode directory, mark;
    TRY(content_find(tree, path, &directory));
    for (size_t i = 0; S_ISDIR(directory.mode) && i < COUNT_OF(marks); i++) {
        int r = entry_lookup(tree, directory.id, marks[i], &mark);
        if (r != -ENOENT)
            return r ?: buf_printf(out, "%s/%s", path, marks[i]) ?: 1;
    }
    return 0;
}
