/* Rules are read for the directories that are asked about, and an index only once a rule fits. */
#include "fs/merge/ignore.h"

#include "fs/base/glob.h"
#include "fs/merge/repository.h"

#include <xxhash.h>

struct directory {
    struct table_link link; /* by the hash of its path */
    struct directory *parent;
    struct directory *top; /* of its repository, or of the project */
    struct buf rules;      /* of strings; a later one wins */
    bool named;            /* by a rule, or below one that is */
    bool indexed;
    struct buf tracked; /* of sorted strings, in a top, once it is indexed */
    size_t length;
    char path[];
};

static void free_directory(void *link)
{
    struct directory *directory = link;
    strings_free(&directory->rules);
    strings_free(&directory->tracked);
    free(directory);
}

void ignore_release(struct ignore *ignore)
{
    table_clear(&ignore->directories, free_directory);
}

static const char *below(const struct directory *directory, const char *path)
{
    return path + directory->length + (directory->length > 0);
}

/* glob_matches() forgives these in what users type. To git they match nothing. */
static bool can_match(const char *rule)
{
    return strncmp(rule, "./", 2) != 0 && !strstr(rule, "//");
}

static int read_rules(const struct tree *tree, const char *where, const char *name,
                      struct buf *rules)
{
    AUTO_BUF struct buf text = {0};
    TRY(content_read_at(tree, where, name, &text));
    char *rest = text.data;
    if (rest && strncmp(rest, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        rest += strlen(UTF8_MARK);
    for (char *line; (line = strsep(&rest, "\n"));) {
        size_t length = strlen(line);
        length -= length && line[length - 1] == '\r';
        while (length && line[length - 1] == ' ' && (length == 1 || line[length - 2] != '\\'))
            length--;
        line[length] = '\0';
        if (length && *line != '#' && can_match(line + (*line == '!')))
            TRY(strings_add(rules, line));
    }
    return 0;
}

static bool is_named(const struct directory *holder, const char *path, bool directory)
{
    for (const struct directory *at = holder; !holder->named; at = at->parent) {
        for (size_t i = strings_count(&at->rules); i-- > 0;) {
            const char *rule = strings_array(&at->rules)[i];
            if (glob_matches(rule + (*rule == '!'), below(at, path), directory))
                return *rule != '!';
        }
        if (at == at->top)
            return false;
    }
    return true;
}

/* The rules of an outer repository stop at an inner one, unless they name all of it. */
static int fill_directory(const struct tree *tree, struct directory *directory)
{
    const struct directory *parent = directory->parent;
    directory->named = parent && is_named(parent, directory->path, true);
    AUTO_BUF struct buf repository = {0};
    int is_top = directory->named ? 0 : repository_find(tree, directory->path, &repository);
    TRY(is_top);
    directory->top = is_top || !parent ? directory : parent->top;
    if (is_top)
        TRY(read_rules(tree, repository.data, "info/exclude", &directory->rules));
    return directory->named ? 0
                            : read_rules(tree, directory->path, ".gitignore", &directory->rules);
}

/* Finds the directory that holds the first `length` bytes of a path. */
static int find_holder(struct ignore *ignore, const char *path, size_t length,
                       struct directory **out)
{
    const char *slash = memrchr(path, '/', length);
    length = slash ? (size_t)(slash - path) : 0;
    uint64_t hash = XXH3_64bits(path, length);
    TABLE_MATCHES (link, &ignore->directories, hash) {
        *out = (struct directory *)link;
        if ((*out)->length == length && memcmp((*out)->path, path, length) == 0)
            return 0;
    }
    struct directory *parent = NULL;
    if (length)
        TRY(find_holder(ignore, path, length, &parent));
    struct directory *directory = calloc(1, sizeof(*directory) + length + 1);
    if (!directory)
        return -ENOMEM;
    directory->parent = parent;
    directory->length = length;
    memcpy(directory->path, path, length);
    table_insert(&ignore->directories, &directory->link, hash);
    *out = directory;
    return fill_directory(ignore->rules, directory);
}

static int add_tracked(void *tracked, const struct index_entry *entry)
{
    return strings_add(tracked, entry->path);
}

/* Gives 1 if a side has the very index that the rules' tree has, which is the common case. */
static int has_same_index(const struct ignore *ignore, const struct tree *side,
                          const char *repository)
{
    AUTO_BUF struct buf path = {0};
    struct inode ours, theirs;
    TRY(buf_printf(&path, "%s/index", repository));
    TRY(content_find(ignore->rules, path.data, &ours));
    TRY(content_find(side, path.data, &theirs));
    return content_equal(ignore->rules, &ours, side, &theirs);
}

static int read_indexes(const struct ignore *ignore, struct directory *top)
{
    const struct tree *trees[] = {ignore->rules, ignore->sides[0], ignore->sides[1]};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        AUTO_BUF struct buf repository = {0};
        int found = trees[i] ? repository_find(trees[i], top->path, &repository) : 0;
        TRY(found);
        int known = found && i > 0 ? has_same_index(ignore, trees[i], repository.data) : 0;
        TRY(known);
        if (found && !known)
            TRY(repository_each_indexed(trees[i], repository.data, add_tracked, &top->tracked));
    }
    strings_sort(&top->tracked);
    top->indexed = true;
    return 0;
}

int ignore_test(struct ignore *ignore, const char *path, bool directory)
{
    if (!ignore->rules || !*path)
        return 0;
    struct directory *holder;
    TRY(find_holder(ignore, path, strlen(path), &holder));
    if (!is_named(holder, path, directory))
        return 0;
    if (!holder->top->indexed)
        TRY(read_indexes(ignore, holder->top));
    AUTO_BUF struct buf wanted = {0};
    TRY(buf_printf(&wanted, "%s%s", below(holder->top, path), directory ? "/" : ""));
    const char *next = strings_first_from(&holder->top->tracked, wanted.data);
    return strncmp(next, wanted.data, wanted.length + !directory) != 0;
}
