/* The commands of gdb's remote protocol, as the appendix of its manual has them. */
#include "fs/base/bytes.h"
#include "fs/base/io.h"
#include "snapd/init/tracer/exact/gdb.h"

#include <sys/ptrace.h>

#define REFUSED "E01"
#define FEATURES                                                                   \
    "PacketSize=4000;QStartNoAckMode+;QPassSignals+;swbreak+;exec-events+;"        \
    "vContSupported+;qXfer:features:read+;qXfer:auxv:read+;qXfer:exec-file:read+;" \
    "qXfer:siginfo:read+"
#define TARGET "<target><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi></target>"

/* Leaves the reply in `out`. An empty one means that the command is not supported. */
typedef void command_handler(struct gdb *gdb, const char *arguments, struct buf *out);

int gdb_signal_number(int signal)
{
    enum {
        UNKNOWN = 143,
        SIG33 = 45
    };
    static const uint8_t differing[] = {
        [SIGBUS] = 10,  [SIGUSR1] = 30, [SIGUSR2] = 31, [SIGSTKFLT] = UNKNOWN,
        [SIGCHLD] = 20, [SIGCONT] = 19, [SIGSTOP] = 17, [SIGTSTP] = 18,
        [SIGURG] = 16,  [SIGIO] = 23,   [SIGPWR] = 32,  [SIGSYS] = 12,
        [32] = 77,      [64] = 78};
    if (signal > 32 && signal < 64)
        return SIG33 + signal - 33;
    return (size_t)signal < sizeof(differing) && differing[signal] ? differing[signal] : signal;
}

/* Reads a hexadecimal number, and the separator after it. */
static uint64_t next_number(const char **text)
{
    char *end;
    uint64_t number = strtoull(*text, &end, 16);
    *text = end + (*end != 0);
    return number;
}

static void read_registers(struct gdb *gdb, const char *arguments, struct buf *out)
{
    (void)arguments;
    struct task *task = gdb_thread(gdb, gdb->selected);
    if (task)
        gdb_add_registers(gdb, task, out);
    else
        buf_printf(out, REFUSED);
}

static void read_memory(struct gdb *gdb, const char *arguments, struct buf *out)
{
    uint64_t address = next_number(&arguments);
    gdb_add_memory(gdb, address, next_number(&arguments), out);
    if (!out->length)
        buf_printf(out, REFUSED);
}

static void select_thread(struct gdb *gdb, const char *arguments, struct buf *out)
{
    pid_t pid = (pid_t)next_number(&arguments);
    gdb->selected = pid > 0 ? pid : gdb->selected;
    buf_printf(out, "OK");
}

static void check_thread(struct gdb *gdb, const char *arguments, struct buf *out)
{
    buf_printf(out, gdb_thread(gdb, (pid_t)next_number(&arguments)) ? "OK" : REFUSED);
}

static void list_threads(struct gdb *gdb, const char *arguments, struct buf *out)
{
    (void)arguments;
    ARRAY_EACH (task, &gdb->exact->tasks)
        if (gdb_thread(gdb, (*task)->pid) == *task)
            buf_printf(out, "%c%x", out->length ? ',' : 'm', (*task)->pid);
}

static void name_thread(struct gdb *gdb, const char *arguments, struct buf *out)
{
    AUTO_BUF struct buf name = {0};
    const struct task *task = gdb_thread(gdb, (pid_t)next_number(&arguments));
    if (task && task_read_proc(task, "comm", &name) == 0)
        gdb_add_hex(out, name.data, strcspn(buf_text(&name), "\n"));
}

/* OBJECT:read:ANNEX:OFFSET,LENGTH */
static void transfer(struct gdb *gdb, const char *arguments, struct buf *out)
{
    AUTO_BUF struct buf whole = {0};
    const struct task *task = gdb_thread(gdb, gdb->selected);
    const char *range = strrchr(arguments, ':');
    if (!task || !range++)
        return;
    siginfo_t signal;
    if (starts_with(arguments, "features:"))
        buf_printf(&whole, TARGET);
    else if (starts_with(arguments, "auxv:"))
        task_read_proc(task, "auxv", &whole);
    else if (starts_with(arguments, "exec-file:"))
        gdb_read_program(gdb, &whole);
    else if (ptrace(PTRACE_GETSIGINFO, task->pid, NULL, &signal) == 0)
        buf_add(&whole, &signal, sizeof(signal));
    size_t offset = min_u64(next_number(&range), whole.length);
    size_t length = min_u64(next_number(&range), whole.length - offset);
    buf_printf(out, offset + length < whole.length ? "m" : "l");
    buf_add(out, buf_text(&whole) + offset, length);
}

static void pass_signals(struct gdb *gdb, const char *arguments, struct buf *out)
{
    memset(gdb->passes, 0, sizeof(gdb->passes));
    while (*arguments)
        gdb->passes[next_number(&arguments) % GDB_SIGNALS] = true;
    buf_printf(out, "OK");
}

static void remove_breakpoint(struct gdb *gdb, const char *arguments, struct buf *out)
{
    uint64_t address = next_number(&arguments);
    for (size_t i = gdb->breakpoints.count; i-- > 0;)
        if (gdb->breakpoints.items[i] == address)
            ARRAY_REMOVE(&gdb->breakpoints, i, 1);
    buf_printf(out, "OK");
}

static void add_breakpoint(struct gdb *gdb, const char *arguments, struct buf *out)
{
    uint64_t address = next_number(&arguments);
    bool added = pread(gdb->memory, &(char){0}, 1, (off_t)address) == 1 &&
                 ARRAY_PUSH(&gdb->breakpoints, address) == 0;
    buf_printf(out, added ? "OK" : REFUSED);
}

static void remove_watchpoint(struct gdb *gdb, const char *arguments, struct buf *out)
{
    uint64_t address = next_number(&arguments), length = next_number(&arguments);
    for (size_t i = 0; i < GDB_WATCHPOINTS; i++)
        if (gdb->watchpoints[i].address - address < length)
            gdb->watchpoints[i] = (struct gdb_watchpoint){0};
    buf_printf(out, "OK");
}

/* Each of the processor's covers 1, 2, 4 or 8 aligned bytes. */
static void add_watchpoint(struct gdb *gdb, const char *arguments, struct buf *out)
{
    struct gdb_watchpoint all[GDB_WATCHPOINTS];
    memcpy(all, gdb->watchpoints, sizeof(all));
    uint64_t address = next_number(&arguments), end = address + next_number(&arguments);
    for (size_t i = 0; i < GDB_WATCHPOINTS && address < end; i++) {
        if (all[i].length)
            continue;
        uint64_t length = sizeof(uint64_t);
        while (address % length || length > end - address)
            length /= 2;
        all[i] = (struct gdb_watchpoint){address, length};
        address += length;
    }
    if (address >= end)
        memcpy(gdb->watchpoints, all, sizeof(all));
    buf_printf(out, address >= end ? "OK" : REFUSED);
}

/* ACTION[:THREAD] for each, between semicolons. The signals are the recording's, and not gdb's. */
static void resume(struct gdb *gdb, const char *arguments, struct buf *out)
{
    (void)out;
    bool all = false;
    gdb->stepping = gdb->only = 0;
    for (const char *action = arguments; *action;) {
        size_t length = strcspn(action, ";");
        const char *thread = memchr(action, ':', length);
        pid_t pid = thread ? (pid_t)strtol(thread + 1, NULL, 16) : -1;
        if (*action == 's' || *action == 'S')
            gdb->stepping = pid > 0 ? pid : gdb->selected;
        all |= pid <= 0 || gdb->only;
        gdb->only = pid;
        action += length + (action[length] != 0);
    }
    gdb->only = all ? 0 : gdb->only;
    gdb->waits = true;
}

static void detach(struct gdb *gdb, const char *arguments, struct buf *out)
{
    (void)arguments, (void)out;
    gdb_send_text(gdb, "OK");
    close_fd(&gdb->socket);
}

static void end_replay(struct gdb *gdb, const char *arguments, struct buf *out)
{
    detach(gdb, arguments, out);
    _exit(0);
}

/* A write would make the replay go another way, so all are refused. */
static const struct command {
    const char *name;
    command_handler *handle;
    const char *reply; /* in its place */
} commands[] = {
    {"g", read_registers, NULL},
    {"m", read_memory, NULL},
    {"H", NULL, "OK"},
    {"Hg", select_thread, NULL},
    {"T", check_thread, NULL},
    {"qfThreadInfo", list_threads, NULL},
    {"qsThreadInfo", NULL, "l"},
    {"qThreadExtraInfo,", name_thread, NULL},
    {"qXfer:", transfer, NULL},
    {"qSupported", NULL, FEATURES},
    {"qAttached", NULL, "0"},
    {"QStartNoAckMode", NULL, "OK"},
    {"QPassSignals:", pass_signals, NULL},
    {"Z0,", add_breakpoint, NULL},
    {"z0,", remove_breakpoint, NULL},
    {"Z2,", add_watchpoint, NULL},
    {"z2,", remove_watchpoint, NULL},
    {"vCont?", NULL, "vCont;c;C;s;S"},
    {"vCont;", resume, NULL},
    {"D", detach, NULL},
    {"k", end_replay, NULL},
    {"vKill", end_replay, NULL},
    {"G", NULL, REFUSED},
    {"M", NULL, REFUSED},
    {"P", NULL, REFUSED},
};

static void answer(struct gdb *gdb, const char *packet)
{
    AUTO_BUF struct buf reply = {0};
    const struct command *found = NULL;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        found = starts_with(packet, commands[i].name) ? &commands[i] : found;
    if (found && found->handle)
        found->handle(gdb, packet + strlen(found->name), &reply);
    else if (found)
        buf_printf(&reply, "%s", found->reply);
    if (!gdb->waits && gdb->socket >= 0)
        gdb_send(gdb, &reply);
    gdb->skips_acknowledgements |= starts_with(packet, "QStartNoAckMode");
}

void gdb_stop(struct gdb *gdb, const struct task *task, int signal, const char *reason)
{
    AUTO_BUF struct buf stop = {0}, packet = {0};
    buf_printf(&stop, "T%02x%sthread:%x;", gdb_signal_number(signal), reason, task->pid);
    if (gdb->waits)
        gdb_send(gdb, &stop);
    int64_t began = clock_steady();
    gdb->selected = task->pid;
    gdb->waits = gdb->interrupts = false;
    while (!gdb->waits && gdb->socket >= 0) {
        gdb_receive(gdb, &packet);
        if (strcmp(buf_text(&packet), "?") == 0)
            gdb_send(gdb, &stop);
        else
            answer(gdb, buf_text(&packet));
    }
    gdb->held_for += clock_steady() - began;
}
