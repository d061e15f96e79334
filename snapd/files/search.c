#include "snapd/files/search.h"

#include "fs/base/glob.h"
#include "fs/base/utf8.h"
#include "fs/merge/content.h"
#include "fs/merge/diff.h"
#include "fs/merge/ignore.h"
#include "fs/text/text.h"
#include "snapd/workspace/refs.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    MATCHES_LIMIT = 5000,
    LINE_SHOWN = 300, /* bytes of a line, of which some come before the match */
    LEAD_SHOWN = 80,
    GLOBS_LIMIT = 256,
    FULL = 1,
};

struct search {
    const struct search_request *request;
    const struct tree *tree;
    const char *top;
    struct ignore ignore;
    struct strings globs;
    pcre2_code *code;
    pcre2_match_data *match;
    struct buf path, content; /* of the file in hand */
    json_t *matches, *too_large;
    struct error *error;
};

static void search_release(struct search *search)
{
    ignore_release(&search->ignore);
    strings_free(&search->globs);
    pcre2_match_data_free(search->match);
    pcre2_code_free(search->code);
    buf_free(&search->path);
    buf_free(&search->content);
    json_decref(search->matches);
    json_decref(search->too_large);
}

static struct phrase complaint(int code)
{
    struct phrase out;
    pcre2_get_error_message(code, (PCRE2_UCHAR *)out.text, sizeof(out.text));
    return out;
}

static int compile(struct search *search)
{
    const struct search_request *request = search->request;
    uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF |
                       (request->literal ? PCRE2_LITERAL : 0) |
                       (request->ignore_case ? PCRE2_CASELESS : 0);
    int code;
    size_t at;
    search->code = pcre2_compile((PCRE2_SPTR)request->pattern, PCRE2_ZERO_TERMINATED, options,
                                 &code, &at, NULL);
    if (!search->code)
        return FAIL_HINT(search->error, -EINVAL, "to find it as it is, set literal",
                         "the pattern is not a valid regular expression: %s, at byte %zu",
                         complaint(code).text, at);
    pcre2_jit_compile(search->code, PCRE2_JIT_COMPLETE);
    search->match = pcre2_match_data_create(1, NULL);
    return search->match ? 0 : -ENOMEM;
}

/* Moves a position back to the start of its character. */
static size_t whole_characters(const char *line, size_t at)
{
    while (at && (line[at] & 0xc0) == 0x80)
        at--;
    return at;
}

static int add_match(struct search *search, json_int_t number, const char *line, size_t length)
{
    if (json_array_size(search->matches) == MATCHES_LIMIT)
        return FULL;
    size_t at = *pcre2_get_ovector_pointer(search->match);
    size_t start =
        length > LINE_SHOWN && at > LEAD_SHOWN ? whole_characters(line, at - LEAD_SHOWN) : 0;
    size_t end = length - start > LINE_SHOWN ? whole_characters(line, start + LINE_SHOWN) : length;
    end = max_u64(start, end);
    AUTO_BUF struct buf text = {0};
    TRY(buf_printf(&text, "%s", start ? "[...]" : ""));
    TRY(utf8_add_lossy(line + start, end - start, &text));
    TRY(buf_printf(&text, "%s", end < length ? "[...]" : ""));
    return json_push(search->matches,
                     json_pack("{s:o, s:I, s:o}", "path", json_bytes(search->path.data), "line",
                               number, "text", json_stringn_nocheck(text.data, text.length)));
}

static int match_line(struct search *search, json_int_t number, const char *line, size_t length)
{
    int r = pcre2_match(search->code, (PCRE2_SPTR)line, length, 0, 0, search->match, NULL);
    if (r >= 0)
        return add_match(search, number, line, length);
    return r == PCRE2_ERROR_NOMATCH
               ? progress_add(search->request->progress, 0, length)
               : FAIL_HINT(search->error, -E2BIG, "simplify it, or leave that file out",
                           "the pattern is too costly for line %lld of %s: %s", number,
                           search->path.data, complaint(r).text);
}

static int match_lines(struct search *search)
{
    const char *at = buf_text(&search->content), *end = at + search->content.length;
    at += utf8_mark_length(at);
    int r = 0;
    for (json_int_t number = 1; at < end && r == 0; number++) {
        const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;
        r = match_line(search, number, at, (size_t)(stop - at) - (stop > at && stop[-1] == '\r'));
        at = stop + 1;
    }
    return r;
}

static int search_file(struct search *search, struct tree_path where, const struct inode *inode)
{
    AUTO_TEXT struct text text = text_of_file(search->tree, inode);
    if (text_is_binary(&text))
        return text.failure;
    buf_resize(&search->path, 0);
    buf_resize(&search->content, 0);
    TRY(buf_printf(&search->path, "%s%s", user_path_prefix(where.area), where.path));
    if (inode->size > TEXT_LIMIT)
        return json_push(search->too_large, json_bytes(search->path.data));
    TRY(progress_add(search->request->progress, 1, 0));
    return content_read(search->tree, inode, &search->content) ?: match_lines(search);
}

/* As a shell does, turns *.{c,h} into *.c and *.h. */
static int expand_braces(struct search *search, const char *glob, unsigned depth)
{
    const char *open = strrchr(glob, '{'), *close = open ? strchr(open, '}') : NULL;
    if (search->globs.count + depth > GLOBS_LIMIT)
        return FAIL(search->error, -E2BIG, "the glob has more than %d alternatives", GLOBS_LIMIT);
    if (!close || !memchr(open, ',', (size_t)(close - open)))
        return strings_add(&search->globs, glob);
    for (const char *at = open + 1; at <= close; at += strcspn(at, ",}") + 1) {
        AUTO_BUF struct buf one = {0};
        TRY(buf_printf(&one, "%.*s%.*s%s", (int)(open - glob), glob, (int)strcspn(at, ",}"), at,
                       close + 1));
        TRY(expand_braces(search, one.data, depth + 1));
    }
    return 0;
}

static bool is_chosen(const struct search *search, const char *path)
{
    ARRAY_EACH (glob, &search->globs)
        if (glob_matches_within(*glob, path, false))
            return true;
    return !search->globs.count;
}

static int visit(void *context, const struct difference *difference)
{
    struct search *search = context;
    const char *path = difference->where.path;
    mode_t mode = difference->new->mode;
    if (strcmp(path, search->top) != 0 && (glob_matches(".git", path, false) ||
                                           TRY(ignore_test(&search->ignore, path, S_ISDIR(mode)))))
        return DIFF_PRUNE;
    return S_ISREG(mode) && is_chosen(search, path)
               ? search_file(search, difference->where, difference->new)
               : 0;
}

/* Whoever names an ignored directory wants to see into it. */
static int heed_ignore_rules(struct search *search, struct tree_path where)
{
    if (search->request->all || where.area != AREA_PROJECT)
        return 0;
    search->ignore.rules = search->ignore.sides[0] = search->tree;
    if (*where.path && TRY(ignore_covers(&search->ignore, where.path)))
        search->ignore.rules = NULL;
    return 0;
}

int search_files(const struct caller *caller, const struct search_request *request, json_t **out)
{
    AUTO_REF struct opened_ref opened = {0};
    AUTO_BUF struct buf storage = {0}, top = {0};
    struct tree_path where;
    struct inode inode;
    TRY(ref_open(caller, request->ref, &opened));
    TRY(ref_find_path(&opened, request->path, FOLLOW_LAST, &storage, &where, caller->error));
    int r = path_follow(&opened.tree, where, &top);
    where.path = buf_text(&top);
    if (r < 0 || (r = path_lookup(&opened.tree, where, &inode)) < 0)
        return FAIL_ERRNO(caller->error, r, "cannot search %s in %s", request->path, request->ref);
    AUTO(search_release)
    struct search search = {request,
                            &opened.tree,
                            where.path,
                            .matches = json_array(),
                            .too_large = json_array(),
                            .error = caller->error};
    TRY(compile(&search) ?: heed_ignore_rules(&search, where));
    TRY(request->glob && *request->glob ? expand_braces(&search, request->glob, 0) : 0);
    STORED_TREE(empty, opened.tree.pool, NULL);
    r = TRY(diff_trees(&empty, &opened.tree, where, DIFF_CONTENT, visit, &search));
    *out = json_pack("{s:O, s:b, s:O}", "matches", search.matches, "truncated", r == FULL,
                     "too_large", search.too_large);
    return 0;
}
