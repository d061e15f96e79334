#include "fs/image/user.h"

#include "fs/image/rooted.h"
#include "fs/tree/file.h"
#include "fs/tree/image_ids.h"

#define TABLE_LIMIT (16 * MIB) /* what lies beyond is not looked at */

/* The columns of /etc/passwd. /etc/group begins with the same three. */
enum {
    NAME,
    ID = 2,
    GROUP,
    MEMBERS = GROUP,
    HOME = 5,
    COLUMNS
};

void image_user_release(struct image_user *image_user)
{
    buf_free(&image_user->name);
    buf_free(&image_user->home);
    ARRAY_FREE(&image_user->groups);
}

static bool parse_id(const char *text, uint32_t *out)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long long id = strtoull(text, NULL, 10);
    if (!digits || text[digits] || id >= UINT32_MAX)
        return false;
    *out = (uint32_t)id;
    return true;
}

/* A table that is missing is empty. */
static int read_table(const struct tree *tree, const char *path, struct buf *out)
{
    struct inode inode;
    int r = rooted_lookup(tree, path, &inode);
    if (r < 0 || !S_ISREG(inode.mode))
        return r == -ENOMEM || r == -EBADMSG ? r : 0;
    size_t size = min_u64(inode.size, TABLE_LIMIT);
    TRY(buf_reserve(out, size));
    TRY(file_read(tree, inode.id, 0, out->data, size));
    buf_resize(out, size);
    return 0;
}

static void split_row(char *line, char *row[COLUMNS])
{
    for (int i = 0; i < COLUMNS; i++)
        row[i] = strsep(&line, ":") ?: "";
}

/* Splits the first line that has this name or number. */
static bool find_row(struct buf *table, const char *wanted, char *row[COLUMNS], uint32_t *id)
{
    uint32_t number = 0, listed = 0;
    bool by_number = parse_id(wanted, &number);
    for (char *rest = table->data, *line; (line = strsep(&rest, "\r\n"));) {
        split_row(line, row);
        if (parse_id(row[ID], &listed) &&
            (by_number ? listed == number : strcmp(row[NAME], wanted) == 0)) {
            *id = listed;
            return true;
        }
    }
    return false;
}

static int find_user(const struct tree *tree, const char *user, struct image_user *out,
                     struct error *error)
{
    AUTO_BUF struct buf table = {0};
    char *row[COLUMNS];
    TRY(read_table(tree, "etc/passwd", &table));
    if (find_row(&table, *user ? user : "0", row, &out->uid)) {
        parse_id(row[GROUP], &out->gid);
        return buf_printf(&out->name, "%s", row[NAME])
                   ?: buf_printf(&out->home, "%s", *row[HOME] ? row[HOME] : "/");
    }
    if (*user && strcmp(user, "root") != 0 && !parse_id(user, &out->uid))
        return WITH_DETAIL(error, "user",
                           FAIL_HINT(error, -ENOENT, "name a user that it lists, or a uid",
                                     "the image's /etc/passwd has no user \"%.200s\"", user));
    return buf_printf(&out->name, "%s", out->uid ? "" : "root")
               ?: buf_printf(&out->home, "%s", out->uid ? "/" : "/root");
}

static int find_group(const struct tree *tree, const char *group, uint32_t *out,
                      struct error *error)
{
    AUTO_BUF struct buf table = {0};
    char *row[COLUMNS];
    if (parse_id(group, out))
        return 0;
    TRY(read_table(tree, "etc/group", &table));
    return find_row(&table, group, row, out)
               ? 0
               : WITH_DETAIL(error, "user",
                             FAIL_HINT(error, -ENOENT, "name a group that it lists, or a gid",
                                       "the image's /etc/group has no group \"%.200s\"", group));
}

static bool lists_member(char *members, const char *name)
{
    for (char *member; (member = strsep(&members, ","));)
        if (strcmp(member, name) == 0)
            return true;
    return false;
}

static int add_memberships(const struct tree *tree, struct image_user *user)
{
    AUTO_BUF struct buf table = {0};
    TRY(user->name.length ? read_table(tree, "etc/group", &table) : 0);
    for (char *rest = table.data, *line; (line = strsep(&rest, "\r\n"));) {
        char *row[COLUMNS];
        uint32_t id;
        split_row(line, row);
        if (parse_id(row[ID], &id) && id != user->gid &&
            lists_member(row[MEMBERS], user->name.data))
            TRY(ARRAY_PUSH(&user->groups, id));
    }
    return 0;
}

int image_user_find(const struct tree *tree, const char *user, struct image_user *out,
                    struct error *error)
{
    AUTO_FREE char *copy = strdup(user);
    char *group = copy;
    TRY(copy ? find_user(tree, strsep(&group, ":"), out, error) : -ENOMEM);
    bool names_group = group && *group;
    TRY(names_group ? find_group(tree, group, &out->gid, error) : 0);
    TRY(ARRAY_PUSH(&out->groups, out->gid));
    return names_group ? 0 : add_memberships(tree, out);
}

bool image_keeps_owners(const struct tree *tree)
{
    struct inode top;
    return inode_get(tree, area_root(AREA_ROOT), &top) == 0 &&
           is_image_id(top.uid, tree->pool->uid);
}
