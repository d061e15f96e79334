/*
 * snapfs-init has four roles, which its arguments select:
 *
 * - "keep": as a keeper it is PID 1 of the namespaces that the runs of one workspace share, and
 *   starts bubblewrap for each.
 * - "enter": bubblewrap starts it inside the finished sandbox, to become the command.
 * - "hold": it makes the user namespace for images with several users.
 * - Under the name snapfs-files, it is a run's command (files.h).
 */
#include "fs/base/io.h"
#include "snapd/init/files.h"
#include "snapd/init/init.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

int print_failure(int result, const char *action)
{
    if (result < 0)
        dprintf(STDERR_FILENO, "cannot %s: %s\n", action, error_text(result));
    return result;
}

static void skip_pids(unsigned long first)
{
    AUTO_BUF struct buf limit = {0};
    if (first && read_file(AT_FDCWD, "/proc/sys/kernel/pid_max", &limit) == 0)
        write_setting(AT_FDCWD, "/proc/sys/kernel/ns_last_pid", "%lu",
                      first % (strtoul(limit.data, NULL, 10) ?: 1));
}

static int keep(const char *self, const char *shared, const char *writable, const char *network,
                const char *first_pid, const char *users)
{
    TRY(namespaces_enter(shared, writable, strcmp(network, "host") == 0,
                         strcmp(users, "users") == 0));
    skip_pids(strtoul(first_pid, NULL, 10));
    /* Opened on a read-only mount, so that no run can write to it by way of /proc/self/exe. */
    AUTO_CLOSE int program = open(self, O_PATH | O_CLOEXEC);
    TRY(print_failure(program < 0 ? last_error() : 0, "open snapfs-init"));
    return keeper_serve(program, strcmp(network, "host") == 0);
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(argv[0], FILES_PROGRAM) == 0)
        return files_main(argv + 1);
    bool keeps = argc > 2 && strcmp(argv[1], "keep") == 0;
    if (keeps && strcmp(argv[2], CONTROL_VERSION) != 0) {
        fputs(CONTROL_MISMATCH "\n", stderr);
        return EXIT_NO_START;
    }
    if (keeps && argc == 8)
        return keep(argv[0], argv[3], argv[4], argv[5], argv[6], argv[7]) < 0 ? EXIT_NO_START : 0;
    if (argc >= 2 && strcmp(argv[1], "enter") == 0)
        return enter(argc > 2) < 0 ? EXIT_NO_START : 0;
    if (argc == 2 && strcmp(argv[1], "hold") == 0)
        return namespaces_hold() < 0 ? EXIT_NO_START : 0;
    fputs("snapfs-init: only snapfsd starts this program\n", stderr);
    return EXIT_NO_START;
}
