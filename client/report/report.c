#include "client/report/report.h"

#include "client/flows/ref.h"
#include "client/report/page.h"
#include "config.h"
#include "fs/base/clock.h"

/* Returns the `workspace`, and a run's record or a workspace's `origin`. */
static int identify(const char *subject, const char *directory, json_t **answer)
{
    if (strchr(subject, '@'))
        return refuse(answer, -EINVAL, "name a workspace or a run", "%s is a snapshot", subject);
    if (ref_is_of_run(subject))
        return call_verb(answer, "show", "{s:s}", "run", subject);
    return call_verb(answer, "list", "{s:o, s:i, s:o}", "ref", json_bytes(subject), "depth", 0,
                     "directory", json_bytes(directory));
}

static void write_top(struct page *page, const char *title, const json_t *row)
{
    struct clock_text now = clock_text(clock_wall());
    html(page,
         "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
         "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
         "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
         "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
         "<meta name=generator content='snapfs " SNAPFS_VERSION "'>\n"
         "<title>%s · snapfs</title>\n",
         title);
    write_style(page);
    html(page,
         "<body><header class=top><h1>%s</h1><code>%s</code>"
         "<span class=facts>snapfs · %.*s %.*s · times are UTC</span></header>\n",
         title, json_text(row, "origin"), 10, now.text, 5, now.text + 11);
}

static void write_run(struct page *page, const json_t *run)
{
    html(page, "<section><h2>Run</h2><article class=card><header><h3>%s in %s</h3>",
         json_text(run, "run"), json_text(run, "workspace"));
    write_verdict(page, run);
    html(page, "<span class=facts>");
    html_duration(page, json_number(run, "wall_ms"));
    html(page, "</span></header><pre class=command>");
    html_command(page, json_object_get(run, "command"));
    html(page, "</pre>");
    write_output(page, json_text(run, "run"));
    if (json_text(run, "after"))
        write_diff(page, json_text(run, "before"), json_text(run, "after"));
    html(page, "</article></section>\n");
}

static void write_total(struct page *page, const char *workspace)
{
    html(page, "<details><summary><h2>All changes</h2><span>since %s began</span></summary>",
         workspace);
    AUTO_JSON json_t *base = json_sprintf("%s@base", workspace);
    write_diff(page, json_string_value(base), workspace);
    html(page, "</details>\n");
}

int report_make(const char *subject, const char *directory, struct buf *text, json_t **answer)
{
    TRY(identify(subject, directory, answer));
    AUTO_JSON json_t *found = STEAL(*answer);
    const char *workspace = json_text(found, "workspace"), *run = json_text(found, "run");
    AUTO(report_data_release) struct report_data data = {0};
    TRY(report_data_gather(workspace ?: "", &data, answer));
    struct page page = {.text = text};
    write_top(&page, run ?: workspace, row_with(data.workspaces, "name", workspace));
    if (run)
        write_run(&page, found);
    json_int_t explorations = write_explorations(&page, &data);
    write_tree(&page, &data, run);
    if (!run)
        write_total(&page, workspace);
    html(&page, "</body></html>\n");
    json_decref(*answer);
    *answer = page.failure ? page.problem
                           : json_pack("{s:s?, s:s?, s:I, s:I}", "workspace", workspace, "run", run,
                                       "steps", (json_int_t)json_array_size(data.steps),
                                       "explorations", explorations);
    return page.failure;
}
