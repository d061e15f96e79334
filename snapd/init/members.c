/*
 * The processes of a run are those in its user namespace, or with --nested below it: no process can
 * leave upwards. That holds where a session, a process group or a parent would not, and needs no
 * cgroup.
 */
#include "snapd/init/members.h"

#include "fs/base/io.h"
#include "fs/base/phrase.h"
#include "fs/base/proc_text.h"
#include "fs/base/user_namespace.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

enum {
    MAX_PASSES = 8 /* other runs may be forking all the while */
};

uint64_t members_namespace(const struct members *members)
{
    struct stat status;
    return fstat(members->user_namespace, &status) < 0 ? 0 : status.st_ino;
}

/* Without `nested`, no namespace above a process's own is looked at. */
static bool visit_listed(const uint64_t *namespaces, size_t count, bool nested,
                         member_visitor *visit, void *context)
{
    AUTO(closedirp) DIR *proc = opendir("/proc");
    bool found = !proc;
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        uint64_t its = pid > 1 ? user_namespace_find(pid, namespaces, nested ? count : 0) : 0;
        for (size_t run = 0; its && run < count; run++) {
            if (namespaces[run] == its) {
                visit(context, run, pid);
                found = true;
            }
        }
    }
    return found;
}

void members_list(const uint64_t *namespaces, size_t count, member_visitor *visit, void *context)
{
    visit_listed(namespaces, count, true, visit, context);
}

static long last_pid(void)
{
    AUTO_BUF struct buf text = {0};
    read_file(AT_FDCWD, "/proc/sys/kernel/ns_last_pid", &text);
    return strtol(buf_text(&text), NULL, 10);
}

/* A process can fork and exit during a listing, so only a quiet pass proves absence. */
static bool members_each(const struct members *members, member_visitor *visit, void *context)
{
    uint64_t wanted = members_namespace(members);
    for (int pass = 0; wanted && pass < MAX_PASSES; pass++) {
        long before = last_pid();
        if (visit_listed(&wanted, 1, members->nested, visit, context))
            return true;
        if (last_pid() == before)
            break;
    }
    return false;
}

static void note_witness(void *witness, size_t run, pid_t pid)
{
    (void)run;
    *(pid_t *)witness = *(pid_t *)witness ?: pid;
}

bool members_remain(struct members *members)
{
    uint64_t wanted = members->witness ? members_namespace(members) : 0;
    if (wanted && user_namespace_find(members->witness, &wanted, members->nested) == wanted)
        return true;
    members->witness = 0;
    return members_each(members, note_witness, &members->witness);
}

static void send_signal(void *signal, size_t run, pid_t pid)
{
    (void)run;
    kill(pid, *(int *)signal);
}

bool members_signal(const struct members *members, int signal)
{
    return members_each(members, send_signal, &signal);
}

void members_signal_tracer(pid_t command, int signal)
{
    pid_t tracer = proc_status_pid(command, "TracerPid");
    if (tracer > 1)
        kill(tracer, signal);
}
