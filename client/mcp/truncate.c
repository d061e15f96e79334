#include "client/mcp/truncate.h"

#include "fs/base/bytes.h"
#include "fs/base/phrase.h"
#include "fs/base/utf8.h"

#include <inttypes.h>

/* Replaces invalid UTF-8 with U+FFFD, so that the text needs no _base64 field. */
static int add_text(json_t *result, struct buf *out, const char *bytes, size_t length)
{
    TRY(utf8_add_lossy(bytes, length, out));
    return utf8_is_valid(bytes, length) ? 0 : json_put(result, "not_utf8", json_true());
}

static int put_text(json_t *result, const char *key, const struct buf *text)
{
    return json_put(result, key, json_stringn_nocheck(buf_text(text), text->length));
}

int truncate_ends(json_t *result, const char *key, const struct excerpt *text, const char *again)
{
    struct cut cut = excerpt_both_ends(text);
    AUTO_BUF struct buf shown = {0};
    TRY(add_text(result, &shown, text->head.data, cut.head));
    if (cut.omitted) {
        TRY(buf_printf(&shown, "\n[%" PRIu64 " bytes left out: call %s offset=%" PRIu64 "]\n",
                       cut.omitted, again, text->start + cut.head));
        TRY(add_text(result, &shown, text->tail.data + text->tail.length - cut.tail, cut.tail));
        TRY(json_put(result, "truncated", json_true()));
    }
    return put_text(result, key, &shown);
}

int truncate_tail(json_t *result, const char *key, const struct excerpt *text)
{
    size_t length = excerpt_tail(text);
    AUTO_BUF struct buf shown = {0};
    TRY(length < text->size ? buf_printf(&shown, "[...]") : 0);
    TRY(add_text(result, &shown, buf_text(&text->tail) + text->tail.length - length, length));
    return put_text(result, key, &shown);
}

int truncate_page(json_t *result, const char *key, const struct excerpt *text, uint64_t lines)
{
    struct cut cut = excerpt_page(text, lines);
    AUTO_BUF struct buf shown = {0};
    TRY(add_text(result, &shown, text->head.data, cut.head) ?: put_text(result, key, &shown));
    uint64_t next = text->start + cut.head;
    return cut.omitted ? json_put(result, "next_offset", json_integer((json_int_t)next)) : 0;
}

int truncate_output(json_t *run, size_t budget)
{
    static const char *const streams[] = {"stdout", "stderr"};
    size_t lengths[] = {json_string_length(json_object_get(run, streams[0])),
                        json_string_length(json_object_get(run, streams[1]))};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        AUTO_EXCERPT struct excerpt text = {.limit = budget - min_u64(lengths[!i], budget / 2)};
        TRY(excerpt_add(&text, json_text(run, streams[i]) ?: "", lengths[i]));
        struct phrase again =
            phrase("output with run=%s stream=%s", json_text(run, "run") ?: "", streams[i]);
        TRY(truncate_ends(run, streams[i], &text, again.text));
    }
    return 0;
}

/* Returns the index of the first item that is still to come, or 0. */
static json_int_t keep_items(json_t *result, const char *key, size_t first, size_t budget)
{
    const json_t *all = json_object_get(result, key);
    AUTO_JSON json_t *kept = json_array();
    AUTO_BUF struct buf text = {0};
    size_t at = first, count = json_array_size(all);
    for (; at < count; at++) {
        TRY(json_encode(json_array_get(all, at), &text));
        if (text.length > budget && at > first)
            break;
        TRY(json_push(kept, json_incref(json_array_get(all, at))));
    }
    if (at < count)
        TRY(json_put(result, phrase("%s_omitted", key).text,
                     json_integer((json_int_t)(count - at))));
    TRY(all ? json_put(result, key, STEAL(kept)) : 0);
    return at < count ? (json_int_t)at : 0;
}

int truncate_list(json_t *result, const char *key, size_t budget)
{
    TRY(keep_items(result, key, 0, budget));
    return 0;
}

int truncate_list_page(struct tool_call *call, const char *key)
{
    json_int_t next = keep_items(call->answer, key, (size_t)json_number(call->arguments, "offset"),
                                 call->settings->budget);
    return next > 0 ? json_put(call->answer, "next_offset", json_integer(next)) : (int)next;
}
