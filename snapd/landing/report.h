/* The results of the landing verbs. */
#pragma once

#include "snapd/catalog/origin_record.h"
#include "snapd/landing/drafts.h"

/* All zeroes says that nothing has changed. The lists are cut short; the counts are not. */
struct report {
    json_int_t changed, skipped;
    struct strings passed_over;
    struct conflict_records conflicts;
    json_t *changes, *review; /* arrays, or NULL */
    bool truncated;
    struct id missing_base;
};

#define AUTO_REPORT AUTO(report_release)
void report_release(struct report *report);

/* These add to a report. */
int report_conflict(struct report *report, const char *path, const char *kind);
int report_merge(struct report *report, const struct three_way *three_way);
int report_changes(struct report *report, struct changes *changes);

/* Lists the changed files that the host may come to execute. */
int report_for_review(struct report *report, const struct changes *changes);

/* Makes a result of all but `review`, for the verb to add its own fields to. */
int report_encode(const struct report *report, json_t **out);

/* Describes one change. Leaves `out` NULL for the old name of a renamed file. */
int report_change(const struct changes *changes, const struct file_change *change, json_t **out);

/* Collects all that differs outside .git. */
int collect_everything(struct changes *changes);
