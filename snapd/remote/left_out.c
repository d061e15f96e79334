#include "snapd/remote/left_out.h"

#include "fs/secrets/credentials.h"
#include "fs/secrets/survey.h"
#include "fs/tree/extent.h"
#include "snapd/core/paths.h"
#include "snapd/remote/secret_variables.h"
#include "snapd/runs/secrets.h"

struct scrub {
    struct engine *engine;
    struct push_manifest *manifest;
    struct masking *masking;
    json_t *listed; /* each entry of the manifest's `left_out`, as its kind, a space and its name */
    bool run_is_over;            /* so what is found from now on, the run has made */
    struct tree_state run_start; /* with its secrets */
    const struct earlier_runs *earlier;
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
               : json_push(scrub->manifest->left_out,
                           json_pack("{s:s, s:o, s:o*}", "kind", kind, "name", json_bytes(name),
                                     "made", scrub->run_is_over ? json_true() : NULL));
}

static int note_credential(const struct scrub *scrub, const struct credential *credential)
{
    AUTO_BUF struct buf name = {0};
    TRY(buf_printf(&name, "%s%s", user_path_prefix(credential->area), credential->path));
    TRY(note(scrub, credential->whole ? "file" : "tokens", name.data));
    if (credential->area == AREA_PROJECT)
        TRY(strings_add(&scrub->manifest->lineage.left_out, credential->path));
    return 0;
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
static int find_written(const struct scrub *scrub, const struct tree *after,
                        struct credentials *out)
{
    const struct strings *tokens = &scrub->earlier->tokens;
    AUTO_TREE struct tree first;
    tree_open(after->pool, &scrub->earlier->first.state, &first);
    return tokens->count ? credentials_find_written(&first, after, tokens, out) : 0;
}

/* A credential stays one under another name, as after `mv .env /tmp/aside`. */
static int find_copies(const struct tree_state *earlier, const struct tree *after,
                       struct credentials *out)
{
    AUTO(secret_survey_release) struct secret_survey survey = {0};
    AUTO(credentials_free) struct credentials originals = {0};
    AUTO_TREE struct tree before;
    tree_open(after->pool, earlier, &before);
    TRY(secret_survey_take(before.pool, earlier, &survey));
    TRY(credentials_find(&before, &survey.suspects, &originals));
    return credentials_find_copies(&before, &originals, after, out);
}

static int scrub_state(const struct scrub *scrub, enum push_manifest_tree which,
                       struct volume **volume)
{
    struct engine *engine = scrub->engine;
    struct tree_state *state = &scrub->manifest->trees[which];
    AUTO(secret_survey_release) struct secret_survey survey = {0};
    AUTO(credentials_free) struct credentials credentials = {0};
    AUTO_TREE struct tree tree;
    tree_open(engine_pool(engine), state, &tree);
    TRY(secret_survey_take(tree.pool, state, &survey));
    TRY(credentials_find(&tree, &survey.suspects, &credentials));
    if (scrub->manifest->run)
        ARRAY_EACH (credential, &credentials)
            TRY(credential_list_values(&tree, credential, &scrub->masking->values));
    const struct earlier_state *first = &scrub->earlier->first, *updated = &scrub->earlier->updated;
    TRY(first->anchor ? find_copies(&first->state, &tree, &credentials) : 0);
    TRY(updated->anchor ? find_copies(&updated->state, &tree, &credentials) : 0);
    TRY(scrub->run_is_over ? find_copies(&scrub->run_start, &tree, &credentials) : 0);
    TRY(find_written(scrub, &tree, &credentials));
    if (!credentials.count && !survey.loose.count)
        return 0;
    TRY(volume_open(engine, NULL, volume) ?: start_from(*volume, state));
    ARRAY_EACH (id, &survey.loose)
        TRY(extent_scan(&tree, *id, 0, tighten, &(struct tightening){*volume, *id}));
    scrub->manifest->overwritten = max_u64(scrub->manifest->overwritten, survey.loose.count);
    ARRAY_EACH (credential, &credentials)
        TRY(note_credential(scrub, credential) ?: withhold(*volume, credential));
    return volume_save(*volume, state);
}

static int conceal_field(json_t *object, const char *key, const struct strings *secrets)
{
    const json_t *value = json_object_get(object, key);
    return value ? json_put(object, key, secrets_conceal(secrets, value)) : 0;
}

static int note_variable(const struct scrub *scrub, const char *variable)
{
    AUTO_BUF struct buf name = {0};
    return buf_add(&name, variable, strcspn(variable, "=")) ?: note(scrub, "variable", name.data);
}

/* The workspace shares its defaults with the manifest. */
static int scrub_defaults(const struct scrub *scrub)
{
    json_t **config = &scrub->manifest->config;
    AUTO_STRINGS struct strings variables = {0};
    if (!*config)
        return 0;
    AUTO_JSON json_t *shared = *config;
    *config = json_copy(shared);
    return *config ? secret_variables_take_typed(*config, &variables) : -ENOMEM;
}

static int scrub_record(const struct scrub *scrub)
{
    const struct push_manifest *manifest = scrub->manifest;
    struct strings *secrets = &scrub->masking->variables;
    json_t *options = json_object_get(manifest->run, "options");
    AUTO_STRINGS struct strings variables = {0};
    TRY(secret_variables_take(manifest->run, &variables));
    ARRAY_EACH (variable, &variables) {
        TRY(note_variable(scrub, *variable));
        TRY(secret_is_distinctive(*variable) ? strings_add(secrets, *variable) : 0);
    }
    ARRAY_EACH (token, &scrub->earlier->tokens)
        TRY(strings_add(&scrub->masking->values, *token));
    secrets_sort(secrets);
    TRY(conceal_field(manifest->run, "command", secrets) ?: conceal_field(options, "env", secrets));
    const json_t *network = json_object_get(manifest->run, "network");
    for (size_t i = 0; i < json_array_size(network); i++) {
        json_t *entry = json_array_get(network, i);
        TRY(json_put(entry, "host", secrets_conceal_host(secrets, json_text(entry, "host") ?: "")));
    }
    return 0;
}

void earlier_runs_release(struct earlier_runs *earlier)
{
    strings_free(&earlier->tokens);
    volume_close(earlier->first.anchor);
    volume_close(earlier->updated.anchor);
}

static int hold(struct engine *engine, const struct snapshot *snapshot, struct earlier_state *out)
{
    out->state = snapshot->state;
    AUTO_TREE struct tree tree;
    tree_open(engine_pool(engine), &snapshot->state, &tree);
    return volume_open_anchor(engine, &tree, &out->anchor);
}

static int hold_last_update(struct daemon *daemon, const struct lineage *lineage,
                            struct earlier_state *out)
{
    for (size_t i = lineage->nodes.count; i-- > 0;) {
        struct snapshot each;
        TRY(snapshot_load(daemon->store, lineage->nodes.items[i].id, &each));
        if (!each.removed && strcmp(each.kind, "update") == 0)
            return hold(daemon->engine, &each, out);
    }
    return 0;
}

int earlier_runs_find(struct daemon *daemon, const struct lineage *lineage,
                      struct earlier_runs *out)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    const struct lineage_root *root = ARRAY_LAST(&lineage->roots);
    struct snapshot first;
    TRY(secret_variables_list_tokens(daemon->store, lineage, &out->tokens));
    if (!root)
        return 0;
    TRY(snapshot_load(daemon->store, root->id, &first));
    return hold(daemon->engine, &first, &out->first)
               ?: hold_last_update(daemon, lineage, &out->updated);
}

/* A run that was pulled has a list already. */
int left_out_take(struct engine *engine, struct push_manifest *manifest,
                  const struct earlier_runs *earlier, struct volume *volumes[TREE_LOGS],
                  struct masking *masking)
{
    AUTO_JSON json_t *listed = json_object();
    struct scrub scrub = {engine,
                          manifest,
                          masking,
                          listed,
                          .run_start = manifest->trees[TREE_BEFORE],
                          .earlier = earlier};
    for (size_t i = 0; i < json_array_size(manifest->left_out); i++) {
        const json_t *entry = json_array_get(manifest->left_out, i);
        TRY(mark_listed(&scrub, json_text(entry, "kind") ?: "", json_text(entry, "name") ?: ""));
    }
    TRY(scrub_defaults(&scrub));
    if (manifest->run)
        TRY(scrub_record(&scrub) ?: scrub_state(&scrub, TREE_BEFORE, &volumes[TREE_BEFORE]));
    scrub.run_is_over = manifest->run;
    return scrub_state(&scrub, TREE_SNAPSHOT, &volumes[TREE_SNAPSHOT]);
}
