#include "snapd/remote/left_out.h"

#include "fs/secrets/credentials.h"
#include "fs/secrets/survey.h"
#include "fs/secrets/tokens.h"
#include "fs/tree/extent.h"
#include "snapd/history/paths.h"
#include "snapd/runs/secrets.h"
#include "snapd/sandbox/environment.h"

struct scrub {
    struct engine *engine;
    struct parcel *parcel;
    struct masking *masking;
    json_t *listed;   /* each entry of the parcel's `left_out`, as its kind, a space and its name */
    bool run_is_over; /* so what is found from now on, the run has made */
    struct tree_state before; /* as it was */
};

/* Gives 1 the first time. */
static int mark_listed(const struct scrub *scrub, const char *kind, const char *name)
{
    AUTO_BUF struct buf key = {0};
    TRY(buf_printf(&key, "%s %s", kind, name));
    if (json_object_get(scrub->listed, key.data))
        return 0;
    return json_object_set_new_nocheck(scrub->listed, key.data, json_true()) < 0 ? -ENOMEM : 1;
}

static int note(const struct scrub *scrub, const char *kind, const char *name)
{
    int is_new = mark_listed(scrub, kind, name);
    return is_new <= 0
               ? is_new
               : json_push(scrub->parcel->left_out,
                           json_pack("{s:s, s:o, s:o*}", "kind", kind, "name", json_bytes(name),
                                     "made", scrub->run_is_over ? json_true() : NULL));
}

static int note_credential(const struct scrub *scrub, const struct tree *tree,
                           const struct credential *credential)
{
    AUTO_BUF struct buf name = {0};
    TRY(buf_printf(&name, "%s%s", user_path_prefix(credential->area), credential->path));
    TRY(note(scrub, credential->whole ? "file" : "tokens", name.data));
    if (credential->area == AREA_PROJECT)
        TRY(strings_add(&scrub->parcel->lineage.left_out, credential->path));
    return scrub->parcel->run ? credential_list_values(tree, credential, &scrub->masking->values)
                              : 0;
}

static int withhold(struct volume *volume, const struct credential *credential)
{
    TRY(volume_make_room(volume));
    LOCKED_TREE(tree, volume);
    return credential_withhold(tree, credential);
}

struct tightening {
    struct volume *volume;
    file_id id;
};

static int tighten(void *context, const struct extent *extent)
{
    const struct tightening *tightening = context;
    if (extent->length == OBJECT_MAX)
        return 0;
    TRY(volume_make_room(tightening->volume));
    LOCKED_TREE(tree, tightening->volume);
    return extent_tighten(tree, tightening->id, extent);
}

static int start_from(struct volume *volume, const struct tree_state *state)
{
    LOCKED_TREE(tree, volume);
    tree_reset(tree, state);
    return 0;
}

/* A run that wrote a token to a file has made that a credential. */
static int find_written(const struct scrub *scrub, const struct tree *after, struct buf *out)
{
    AUTO_STRINGS struct buf tokens = {0};
    BUF_EACH (char *, variable, &scrub->masking->variables)
        TRY(tokens_list(&(struct buf){*variable, strlen(*variable), 0}, &tokens));
    AUTO_TREE struct tree before;
    tree_open(after->pool, &scrub->before, &before);
    return tokens.length ? credentials_find_written(&before, after, &tokens, out) : 0;
}

static int scrub_state(const struct scrub *scrub, enum parcel_tree which, struct volume **volume)
{
    struct engine *engine = scrub->engine;
    struct tree_state *state = &scrub->parcel->trees[which];
    AUTO(secret_survey_release) struct secret_survey survey = {0};
    AUTO(credentials_free) struct buf credentials = {0};
    AUTO_TREE struct tree tree;
    tree_open(engine_pool(engine), state, &tree);
    TRY(secret_survey_take(tree.pool, state, &survey));
    TRY(credentials_find(&tree, &survey.suspects, &credentials));
    TRY(scrub->run_is_over ? find_written(scrub, &tree, &credentials) : 0);
    if (!credentials.length && !survey.loose.length)
        return 0;
    TRY(volume_open(engine, NULL, volume) ?: start_from(*volume, state));
    BUF_EACH (file_id, id, &survey.loose)
        TRY(extent_scan(&tree, *id, 0, tighten, &(struct tightening){*volume, *id}));
    scrub->parcel->overwritten =
        max_u64(scrub->parcel->overwritten, BUF_COUNT(&survey.loose, file_id));
    BUF_EACH (struct credential, credential, &credentials)
        TRY(note_credential(scrub, &tree, credential) ?: withhold(*volume, credential));
    return volume_save(*volume, state);
}

static int conceal_field(json_t *object, const char *key, const struct buf *secrets)
{
    const json_t *value = json_object_get(object, key);
    return value ? json_put(object, key, secrets_conceal(secrets, value)) : 0;
}

static bool has_string(const json_t *array, const char *text, size_t length)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *each = json_array_get(array, i);
        if (json_string_length(each) == length &&
            strncmp(json_string_value(each), text, length) == 0)
            return true;
    }
    return false;
}

/* Gives 1 if a run had the variable only because it was asked for, as it has PATH anyway. */
static int was_passed_on(const json_t *options, char *variable)
{
    AUTO_STRINGS struct buf usual = {0};
    if (!has_string(json_object_get(options, "env"), variable, strcspn(variable, "=")))
        return 0;
    return environment_select((char *[]){variable, NULL}, (char *[]){NULL}, &usual)
               ?: !usual.length;
}

static int scrub_record(const struct scrub *scrub)
{
    const struct parcel *parcel = scrub->parcel;
    struct buf *secrets = &scrub->masking->variables;
    json_t *options = json_object_get(parcel->run, "options");
    AUTO_JSON json_t *kept = json_array();
    AUTO_STRINGS struct buf environment = {0};
    TRY(json_to_strings(json_object_get(parcel->run, "environment"), &environment));
    BUF_EACH (char *, variable, &environment) {
        AUTO_BUF struct buf name = {0};
        int secret = was_passed_on(options, *variable);
        TRY(secret ?: json_push(kept, json_bytes(*variable)));
        if (!secret)
            continue;
        TRY(buf_add(&name, *variable, strcspn(*variable, "=")));
        TRY(note(scrub, "variable", name.data));
        TRY(secret_is_distinctive(*variable) ? strings_add(secrets, *variable) : 0);
    }
    secrets_sort(secrets);
    TRY(json_put(parcel->run, "environment", STEAL(kept)));
    TRY(conceal_field(parcel->run, "command", secrets) ?: conceal_field(options, "env", secrets));
    const json_t *network = json_object_get(parcel->run, "network");
    for (size_t i = 0; i < json_array_size(network); i++) {
        json_t *entry = json_array_get(network, i);
        TRY(json_put(entry, "host", secrets_conceal_host(secrets, json_text(entry, "host") ?: "")));
    }
    return 0;
}

/* A run that was pulled has a list already. */
int left_out_take(struct engine *engine, struct parcel *parcel, struct volume *volumes[TREE_LOGS],
                  struct masking *masking)
{
    AUTO_JSON json_t *listed = json_object();
    struct scrub scrub = {engine, parcel, masking, listed, .before = parcel->trees[TREE_BEFORE]};
    for (size_t i = 0; i < json_array_size(parcel->left_out); i++) {
        const json_t *entry = json_array_get(parcel->left_out, i);
        TRY(mark_listed(&scrub, json_text(entry, "kind") ?: "", json_text(entry, "name") ?: ""));
    }
    if (parcel->run)
        TRY(scrub_record(&scrub) ?: scrub_state(&scrub, TREE_BEFORE, &volumes[TREE_BEFORE]));
    scrub.run_is_over = parcel->run;
    return scrub_state(&scrub, TREE_SNAPSHOT, &volumes[TREE_SNAPSHOT]);
}
