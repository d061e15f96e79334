/* The verbs that reach other stores. */
#include "fs/base/io.h"
#include "snapd/remote/pack.h"
#include "snapd/remote/pull.h"
#include "snapd/remote/push.h"
#include "snapd/service/verbs.h"

#include <fcntl.h>
#include <sys/socket.h>

#define UMASK_LINE "\nUmask:"

static int report_meter(void *call, const struct meter *meter)
{
    if (!progress_is_due(call))
        return 0;
    return send_progress(call, meter->total
                                   ? json_pack("{s:I, s:I}", "bytes", (json_int_t)meter->furthest,
                                               "total", (json_int_t)meter->total)
                                   : NULL);
}

/* A remote is made to be shared, so its files get the modes that the client's own would. */
static mode_t umask_of_client(const struct call *call)
{
    struct ucred peer = {0};
    AUTO_BUF struct buf status = {0};
    getsockopt(call->socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    read_file(AT_FDCWD, phrase("/proc/%d/status", (int)peer.pid).text, &status);
    const char *line = strstr(buf_text(&status), UMASK_LINE);
    return line ? (mode_t)strtoul(line + strlen(UMASK_LINE), NULL, 8) : 077;
}

static struct remote remote_of(struct call *call, bool writing)
{
    return (struct remote){.address = text(call, "remote"),
                           .writing = writing,
                           .umask = umask_of_client(call),
                           .meter = {.report = report_meter, .context = call}};
}

static int add_totals(struct call *call, const struct remote *remote)
{
    if (remote->kind->is_networked)
        index_cache_trim(remote->daemon);
    TRY(json_put(call->result, "remote", json_bytes(remote->address)));
    TRY(json_put(call->result, "objects", json_integer((json_int_t)remote->meter.objects)));
    return json_put(call->result, "bytes", json_integer((json_int_t)remote->meter.bytes));
}

static int handle_push(struct call *call)
{
    AUTO_REMOTE struct remote remote = remote_of(call, true);
    struct push_request request = {text(call, "ref"), text(call, "name"), flag(call, "with_home"),
                                   flag(call, "with_secrets")};
    if (!request.name)
        return FAIL_HINT(call->caller.error, -EINVAL, "pull will ask for it by that name",
                         "push needs --name NAME");
    return push(&call->caller, &remote, &request, &call->result) ?: add_totals(call, &remote);
}

static int handle_pull(struct call *call)
{
    AUTO_REMOTE struct remote remote = remote_of(call, false);
    struct pull_request request = {text(call, "name"), text(call, "workspace")};
    return pull(&call->caller, &remote, &request, &call->result) ?: add_totals(call, &remote);
}

const struct verb remote_verbs[] = {
    {"push", handle_push, "ref:S remote:S name:s with_home:b with_secrets:b"},
    {"pull", handle_pull, "remote:S name:s workspace:s"},
    {0},
};
