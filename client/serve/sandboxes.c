#include "client/serve/sandboxes.h"

#include "client/serve/daemon.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/log.h"
#include "fs/base/random.h"

#include <fcntl.h>

#define RECORD_SUFFIX ".json"
#define RETRY_TIME (60 * SECOND)

#define MEMBER(name) FIELD(struct sandbox_record, name)
static const struct schema record_schema =
    SCHEMA(struct sandbox_record, MEMBER(id), MEMBER(template_name),
           ENUM_FIELD(struct sandbox_record, system, STRING_LIST("", "project", "image")),
           MEMBER(metadata), MEMBER(env), MEMBER(network), MEMBER(internet), MEMBER(pauses),
           MEMBER(started), MEMBER(is_snapshot), MEMBER(source), MEMBER(name), MEMBER(ends),
           MEMBER(paused));

struct mutex sandboxes_lock;
static struct sandbox_list all; /* sandboxes_lock */

struct sandbox *sandbox_hold(struct sandbox *sandbox)
{
    sandbox->references++;
    return sandbox;
}

void sandbox_release(struct sandbox *sandbox)
{
    if (--sandbox->references)
        return;
    residents_drop(&sandbox->residents);
    schema_release(&record_schema, &sandbox->record);
    free(sandbox);
}

void sandbox_list_free(struct sandbox_list *list)
{
    ARRAY_EACH (sandbox, list)
        sandbox_release(*sandbox);
    ARRAY_FREE(list);
}

static int compare_starts(const void *left, const void *right)
{
    const struct sandbox *const *a = left, *const *b = right;
    json_int_t first = (*a)->record.started, second = (*b)->record.started;
    return (first > second) - (first < second);
}

int sandboxes_list(bool snapshots, struct sandbox_list *out)
{
    GUARD(&sandboxes_lock);
    ARRAY_EACH (sandbox, &all) {
        if ((*sandbox)->exists && (*sandbox)->record.is_snapshot == snapshots) {
            TRY(ARRAY_PUSH(out, *sandbox));
            sandbox_hold(*sandbox);
        }
    }
    return 0;
}

struct sandbox *sandbox_find(const char *id, bool snapshot)
{
    GUARD(&sandboxes_lock);
    for (size_t i = all.count; i-- > 0;) {
        struct sandbox *sandbox = all.items[i];
        const struct sandbox_record *record = &sandbox->record;
        if (sandbox->exists && record->is_snapshot == snapshot &&
            (strcmp(record->id, id) == 0 || (record->name && strcmp(record->name, id) == 0)))
            return sandbox_hold(sandbox);
    }
    return NULL;
}

bool sandbox_is_running(const struct sandbox *sandbox)
{
    GUARD(&sandboxes_lock);
    return sandbox->exists && !sandbox->record.paused;
}

static void set_exists(struct sandbox *sandbox, bool exists)
{
    GUARD(&sandboxes_lock);
    sandbox->exists = exists;
}

static struct phrase file_of(const struct sandbox_record *record)
{
    return phrase("%s" RECORD_SUFFIX, record->id);
}

static int create_file(int directory, const char *name, const void *bytes, size_t length)
{
    AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? last_error() : write_all(fd, bytes, length);
}

/*
 * A new sandbox's record is not flushed, as that takes longer than the fork. If a
 * power cut loses it, the workspace stays. A later deadline must not be lost.
 */
static int save(const struct sandbox_record *record, bool is_new, struct error *error)
{
    AUTO_JSON json_t *json = schema_encode(&record_schema, record, 0);
    AUTO_BUF struct buf text = {0};
    int r = json_encode(json, &text)
                ?: (is_new && !record->is_snapshot ? create_file : replace_file)(
                       settings.directory, file_of(record).text, text.data, text.length);
    return r < 0 ? FAIL_ERRNO(error, r, "cannot store the record of %s", record->id) : 0;
}

/* Its start is later than any other's, and so marks a place in the list. */
static int enlist(struct sandbox *sandbox, struct error *error)
{
    GUARD(&sandboxes_lock);
    bool is_snapshot = sandbox->record.is_snapshot;
    size_t count = 0, most = is_snapshot ? SNAPSHOTS_MAX : settings.max_sandboxes;
    ARRAY_EACH (other, &all)
        count += (*other)->record.is_snapshot == is_snapshot;
    if (count >= most)
        return FAIL_HINT(error, OVER_LIMIT,
                         is_snapshot ? "delete some snapshots"
                                     : "kill some sandboxes, or raise --max-sandboxes",
                         "the server has reached its limit of %zu %s", count,
                         is_snapshot ? "snapshots" : "sandboxes");
    json_int_t newest = all.count ? (*ARRAY_LAST(&all))->record.started : 0, now = clock_wall();
    sandbox->record.started = now > newest ? now : newest + 1;
    TRY(ARRAY_PUSH(&all, sandbox));
    sandbox_hold(sandbox);
    return 0;
}

/* The caller has a reference besides the list's. */
static void unlist(struct sandbox *sandbox)
{
    unlinkat(settings.directory, file_of(&sandbox->record).text, 0);
    GUARD(&sandboxes_lock);
    for (size_t i = all.count; i-- > 0;)
        if (all.items[i] == sandbox)
            ARRAY_REMOVE(&all, i, 1);
    sandbox->references--;
}

static struct sandbox *sandbox_new(void)
{
    struct sandbox *sandbox = calloc(1, sizeof(*sandbox));
    if (sandbox)
        sandbox->references = 1;
    return sandbox;
}

int sandbox_create(const struct sandbox_record *like, const char *ref, struct sandbox **out,
                   struct error *error)
{
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_new();
    TRY(sandbox ? schema_copy(&record_schema, like, &sandbox->record) : -ENOMEM);
    struct sandbox_record *record = &sandbox->record;
    snprintf(record->id, sizeof(record->id), "%s%016llx", like->is_snapshot ? "snap" : "sbx",
             (unsigned long long)random_u64());
    TRY(enlist(sandbox, error));
    int r = save(record, true, error)
                ?: daemon_ask(json_pack("{s:s, s:s, s:[s]}", "verb", "fork", "ref", ref, "names",
                                        record->id),
                              NULL, error);
    if (r < 0) {
        unlist(sandbox);
        return r;
    }
    set_exists(sandbox, true);
    *out = STEAL(sandbox);
    return 0;
}

static int stop(struct sandbox *sandbox, struct error *error)
{
    residents_drop(&sandbox->residents);
    return ok_if_missing(daemon_ask(
        json_pack("{s:s, s:s}", "verb", "stop", "workspace", sandbox->record.id), NULL, error));
}

static void set_state(struct sandbox *sandbox, bool paused, json_int_t ends)
{
    GUARD(&sandboxes_lock);
    sandbox->record.paused = paused;
    sandbox->record.ends = ends;
}

int sandbox_update(struct sandbox *sandbox, bool paused, json_int_t ends, struct error *error)
{
    struct sandbox_record changed = sandbox->record;
    changed.paused = paused;
    changed.ends = ends;
    TRY(save(&changed, false, error));
    set_state(sandbox, paused, ends);
    return paused ? stop(sandbox, error) : 0;
}

int sandbox_remove(struct sandbox *sandbox, struct error *error)
{
    set_exists(sandbox, false);
    residents_drop(&sandbox->residents);
    int r = ok_if_missing(daemon_ask(
        json_pack("{s:s, s:[s], s:b}", "verb", "rm", "targets", sandbox->record.id, "force", true),
        NULL, error));
    if (r < 0)
        set_exists(sandbox, true);
    else
        unlist(sandbox);
    return r;
}

int sandbox_list_runs(const struct sandbox *sandbox, json_t **out, struct error *error)
{
    AUTO_JSON json_t *listing = NULL;
    TRY(daemon_ask(json_pack("{s:s, s:s}", "verb", "ps", "workspace", sandbox->record.id), &listing,
                   error));
    *out = json_incref(json_object_get(listing, "runs"));
    return 0;
}

int sandbox_check(struct sandbox *sandbox, struct error *error)
{
    AUTO_JSON json_t *runs = NULL;
    if (sandbox_is_running(sandbox) &&
        sandbox_list_runs(sandbox, &runs, &(struct error){0}) == -ENOENT) {
        GUARD(&sandbox->change);
        if (sandbox->exists)
            sandbox_remove(sandbox, &(struct error){0});
    }
    return sandbox_is_running(sandbox) ? 0 : FAIL(error, NOT_RUNNING, SANDBOX_GONE);
}

static void expire(struct sandbox *sandbox)
{
    const struct sandbox_record *record = &sandbox->record;
    struct error error = {0};
    if (!sandbox_is_running(sandbox) || record->ends > clock_wall())
        return;
    if ((record->pauses ? sandbox_update(sandbox, true, record->ends, &error)
                        : sandbox_remove(sandbox, &error)) < 0) {
        log_line("cannot expire %s: %s", record->id, error.message);
        set_state(sandbox, record->paused, clock_wall() + RETRY_TIME);
    }
}

void sandboxes_expire(void)
{
    AUTO_SANDBOXES struct sandbox_list list = {0};
    sandboxes_list(false, &list);
    ARRAY_EACH (sandbox, &list) {
        if (mutex_try_lock(&(*sandbox)->change)) {
            expire(*sandbox);
            mutex_unlock(&(*sandbox)->change);
        }
    }
}

static void *stop_one(void *sandbox)
{
    stop(sandbox, &(struct error){0});
    return NULL;
}

/* Each may take two seconds, so they are stopped together. */
void sandboxes_stop(void)
{
    AUTO_SANDBOXES struct sandbox_list list = {0};
    AUTO_ARRAY ARRAY(pthread_t) threads = {0};
    sandboxes_list(false, &list);
    ARRAY_EACH (sandbox, &list) {
        set_exists(*sandbox, false);
        if (ARRAY_RESERVE(&threads, 1) == 0 &&
            pthread_create(threads.items + threads.count, NULL, stop_one, *sandbox) == 0)
            threads.count++;
    }
    ARRAY_EACH (thread, &threads)
        pthread_join(*thread, NULL);
}

/* A record whose workspace the user has removed is dropped. */
static int load(const char *name, const json_t *workspaces)
{
    AUTO_BUF struct buf text = {0};
    AUTO_JSON json_t *json = NULL;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_new();
    TRY(sandbox ? read_file(settings.directory, name, &text) : -ENOMEM);
    TRY(json_decode(buf_text(&text), text.length, &json));
    TRY(schema_decode(&record_schema, json, 0, &sandbox->record));
    if (!row_with(workspaces, "name", sandbox->record.id))
        return unlinkat(settings.directory, name, 0) < 0 ? last_error() : 0;
    sandbox->exists = true;
    TRY(ARRAY_RESERVE(&all, 1));
    return ARRAY_PUSH(&all, STEAL(sandbox));
}

int sandboxes_load(struct error *error)
{
    AUTO_JSON json_t *listing = NULL;
    AUTO_STRINGS struct strings names = {0};
    TRY(daemon_ask(json_pack("{s:s}", "verb", "ls"), &listing, error));
    TRY(list_directory(settings.directory, &names));
    ARRAY_EACH (name, &names) {
        int r = strcmp(strchrnul(*name, '.'), RECORD_SUFFIX) == 0
                    ? load(*name, json_object_get(listing, "workspaces"))
                    : 0;
        if (r < 0)
            log_line("cannot read serve/%s, so its workspace is not served: %s", *name,
                     error_text(r));
    }
    ARRAY_SORT(&all, compare_starts);
    return 0;
}
