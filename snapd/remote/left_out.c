#include "snapd/remote/left_out.h"

#include "fs/secrets/credentials.h"
#include "fs/secrets/survey.h"
#include "fs/secrets/token_digest.h"
#include "fs/tree/extent.h"
#include "snapd/core/paths.h"
#include "snapd/core/string_map.h"
#include "snapd/remote/secret_variables.h"
#include "snapd/runs/secrets.h"

struct redaction {
    struct engine *engine;
    struct push_manifest *manifest;
    struct masking *masking;
    struct string_map *listed;   /* the manifest's `left_out`, each as "KIND NAME" */
    bool run_is_over;            /* so what is found from now on, the run has made */
    struct tree_state run_start; /* with its secrets */
    const struct earlier_runs *earlier;
};

/* Returns 1 the first time. */
static int mark_listed(const struct redaction *redaction, const char *kind, const char *name)
{
    AUTO_BUF struct buf key = {0};
    return buf_printf(&key, "%s %s", kind, name) ?: string_map_add(redaction->listed, key.data);
}

static int note(const struct redaction *redaction, const char *kind, const char *name)
{
    struct left_out_list *list = &redaction->manifest->left_out;
    if (!TRY(mark_listed(redaction, kind, name)))
        return 0;
    TRY(ARRAY_PUSH(list, (struct left_out){.made = redaction->run_is_over}));
    struct left_out *entry = ARRAY_LAST(list);
    snprintf(entry->kind, sizeof(entry->kind), "%s", kind);
    return text_set(&entry->name, name);
}

static int note_credential(const struct redaction *redaction, const struct credential *credential)
{
    AUTO_BUF struct buf name = {0};
    TRY(buf_printf(&name, "%s%s", user_path_prefix(credential->area), credential->path));
    TRY(note(redaction, credential->whole ? "file" : "tokens", name.data));
    if (credential->area == AREA_PROJECT)
        TRY(strings_add(&redaction->manifest->lineage.left_out, credential->path));
    return 0;
}

static int withhold(struct volume *volume, const struct credential *credential)
{
    TRY(volume_make_room(volume));
    LOCKED_TREE(tree, volume);
    return credential_withhold(tree, credential);
}

struct rewrite {
    struct volume *volume;
    file_id id;
};

static int drop_overwritten(void *context, const struct extent *extent)
{
    const struct rewrite *rewrite = context;
    if (extent->length == OBJECT_MAX)
        return 0;
    TRY(volume_make_room(rewrite->volume));
    LOCKED_TREE(tree, rewrite->volume);
    return extent_tighten(tree, rewrite->id, extent);
}

static int start_from(struct volume *volume, const struct tree_state *state)
{
    LOCKED_TREE(tree, volume);
    tree_reset(tree, state);
    return 0;
}

/* A run that wrote a token to a file has made that a credential. */
static int find_written(const struct redaction *redaction, const struct tree *after,
                        struct credentials *out)
{
    const struct earlier_runs *earlier = redaction->earlier;
    AUTO_STRINGS struct strings tokens = {0};
    STORED_TREE(first, after->pool, &earlier->first.state);
    TRY(token_digests_find(&first, after, &earlier->token_digests, &tokens));
    TRY(strings_add_all(&redaction->masking->values, &tokens));
    TRY(strings_add_all(&tokens, &earlier->tokens));
    return tokens.count ? credentials_find_written(&first, after, &tokens, out) : 0;
}

/* A credential stays one under another name, as after `mv .env /tmp/aside`. */
static int find_copies(const struct tree_state *earlier, const struct tree *after,
                       struct credentials *out)
{
    AUTO(secret_survey_release) struct secret_survey survey = {0};
    AUTO(credentials_free) struct credentials originals = {0};
    STORED_TREE(before, after->pool, earlier);
    TRY(secret_survey_take(before.pool, earlier, &survey));
    TRY(credentials_find(&before, &survey.suspects, &originals));
    return credentials_find_copies(&before, &originals, after, out);
}

static int redact_state(const struct redaction *redaction, enum push_manifest_tree which,
                        struct volume **volume)
{
    struct engine *engine = redaction->engine;
    struct tree_state *state = &redaction->manifest->trees[which].state;
    AUTO(secret_survey_release) struct secret_survey survey = {0};
    AUTO(credentials_free) struct credentials credentials = {0};
    STORED_TREE(tree, engine_pool(engine), state);
    TRY(secret_survey_take(tree.pool, state, &survey));
    TRY(credentials_find(&tree, &survey.suspects, &credentials));
    if (redaction->manifest->has_run)
        ARRAY_EACH (credential, &credentials)
            TRY(credential_list_values(&tree, credential, &redaction->masking->values));
    const struct earlier_state *first = &redaction->earlier->first,
                               *updated = &redaction->earlier->updated;
    TRY(first->anchor ? find_copies(&first->state, &tree, &credentials) : 0);
    TRY(updated->anchor ? find_copies(&updated->state, &tree, &credentials) : 0);
    TRY(redaction->run_is_over ? find_copies(&redaction->run_start, &tree, &credentials) : 0);
    TRY(find_written(redaction, &tree, &credentials));
    if (!credentials.count && !survey.loose.count)
        return 0;
    TRY(volume_open(engine, NULL, volume) ?: start_from(*volume, state));
    ARRAY_EACH (id, &survey.loose)
        TRY(extent_scan(&tree, *id, 0, drop_overwritten, &(struct rewrite){*volume, *id}));
    redaction->manifest->overwritten =
        max_u64(redaction->manifest->overwritten, survey.loose.count);
    ARRAY_EACH (credential, &credentials)
        TRY(note_credential(redaction, credential) ?: withhold(*volume, credential));
    return volume_save(*volume, state);
}

static int note_variable(const struct redaction *redaction, const char *variable)
{
    AUTO_BUF struct buf name = {0};
    return buf_add(&name, variable, strcspn(variable, "="))
               ?: note(redaction, "variable", name.data);
}

/* The manifest shares its config with the workspace, so this makes a new one. */
static int redact_defaults(const struct redaction *redaction)
{
    struct config **config = &redaction->manifest->config;
    AUTO_RUN_OPTIONS struct run_options options = {0};
    AUTO_STRINGS struct strings variables = {0};
    if (!*config)
        return 0;
    TRY(schema_copy(&run_options_schema, config_options(*config), &options));
    TRY(secret_variables_take_typed(&options.env, &variables));
    config_release(STEAL(*config));
    return config_new(&options, config);
}

static int redact_record(const struct redaction *redaction)
{
    struct run_record *run = &redaction->manifest->run;
    struct strings *secrets = &redaction->masking->variables;
    AUTO_STRINGS struct strings variables = {0};
    TRY(secret_variables_take(run, &variables));
    ARRAY_EACH (variable, &variables) {
        TRY(note_variable(redaction, *variable));
        TRY(secret_is_distinctive(*variable) ? strings_add(secrets, *variable) : 0);
    }
    redaction->masking->omits_replies = true;
    TRY(run->recording.reply_bytes ? note(redaction, REPLIES_SUFFIX, "the replies from the network")
                                   : 0);
    TRY(strings_add_all(&redaction->masking->values, &redaction->earlier->tokens));
    secrets_sort(secrets);
    TRY(secrets_mask_list(secrets, &run->command));
    TRY(secrets_mask_list(secrets, &run->options.env));
    ARRAY_EACH (connection, &run->network) {
        TRY(secrets_mask_host(secrets, &connection->host));
        free(STEAL(connection->allow)); /* which repeats the host */
    }
    return 0;
}

void earlier_runs_release(struct earlier_runs *earlier)
{
    strings_free(&earlier->tokens);
    strings_free(&earlier->token_digests);
    volume_close(earlier->first.anchor);
    volume_close(earlier->updated.anchor);
}

static int hold(struct engine *engine, const struct snapshot *snapshot, struct earlier_state *out)
{
    out->state = snapshot->state;
    STORED_TREE(tree, engine_pool(engine), &snapshot->state);
    return volume_open_anchor(engine, &tree, &out->anchor);
}

static int hold_last_update(struct daemon *daemon, const struct lineage *lineage,
                            struct earlier_state *out)
{
    for (size_t i = lineage->nodes.count; i-- > 0;) {
        struct snapshot each;
        TRY(snapshot_load(daemon->store, lineage->nodes.items[i].id, &each));
        if (!each.removed && each.kind == KIND_UPDATE)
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
    TRY(secret_variables_list_tokens(daemon->store, lineage, &out->tokens, &out->token_digests));
    if (!root)
        return 0;
    TRY(snapshot_load(daemon->store, root->id, &first));
    return hold(daemon->engine, &first, &out->first)
               ?: hold_last_update(daemon, lineage, &out->updated);
}

/* A run that was pulled has a list already. */
int left_out_remove(struct engine *engine, struct push_manifest *manifest,
                    const struct earlier_runs *earlier, struct volume *volumes[TREE_LOGS],
                    struct masking *masking)
{
    AUTO_STRING_MAP struct string_map listed = {0};
    struct redaction redaction = {engine,
                                  manifest,
                                  masking,
                                  &listed,
                                  .run_start = manifest->trees[TREE_BEFORE].state,
                                  .earlier = earlier};
    ARRAY_EACH (entry, &manifest->left_out)
        TRY(mark_listed(&redaction, entry->kind, entry->name));
    TRY(redact_defaults(&redaction));
    if (manifest->has_run)
        TRY(redact_record(&redaction)
                ?: redact_state(&redaction, TREE_BEFORE, &volumes[TREE_BEFORE]));
    redaction.run_is_over = manifest->has_run;
    return redact_state(&redaction, TREE_SNAPSHOT, &volumes[TREE_SNAPSHOT]);
}
