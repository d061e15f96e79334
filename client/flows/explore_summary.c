/* What the journal keeps of an exploration, whose forks are mostly gone when it ends. */
#include "client/flows/daemon_call.h"
#include "client/flows/excerpt.h"
#include "client/flows/exploration.h"
#include "fs/base/phrase.h"
#include "fs/base/utf8.h"

enum {
    CANDIDATES_KEPT = 64,
    TEXT_KEPT = 200,
};

static int shorten(json_t *object, const char *key)
{
    const char *text = json_text(object, key) ?: "";
    size_t length = utf8_prefix(text, TEXT_KEPT);
    return text[length] ? json_put(object, key, json_bytes(phrase("%.*s…", (int)length, text).text))
                        : 0;
}

static int add_candidates(const json_t *result, json_t *kept)
{
    JSON_EACH (row, json_object_get(result, "candidates")) {
        if (row_index >= CANDIDATES_KEPT && !text_is(result, "winner", json_text(row, "workspace")))
            continue;
        json_t *brief = FIELDS_OF(row, "workspace", "try", "patch", "state", "reason", "score",
                                  "wall_ms", "run", "snapshot", "insertions", "deletions");
        TRY(json_push(kept, brief));
        TRY(shorten(brief, "try") ?: shorten(brief, "patch") ?: shorten(brief, "reason"));
    }
    return 0;
}

static int write_summary(const struct exploration *exploration, const json_t *result,
                         struct buf *out)
{
    AUTO_JSON json_t *summary = FIELDS_OF(result, "snapshot", "winner");
    TRY(json_put(summary, "test", json_bytes(exploration->test)) ?: shorten(summary, "test"));
    TRY(json_put(summary, "count", json_integer((json_int_t)exploration->count)));
    TRY(json_put(summary, "candidates", json_array()));
    return add_candidates(result, json_object_get(summary, "candidates"))
               ?: json_encode(summary, out);
}

void explore_summary_save(const struct exploration *exploration, const json_t *result)
{
    const json_t *first = json_array_get(json_object_get(result, "candidates"), 0);
    const char *winner = json_text(result, "winner");
    AUTO_JSON json_t *log = NULL, *answer = NULL;
    AUTO_BUF struct buf summary = {0};
    if (write_summary(exploration, result, &summary) < 0)
        return;
    explore_request(
        exploration,
        json_pack("{s:s, s:s}", "verb", "log", "workspace", json_text(first, "workspace")), NULL,
        &log);
    const char *homes[] = {
        json_text(row_with(json_object_get(log, "entries"), "kind", "fork"), "from"), winner};
    for (size_t i = 0; i < COUNT_OF(homes); i++) {
        json_t *message = json_sprintf("%zu tried, %s %s", exploration->count, winner ?: "none",
                                       winner ? "won" : "passed");
        if (explore_request(exploration,
                            json_pack("{s:s, s:s?, s:o, s:s}", "verb", "explored", "workspace",
                                      homes[i], "message", message, "account", summary.data),
                            NULL, &answer) == 0)
            return;
    }
}
