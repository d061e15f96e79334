/* Jobs that stay in a sandbox between requests: kernels, and watchers that are polled. */
#pragma once

#include "client/serve/job.h"

enum resident_kind {
    RESIDENT_KERNEL,
    RESIDENT_WATCHER
};

/* One request at a time has a resident, and may then use all but the last three fields. */
struct resident {
    enum resident_kind kind;
    json_t *description; /* with its "id"; it does not change */
    struct job *job;
    unsigned unanswered; /* of the messages that a kernel was sent */

    /* The lock in residents.c. */
    bool is_taken, is_listed;
    struct resident *next;
};

/* Those of one sandbox. */
struct residents {
    struct resident *first;
};

/* Starts the job, and takes the new resident. Takes over `description` and `run`. */
int resident_add(struct request *request, struct residents *residents, enum resident_kind kind,
                 json_t *description, json_t *run, struct resident **out);

/* Waits until no other request has it. Returns -ENOENT without a message if there is none. */
int resident_take(struct request *request, struct residents *residents, enum resident_kind kind,
                  const char *id, struct resident **out);
void resident_put(struct resident *resident);
DEFINE_CLEANUP(struct resident, resident_put)
#define AUTO_RESIDENT AUTO(resident_putp)

/* Ends one, whoever has it, and returns its description or NULL. */
json_t *resident_remove(struct residents *residents, enum resident_kind kind, const char *id);
void resident_end(struct residents *residents, const struct resident *taken);
void residents_drop(struct residents *residents);

/* An array of their descriptions. */
json_t *residents_describe(const struct residents *residents, enum resident_kind kind);

json_t *resident_new_id(void);
