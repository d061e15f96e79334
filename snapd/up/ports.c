#include "snapd/up/ports.h"

#include "fs/base/map.h"
#include "snapd/sandbox/policy.h"
#include "snapd/up/roster.h"

/* Below those that Linux gives to outgoing connections, which could take one at any time. */
enum {
    FIRST_PORT = 20000,
    PORT_COUNT = 12000
};

static int try_port(uint16_t port)
{
    union address address = address_loopback(AF_INET, port);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_error();
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return address_bind(fd, &address);
}

/* A port that one of the workspace's own services has will be free when that is replaced. */
static int check_usable(struct daemon *daemon, struct id id, uint16_t port)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(daemon, id, &workspace));
    for (const struct run *run = workspace->runs; run; run = run->next)
        ARRAY_EACH (listener, gateway_listeners(run->sandbox.gateway))
            if (run->record.service.name && listener->target && listener->port == port)
                return 0;
    return try_port(port);
}

struct survey {
    struct store *store;
    struct map *taken;
};

static int note_ports(void *context, const char *key, void *record)
{
    const struct survey *survey = context;
    const struct roster *roster = record;
    if (!roster->ports.count || !TRY(catalog_has(survey->store, KEY_HEAD(id_parse(key)))))
        return 0;
    ARRAY_EACH (each, &roster->ports)
        TRY(map_set(survey->taken, (uint64_t)each->host_port, 1));
    return 0;
}

/* The search starts from the workspace's random id, so that two stores seldom choose the same. */
static int assign(struct store *store, struct id workspace, struct roster *roster,
                  struct published_port *out, struct error *error)
{
    static struct mutex lock;
    GUARD(&lock);
    AUTO(map_free) struct map taken = {0};
    TRY(catalog_scan(store, KEY_ALL_SERVICES, &roster_schema, note_ports,
                     &(struct survey){store, &taken}));
    for (uint64_t i = 0; i < PORT_COUNT; i++) {
        out->host_port = FIRST_PORT + (json_int_t)((id_number(workspace) + i) % PORT_COUNT);
        if (!map_get(&taken, (uint64_t)out->host_port) && try_port((uint16_t)out->host_port) == 0)
            return roster_save(store, workspace, roster);
    }
    return FAIL_HINT(error, -EBUSY, "remove the forks that you no longer need",
                     "no port from %d to %d is free", FIRST_PORT, FIRST_PORT + PORT_COUNT - 1);
}

/* Nobody chose that port, so if another program has taken it, the workspace gets a new one. */
static int find_own(const struct caller *caller, struct id workspace, uint16_t port, uint16_t *out)
{
    AUTO_ROSTER struct roster roster = {0};
    TRY(roster_load(caller->daemon->store, workspace, &roster));
    size_t i = 0;
    while (i < roster.ports.count && roster.ports.items[i].port != port)
        i++;
    TRY(i < roster.ports.count ? 0 : ARRAY_PUSH(&roster.ports, (struct published_port){0, port}));
    struct published_port *own = roster.ports.items + i;
    if (!own->host_port || check_usable(caller->daemon, workspace, (uint16_t)own->host_port) < 0)
        TRY(assign(caller->daemon->store, workspace, &roster, own, caller->error));
    *out = (uint16_t)own->host_port;
    return 0;
}

int ports_choose(const struct caller *caller, const struct project *project,
                 const struct project_setting *setting, struct strings *publish)
{
    const struct workspace_record *record = &project->record;
    uint16_t host_port, port;
    TRY(publication_parse(setting->value, &host_port, &port));
    bool is_named = host_port && !id_is_set(record->parent);
    int r = is_named ? check_usable(caller->daemon, record->id, host_port)
                     : find_own(caller, record->id, port, &host_port);
    if (r == -EADDRINUSE || r == -EACCES) {
        error_format(caller->error, 0, "%s:%zu: port %u of the host is %s",
                     setting_file(&project->granting, setting), setting->line, host_port,
                     r == -EACCES ? "only for root" : "taken");
        error_hint(caller->error, "write HOSTPORT:%u for another, or 0:%u for any", port, port);
        return -EBUSY;
    }
    return r ?: strings_printf(publish, "%u:%u", host_port, port);
}
