/* Diffs and output, each requested as it is written. */
#include "client/flows/excerpt.h"
#include "client/report/page.h"

enum {
    TEXT_SHOWN = 64 * 1024, /* of a diff, or of a stream */
    PAGE_LIMIT = 64 * 1024 * 1024,
};

static bool has_room(struct page *page)
{
    if (page->text->length > PAGE_LIMIT)
        html(page, "<p class=note>Left out: the page is full.</p>");
    return page->text->length <= PAGE_LIMIT && !page->failure;
}

/* A lost daemon fails the report, which would otherwise be all gaps. */
static void explain(struct page *page, json_t *answer)
{
    if (!answer || failed_with(answer, "disconnected")) {
        page->failure = -ENOMEM;
        page->problem = json_incref(answer);
    }
    html(page, "<p class=note>Not shown: %s.</p>",
         json_text(json_object_get(answer, "error"), "message"));
}

/* "a/PATH b/PATH" becomes PATH. A rename, or a path that git would quote, stays as it is. */
static void write_file_heading(struct page *page, const char *names, size_t length)
{
    size_t half = length / 2;
    if (starts_with(names, "a/") && half > 2 && starts_with(names + half, " b/") &&
        strncmp(names + 2, names + half + 3, half - 2) == 0) {
        names += 2;
        length = half - 2;
    }
    html(page, "<div class=file>%.*s</div>", (int)length, names);
}

/* Returns the class of a line, or NULL for one that tells a reader nothing. */
static const char *classify(const char *line, bool in_hunks)
{
    if (in_hunks)
        return *line == '+' ? "added" : *line == '-' ? "deleted" : *line == ' ' ? "same" : "meta";
    return starts_with(line, "new ") || starts_with(line, "deleted ") ||
                   starts_with(line, "old ") || starts_with(line, "rename ") ||
                   starts_with(line, "GIT binary")
               ? "meta"
               : NULL;
}

static void write_patch(struct page *page, const char *text, size_t size)
{
    static const char heading[] = "diff --git ";
    bool in_hunks = false;
    html(page, "<div class=diff>");
    for (const char *line = text, *end = text + size, *next; line < end;
         line = next + (next < end)) {
        next = memchr(line, '\n', (size_t)(end - line)) ?: end;
        size_t length = (size_t)(next - line) - (next > line && next[-1] == '\r');
        bool is_heading = length > strlen(heading) && starts_with(line, heading);
        in_hunks = !is_heading && (in_hunks || starts_with(line, "@@"));
        const char *class = classify(line, in_hunks);
        if (is_heading)
            write_file_heading(page, line + strlen(heading), length - strlen(heading));
        else if (class)
            html(page, "<div class=%s>%.*s</div>", class, (int)length, line);
    }
    html(page, "</div>");
}

/* Ends the request once there is more than is shown. */
static int take_start(void *context, int fd, const char *bytes, size_t length)
{
    struct excerpt *patch = context;
    return excerpt_take(patch, fd, bytes, length) ?: patch->size > patch->limit ? -EFBIG : 0;
}

void write_diff(struct page *page, const char *old, const char *new)
{
    if (!has_room(page))
        return;
    AUTO_EXCERPT struct excerpt patch = {.limit = TEXT_SHOWN};
    AUTO_JSON json_t *answer = NULL;
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.take = take_start;
    streams.context = &patch;
    int r = call_daemon(json_pack("{s:s, s:s, s:s}", "verb", "diff", "ref", old, "other", new),
                        &streams, &answer);
    struct cut cut = excerpt_page(&patch, 0);
    if (r < 0 && !cut.omitted)
        explain(page, answer);
    else if (!patch.size)
        html(page, "<p class=note>No change, outside .git and ignored files.</p>");
    else
        write_patch(page, patch.head.data, cut.head);
    if (cut.omitted)
        html(page, "<p class=note>There is more: <code>snapfs diff %s %s</code></p>", old, new);
}

static void write_stream(struct page *page, const json_t *run, const char *key)
{
    const json_t *whole = json_object_get(run, key);
    AUTO_EXCERPT struct excerpt text = {.limit = TEXT_SHOWN};
    if (!json_string_length(whole) ||
        (page->failure =
             page->failure
                 ?: excerpt_add(&text, json_string_value(whole), json_string_length(whole))))
        return;
    struct cut cut = excerpt_both_ends(&text);
    html(page, "<h4>%s</h4><div class=output><pre>\n", key);
    html_output(page, text.head.data, cut.head);
    if (cut.omitted) {
        html(page, "<span class=gap>The middle is left out: snapfs logs %s</span>",
             json_text(run, "run"));
        html_output(page, text.tail.data + text.tail.length - cut.tail, cut.tail);
    }
    html(page, "</pre></div>");
}

static void write_switches(struct page *page, const json_t *run)
{
    const json_t *switches = json_object_get(json_object_get(run, "recording"), "switches");
    if (!json_array_size(switches))
        return;
    html(page,
         "<h4>the last points at which a thread was switched out</h4><div class=output><pre>\n");
    JSON_EACH (event, switches)
        html(page, "step %lld: thread %lld (%s): %s\n", json_number(event, "step"),
             json_number(event, "thread"), json_text(event, "program") ?: "",
             json_text(event, "event") ?: "");
    html(page, "</pre></div>");
}

void write_output(struct page *page, const char *run)
{
    AUTO_JSON json_t *answer = NULL;
    if (!has_room(page))
        return;
    if (call_verb(&answer, "show", "{s:o, s:b}", "run", json_bytes(run), "capture", true) < 0) {
        explain(page, answer);
        return;
    }
    write_stream(page, answer, "stdout");
    write_stream(page, answer, "stderr");
    write_switches(page, answer);
}

void write_verdict(struct page *page, const json_t *run)
{
    const char *reason = json_text(run, "reason") ?: "";
    const json_t *number = json_object_get(run, reason);
    bool passed = text_is(run, "reason", "exit") && json_integer_value(number) == 0;
    html(page, "<span class='badge %s'>%s",
         passed                              ? "good"
         : text_is(run, "reason", "running") ? "plain"
                                             : "bad",
         reason);
    if (json_is_integer(number))
        html(page, " %lld", json_integer_value(number));
    html(page, "</span>");
}
