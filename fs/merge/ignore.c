/* Rules are read for the directories that are asked about, and an index only once a rule fits. */
#include "fs/merge/ignore.h"

#include "fs/base/glob.h"
#include "fs/base/utf8.h"
#include "fs/merge/diff.h"
#include "fs/merge/repository.h"

#include <xxhash.h>

struct directory {
    struct table_link link; /* by the hash of its path */
    struct directory *parent;
    struct directory *top; /* of its repository, or of the project */
    struct strings rules;  /* a later one wins */
    bool named;            /* by a rule, or below one that is */
    bool is_repository;
    bool indexed;
    struct strings tracked; /* sorted, in a top, once it is indexed */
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
    table_clear(&ignore->former_directories, free_directory);
}

void outer_rules_release(struct outer_rules *outer)
{
    strings_free(&outer->global);
    buf_free(&outer->repository);
    buf_free(&outer->prefix);
    strings_free(&outer->above);
}

/* One tree's rules. */
struct rule_set {
    const struct tree *tree;
    const struct outer_rules *outer;
    struct table *directories;
};

static const char *below(const struct directory *directory, const char *path)
{
    return path + directory->length + (directory->length > 0);
}

/* glob_matches() forgives these in what users type. To git they match nothing. */
static bool can_match(const char *rule)
{
    return !starts_with(rule, "./") && !strstr(rule, "//");
}

int ignore_parse(struct buf *text, struct strings *rules)
{
    char *rest = text->data;
    if (rest)
        rest += utf8_mark_length(rest);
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

static int read_rules(const struct tree *tree, const char *where, const char *name,
                      struct strings *rules)
{
    AUTO_BUF struct buf text = {0};
    TRY(content_read_at(tree, where, name, &text));
    return ignore_parse(&text, rules);
}

/* The last of some rules that matches, which decides; or NULL. */
static const char *find_match(const struct strings *rules, const char *path, bool directory)
{
    for (size_t i = strings_count(rules); i-- > 0;) {
        const char *rule = strings_array(rules)[i];
        if (glob_matches(rule + (*rule == '!'), path, directory))
            return rule;
    }
    return NULL;
}

bool ignore_rules_name(const struct strings *rules, const char *path, bool directory)
{
    const char *rule = find_match(rules, path, directory);
    return rule && *rule != '!';
}

static bool is_in_outer_repository(const struct outer_rules *outer, const struct directory *top)
{
    return outer && outer->repository.length && !top->is_repository;
}

static int is_named_outside(const struct outer_rules *outer, const struct directory *top,
                            const char *path, bool directory)
{
    AUTO_BUF struct buf whole = {0};
    const char *rule = NULL;
    path = below(top, path);
    if (is_in_outer_repository(outer, top)) {
        TRY(buf_printf(&whole, "%s%s", buf_text(&outer->prefix), path));
        path = whole.data;
        rule = find_match(&outer->above, path, directory);
    }
    return rule ? *rule != '!' : ignore_rules_name(&outer->global, path, directory);
}

static int is_named(struct rule_set set, const struct directory *holder, const char *path,
                    bool directory)
{
    for (const struct directory *at = holder; !holder->named; at = at->parent) {
        const char *rule = find_match(&at->rules, below(at, path), directory);
        if (rule)
            return *rule != '!';
        if (at == at->top)
            return set.outer ? is_named_outside(set.outer, at, path, directory) : 0;
    }
    return 1;
}

/* The rules of an outer repository stop at an inner one, unless they name all of it. */
static int fill_directory(struct rule_set set, struct directory *directory)
{
    const struct directory *parent = directory->parent;
    directory->top = parent ? parent->top : directory;
    directory->named = parent && TRY(is_named(set, parent, directory->path, true));
    if (directory->named)
        return 0;
    AUTO_BUF struct buf repository = {0};
    directory->is_repository = TRY(repository_find(set.tree, directory->path, &repository));
    if (directory->is_repository) {
        directory->top = directory;
        TRY(read_rules(set.tree, repository.data, "info/exclude", &directory->rules));
    }
    return read_rules(set.tree, directory->path, ".gitignore", &directory->rules);
}

/* Finds the directory that holds the first `length` bytes of a path. */
static int find_holder(struct rule_set set, const char *path, size_t length, struct directory **out)
{
    const char *slash = memrchr(path, '/', length);
    length = slash ? (size_t)(slash - path) : 0;
    uint64_t hash = XXH3_64bits(path, length);
    TABLE_MATCHES (link, set.directories, hash) {
        *out = (struct directory *)link;
        if ((*out)->length == length && memcmp((*out)->path, path, length) == 0)
            return 0;
    }
    struct directory *parent = NULL;
    if (length)
        TRY(find_holder(set, path, length, &parent));
    struct directory *directory = calloc(1, sizeof(*directory) + length + 1);
    if (!directory)
        return -ENOMEM;
    directory->parent = parent;
    directory->length = length;
    memcpy(directory->path, path, length);
    table_insert(set.directories, &directory->link, hash);
    *out = directory;
    return fill_directory(set, directory);
}

struct tracked_below {
    const char *prefix;
    struct strings *paths;
};

static int add_tracked(void *context, const struct index_entry *entry)
{
    const struct tracked_below *tracked = context;
    size_t length = strlen(tracked->prefix);
    return starts_with(entry->path, tracked->prefix)
               ? strings_add(tracked->paths, entry->path + length)
               : 0;
}

/* Returns 1 if a tree has the very index that an earlier one has, which is the common case. */
static int repeats_index(const struct tree *const *trees, size_t at, const char *repository)
{
    AUTO_BUF struct buf path = {0};
    struct inode own, other;
    TRY(buf_printf(&path, "%s/index", repository));
    TRY(content_find(trees[at], path.data, &own));
    int same = 0;
    for (size_t i = 0; i < at && !same; i++)
        if (trees[i])
            same = content_find(trees[i], path.data, &other)
                       ?: content_equal(trees[i], &other, trees[at], &own);
    return same;
}

static int read_indexes(const struct ignore *ignore, struct directory *top)
{
    const struct tree *trees[] = {ignore->rules, ignore->former, ignore->sides[0],
                                  ignore->sides[1]};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        AUTO_BUF struct buf repository = {0};
        if (trees[i] && TRY(repository_find(trees[i], top->path, &repository)) &&
            !TRY(repeats_index(trees, i, repository.data)))
            TRY(repository_each_indexed(trees[i], repository.data, add_tracked,
                                        &(struct tracked_below){"", &top->tracked}));
    }
    const struct outer_rules *outer = ignore->outer;
    if (is_in_outer_repository(outer, top))
        TRY(repository_each_indexed(
            NULL, outer->repository.data, add_tracked,
            &(struct tracked_below){buf_text(&outer->prefix), &top->tracked}));
    strings_sort(&top->tracked);
    top->indexed = true;
    return 0;
}

static int is_indexed(const struct ignore *ignore, struct directory *top, const char *path,
                      bool directory)
{
    AUTO_BUF struct buf wanted = {0};
    TRY(top->indexed ? 0 : read_indexes(ignore, top));
    TRY(buf_printf(&wanted, "%s%s", below(top, path), directory ? "/" : ""));
    const char *next = strings_first_from(&top->tracked, wanted.data);
    return strncmp(next, wanted.data, wanted.length + !directory) == 0;
}

static int test_by(const struct ignore *ignore, struct rule_set set, const char *path,
                   bool directory)
{
    struct directory *holder;
    TRY(find_holder(set, path, strlen(path), &holder));
    return TRY(is_named(set, holder, path, directory)) &&
           !TRY(is_indexed(ignore, holder->top, path, directory));
}

static struct rule_set present_rules(struct ignore *ignore)
{
    return (struct rule_set){ignore->rules, ignore->outer, &ignore->directories};
}

int ignore_is_tracked(struct ignore *ignore, const char *path)
{
    struct directory *holder;
    TRY(find_holder(present_rules(ignore), path, strlen(path), &holder));
    return is_indexed(ignore, holder->top, path, false) ?: !holder->top->tracked.count;
}

/* A deleted file may have gone together with the rule that named it, as a .venv's files do. */
int ignore_test(struct ignore *ignore, const char *path, bool directory)
{
    if (!ignore->rules || !*path)
        return 0;
    int ignored = test_by(ignore, present_rules(ignore), path, directory);
    if (ignored || !ignore->former)
        return ignored;
    struct inode now;
    TRY(content_find(ignore->rules, path, &now));
    if (is_present(&now) && S_ISDIR(now.mode) == directory)
        return 0;
    return test_by(ignore,
                   (struct rule_set){ignore->former, ignore->outer, &ignore->former_directories},
                   path, directory);
}

int ignore_test_contents(struct ignore *ignore, const char *directory)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/any-name-at-all", directory));
    return *directory ? ignore_test(ignore, path.data, false) : 0;
}

struct totals {
    struct ignore *ignore;
    bool has_ignored;
};

/* Such files are there only so that git keeps the directory. */
static bool is_placeholder(const char *path)
{
    return ends_with(path, "/.gitignore") || ends_with(path, "/.gitkeep") ||
           ends_with(path, "/.keep");
}

static int stop_at_staged(void *context, const struct difference *difference)
{
    struct totals *totals = context;
    const char *path = difference->where.path;
    bool directory = S_ISDIR(difference->new->mode);
    if (!TRY(ignore_test(totals->ignore, path, directory)))
        return !directory && !is_placeholder(path);
    totals->has_ignored = true;
    return DIFF_PRUNE;
}

int ignore_covers(struct ignore *ignore, const char *path)
{
    if (!ignore->rules || !*path)
        return 0;
    struct inode inode;
    TRY(content_find(ignore->rules, path, &inode));
    if (!is_present(&inode) && ignore->former)
        TRY(content_find(ignore->former, path, &inode));
    if (is_present(&inode) && !S_ISDIR(inode.mode))
        return ignore_test(ignore, path, false);
    if (TRY(ignore_test(ignore, path, true) ?: ignore_test_contents(ignore, path)))
        return 1;
    AUTO_TREE struct tree empty;
    struct totals totals = {ignore, false};
    tree_open(ignore->rules->pool, NULL, &empty);
    bool has_staged = TRY(diff_trees(&empty, ignore->rules, (struct tree_path){AREA_PROJECT, path},
                                     DIFF_CONTENT, stop_at_staged, &totals));
    return !has_staged && totals.has_ignored;
}
