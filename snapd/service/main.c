/* snapfsd: the daemon of one store. A client starts it on first use. */
#include "client/proto/heartbeat.h"
#include "client/proto/wire.h"
#include "config.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/log.h"
#include "fs/base/phrase.h"
#include "fs/base/process.h"
#include "fs/fuse/watchdog.h"
#include "fs/store/format.h"
#include "snapd/core/moment.h"
#include "snapd/service/lifetime.h"
#include "snapd/service/server.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    EXIT_ERROR = 2,
    OPEN_FILES = 65536,
    THREAD_STACK = 8 * 1024 * 1024
};

static const char usage[] =
    "usage: snapfsd STORE\n"
    "       snapfsd --foreground [STORE]\n"
    "Serves the snapfs store in the directory STORE. snapfs starts it when needed.\n"
    "--foreground is for a service manager; STORE is then by default the one that snapfs uses.\n";

/* Resets the state inherited from the client that started the daemon. Returns a signalfd. */
static int reset_process(void)
{
    umask(077);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = min_u64(files.rlim_max, OPEN_FILES);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    pthread_attr_t threads; /* walks of the deepest tree need this much, whatever ulimit says */
    pthread_attr_init(&threads);
    pthread_attr_setstacksize(&threads, THREAD_STACK);
    pthread_setattr_default_np(&threads);
    pthread_attr_destroy(&threads);
    /* Buffers of a request's size come and go all the time; each would cost a mapping. */
    mallopt(M_MMAP_THRESHOLD, (int)(4 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(16 * MIB));

    /*
     * With more arenas, memory that one writer's thread frees is not reused by the next, and usage
     * doubles.
     */
    mallopt(M_ARENA_MAX, 1);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGHUP);
    sigprocmask(SIG_SETMASK, &stops, NULL);
    int fd = signalfd(-1, &stops, SFD_CLOEXEC);
    return fd < 0 ? last_error() : fd;
}

/* Returns the store's directory, locked until this process ends, or -EAGAIN if another has it. */
static int claim_store(const char *path, struct error *error)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (directory < 0 || fstat(directory, &status) < 0)
        return FAIL_ERRNO(error, last_error(), "cannot open the store in %s", path);
    if (status.st_uid != geteuid())
        return FAIL_HINT(error, -EACCES, "point SNAPFS_HOME at a directory of your own",
                         "%s belongs to another user", path);
    if (flock(directory, LOCK_EX | LOCK_NB) < 0)
        return errno == EAGAIN
                   ? FAIL_HINT(error, -EAGAIN, "first run: snapfs daemon stop",
                               "cannot lock the store in %s, as another daemon serves it", path)
                   : FAIL_ERRNO(error, last_error(), "cannot lock the store in %s", path);
    TRY(format_check(directory, path, error));
    if ((status.st_mode & 077) && fchmod(directory, 0700) < 0)
        return FAIL_ERRNO(error, last_error(), "cannot make %s private", path);
    return steal_fd(&directory);
}

/* What sd_notify(3) sends, which is not worth a dependency on libsystemd. */
static void tell_service_manager(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET") ?: "";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0 || length > sizeof(address.sun_path))
        return;
    memcpy(address.sun_path, path, length);
    if (*path == '@') /* an abstract name */
        *address.sun_path = '\0';
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

/* `ready`, unless -1, is closed once requests are served, after a NUL. */
static int serve(const char *given, int *ready, struct error *error)
{
    AUTO_FREE char *path = realpath(given, NULL);
    if (!path || chdir("/") < 0)
        return FAIL_ERRNO(error, last_error(), "cannot open the store in %s", given);
    AUTO_CLOSE int signals = reset_process();
    TRY(signals);
    int directory = TRY(claim_store(path, error));
    bool supervised = *ready < 0;
    if (!supervised)
        log_to_file(directory, "daemon.log");
    AUTO(server_closep) struct server *server = NULL;
    int r = server_open(directory, supervised, &server);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot listen in %s", path);
    struct daemon *daemon;
    TRY(daemon_open(path, &daemon, error));
    write_all(*ready, "", 1);
    close_fd(ready);
    if (supervised)
        tell_service_manager("READY=1");
    LOG_EVENT("started", "version", SNAPFS_VERSION, "pid", phrase("%d", getpid()).text);
    server_run(server, daemon, signals);
    daemon_close(daemon);
    return 0;
}

static int make_default_store(struct buf *path, struct error *error)
{
    TRY(wire_default_store(path, error));
    int r = make_directories(path->data, 0700);
    return r < 0 ? FAIL_ERRNO(error, r, "cannot create the store in %s", path->data) : 0;
}

/* A NULL path is the default store. */
static int run(const char *path, int ready)
{
    struct error error = {0};
    AUTO_BUF struct buf fallback = {0};
    int r = path ? 0 : make_default_store(&fallback, &error);
    if (r == 0)
        r = watchdog_start() ?: serve(path ?: fallback.data, &ready, &error);
    watchdog_stop();
    if (r < 0)
        dprintf(ready < 0 ? STDERR_FILENO : ready, "%s%s%s\n",
                *error.message ? error.message : error_text(r), *error.hint ? "; " : "",
                error.hint);
    return r == -EAGAIN ? DAEMON_EXIT_LOCKED : r < 0 ? EXIT_ERROR : 0;
}

static int await_start(const char *path, pid_t daemon, int ready)
{
    AUTO(heartbeat_release)
    struct heartbeat heartbeat = {.store = path, .ping = -1, .needs_socket = true};
    if (heartbeat_await(&heartbeat, ready, POLLIN) < 0) {
        struct error error;
        heartbeat_explain(path, daemon, &error);
        fprintf(stderr, "%s; %s\n", error.message, error.hint);
        return DAEMON_EXIT_SILENT;
    }
    AUTO_BUF struct buf said = {0};
    read_rest(ready, &said);
    if (said.length && !*said.data)
        return 0;
    fputs(buf_text(&said), stderr);
    int status = process_wait(daemon);
    return status > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_ERROR;
}

/* Returns once the daemon serves, or with its exit status if it cannot. */
static int run_in_background(const char *path)
{
    int ready[2];
    pid_t child = pipe2(ready, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0) {
        perror("snapfsd");
        return EXIT_ERROR;
    }
    close(ready[child == 0 ? 0 : 1]);
    if (child == 0) {
        setsid();
        int null = open("/dev/null", O_RDWR | O_CLOEXEC);
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            dup2(null, fd);
        close_fd(&null);
        return run(path, ready[1]);
    }
    return await_start(path, child, ready[0]);
}

int main(int argc, char **argv)
{
    bool foreground = (argc == 2 || argc == 3) && strcmp(argv[1], "--foreground") == 0;
    if (!foreground && (argc != 2 || argv[1][0] == '-')) {
        bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;
        fputs(usage, asked ? stdout : stderr);
        return asked ? 0 : EXIT_ERROR;
    }
    json_prepare();
    moment_prepare();
    return foreground ? run(argv[2], -1) : run_in_background(argv[1]);
}
