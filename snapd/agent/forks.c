#include "snapd/agent/forks.h"

#include "fs/image/config.h"
#include "snapd/agent/agent.h"
#include "snapd/sandbox/environment.h"
#include "snapd/workspace/create.h"
#include "snapd/workspace/defaults.h"
#include "snapd/workspace/refs.h"

#define CHECKPOINT_INTERVAL "3s"

static int is_on_path(const char *program, const char *path)
{
    for (size_t length; *path; path += length + (path[length] == ':')) {
        AUTO_BUF struct buf file = {0};
        length = strcspn(path, ":");
        TRY(buf_printf(&file, "%.*s/%s", (int)length, path, program));
        if (*path != '/' || access(file.data, X_OK) == 0)
            return 1;
    }
    return 0;
}

/* An image has programs of its own. */
static int check_program(const struct caller *caller, const char *ref, const char *program)
{
    if (strchr(program, '/') ||
        TRY(is_on_path(program, environment_get(caller->environment, "PATH") ?: "")))
        return 0;
    GUARD_SHARED(&caller->daemon->removal_lock);
    struct snapshot snapshot;
    TRY(ref_snapshot(caller, ref, &snapshot, &(struct id){""}));
    STORED_TREE(tree, engine_pool(caller->daemon->engine), &snapshot.state);
    return image_is_present(&tree) ? 0
                                   : FAIL_HINT(caller->error, -ENOENT, "install it first",
                                               "%s is not on your PATH", program);
}

static int make_command(const struct caller *caller, const struct agent_request *request,
                        struct strings *out)
{
    AUTO_AGENT struct agent *agent = NULL;
    AUTO_RUN_OPTIONS struct run_options checked = {0};
    const char *profile = request->options->profile ?: request->profile;
    TRY(profile ? agent_open(profile, caller->environment, &agent, caller->error) : 0);
    TRY(agent ? agent_merge_options(agent, &no_options, request->options, caller->directory,
                                    &checked, caller->error)
              : options_merge(&no_options, request->options, caller->directory, &checked,
                              caller->error));
    if (request->no_prompts && !(request->profile && agent->profile.no_prompts.count))
        return FAIL_HINT(caller->error, -EINVAL, "give the agent its own option for that",
                         "--no-prompts needs a profile that has \"no_prompts\"");
    if (request->profile) {
        TRY(strings_add_all(out, &agent->profile.command));
        TRY(request->no_prompts ? strings_add_all(out, &agent->profile.no_prompts) : 0);
        TRY(check_program(caller, request->ref, *out->items));
    }
    TRY(strings_add_all(out, request->arguments));
    return out->count ? 0
                      : FAIL_HINT(caller->error, -EINVAL,
                                  "name claude, codex or gemini, or give a command after --",
                                  "no agent was named");
}

/* Without --name, each is called after the agent, with the first number that is free. */
static int choose_names(const struct caller *caller, const struct agent_request *request,
                        const char *program, struct strings *out)
{
    size_t count = request->count.is_set ? (size_t)request->count.value : 1;
    if (request->name && !request->count.is_set)
        return strings_add(out, request->name);
    AUTO_BUF struct buf stem = {0};
    TRY(request->name
            ? buf_printf(&stem, "%s", request->name)
            : name_from_path(phrase("/%.100s", request->profile ?: basename(program)).text, &stem));
    struct caller quiet = *caller;
    quiet.error = &(struct error){0};
    for (unsigned number = 1; out->count < count; number++) {
        struct phrase name = phrase("%s-%u", stem.data, number);
        if (request->name || name_check_free(&quiet, name.text) != -EEXIST)
            TRY(strings_add(out, name.text));
    }
    return 0;
}

/* Checkpoints come often, so they expire by their age alone. The user's own settings stay. */
static int keep_history(const struct caller *caller, const char *name)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(caller, name, &workspace));
    const struct run_options *present = config_options(workspace->record.config);
    struct run_options wanted = {.checkpoint = present->checkpoint ? NULL : CHECKPOINT_INTERVAL,
                                 .keep = {!present->keep.is_set, 0}};
    return defaults_set(caller, workspace, &wanted, false);
}

int agent_make_forks(const struct caller *caller, const struct agent_request *request,
                     struct strings *names, struct strings *command)
{
    static struct mutex lock; /* so that two callers do not choose one name */
    if (request->count.is_set && (request->count.value < 1 || request->count.value > AGENTS_MAX))
        return FAIL(caller->error, -EINVAL, "--count must be from 1 to %d", AGENTS_MAX);
    if (request->options->discard.value)
        return FAIL_HINT(caller->error, -EINVAL, "snapfs rm removes the fork afterwards",
                         "--discard cannot be used with an agent, which has its own fork");
    TRY(make_command(caller, request, command));
    {
        GUARD(&lock);
        TRY(choose_names(caller, request, *command->items, names));
        TRY(create_forks(caller, request->ref, names, &(struct id){""}));
    }
    ARRAY_EACH (name, names)
        TRY(keep_history(caller, *name));
    return 0;
}
