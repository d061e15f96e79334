/*
 * A recording logs each call on a socket that leads out of the run: its result in the journal, and
 * the bytes that it read in the annex. A replay makes none of these calls. Its sockets stay
 * unconnected, and what poll() and its like say of them is given in any case.
 *
 * The daemon serves only a call that has CALL_MARK, as it would otherwise get it before the tracer.
 * Only a recording marks calls, and the daemon does not serve a replay at all.
 */
#include "snapd/init/tracer/exact/outside.h"

#include "fs/base/bytes.h"
#include "snapd/init/protocol/address.h"
#include "snapd/init/protocol/own_addresses.h"
#include "snapd/init/protocol/trapped_calls.h"

#include <arpa/nameser.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <sys/ioctl.h>

static struct map outside_sockets; /* by inode number */

/* Returns 0 for what is no socket. */
static uint64_t socket_number(const struct task *task, int argument)
{
    char target[48] = "";
    return readlink(task_file_path(task, task_argument(task, argument)).text, target,
                    sizeof(target) - 1) > 0 &&
                   starts_with(target, "socket:[")
               ? strtoull(target + strlen("socket:["), NULL, 10)
               : 0;
}

static bool is_outside(const struct task *task, int argument)
{
    return outside_sockets.count && map_get(&outside_sockets, socket_number(task, argument) ?: 1);
}

static uint64_t socket_option(int file, int name)
{
    uint64_t value = 0;
    getsockopt(file, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)});
    return value;
}

static bool is_at(const union address *address, union address host)
{
    return address_is_within(address, &host, host.any.sa_family == AF_INET ? 32 : 128);
}

/* As for the daemon, the run's own server comes first. A sandbox in it may have its own network. */
static bool leads_outside(int file, const union address *address)
{
    static int diagnostics = -1;
    union address own;
    uint16_t port = address_port(address);
    if (diagnostics < 0)
        diagnostics = socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
    if (socket_option(file, SO_NETNS_COOKIE) != socket_option(diagnostics, SO_NETNS_COOKIE))
        return false;
    if (is_at(address, address_v4(RESOLVER_ADDRESS, 0)) && port == NS_DEFAULTPORT)
        return true;
    address_parse(OWN_ADDRESS_V6, &own);
    if (socket_option(file, SO_PROTOCOL) != IPPROTO_TCP || address_is_unspecified(address) ||
        is_at(address, own) || is_at(address, address_v4(OWN_ADDRESS_V4, 0)))
        return false;
    return !address_is_loopback(address) || port == PROXY_PORT || port == API_PORT ||
           !address_has_listener(diagnostics, address);
}

/* Returns false if the call names no address of the internet. */
static bool read_address(struct exact *exact, const struct task *task, union address *out)
{
    int argument = task_call(task) == SYS_connect ? 1 : 4;
    *out = (union address){.v6 = {0}};
    if ((task_call(task) != SYS_connect && task_call(task) != SYS_sendto) ||
        !task_argument(task, argument) ||
        !task_read(exact, task, task_argument(task, argument), out,
                   min_u64(sizeof(*out), (socklen_t)task_argument(task, argument + 1))))
        return false;
    *out = address_unmapped(out);
    return out->any.sa_family == AF_INET || out->any.sa_family == AF_INET6;
}

/* Returns false if a replay lacks them. */
static bool pass_bytes(struct exact *exact, struct task *task, uint64_t address, uint64_t length)
{
    static uint32_t passed;
    struct annex *annex = exact->tracer->annex;
    uint64_t end = following(exact) ? annex->header.replies_length : ANNEX_REPLIES;
    if (exact->mode == JOURNAL_CLOSED || length > end - passed)
        return false;
    if (following(exact)) {
        task_write(exact, task, address, annex->replies + passed, length);
    } else {
        task_read(exact, task, address, annex->replies + passed, length);
        annex->header.replies_length = passed + (uint32_t)length;
    }
    passed += (uint32_t)length;
    return true;
}

static bool pass_vector(struct exact *exact, struct task *task, uint64_t vector, uint64_t count,
                        uint64_t length)
{
    struct iovec part;
    for (; length && count-- && task_read(exact, task, vector, &part, sizeof(part));
         vector += sizeof(part)) {
        uint64_t size = min_u64(length, part.iov_len);
        if (!pass_bytes(exact, task, (uintptr_t)part.iov_base, size))
            return false;
        length -= size;
    }
    return true;
}

/* For an address or an option, whose length the call has written to `length_at`. */
static void pass_sized(struct exact *exact, struct task *task, uint64_t address, uint64_t length_at)
{
    socklen_t length;
    if (!address)
        return;
    journal_memory(exact, task, length_at, sizeof(length));
    if (task_read(exact, task, length_at, &length, sizeof(length)))
        journal_memory(exact, task, address, min_u64(length, PAGE_SIZE));
}

static bool pass_message(struct exact *exact, struct task *task, uint64_t address, uint64_t length)
{
    struct msghdr message;
    if (!task_read(exact, task, address, &message, sizeof(message)))
        return true;
    pass_sized(exact, task, (uintptr_t)message.msg_name,
               address + offsetof(struct msghdr, msg_namelen));
    pass_sized(exact, task, (uintptr_t)message.msg_control,
               address + offsetof(struct msghdr, msg_controllen));
    journal_memory(exact, task, address + offsetof(struct msghdr, msg_flags), sizeof(int));
    return pass_vector(exact, task, (uintptr_t)message.msg_iov, message.msg_iovlen, length);
}

static bool pass_messages(struct exact *exact, struct task *task, uint64_t count)
{
    unsigned length;
    for (uint64_t i = 0; i < min_u64(count, IOV_MAX); i++) {
        uint64_t message = task_argument(task, 1) + i * sizeof(struct mmsghdr),
                 length_at = message + offsetof(struct mmsghdr, msg_len);
        journal_memory(exact, task, length_at, sizeof(length));
        if (task_call(task) == SYS_recvmmsg &&
            task_read(exact, task, length_at, &length, sizeof(length)) &&
            !pass_message(exact, task, message, length))
            return false;
    }
    return true;
}

static void pass_file_offset(struct exact *exact, struct task *task, uint64_t sent)
{
    journal_memory(exact, task, task_argument(task, 2), sizeof(off_t));
    if (!following(exact) || task_argument(task, 2))
        return;
    AUTO_CLOSE int file = task_borrow_file(task, task_argument(task, 1));
    lseek(file, (off_t)sent, SEEK_CUR);
}

static bool pass_outputs(struct exact *exact, struct task *task, uint64_t result)
{
    uint64_t first = task_argument(task, 1), second = task_argument(task, 2);
    switch (task_call(task)) {
    case SYS_recvfrom:
        pass_sized(exact, task, task_argument(task, 4), task_argument(task, 5));
        return pass_bytes(exact, task, first, min_u64(result, second));
    case SYS_read:
        return pass_bytes(exact, task, first, min_u64(result, second));
    case SYS_readv:
    case SYS_preadv2:
        return pass_vector(exact, task, first, second, result);
    case SYS_recvmsg:
        return pass_message(exact, task, first, result);
    case SYS_recvmmsg:
    case SYS_sendmmsg:
        return pass_messages(exact, task, result);
    case SYS_getsockname:
    case SYS_getpeername:
        pass_sized(exact, task, first, second);
        return true;
    case SYS_getsockopt:
        pass_sized(exact, task, task_argument(task, 3), task_argument(task, 4));
        return true;
    case SYS_ioctl:
        journal_memory(exact, task, second, sizeof(int));
        return true;
    case SYS_sendfile:
        pass_file_offset(exact, task, result);
        return true;
    default:
        return true;
    }
}

static bool raises_sigpipe(const struct task *task)
{
    uint64_t call = task_call(task);
    int flags = call == SYS_sendmsg                          ? (int)task_argument(task, 2)
                : call == SYS_sendto || call == SYS_sendmmsg ? (int)task_argument(task, 3)
                                                             : 0;
    return call != SYS_connect && !(flags & MSG_NOSIGNAL);
}

static void leave_call(struct exact *exact, struct task *task)
{
    struct user_regs_struct *regs = &task->tracee->regs;
    int64_t result = journal_value(exact, (int64_t)regs->rax);
    if (result >= 0 && !pass_outputs(exact, task, (uint64_t)result)) {
        if (exact->mode == JOURNAL_WRITING)
            tape_note_gap(exact->tracer->tape, GAP_TAPE_FULL);
        journal_diverge(exact, task, stop_event(STOP_RESULT, result),
                        stop_event(STOP_RESULT, (int64_t)regs->rax));
        result = (int64_t)regs->rax;
    }
    if (result == -EPIPE && following(exact) && raises_sigpipe(task))
        tgkill(task->group, task->pid, SIGPIPE);
    regs->rax = (uint64_t)result;
    tracee_restore(task->tracee);
}

static bool take_over(struct exact *exact, struct task *task, bool blocks)
{
    task->blocks = blocks;
    task->on_return = leave_call;
    if (exact->tracer->replaying)
        tracee_answer(task->tracee, -ECONNRESET);
    return true;
}

static void mark_call(struct tracee *tracee)
{
    tracee_swap(tracee, 0, (uint64_t)CALL_MARK << 32 | (uint32_t)tracee->regs.rdi);
}

/*
 * A call that the daemon answers at once is made within the turn. Then no signal interrupts it, and
 * no server of the run can take its port meanwhile.
 */
static bool enter_with_address(struct exact *exact, struct task *task, const union address *address)
{
    AUTO_CLOSE int file = task_borrow_file(task, task_argument(task, 0));
    bool connects = task_call(task) == SYS_connect,
         leaves = journal_value(exact, file >= 0 && leads_outside(file, address));
    if ((leaves || connects) && map_set(&outside_sockets, socket_number(task, 0) ?: 2, leaves) < 0)
        _exit(1);
    if (!leaves)
        return false;
    ports_connect(exact, task);
    mark_call(task->tracee);
    return take_over(exact, task,
                     !address_is_loopback(address) && !(fcntl(file, F_GETFL) & O_NONBLOCK));
}

static bool is_logged(const struct task *task)
{
    static const unsigned calls[] = {
        SYS_connect,  SYS_read,     SYS_readv,    SYS_preadv2,    SYS_recvfrom,    SYS_recvmsg,
        SYS_recvmmsg, SYS_write,    SYS_writev,   SYS_pwritev2,   SYS_sendto,      SYS_sendmsg,
        SYS_sendmmsg, SYS_sendfile, SYS_shutdown, SYS_getsockopt, SYS_getsockname, SYS_getpeername};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i] == task_call(task))
            return true;
    unsigned request = (unsigned)task_argument(task, 1);
    return task_call(task) == SYS_ioctl && (request == FIONREAD || request == TIOCOUTQ);
}

static bool logs_outside(const struct exact *exact)
{
    return exact->tracer->annex && exact->tracer->annex->header.logs_outside;
}

/* Programs copy the bytes themselves where splice() is refused, as it is for many kinds of file. */
bool outside_enter(struct exact *exact, struct task *task)
{
    union address address;
    if (!logs_outside(exact))
        return false;
    if (read_address(exact, task, &address) && enter_with_address(exact, task, &address))
        return true;
    if (task_call(task) == SYS_splice && (is_outside(task, 0) || is_outside(task, 2))) {
        tracee_answer(task->tracee, -EINVAL);
        return true;
    }
    return is_logged(task) && is_outside(task, 0) && take_over(exact, task, true);
}

void outside_pass_free(struct exact *exact, struct task *task)
{
    uint64_t call = task->tracee->regs.orig_rax;
    if (logs_outside(exact) && (call == SYS_connect || call == SYS_sendto))
        mark_call(task->tracee);
}
