/*
 * The task's side of a shortcut, which is part of the vDSO. The filter lets calls from here pass.
 *
 * A recording and its replay take different paths through it, so the entry restores every register
 * and wipes the stack that was used. That may be a goroutine's, which has little room.
 */
#include "snapd/init/tracer/shortcut.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define STATE tape_shortcuts((char *)TAPE_ADDRESS)
#define INLINE static inline __attribute__((always_inline))

_Static_assert(sizeof(struct statx) == sizeof(STATE->scratch) &&
                   sizeof(struct stat) == sizeof(STATE->statuses->words),
               "they hold these");

/* What the entry has pushed. */
struct frame {
    uint64_t call; /* and then its result */
    uint64_t arguments[6];
    uint64_t onward; /* the program's own `syscall`, which a shortcut skips */
};

INLINE int64_t call_kernel(uint64_t call, uint64_t first, uint64_t second, uint64_t third,
                           uint64_t fourth, uint64_t fifth, uint64_t sixth)
{
    register uint64_t r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth,
                          r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(call)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return (int64_t)call;
}

/* It asks no filesystem. The mode is 0 if there is no such file. */
INLINE const struct statx *look_at(uint64_t directory, uint64_t path, uint64_t flags)
{
    struct statx *status = (struct statx *)(void *)STATE->scratch;
    status->stx_mode = 0;
    call_kernel(SYS_statx, directory, path, flags | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_BLOCKS,
                (uintptr_t)status, 0);
    return status;
}

/* The files of /proc and /sys have no blocks. */
INLINE bool is_plain(uint64_t fd, bool must_be_stored)
{
    const struct statx *status = look_at(fd, (uintptr_t) "", AT_EMPTY_PATH);
    return (S_ISREG(status->stx_mode) || S_ISDIR(status->stx_mode)) &&
           (!must_be_stored || status->stx_blocks ||
            (status->stx_dev_major == 0 && status->stx_dev_minor == STATE->workspace));
}

/* After is_plain(). Such files have no type. */
INLINE bool is_ready_event(uint64_t fd)
{
    if (STATE->refused >> SHORTCUT_EVENT & 1 ||
        ((struct statx *)(void *)STATE->scratch)->stx_mode & S_IFMT)
        return false;
    int64_t flags = call_kernel(SYS_fcntl, fd, F_GETFL, 0, 0, 0, 0);
    return flags >= 0 && flags & O_NONBLOCK;
}

INLINE bool spares_stack(const struct frame *frame)
{
    enum {
        MARGIN = 8192
    };
    return (uintptr_t)frame + MARGIN - frame->arguments[0] >= frame->arguments[1] + 2UL * MARGIN;
}

INLINE bool is_shortcut(enum shortcut_rule rule, const struct frame *frame)
{
    const uint64_t *arguments = frame->arguments;
    if (STATE->refused >> rule & 1)
        return false;
    switch (rule) {
    case SHORTCUT_MEMORY:
        return spares_stack(frame);
    case SHORTCUT_MAP:
        return spares_stack(frame) && (!(arguments[2] & PROT_EXEC) || arguments[3] & MAP_ANONYMOUS);
    case SHORTCUT_WAKE:
        return (int)arguments[1] == FUTEX_WAKE_PRIVATE &&
               !(STATE->futexes & shortcut_futex_bit(arguments[0]));
    case SHORTCUT_OPEN:
        return arguments[2] & O_DIRECTORY ||
               !S_ISFIFO(look_at(arguments[0], arguments[1], 0)->stx_mode);
    case SHORTCUT_POLL:
        return arguments[1] && (frame->call == SYS_epoll_wait || !arguments[4]);
    case SHORTCUT_FILE:
        return is_plain(arguments[0], false);
    case SHORTCUT_READ:
        return is_plain(arguments[0], true) || is_ready_event(arguments[0]);
    case SHORTCUT_REPLACE:
    case SHORTCUT_WATCH:
        return is_plain(arguments[rule == SHORTCUT_REPLACE ? 1 : 2], false);
    default:
        return rule != SHORTCUT_NEVER;
    }
}

/* As exact/file_status.c does for a call that stops. The device is the first word. */
INLINE void pass_status(const struct frame *frame, int64_t result)
{
    struct kept_status *kept = STATE->statuses + STATE->statuses_used++ % SHORTCUTS_KEPT;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    volatile uint64_t *words = (uint64_t *)frame->arguments[frame->call == SYS_newfstatat ? 2 : 1];
    const struct stat *real = (const void *)words, *recorded = (const void *)kept->words;
    kept->result = result;
    if (STATE->live)
        kept->given = result < 0 ? 0 : STATUS_WORDS;
    if (result < 0)
        return;
    if (STATE->live)
        for (size_t i = 0; i < STATUS_WORDS; i++)
            kept->words[i] = words[i];
    else if (kept->given == 1 || !S_ISREG(real->st_mode) || real->st_size == recorded->st_size)
        for (size_t i = 0; i < kept->given && i < STATUS_WORDS; i++)
            words[i] = kept->words[i];
}

/* Returns false if the call would have waited. A replay takes the real events off the list too. */
INLINE bool poll_at_once(struct frame *frame)
{
    enum {
        MOST_EVENTS = STATUS_WORDS * sizeof(uint64_t) / sizeof(struct epoll_event)
    };
    struct kept_status *kept = STATE->statuses + STATE->statuses_used % SHORTCUTS_KEPT;
    int room = (int)frame->arguments[2] < MOST_EVENTS ? (int)frame->arguments[2] : MOST_EVENTS;
    int64_t count = call_kernel(SYS_epoll_wait, frame->arguments[0],
                                (uintptr_t)(STATE->live ? kept->words : STATE->scratch),
                                (uint64_t)room, 0, 0, 0);
    count = STATE->live ? count : kept->recorded_result;
    if (count < 0 || count > room || (!count && (int)frame->arguments[3]))
        return false;
    size_t size = (size_t)count * sizeof(struct epoll_event);
    for (size_t i = 0; i < size; i++) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        ((volatile char *)frame->arguments[1])[i] = ((const char *)kept->words)[i];
    kept->result = count;
    kept->given = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    frame->call = (uint64_t)count;
    STATE->statuses_used++;
    STATE->used++;
    return true;
}

INLINE bool make_call(enum shortcut_rule rule, struct frame *frame)
{
    if (rule == SHORTCUT_POLL)
        return poll_at_once(frame);
    STATE->used++; /* first, as the call may raise a signal, which ends the turn */
    const uint64_t *arguments = frame->arguments;
    int64_t result = call_kernel(frame->call, arguments[0], arguments[1], arguments[2],
                                 arguments[3], arguments[4], arguments[5]);
    if (rule == SHORTCUT_STATUS)
        pass_status(frame, result);
    frame->call = (uint64_t)result;
    return true;
}

/* The tracer lowers the limit and then looks at `busy`, so this goes the other way round. */
__attribute__((used)) static void take_shortcut(struct frame *frame)
{
    enum shortcut_rule rule = shortcut_rule(frame->call);
    STATE->busy = true;
    if (STATE->used < STATE->limit && is_shortcut(rule, frame) && make_call(rule, frame)) {
        frame->onward += 2;
        if (STATE->used == STATE->stop_after)
            call_kernel(SHORTCUT_STOP, 0, 0, 0, 0, 0, 0);
    }
    STATE->busy = false;
}

/*
 * It is entered with a call's registers, and with `onward` in %rcx. A call may change that and
 * %r11. take_shortcut() pushes a few registers and calls nothing, so 96 bytes cover its stack.
 */
/* clang-format off */
__asm__(".pushsection .text\n"
        ".globl shortcut_entry; .hidden shortcut_entry; shortcut_entry:\n"
        "  lea -128(%rsp), %rsp\n"
        ".irp r, rcx, r9, r8, r10, rdx, rsi, rdi, rax\n"
        "  push %\\r\n"
        ".endr\n"
        "  mov %rsp, %rdi; call take_shortcut; xor %r11d, %r11d\n"
        ".set at, 0; .rept 12; .set at, at - 8; mov %r11, at(%rsp); .endr\n"
        ".irp r, rax, rdi, rsi, rdx, r10, r8, r9, rcx\n"
        "  pop %\\r\n"
        ".endr\n"
        "  lea 128(%rsp), %rsp; jmp *%rcx\n"
        ".popsection");
/* clang-format on */
