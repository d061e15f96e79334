/* The candidates of each exploration, side by side. */
#include "client/report/page.h"
#include "fs/base/phrase.h"

enum {
    OPEN_EXPLORATIONS = 3
};

const char *candidate_tone(const json_t *candidate)
{
    return text_is(candidate, "state", "passed")   ? "good"
           : text_is(candidate, "state", "failed") ? "bad"
                                                   : "plain";
}

static void write_facts(struct page *page, const json_t *candidate)
{
    const json_t *score = json_object_get(candidate, "score");
    html(page, "<span class=facts>");
    if (json_is_number(score))
        html(page, "score %s · ", phrase("%g", json_number_value(score)).text);
    html_duration(page, json_number(candidate, "wall_ms"));
    html(page, "</span>");
}

static void write_candidate(struct page *page, const json_t *exploration, const json_t *candidate)
{
    const char *name = json_text(candidate, "workspace"), *run = json_text(candidate, "run");
    bool won = text_is(exploration, "winner", name);
    html(page, "<article class='card%s'><div><header><h3>%s</h3><span class='badge %s'>%s</span>",
         won ? " winner" : "", name, won ? "won" : candidate_tone(candidate),
         won ? "winner" : json_text(candidate, "state"));
    write_facts(page, candidate);
    html(page, "</header><p><code>%s</code></p>",
         json_text(candidate, "try") ?: json_text(candidate, "patch"));
    if (json_text(candidate, "reason"))
        html(page, "<p class=reason>%s</p>", json_text(candidate, "reason"));
    html(page, "</div><div>");
    if (json_text(candidate, "snapshot"))
        write_diff(page, json_text(exploration, "snapshot"), json_text(candidate, "snapshot"));
    html(page, "</div><div>");
    if (run)
        write_output(page, run);
    html(page, "</div></article>\n");
}

static void write_exploration(struct page *page, const json_t *step, bool open)
{
    const json_t *exploration = json_object_get(step, "exploration"),
                 *candidates = json_object_get(exploration, "candidates");
    html(page,
         "<details class=exploration%s><summary><h2>Exploration of %s</h2><span>%s</span>"
         "<span>test <code>%s</code></span></summary><div class=cards>\n",
         open ? " open" : "", json_text(step, "workspace"), json_text(step, "message"),
         json_text(exploration, "test"));
    JSON_EACH (candidate, candidates)
        write_candidate(page, exploration, candidate);
    html(page, "</div>");
    json_int_t others = json_number(exploration, "count") - (json_int_t)json_array_size(candidates);
    if (others > 0)
        html(page, "<p class=note>%lld more were tried.</p>", others);
    html(page, "</details>\n");
}

json_int_t write_explorations(struct page *page, const struct report_data *data)
{
    json_int_t count = 0;
    for (size_t i = json_array_size(data->steps); i-- > 0;)
        if (text_is(json_array_get(data->steps, i), "kind", "explore"))
            write_exploration(page, json_array_get(data->steps, i), count++ < OPEN_EXPLORATIONS);
    return count;
}
