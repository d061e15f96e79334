/* The parts of the stub that lets gdb debug a replay. gdb_session.c explains the whole. */
#pragma once

#include "fs/base/phrase.h"
#include "snapd/init/tracer/exact/exact.h"
#include "snapd/init/tracer/exact/patch_site.h"

enum {
    GDB_SIGNALS = 256,
    GDB_WATCHPOINTS = 4, /* that the processor has */
};

struct gdb_watchpoint {
    uint64_t address, length; /* 0 if it is free */
};

/* A breakpoint while it is in memory. */
struct gdb_trap {
    uint64_t address;
    uint8_t replaced;
};

struct gdb {
    struct exact *exact;
    int socket;    /* -1 once gdb has left */
    pid_t process; /* that is debugged, or 0 */
    int memory;    /* its /proc/PID/mem */

    /* What gdb has asked for. */
    ARRAY(uint64_t) breakpoints;
    struct gdb_watchpoint watchpoints[GDB_WATCHPOINTS];
    bool passes[GDB_SIGNALS]; /* without a stop; by gdb's numbers */
    pid_t selected;           /* the thread whose registers it reads */
    pid_t stepping;           /* the thread that is to stop after one instruction, or 0 */
    pid_t only;               /* the one thread that may hit a breakpoint, or 0 for all */
    bool waits;               /* for a stop */
    bool interrupts;          /* the user has typed Ctrl-C */
    bool skips_acknowledgements;

    /* The thread that runs with the breakpoints in place. */
    struct task *armed;
    int64_t armed_at;
    ARRAY(struct gdb_trap) traps;
    uint64_t landing; /* the breakpoint at which its step ends, or 0 */
    bool was_interrupted;

    bool is_held; /* the tracer is running code of its own in a task */
    const struct moved_site *moved;
    bool told_of_divergence;
    int64_t polled_at, held_for;
};

/* gdb_packets.c. Each ends the replay if gdb has gone. */
void gdb_receive(struct gdb *gdb, struct buf *packet);
void gdb_send(struct gdb *gdb, const struct buf *packet);
void gdb_send_text(struct gdb *gdb, const char *format, ...) PRINTF_LIKE(2);
void gdb_print(struct gdb *gdb, const char *text); /* on gdb's console, while it waits */
bool gdb_asks_to_interrupt(struct gdb *gdb);
void gdb_add_hex(struct buf *out, const void *bytes, size_t length);

/* gdb_commands.c. Reports a stop, and answers gdb until it resumes. `signal` is Linux's. */
void gdb_stop(struct gdb *gdb, const struct task *task, int signal, const char *reason);
int gdb_signal_number(int signal);

/* gdb_state.c: what gdb reads of the process. */
struct task *gdb_thread(const struct gdb *gdb, pid_t pid); /* NULL unless it is one of its */
void gdb_add_registers(const struct gdb *gdb, struct task *task, struct buf *out);
void gdb_add_memory(const struct gdb *gdb, uint64_t address, size_t length, struct buf *out);
void gdb_read_program(const struct gdb *gdb, struct buf *path);

/* gdb_traps.c */
int gdb_arm(struct gdb *gdb, struct task *task); /* returns the request to resume it with */
void gdb_disarm(struct gdb *gdb);
bool gdb_take_trap(struct gdb *gdb, int status); /* true if that was the stub's own */
uint64_t gdb_shown_address(const struct gdb *gdb, uint64_t address);
