/* snapfs daemon start|stop|status */
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/lib/client.h"
#include "config.h"

#include <sys/syscall.h>

static int say_not_running(json_t **answer)
{
    json_decref(*answer);
    *answer = json_pack("{s:b, s:n}", "running", false, "pid");
    return *answer ? 0 : -ENOMEM;
}

/* `answer` holds its status. Returns when the process has exited and its mounts are gone. */
static int stop_daemon(snapfs *client, json_t *force, json_t **answer)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, (pid_t)json_number(*answer, "pid"), 0);
    TRY(call_client(client, json_pack("{s:s, s:O*}", "verb", "shutdown", "force", force), NULL,
                    answer));
    AUTO(heartbeat_release)
    struct heartbeat heartbeat = {.store = client->store, .ping = -1, .needs_socket = true};
    if (process < 0 || heartbeat_await(&heartbeat, process, POLLIN) == 0)
        return say_not_running(answer);
    struct error error;
    int r = heartbeat_explain(client->store, client->daemon, &error);
    json_decref(*answer);
    *answer = client_error(r, &error);
    return r;
}

int request_daemon(const struct invocation *invocation, json_t **answer)
{
    const char *action = json_text(invocation->request, "action");
    bool start = strcmp(action, "start") == 0, stop = strcmp(action, "stop") == 0;
    if (!start && !stop && strcmp(action, "status") != 0)
        return refuse(answer, -EINVAL, "write start, stop or status",
                      "the daemon has no action \"%s\"", action);
    json_t *force = json_object_get(invocation->request, "force");
    if (force && !stop)
        return refuse(answer, -EINVAL, "leave it out", "--force can only be used with daemon stop");
    AUTO_CLIENT snapfs *client = NULL;
    int r = call_connect(start ? 0 : SNAPFS_NO_START, &client, answer);
    r = r ?: call_client(client, json_pack("{s:s}", "verb", "status"), NULL, answer);
    if (r == 0 && stop)
        r = stop_daemon(client, force, answer);
    return r == -ECONNREFUSED && !start ? say_not_running(answer) : r;
}

void show_daemon(const json_t *result, const json_t *request)
{
    bool running = json_flag(result, "running");
    if (running)
        printf("running as process %lld\n", json_number(result, "pid"));
    else if (text_is(request, "action", "status"))
        puts("not running");
    if (running && !text_is(result, "version", SNAPFS_VERSION))
        put_line("its version is %s, and this program's " SNAPFS_VERSION, field(result, "version"));
}
