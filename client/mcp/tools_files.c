/* The tools on files. */
#include "client/mcp/tool.h"
#include "client/mcp/truncate.h"
#include "fs/base/bytes.h"
#include "fs/base/lock.h"
#include "fs/base/utf8.h"

enum {
    BINARY_PROBE = 8000, /* as for a diff */
    PATH_SHOWN = 1000,
};

/* Edits that are sent together must not overwrite each other. */
static struct mutex edit_lock;

static int read_text(struct tool_call *call)
{
    const json_t *arguments = call->arguments;
    json_int_t line = json_number(arguments, "line"), lines = json_number(arguments, "lines");
    AUTO_EXCERPT struct excerpt text = {.limit = call->settings->budget,
                                        .start = (uint64_t)json_number(arguments, "offset"),
                                        .skip_lines = line ? (uint64_t)line - 1 : 0};
    TRY(tool_gather(call, "cat", FIELDS_OF(arguments, "ref", "path"), &text));
    TRY(json_put(call->answer, "size", json_integer((json_int_t)text.size)));
    if (line || lines || json_object_get(arguments, "offset"))
        return truncate_page(call->answer, "content", &text, (uint64_t)lines);
    if (memchr(buf_text(&text.head), 0, min_u64(text.head.length, BINARY_PROBE)))
        return json_put(call->answer, "binary", json_true());
    return truncate_ends(call->answer, "content", &text, "read again with");
}

/* In a step of its own, so that undo takes back this change and no other. Needs the lock. */
static int store(struct tool_call *call, const char *bytes, size_t length)
{
    const char *path = argument(call, "path");
    json_t *fields = FIELDS_OF(call->arguments, "workspace", "path");
    json_put(fields, "message",
             json_sprintf("%s %.*s", call->tool->name, (int)utf8_prefix(path, PATH_SHOWN), path));
    return tool_feed(call, "put", fields, bytes, length);
}

static int write_text(struct tool_call *call)
{
    const json_t *content = json_object_get(call->arguments, "content");
    GUARD(&edit_lock);
    return store(call, json_string_value(content), json_string_length(content));
}

struct replacement {
    struct buf old, new, result;
    json_int_t count;
};

static void replacement_release(struct replacement *replacement)
{
    buf_free(&replacement->old);
    buf_free(&replacement->new);
    buf_free(&replacement->result);
}

static int spell(const json_t *text, bool crlf, struct buf *out)
{
    const char *bytes = json_string_value(text);
    buf_resize(out, 0);
    for (size_t i = 0; i < json_string_length(text); i++) {
        if (crlf && bytes[i] == '\n' && (i == 0 || bytes[i - 1] != '\r'))
            TRY(buf_add(out, "\r", 1));
        TRY(buf_add(out, bytes + i, 1));
    }
    return 0;
}

static int replace(const json_t *content, const json_t *arguments, bool crlf,
                   struct replacement *out)
{
    TRY(spell(json_object_get(arguments, "old_text"), crlf, &out->old));
    TRY(spell(json_object_get(arguments, "new_text"), crlf, &out->new));
    const char *at = json_string_value(content) ?: "", *end = at + json_string_length(content);
    buf_resize(&out->result, 0);
    for (const char *found;
         (found = memmem(at, (size_t)(end - at), buf_text(&out->old), out->old.length));
         at = found + out->old.length, out->count++) {
        TRY(buf_add(&out->result, at, (size_t)(found - at)));
        TRY(buf_add(&out->result, buf_text(&out->new), out->new.length));
    }
    return buf_add(&out->result, at, (size_t)(end - at));
}

/* Of the line in which `old` starts, as a file may mix endings; failing that, of the first line. */
static bool ends_in_crlf(const json_t *content, const json_t *old)
{
    const char *text = json_string_value(content) ?: "";
    size_t size = json_string_length(content);
    const char *found = memmem(text, size, json_string_value(old), json_string_length(old));
    const char *end = found ? memchr(found, '\n', size - (size_t)(found - text)) : NULL;
    end = end ?: memchr(text, '\n', size);
    return end && end > text && end[-1] == '\r';
}

static const char *hint_for_miss(const json_t *content)
{
    return utf8_is_valid(json_string_value(content) ?: "", json_string_length(content))
               ? "read it, and copy the text with its whitespace"
               : "it is not UTF-8: give text without U+FFFD, or change it with a command";
}

static int edit_text(struct tool_call *call)
{
    const char *path = argument(call, "path");
    if (!json_string_length(json_object_get(call->arguments, "old_text")))
        return refuse(&call->answer, -EINVAL, "write makes a new file", "\"old_text\" is empty");
    if (json_equal(json_object_get(call->arguments, "old_text"),
                   json_object_get(call->arguments, "new_text")))
        return refuse(&call->answer, -EINVAL, "nothing was changed",
                      "old_text and new_text are the same");
    GUARD(&edit_lock);
    if (tool_request(call, "cat",
                     json_pack("{s:s, s:s, s:b}", "ref", argument(call, "workspace"), "path", path,
                               "capture", true)) < 0)
        return failed_with(call->answer, "limit")
                   ? refuse(&call->answer, -EFBIG, "change it with a command",
                            "%s is too large for edit, which takes 4 MiB", path)
                   : -1;
    const json_t *content = json_object_get(call->answer, "content");
    AUTO(replacement_release) struct replacement change = {0};
    bool crlf = ends_in_crlf(content, json_object_get(call->arguments, "old_text"));
    TRY(replace(content, call->arguments, crlf, &change));
    TRY(change.count ? 0 : replace(content, call->arguments, !crlf, &change));
    if (!change.count)
        return refuse(&call->answer, -ENOENT, hint_for_miss(content), "old_text is not in %s",
                      path);
    if (change.count > 1 && !json_flag(call->arguments, "replace_all"))
        return refuse(&call->answer, -EINVAL, "give more of its context, or set replace_all",
                      "old_text is in %s %lld times", path, change.count);
    TRY(store(call, buf_text(&change.result), change.result.length));
    return json_put(call->answer, "replaced", json_integer(change.count));
}

/* With a path that the other tools take as it is. */
static int add_entry(json_t *entries, const char *prefix, const json_t *entry)
{
    AUTO_BUF struct buf path = {0};
    json_t *brief =
        FIELDS_OF(entry, "path", "kind", text_is(entry, "kind", "file") ? "size" : "target");
    TRY(json_push(entries, brief));
    TRY(buf_printf(&path, "%s%s", prefix ?: "", json_text(entry, "path") ?: ""));
    return json_put(brief, "path", json_bytes(path.data));
}

static int list_directory(struct tool_call *call)
{
    json_t *fields = FIELDS_OF(call->arguments, "ref", "path", "depth");
    json_put(fields, "skip_ignored", json_true());
    TRY(tool_request(call, "list", fields));
    AUTO_JSON json_t *entries = json_array();
    JSON_EACH (entry, json_object_get(call->answer, "entries"))
        TRY(add_entry(entries, json_text(call->answer, "prefix"), entry));
    TRY(tool_answer(call, json_pack("{s:O, s:b}", "entries", entries, "truncated",
                                    json_flag(call->answer, "truncated"))));
    return truncate_list_page(call, "entries");
}

static int search_text(struct tool_call *call)
{
    json_t *fields = json_copy(call->arguments);
    json_object_del(fields, "offset");
    TRY(tool_request(call, "search", fields));
    if (!json_array_size(json_object_get(call->answer, "too_large")))
        json_object_del(call->answer, "too_large");
    return truncate_list_page(call, "matches");
}

/* clang-format off */
#define PATH_PARAMETER \
    {"path", TAKES_TEXT, true, "Relative to the project root, or starting with home: or tmp:"}

const struct tool file_tools[] = {
    {"read",
     "Read a text file from a workspace or a snapshot. For a long file, returns only the start "
     "and the end; pass line or offset to read a page. If the result has not_utf8, invalid "
     "bytes are shown as U+FFFD. Change such a file with edit, because write would lose those "
     "bytes.",
     PARAMETERS(REF_PARAMETER("The workspace or snapshot"), PATH_PARAMETER,
                {"line", TAKES_COUNT, false, "The first line to return, counting from 1"},
                {"lines", TAKES_COUNT, false, "The maximum number of lines to return"},
                PAGE_PARAMETER),
     TOOL_READS, read_text},
    {"write", "Create or overwrite a file in a workspace. Creates any missing directories.",
     PARAMETERS(WORKSPACE_PARAMETER, PATH_PARAMETER,
                {"content", TAKES_BYTES, true, "The complete new contents of the file"}),
     0, write_text},
    {"edit", "Replace exact text in a file in a workspace. Preserves the file's line endings.",
     PARAMETERS(WORKSPACE_PARAMETER, PATH_PARAMETER,
                {"old_text", TAKES_BYTES, true,
                 "The text to replace. It must occur exactly once, unless replace_all is set"},
                {"new_text", TAKES_BYTES, true, "The replacement text"},
                {"replace_all", TAKES_FLAG, false, "Replace every occurrence"}),
     0, edit_text},
    {"list", "List a directory in a workspace or a snapshot.",
     PARAMETERS(REF_PARAMETER("The workspace or snapshot"),
                {"path", TAKES_TEXT, false, "The directory (default: the project root)"},
                {"depth", TAKES_COUNT, false,
                 "How many levels to list (default: 1). Does not descend into .git or ignored "
                 "directories"},
                PAGE_PARAMETER),
     TOOL_READS, list_directory},
    {"search",
     "Search a workspace or a snapshot for lines that match a regular expression. Skips .git, "
     "binary files and files that git ignores. If the result has truncated, more than 5000 "
     "lines matched, so narrow the search.",
     PARAMETERS(REF_PARAMETER("The workspace or snapshot"),
                {"pattern", TAKES_TEXT, true,
                 "A Perl-style regular expression, matched against each line"},
                {"path", TAKES_TEXT, false, "A directory or file (default: the project root)"},
                {"glob", TAKES_TEXT, false,
                 "Search only files that match, as in .gitignore: *.py or src/**/*.{js,ts}"},
                {"literal", TAKES_FLAG, false, "Treat the pattern as plain text"},
                {"ignore_case", TAKES_FLAG, false, "Ignore case"},
                {"all", TAKES_FLAG, false, "Include ignored files"}, PAGE_PARAMETER),
     TOOL_READS, search_text},
    {0},
};
/* clang-format on */
