#include "snapd/catalog/run_record.h"

#include "snapd/core/options.h"

#include <stdio.h>

static bool is_word(const json_t *value)
{
    return json_is_string(value) && json_string_length(value) < WORD_SIZE &&
           strspn(json_string_value(value), "abcdefghijklmnopqrstuvwxyz0123456789-") ==
               json_string_length(value);
}

static bool are_words(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!is_word(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

static bool is_short_list(const json_t *list)
{
    enum {
        LONGEST = 64
    };
    return json_is_array(list) && json_array_size(list) <= LONGEST;
}

DECODER(decode_hashes)
{
    char(*hashes)[WORD_SIZE] = value;
    for (size_t i = 0; i < 2; i++)
        if (is_word(json_array_get(json, i)))
            snprintf(hashes[i], WORD_SIZE, "%s", json_string_value(json_array_get(json, i)));
    return json_is_array(json) ? 0 : -EBADMSG;
}

ENCODER(encode_hashes)
{
    const char *output = value, *errors = output + WORD_SIZE;
    return json_pack("[s?, s?]", *output ? output : NULL, *errors ? errors : NULL);
}

static const struct field_type hashes_type = {decode_hashes, .encode = encode_hashes};

/* clang-format off */
#define R struct run_limits
static const struct schema limits_schema = SCHEMA(R,
    FIELD(R, timeout_ms, .flags = TRAVELS | WRITE_NULL),
    FIELD(R, memory, .flags = TRAVELS | WRITE_NULL),
    FIELD(R, pids, .flags = TRAVELS | WRITE_NULL),
    FIELD(R, cpus, .flags = TRAVELS | WRITE_NULL),
    FIELD(R, disk, .flags = TRAVELS | WRITE_NULL),
    FIELD(R, output, .flags = TRAVELS));
#undef R

static const struct schema terminal_schema = SCHEMA(struct run_terminal,
    FIELD(struct run_terminal, rows, .flags = TRAVELS),
    FIELD(struct run_terminal, columns, .flags = TRAVELS));

static const struct schema input_schema = SCHEMA(struct run_input,
    FIELD(struct run_input, bytes, .flags = TRAVELS),
    FIELD(struct run_input, ended, .flags = TRAVELS),
    FIELD(struct run_input, withheld, .flags = TRAVELS));

const struct schema run_recording_schema = SCHEMA(struct run_recording,
    FIELD(struct run_recording, seed, .flags = TRAVELS),
    FIELD(struct run_recording, uncontrolled, .flags = TRAVELS, .is_valid = are_words),
    FIELD(struct run_recording, stray),
    FIELD(struct run_recording, switches, .flags = TRAVELS, .is_valid = is_short_list),
    FIELD(struct run_recording, exact, .flags = TRAVELS | WRITE_EMPTY),
    FIELD(struct run_recording, lost, .flags = TRAVELS),
    FIELD(struct run_recording, logs_network, .flags = TRAVELS),
    FIELD(struct run_recording, service_failed, .flags = TRAVELS),
    FIELD(struct run_recording, reply_bytes, .flags = TRAVELS));

#define R struct recorded_service
static const struct schema recorded_service_schema = SCHEMA(R,
    FIELD(R, name, .flags = TRAVELS),
    FIELD(R, cwd, .flags = TRAVELS),
    FIELD(R, command, .flags = TRAVELS),
    FIELD(R, probe, .flags = TRAVELS),
    FIELD(R, env, .flags = TRAVELS),
    FIELD(R, depends_on, .flags = TRAVELS),
    FIELD(R, ready_port, .flags = TRAVELS),
    FIELD(R, ready_timeout_ms, .flags = TRAVELS),
    FIELD(R, is_task, .flags = TRAVELS),
    FIELD(R, lingers, .flags = TRAVELS));
#undef R

static const struct schema connection_schema = SCHEMA(struct run_connection,
    FIELD(struct run_connection, host, .flags = TRAVELS),
    FIELD(struct run_connection, port, .flags = TRAVELS | WRITE_EMPTY),
    FIELD(struct run_connection, verdict, .flags = TRAVELS, .is_valid = is_word),
    FIELD(struct run_connection, allow),
    FIELD(struct run_connection, count, .flags = TRAVELS | WRITE_EMPTY));

#define R struct run_service
const struct schema run_service_schema = SCHEMA(R,
    FIELD(R, name),
    FIELD(R, ready),
    FIELD(R, ready_port),
    FIELD(R, ready_timeout_ms),
    FIELD(R, rank),
    FIELD(R, definition),
    FIELD(R, is_task),
    FIELD(R, may_end),
    FIELD(R, is_helper));
#undef R

const struct schema published_schema = SCHEMA(struct published_port,
    FIELD(struct published_port, host_port),
    FIELD(struct published_port, port));

const struct schema left_out_schema = SCHEMA(struct left_out,
    FIELD(struct left_out, kind, .is_valid = is_word),
    FIELD(struct left_out, name),
    FIELD(struct left_out, made));

#define R struct run_record
const struct schema run_record_schema = SCHEMA(R,
    ID_FIELD(R, workspace),
    ID_FIELD(R, before),
    ID_FIELD(R, after),
    FIELD(R, command, .flags = TRAVELS | IN_SUMMARY | MASKED),
    FIELD(R, cwd, .flags = TRAVELS | IN_SUMMARY | MASKED),
    FIELD(R, reason, .flags = TRAVELS | IN_SUMMARY, .is_valid = is_word),
    FIELD(R, exit, .flags = TRAVELS | IN_SUMMARY),
    FIELD(R, signal, .flags = TRAVELS | IN_SUMMARY),
    FIELD(R, wall_ms, .flags = TRAVELS | IN_SUMMARY),
    FIELD(R, changed, .flags = TRAVELS | IN_SUMMARY),
    RECORD_FIELD(R, options, &run_options_schema, .flags = IN_REPORT | WRITE_EMPTY),
    FIELD(R, environment, .flags = TRAVELS | IN_REPORT | MASKED | WRITE_EMPTY),
    RECORD_FIELD(R, limits, &limits_schema, .flags = TRAVELS | IN_REPORT | WRITE_NULL),
    RECORD_FIELD(R, recording, &run_recording_schema, .flags = TRAVELS | IN_REPORT | WRITE_NULL),
    FIELD(R, cpu_ms, .flags = TRAVELS | IN_REPORT),
    FIELD(R, peak_memory, .flags = TRAVELS | IN_REPORT | WRITE_NULL),
    FIELD(R, linger_limit, .flags = IN_REPORT),
    RECORDS_FIELD(R, network, &connection_schema, .flags = TRAVELS | IN_REPORT),
    RECORDS_FIELD(R, published, &published_schema, .flags = IN_REPORT),
    FIELD(R, pids_exhausted, .flags = TRAVELS | IN_REPORT),
    FIELD(R, wanted_network, .flags = TRAVELS | IN_REPORT),
    FIELD(R, wanted_options, .flags = IN_REPORT),
    FIELD(R, wanted_users, .flags = IN_REPORT),
    FIELD(R, started, .flags = TRAVELS),
    FIELD(R, toolchain, .flags = TRAVELS | MASKED | WRITE_EMPTY),
    FIELD(R, variables, .flags = TRAVELS | MASKED),
    FIELD(R, git_environment, .flags = MASKED),
    RECORD_FIELD(R, terminal, &terminal_schema, .flags = TRAVELS),
    RECORD_FIELD(R, input, &input_schema, .flags = TRAVELS),
    FIELD_OF_TYPE(R, hashes, &hashes_type, .flags = TRAVELS),
    FIELD(R, merges_errors, .flags = TRAVELS),
    FIELD(R, output_lost, .flags = TRAVELS),
    FIELD(R, overlapped, .flags = TRAVELS),
    FIELD(R, without_home, .flags = TRAVELS),
    FIELD(R, other_writers, .flags = TRAVELS),
    FIELD(R, client),
    FIELD(R, follows),
    RECORD_FIELD(R, service, &run_service_schema),
    FIELD(R, with_services, .flags = TRAVELS),
    RECORDS_FIELD(R, services, &recorded_service_schema, .flags = TRAVELS),
    FIELD(R, file_problem, .flags = MASKED),
    FIELD(R, attachable),
    FIELD(R, token_digests),
    FIELD(R, began),
    FIELD(R, marks),
    FIELD(R, replay_of),
    RECORDS_FIELD(R, left_out, &left_out_schema));
#undef R
/* clang-format on */

int run_record_load(struct store *store, json_int_t number, struct run_record *out)
{
    run_record_release(out);
    out->number = number;
    TRY(catalog_load(store, KEY_RUN(number), &run_record_schema, out));
    /* Clients expect this field of every finished replay, and a null one is decoded as absent. */
    if (out->replay_of && out->recording.uncontrolled && !out->recording.stray)
        out->recording.stray = json_null();
    return 0;
}

int run_record_copy(const struct run_record *record, struct run_record *out)
{
    run_record_release(out);
    return schema_copy(&run_record_schema, record, out);
}

bool run_used_network(const struct run_record *record)
{
    ARRAY_EACH (connection, &record->network)
        if (strcmp(connection->verdict, "allowed") == 0)
            return true;
    return options_host_network(&record->options) || record->published.count;
}

bool run_has_unlogged_network(const struct run_record *record)
{
    return record->recording.logs_network ? record->published.count : run_used_network(record);
}

void recorded_services_free(struct recorded_services *services)
{
    ARRAY_EACH (service, services)
        schema_release(&recorded_service_schema, service);
    ARRAY_FREE(services);
}

int recorded_services_copy(const struct recorded_services *from, struct recorded_services *out)
{
    ARRAY_EACH (service, from)
        TRY(ARRAY_PUSH(out, (struct recorded_service){0})
                ?: schema_copy(&recorded_service_schema, service, ARRAY_LAST(out)));
    return 0;
}

int run_record_put(struct buf *batch, const struct run_record *record)
{
    return catalog_save(batch, KEY_RUN(record->number), &run_record_schema, record);
}

static int refuse_id(const struct caller *caller, const char *id)
{
    struct id unused;
    if (strcmp(id, ".") != 0 && catalog_get_id(caller->daemon->store, KEY_NAME(id), &unused) < 0)
        return FAIL_HINT(caller->error, -EINVAL,
                         "it looks like r17; snapfs ps and snapfs log list them",
                         "\"%s\" is not a run id", id);
    error_format(caller->error, 0, "%s names a workspace, and not a run", id);
    error_hint(caller->error,
               "snapfs ps %s and snapfs log %s list its runs; snapfs stop %s stops them", id, id,
               id);
    return -EINVAL;
}

int run_lookup(const struct caller *caller, const char *id, struct run_record *out)
{
    json_int_t number;
    if (!name_is_run(phrase("%s%s", *id == 'r' ? "" : "r", id).text, &number))
        return refuse_id(caller, id);
    int r = run_record_load(caller->daemon->store, number, out);
    if (r != -ENOENT)
        return r;
    GUARD(&caller->daemon->lock);
    return FAIL_HINT(caller->error, r, "snapfs log lists the runs",
                     number > 0 && number <= caller->daemon->last_run
                         ? "the run r%lld has expired, or never started"
                         : "no run r%lld",
                     number);
}

int run_lookup_original(const struct caller *caller, const char *id, struct run_record *out)
{
    TRY(run_lookup(caller, id, out));
    return out->replay_of ? run_lookup(caller, run_name(out->replay_of).text, out) : 0;
}

/* A helper's command is `sh -c WRAPPER SCRIPT...`, and only the script is the user's. */
static int unwrap_command(const struct run_record *record, json_t *run)
{
    const struct strings *words = &record->command;
    if (!record->service.is_helper || words->count < 4)
        return 0;
    return json_put(run, "command",
                    json_pack("[s, s, o]", "sh", "-c", json_bytes(words->items[3])));
}

int run_describe(const struct run_record *record, unsigned flags, json_t **out)
{
    AUTO_JSON json_t *run =
        json_pack("{s:o, s:o, s:o}", "run", run_name_json(record->number), "before",
                  id_as_ref(record->before), "after", id_as_ref(record->after));
    EACH_FIELD (field, &run_record_schema)
        if (field->flags & flags)
            TRY(json_put(run, field->name, field_encode(field, record, 0)));
    TRY(flags & IN_SUMMARY ? unwrap_command(record, run) : 0);
    *out = STEAL(run);
    return 0;
}
