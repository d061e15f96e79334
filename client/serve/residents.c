#include "client/serve/residents.h"

#include "fs/base/lock.h"
#include "fs/base/random.h"

enum {
    RETRY_MS = 10
};

static struct mutex lock;

json_t *resident_new_id(void)
{
    return json_sprintf("%016llx", (unsigned long long)random_u64());
}

static void free_if_unused(struct resident *resident)
{
    if (resident->is_taken || resident->is_listed)
        return;
    job_closep(&resident->job);
    json_decref(resident->description);
    free(resident);
}

static struct resident **find(struct residents *residents, enum resident_kind kind, const char *id)
{
    struct resident **at = &residents->first;
    while (*at && ((*at)->kind != kind || !text_is((*at)->description, "id", id)))
        at = &(*at)->next;
    return at;
}

static int enlist(struct request *request, struct residents *residents, struct resident *resident,
                  json_t **run)
{
    GUARD(&lock);
    size_t count = 0;
    for (const struct resident *other = residents->first; other; other = other->next)
        count++;
    struct resident **at = find(residents, resident->kind, json_text(resident->description, "id"));
    if (*at)
        return -EEXIST;
    if (count >= RESIDENTS_MAX)
        return FAIL(&request->error, OVER_LIMIT,
                    "the sandbox has reached its limit of %zu contexts and watchers", count);
    TRY(job_start(STEAL(*run), &resident->job));
    resident->is_listed = true;
    *at = resident;
    return 0;
}

int resident_add(struct request *request, struct residents *residents, enum resident_kind kind,
                 json_t *description, json_t *run, struct resident **out)
{
    AUTO_JSON json_t *owned = description, *owned_run = run;
    AUTO_RESIDENT struct resident *resident = owned ? malloc(sizeof(*resident)) : NULL;
    if (!resident)
        return -ENOMEM;
    *resident = (struct resident){.kind = kind, .description = STEAL(owned), .is_taken = true};
    TRY(enlist(request, residents, resident, &owned_run));
    *out = STEAL(resident);
    return 0;
}

static int try_to_take(struct residents *residents, enum resident_kind kind, const char *id,
                       struct resident **out)
{
    GUARD(&lock);
    struct resident *resident = *find(residents, kind, id);
    if (!resident || resident->is_taken)
        return resident ? -EBUSY : -ENOENT;
    resident->is_taken = true;
    *out = resident;
    return 0;
}

int resident_take(struct request *request, struct residents *residents, enum resident_kind kind,
                  const char *id, struct resident **out)
{
    int r;
    while ((r = try_to_take(residents, kind, id, out)) == -EBUSY)
        TRY(http_wait(request, -1, 0, RETRY_MS));
    return r;
}

void resident_put(struct resident *resident)
{
    GUARD(&lock);
    resident->is_taken = false;
    free_if_unused(resident);
}

static void unlist(struct resident **at)
{
    struct resident *resident = *at;
    *at = resident->next;
    resident->is_listed = false;
    job_cancel(resident->job);
    free_if_unused(resident);
}

json_t *resident_remove(struct residents *residents, enum resident_kind kind, const char *id)
{
    GUARD(&lock);
    struct resident **at = find(residents, kind, id);
    if (!*at)
        return NULL;
    json_t *description = json_deep_copy((*at)->description);
    unlist(at);
    return description;
}

void resident_end(struct residents *residents, const struct resident *taken)
{
    GUARD(&lock);
    struct resident **at = find(residents, taken->kind, json_text(taken->description, "id"));
    if (*at && *at == taken)
        unlist(at);
}

void residents_drop(struct residents *residents)
{
    GUARD(&lock);
    while (residents->first)
        unlist(&residents->first);
}

json_t *residents_describe(const struct residents *residents, enum resident_kind kind)
{
    GUARD(&lock);
    AUTO_JSON json_t *descriptions = json_array();
    for (const struct resident *each = residents->first; each; each = each->next)
        if (each->kind == kind && json_push(descriptions, json_deep_copy(each->description)) < 0)
            return NULL;
    return STEAL(descriptions);
}
