/*
 * The page has no script and loads nothing, and its policy forbids both. Markup comes only from the
 * format of html(), which is always a literal; whatever fills it in is escaped.
 */
#pragma once

#include "client/flows/daemon_call.h"

struct page {
    struct buf *text;
    int failure;     /* the first; what follows it is dropped */
    json_t *problem; /* an {"error"} object that explains it, or NULL */
};

/* html.c: %s is a text or NULL, %.*s one with its length, and %lld a number. */
void html(struct page *page, const char *format, ...) PRINTF_LIKE(2);
void html_command(struct page *page, const json_t *words);
void html_duration(struct page *page, json_int_t milliseconds);

/* What a program printed, without its colour codes. */
void html_output(struct page *page, const char *bytes, size_t length);

/* style.c */
void write_style(struct page *page);

/* data.c: a workspace with its ancestors and its forks. */
struct report_data {
    json_t *workspaces; /* rows of `ls` */
    json_t *steps;      /* entries of `log`, oldest first; and each "candidate" that is gone */
    json_int_t omitted; /* older steps */
};

int report_data_gather(const char *workspace, struct report_data *out, json_t **answer);
void report_data_release(struct report_data *data);

/* detail.c: these print a note for what has expired. */
void write_diff(struct page *page, const char *old, const char *new);
void write_output(struct page *page, const char *run);
void write_verdict(struct page *page, const json_t *run);

/* explorations.c: newest first. Returns how many there are. */
json_int_t write_explorations(struct page *page, const struct report_data *data);
const char *candidate_tone(const json_t *candidate);

/* fork_tree.c */
void write_tree(struct page *page, const struct report_data *data, const char *chosen_run);
