/* The results of the landing verbs. */
#pragma once

#include "snapd/landing/drafts.h"

/* Describes one change; gives NULL for where a rename began. */
int report_change(const struct changes *changes, const struct file_change *change, json_t **out);

/* A result in which nothing has changed yet. */
json_t *report_new(void);

/* These add to it. */
int report_merge(json_t *result, const struct three_way *three_way);
int report_changes(json_t *result, struct changes *changes);
int report_count(json_t *result, const char *key, uint64_t count);

/* Lists the changed files that the host may come to execute. */
int report_for_review(json_t *result, const struct changes *changes);

/* Collects all that differs outside .git. */
int collect_everything(struct changes *changes);
