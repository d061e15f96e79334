#include "client/proto/wire.h"

#include "fs/base/bytes.h"

#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    AT_CHANNEL = 4,
    FRAME_HEADER = 5
};

static const char *nonempty_env(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int wire_default_store(struct buf *path, struct error *error)
{
    const char *chosen = nonempty_env("SNAPFS_HOME"), *data = nonempty_env("XDG_DATA_HOME"),
               *home = nonempty_env("HOME");
    if (chosen)
        return buf_printf(path, "%s", chosen);
    if (data && *data == '/')
        return buf_printf(path, "%s/snapfs", data);
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    if (!home && !user)
        return FAIL_HINT(error, -EINVAL, "set SNAPFS_HOME",
                         "there is no home directory to keep the store in");
    return buf_printf(path, "%s/.local/share/snapfs", home ?: user->pw_dir);
}

struct sockaddr_un wire_address(int store_directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME,
             store_directory);
    return address;
}

int wire_connect(const char *store)
{
    AUTO_CLOSE int directory = open(store, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd =
        directory < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = wire_address(directory);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return last_error();
    return steal_fd(&fd);
}

static int make_header(char *header, enum channel channel, size_t length)
{
    put_le32(header, (uint32_t)length);
    header[AT_CHANNEL] = (char)channel;
    return length > FRAME_MAX ? -E2BIG : 0;
}

int wire_frame(struct buf *out, enum channel channel, const void *bytes, size_t length)
{
    char header[FRAME_HEADER];
    TRY(make_header(header, channel, length));
    TRY(buf_reserve(out, sizeof(header) + length));
    return buf_add(out, header, sizeof(header)) ?: buf_add(out, bytes, length);
}

/* After a call on the socket has failed: returns 0 once it can be retried. */
static int await_retry(int socket, struct wire_waiter waiter, short events)
{
    if (errno == EAGAIN && waiter.await)
        return waiter.await(waiter.context, socket, events);
    return errno == EINTR ? 0 : errno == EPIPE ? -ECONNRESET : last_error();
}

int wire_send_waiting(int socket, struct wire_waiter waiter, enum channel channel,
                      const void *bytes, size_t length)
{
    char header[FRAME_HEADER];
    TRY(make_header(header, channel, length));
    struct iovec parts[] = {{header, sizeof(header)}, {(void *)bytes, length}};
    while (parts[0].iov_len || parts[1].iov_len) {
        ssize_t sent =
            sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
        if (sent < 0)
            TRY(await_retry(socket, waiter, POLLOUT));
        for (struct iovec *part = parts; sent > 0; part++) {
            size_t step = min_u64((size_t)sent, part->iov_len);
            *part = (struct iovec){(char *)part->iov_base + step, part->iov_len - step};
            sent -= (ssize_t)step;
        }
    }
    return 0;
}

int wire_send(int socket, enum channel channel, const void *bytes, size_t length)
{
    return wire_send_waiting(socket, (struct wire_waiter){0}, channel, bytes, length);
}

int wire_send_message(int socket, json_t *message)
{
    AUTO_JSON json_t *owned = message;
    AUTO_BUF struct buf text = {0};
    TRY(json_encode(owned, &text));
    return wire_send(socket, CHANNEL_MESSAGE, text.data, text.length);
}

static int receive_exactly(int socket, struct wire_waiter waiter, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t n = read(socket, (char *)bytes + done, length - done);
        if (n > 0)
            done += (size_t)n;
        else
            TRY(n == 0 ? -ECONNRESET : await_retry(socket, waiter, POLLIN));
    }
    return 0;
}

int wire_receive_waiting(int socket, struct wire_waiter waiter, struct buf *payload)
{
    uint8_t header[FRAME_HEADER];
    TRY(receive_exactly(socket, waiter, header, sizeof(header)));
    size_t length = get_le32(header);
    if (length > FRAME_MAX || header[AT_CHANNEL] > CHANNEL_ERRORS)
        return -EPROTO;
    buf_resize(payload, 0);
    TRY(buf_reserve(payload, length));
    TRY(receive_exactly(socket, waiter, payload->data, length));
    buf_resize(payload, length);
    return header[AT_CHANNEL];
}

int wire_receive(int socket, struct buf *payload)
{
    return wire_receive_waiting(socket, (struct wire_waiter){0}, payload);
}

/* A client sends input only when it is asked, so at most one frame of that is unread. */
bool wire_is_interrupted(int socket)
{
    uint8_t header[FRAME_HEADER];
    int unread = 0;
    if (poll(&(struct pollfd){socket, POLLRDHUP, 0}, 1, 0) > 0)
        return true;
    if (recv(socket, header, sizeof(header), MSG_PEEK | MSG_DONTWAIT) != sizeof(header))
        return false;
    return header[AT_CHANNEL] != CHANNEL_INPUT ||
           (ioctl(socket, FIONREAD, &unread) == 0 &&
            (size_t)unread > sizeof(header) + get_le32(header));
}

static const char *error_code(int result)
{
    static const struct {
        const char *code;
        int numbers[6];
    } codes[] = {
        {"not_found", {ENOENT}},
        {"exists", {EEXIST}},
        {"busy", {EBUSY}},
        {"conflict", {ENOTEMPTY}},
        {"invalid", {EINVAL, ENOTDIR, EISDIR, EXDEV, ELOOP}},
        {"limit", {E2BIG, ENAMETOOLONG, EFBIG, ETOODEEP}},
        {"permission", {EACCES, EPERM}},
        {"no_space", {ENOSPC, EDQUOT}},
        {"damaged", {EBADMSG}},
        {"unavailable", {ENOTSUP}},
        {"protocol", {EPROTO}},
        {"timeout", {ETIME}},
        {"service", {ECHILD}},
        {"build", {ENOEXEC}},
        {"untrusted", {EKEYREJECTED}},
        {"stopped", {EINPROGRESS}},
        {"unreachable", {EHOSTUNREACH}},
        {"disconnected", {ECONNRESET, ECONNREFUSED, ECANCELED}},
    };
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        for (const int *number = codes[i].numbers; *number; number++)
            if (*number == -result)
                return codes[i].code;
    return "io";
}

json_t *wire_error(int result, const struct error *error)
{
    return json_pack("{s:{s:s, s:o, s:o}}", "error", "code", error_code(result), "message",
                     json_bytes(*error->message ? error->message : error_text(result)), "hint",
                     json_bytes(error->hint));
}

json_t *own_environment(void)
{
    return json_from_strings(environ);
}

/* $PWD would not do: after a chdir() it names another project, which "." would then write to. */
char *own_directory(void)
{
    static const char mark[] = " (deleted)";
    char *path = getcwd(NULL, 0), link[PATH_MAX];
    if (path || errno != ENOENT)
        return path;
    ssize_t length = readlink("/proc/self/cwd", link, sizeof(link)) - (ssize_t)strlen(mark);
    return length > 0 && *link == '/' && memcmp(link + length, mark, strlen(mark)) == 0
               ? strndup(link, (size_t)length)
               : NULL;
}
