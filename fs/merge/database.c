#include "fs/merge/database.h"

#include "fs/tree/file.h"

#define SQLITE_MAGIC "SQLite format 3"

enum {
    SMALLEST_PAGE = 512
};

const char *const sqlite_endings[SQLITE_PARTS] = {"", "-wal", "-journal", "-shm"};

static int is_sqlite(const struct tree *tree, const char *path)
{
    struct inode inode;
    char start[sizeof(SQLITE_MAGIC)];
    TRY(content_find(tree, path, &inode));
    if (!S_ISREG(inode.mode) || !inode.size || inode.size % SMALLEST_PAGE)
        return 0;
    TRY(file_read(tree, inode.id, 0, start, sizeof(start)));
    return memcmp(start, SQLITE_MAGIC, sizeof(start)) == 0;
}

ssize_t sqlite_main_path(const struct tree *one, const struct tree *other, const char *path)
{
    const char *dash = strrchr(path, '-') ?: "";
    size_t length = strlen(path);
    for (enum sqlite_part part = SQLITE_WAL; part < SQLITE_PARTS; part++)
        length -= strcmp(dash, sqlite_endings[part]) == 0 ? strlen(dash) : 0;
    AUTO_FREE char *main_path = strndup(path, length);
    int found = main_path ? is_sqlite(one, main_path) ?: is_sqlite(other, main_path) : -ENOMEM;
    return found > 0 ? (ssize_t)length : found;
}

/* An empty log still says that a process has the database open. The index is made from the log. */
int sqlite_part_counts(const struct tree *tree, enum sqlite_part part, const struct inode *inode)
{
    char first = 0;
    if (part != SQLITE_JOURNAL)
        return part == SQLITE_MAIN || (part == SQLITE_WAL && is_present(inode));
    if (S_ISREG(inode->mode))
        TRY(file_read(tree, inode->id, 0, &first, 1));
    return first != 0;
}

int is_data_directory(const struct tree *tree, const char *path)
{
    static const char *const marks[] = {"PG_VERSION", "ibdata1", "WiredTiger", "CURRENT"};
    struct inode directory, mark;
    TRY(content_find(tree, path, &directory));
    for (size_t i = 0; S_ISDIR(directory.mode) && i < COUNT_OF(marks); i++) {
        int r = entry_lookup(tree, directory.id, marks[i], &mark);
        if (r != -ENOENT)
            return r ?: 1;
    }
    return 0;
}
