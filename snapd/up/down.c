#include "snapd/up/states.h"
#include "snapd/up/up.h"

static bool is_chosen(const struct run *run, const struct strings *names)
{
    const char *name = run->record.service.name;
    return name && (!names || strings_contain(names, name));
}

static struct run *highest(const struct workspace *workspace, const struct strings *names)
{
    struct run *best = NULL;
    for (struct run *run = workspace->runs; run; run = run->next)
        if (is_chosen(run, names) &&
            (!best || run->record.service.rank > best->record.service.rank))
            best = run;
    return best;
}

/* Those of one rank are signalled together, so that their grace periods overlap. */
int down_in_turn(struct daemon *daemon, struct id id, const struct strings *names,
                 struct strings *stopped)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(daemon, id, &workspace));
    for (struct run *next; (next = highest(workspace, names));) {
        for (const struct run *run = workspace->runs; run; run = run->next) {
            const struct run_service *service = &run->record.service;
            if (!is_chosen(run, names) || service->rank != next->record.service.rank ||
                strings_contain(stopped, service->name))
                continue;
            TRY(strings_add(stopped, service->name));
            if (run != next)
                sandbox_stop(&run->sandbox);
        }
        run_stop(next);
    }
    return 0;
}

int down(const struct caller *caller, const char *workspace, char *const *names,
         const struct cancellation *cancellation, json_t **out)
{
    struct daemon *daemon = caller->daemon;
    AUTO_TURN struct turn turn = {0};
    AUTO_STRINGS struct strings chosen = {0}, stopped = {0};
    AUTO_STATES struct service_states named = {0}, services = {0};
    struct id id;
    TRY(workspace_find_own(caller, workspace, &id));
    for (; *names; names++)
        TRY(states_find(caller, workspace, *names, &named) ?: strings_add(&chosen, *names));
    TRY(turn_take(daemon, id, cancellation, &turn));
    TRY(down_in_turn(daemon, id, chosen.count ? &chosen : NULL, &stopped));
    TRY(states_describe(caller, workspace, &services));
    *out = json_pack("{s:o, s:o, s:o}", "workspace", record_name_json(daemon->store, id), "stopped",
                     json_strings(&stopped), "services", states_json(&services));
    return store_sync(daemon->store);
}
