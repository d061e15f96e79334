/*
 * The steps, oldest first, each beside a slice of the tree. A workspace holds a lane from its first
 * step to the last that names it. The lines are boxes, so they stretch when a step is opened.
 */
#include "client/report/page.h"

enum {
    LANES = 24, /* the last is shared by all that find no other */
    COLOURS = 6,
};

struct lane {
    const char *workspace; /* NULL while it is free */
    size_t last;           /* index of a step */
    json_int_t colour;
};

struct drawing {
    struct page *page;
    const json_t *steps;
    struct lane lanes[LANES];
    json_int_t opened, width;
};

/* The workspace that a fork or a merge came from. */
static bool takes_from(const json_t *step, const char *workspace)
{
    const char *from = json_text(step, "from") ?: "";
    size_t length = strcspn(from, "@");
    return length == strlen(workspace) && strncmp(from, workspace, length) == 0;
}

static size_t last_mention(const json_t *steps, size_t first)
{
    const char *workspace = json_text(json_array_get(steps, first), "workspace");
    size_t last = first;
    if (text_is(json_array_get(steps, first), "kind", "candidate"))
        return first;
    for (size_t i = first + 1; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        if (text_is(step, "workspace", workspace) || takes_from(step, workspace))
            last = i;
    }
    return last;
}

/* Sets `fresh` if the lane begins here. */
static json_int_t own_lane(struct drawing *drawing, size_t index, bool *fresh)
{
    const json_t *step = json_array_get(drawing->steps, index);
    json_int_t unused = LANES - 1;
    for (json_int_t i = LANES; i-- > 0;) {
        if (text_is(step, "workspace", drawing->lanes[i].workspace))
            return i;
        unused = drawing->lanes[i].workspace ? unused : i;
    }
    *fresh = true;
    drawing->lanes[unused] =
        (struct lane){json_text(step, "workspace"), last_mention(drawing->steps, index),
                      drawing->opened++ % COLOURS};
    drawing->width = unused < drawing->width ? drawing->width : unused + 1;
    return unused;
}

static void free_lanes(struct drawing *drawing, size_t index)
{
    for (size_t i = 0; i < LANES; i++)
        if (drawing->lanes[i].last == index)
            drawing->lanes[i].workspace = NULL;
}

static void draw_lines(const struct drawing *drawing, size_t index, json_int_t own, bool fresh)
{
    const json_t *step = json_array_get(drawing->steps, index);
    for (json_int_t i = 0; i < LANES; i++) {
        const struct lane *lane = &drawing->lanes[i];
        if (!lane->workspace)
            continue;
        bool gives = i != own && takes_from(step, lane->workspace);
        if (!gives || lane->last != index)
            html(drawing->page, "<i class='line c%lld%s%s' style='--x:%lld'></i>", lane->colour,
                 i == own && fresh ? " first" : "", lane->last == index ? " last" : "", i);
        if (gives)
            html(drawing->page, "<i class='%s c%lld' style='--x:%lld;--span:%lld'></i>",
                 i < own ? "rightward" : "leftward", drawing->lanes[fresh ? own : i].colour,
                 i < own ? i : own, i < own ? own - i : i - own);
    }
}

static void write_what(struct page *page, const json_t *step)
{
    const json_t *candidate = json_object_get(step, "candidate");
    html(page, "<span class=kind>%s</span><span class=what>",
         json_text(step, "run") ?: json_text(step, "kind"));
    if (json_text(step, "run")) {
        html(page, "<code>");
        html_command(page, json_object_get(step, "command"));
        html(page, "</code>");
    } else if (candidate) {
        html(page, "<code>%s</code>", json_text(candidate, "try") ?: json_text(candidate, "patch"));
    } else if (json_text(step, "from")) {
        html(page, "from %s", json_text(step, "from"));
    } else if (json_text(step, "undone")) {
        html(page, "took back %s", json_text(step, "undone"));
    } else {
        html(page, "%s", json_text(step, "message"));
    }
    html(page, "</span>");
    JSON_EACH (label, json_object_get(step, "labels"))
        if (text_is(step, "kind", "snapshot"))
            html(page, "<span class='badge label'>%s</span>", json_string_value(label));
}

static void write_outcome(struct page *page, const json_t *step)
{
    const json_t *candidate = json_object_get(step, "candidate");
    if (candidate)
        html(page, "<span class='badge %s'>%s</span>", candidate_tone(candidate),
             json_text(candidate, "state"));
    if (json_text(step, "run"))
        write_verdict(page, step);
    html(page, "<span class='facts tally'>");
    if (json_number(step, "changed"))
        html(page, "%lld changed · ", json_number(step, "changed"));
    if (candidate || json_text(step, "run"))
        html_duration(page, json_number(candidate ?: step, "wall_ms"));
    const char *time = json_text(step, "time");
    html(page, "</span><code class='facts id'>%.*s</code><time class=facts title='%s'>%.*s</time>",
         (int)strnlen(json_text(step, "snapshot") ?: "", 9), json_text(step, "snapshot"), time, 8,
         strchr(time, 'T') + 1);
}

static bool made_change(const json_t *step)
{
    return json_text(step, "previous") && !text_is(step, "snapshot", json_text(step, "previous"));
}

static void write_step(struct page *page, const json_t *step, json_int_t colour, bool chosen)
{
    bool opens = made_change(step) || json_text(step, "run");
    if (opens)
        html(page, "<details%s><summary class=head>", chosen ? " class=chosen" : "");
    else
        html(page, "<div class=head>");
    html(page, "<b class=c%lld>%s</b>", colour, json_text(step, "workspace"));
    write_what(page, step);
    write_outcome(page, step);
    if (!opens) {
        html(page, "</div>");
        return;
    }
    html(page, "</summary><div class=body>");
    if (json_text(step, "run")) {
        html(page, "<pre class=command>");
        html_command(page, json_object_get(step, "command"));
        html(page, "</pre>");
        write_output(page, json_text(step, "run"));
    }
    if (made_change(step))
        write_diff(page, json_text(step, "previous"), json_text(step, "snapshot"));
    html(page, "</div></details>");
}

static json_int_t width_of(const json_t *steps)
{
    struct drawing drawing = {.steps = steps};
    for (size_t i = 0; i < json_array_size(steps); i++) {
        own_lane(&drawing, i, &(bool){false});
        free_lanes(&drawing, i);
    }
    return drawing.width;
}

void write_tree(struct page *page, const struct report_data *data, const char *chosen_run)
{
    struct drawing drawing = {.page = page, .steps = data->steps};
    if (!json_array_size(data->steps))
        return;
    html(page, "<section><h2>History</h2>");
    if (data->omitted)
        html(page, "<p class=note>%lld older steps are left out: <code>snapfs log</code></p>",
             data->omitted);
    html(page, "<ol class=tree style='--lanes:%lld'>\n", width_of(data->steps));
    JSON_EACH (step, data->steps) {
        bool fresh = false;
        json_int_t own = own_lane(&drawing, step_index, &fresh), colour = drawing.lanes[own].colour;
        html(page, "<li>");
        draw_lines(&drawing, step_index, own, fresh);
        html(page, "<i class='dot c%lld%s' style='--x:%lld'></i>", colour,
             json_object_get(step, "candidate") ? " gone" : "", own);
        write_step(page, step, colour, text_is(step, "run", chosen_run));
        html(page, "</li>\n");
        free_lanes(&drawing, step_index);
    }
    html(page, "</ol></section>\n");
}
