/* snapfs-serve: E2B's API over workspaces. `snapfs serve` executes it, with its options as JSON. */
#include "client/serve/access.h"
#include "client/serve/daemon.h"
#include "client/serve/listener.h"
#include "client/serve/server.h"
#include "client/serve/strangers.h"
#include "client/serve/templates.h"
#include "fs/base/io.h"
#include "fs/base/thread.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define DEFAULT_ADDRESS "127.0.0.1:49982"
#define TICK (250 * MILLISECOND)

enum {
    EXIT_ERROR = 2
};

struct settings settings;

/* Asking the daemon starts it, and makes the store. */
static int open_directory(struct error *error)
{
    AUTO_JSON json_t *status = NULL;
    AUTO_BUF struct buf path = {0};
    TRY(daemon_ask(json_pack("{s:s}", "verb", "status"), &status, error));
    TRY(buf_printf(&path, "%s/serve", json_text(status, "store")));
    if ((mkdir(path.data, 0700) < 0 && errno != EEXIST) ||
        (settings.directory = open(path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL_ERRNO(error, last_error(), "cannot open %s", path.data);
    return flock(settings.directory, LOCK_EX | LOCK_NB) < 0
               ? FAIL_HINT(error, -EBUSY, "stop it, or set SNAPFS_HOME to another store",
                           "another snapfs serve is using this store")
               : 0;
}

static int read_pem(const json_t *options, const char *name, struct buf *out, struct error *error)
{
    const char *path = json_text(options, name);
    int r = path ? read_file(AT_FDCWD, path, out) ?: buf_add(out, "\n", 1) : 0;
    return r < 0 ? FAIL_ERRNO(error, r, "cannot read %s", path) : 0;
}

/* The daemon checks run options before it looks for the workspace, which cannot exist. */
static int check_run_options(struct error *error)
{
    json_t *request = json_pack("{s:s, s:s}", "verb", "config", "workspace", "-");
    json_object_update_new(request, json_deep_copy(settings.run_fields));
    struct error problem = {0};
    int r = daemon_ask(request, NULL, &problem);
    if (r == -ENOENT)
        return 0;
    *error = problem;
    return r;
}

static int read_settings(json_t *options, struct error *error)
{
    const json_t *most = json_object_get(options, "max_sandboxes");
    if (most && json_integer_value(most) < 1)
        return FAIL(error, -EINVAL, "--max-sandboxes must be at least 1");
    settings.max_sandboxes = most ? (size_t)json_integer_value(most) : SANDBOXES_DEFAULT;
    settings.has_tls = json_text(options, "tls_cert");
    if (settings.has_tls != (json_text(options, "tls_key") != NULL))
        return FAIL(error, -EINVAL, "--tls-cert and --tls-key must be used together");
    settings.templates = json_object();
    settings.run_fields = json_object_get(options, "run_fields");
    return settings.templates && settings.run_fields ? 0 : -ENOMEM;
}

static int announce(bool as_json)
{
    struct phrase url =
        phrase("http%s://%s:%u", settings.has_tls ? "s" : "", settings.host.text, settings.port);
    AUTO_JSON json_t *fields = json_pack("{s:s, s:s, s:s}", "api_url", url.text, "sandbox_url",
                                         url.text, "api_key", settings.key.text);
    AUTO_BUF struct buf text = {0};
    TRY(as_json ? json_encode(fields, &text) ?: buf_add(&text, "\n", 1)
                : buf_printf(&text,
                             "export E2B_API_URL=%s\nexport E2B_SANDBOX_URL=%s\n"
                             "export E2B_API_KEY=%s\n",
                             url.text, url.text, settings.key.text));
    return write_all(STDOUT_FILENO, text.data, text.length);
}

/* After the daemon has started, so that its runs keep the user's own limit. */
static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void expire(void *unused)
{
    (void)unused;
    sandboxes_expire();
}

static void run_until_signal(const sigset_t *signals)
{
    struct timespec second = {.tv_sec = 1};
    while (sigtimedwait(signals, NULL, &second) < 0)
        strangers_close_overdue();
}

static int serve(json_t *options, struct error *error)
{
    static struct ticker expiry;
    AUTO_BUF struct buf certificate = {0}, key = {0};
    TRY(read_settings(options, error));
    TRY(read_pem(options, "tls_cert", &certificate, error)
            ?: read_pem(options, "tls_key", &key, error));
    int listener = TRY(listener_open(json_text(options, "listen") ?: DEFAULT_ADDRESS, error));
    TRY(open_directory(error) ?: check_run_options(error) ?: access_load_key(error));
    JSON_EACH (template, json_object_get(options, "template"))
        TRY(templates_add(json_string_value(template), error));
    TRY(sandboxes_load(error));
    sandboxes_expire();
    raise_file_limit();

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN && signal(SIGHUP, SIG_DFL) != SIG_ERR)
        sigaddset(&signals, SIGHUP); /* unless nohup started it */
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    TRY(ticker_start(&expiry, TICK, expire, NULL));
    TRY(server_start(listener, certificate.data, key.data, error));
    TRY(announce(json_flag(options, "json")));
    run_until_signal(&signals);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL); /* a second one ends it at once */
    ticker_stop(&expiry);
    sandboxes_stop();
    return 0;
}

static void complain(int result, const struct error *error, bool as_json)
{
    AUTO_JSON json_t *problem = wire_error(result, error);
    AUTO_BUF struct buf text = {0};
    if (as_json && json_encode(problem, &text) == 0)
        dprintf(STDOUT_FILENO, "%s\n", text.data);
    else
        dprintf(STDERR_FILENO, "snapfs: %s\n%s%s%s",
                *error->message ? error->message : error_text(result), *error->hint ? "  " : "",
                error->hint, *error->hint ? "\n" : "");
}

int main(int argc, char **argv)
{
    json_t *options = NULL;
    struct error error = {0};
    json_prepare();
    signal(SIGPIPE, SIG_IGN);
    int r = argc == 2 && json_decode(argv[1], strlen(argv[1]), &options) == 0
                ? serve(options, &error)
                : FAIL(&error, -EINVAL, "only \"snapfs serve\" starts this program");
    if (r < 0)
        complain(r, &error, json_flag(options, "json"));
    _exit(r < 0 ? EXIT_ERROR : 0); /* connections still have threads */
}
