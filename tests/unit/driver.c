#include "tests/unit/driver.h"

#include "fs/tree/file.h"
#include "snapd/files/files.h"
#include "snapd/service/call.h"
#include "snapd/workspace/refs.h"

#include <sys/socket.h>

enum {
    VERSIONS = 26,
    VERSION_SIZE = 90000
};

static int parse_request(const char *fields, json_t **out)
{
    AUTO_BUF struct buf text = {0};
    TRY(buf_printf(&text, "{'protocol': %d, %s}", PROTOCOL_VERSION, fields));
    for (char *quote = text.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json_decode(text.data, text.length, out);
}

int ask(struct daemon *daemon, const char *fields, json_t **result)
{
    AUTO_JSON json_t *request = NULL;
    TRY(parse_request(fields, &request));
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
    AUTO_CLOSE int server = ends[0], client = ends[1];
    TRY(dispatch(daemon, server, request));
    for (AUTO_BUF struct buf payload = {0};;) {
        AUTO_JSON json_t *message = NULL;
        TRY(wire_receive(client, &payload));
        TRY(json_decode(payload.data, payload.length, &message));
        json_t *answer = json_object_get(message, "result");
        if (answer && result)
            *result = json_incref(answer);
        if (answer)
            return 0;
        const char *code = json_text(json_object_get(message, "error"), "code");
        if (code)
            return strcmp(code, "stopped") == 0 ? -EINPROGRESS : -EIO;
    }
}

const struct buf *version_content(char version)
{
    static char bytes[VERSIONS][VERSION_SIZE];
    static struct buf contents[VERSIONS];
    int index = version - 'A';
    if (!contents[index].data) {
        seed_random((uint64_t)version << 32);
        fill_random(bytes[index], VERSION_SIZE);
        contents[index] = (struct buf){.data = bytes[index], .length = VERSION_SIZE};
    }
    return &contents[index];
}

static int give_once(void *context, struct buf *piece)
{
    const struct buf *content = STEAL(*(const struct buf **)context);
    buf_resize(piece, 0);
    return content ? buf_add(piece, content->data, content->length) : 0;
}

int put_version(struct daemon *daemon, const char *workspace, const char *path, char version)
{
    const struct buf *content = version_content(version);
    return files_put(CALLER(daemon),
                     &(struct put_request){workspace, path, NULL, give_once, &content},
                     &(struct put_result){0});
}

int tree_version(const struct tree *tree, const char *path)
{
    struct inode inode;
    int r = path_lookup(tree, in_project(path), &inode);
    if (r < 0)
        return r == -ENOENT ? '-' : r;
    char bytes[VERSION_SIZE + 1];
    ssize_t length = file_read(tree, inode.id, 0, bytes, sizeof(bytes));
    TRY(length);
    for (int version = 'A'; length == VERSION_SIZE && version <= 'Z'; version++)
        if (memcmp(bytes, version_content((char)version)->data, VERSION_SIZE) == 0)
            return version;
    return '?';
}

int read_version(struct daemon *daemon, const char *ref, const char *path)
{
    AUTO_REF struct opened_ref opened = {0};
    int r = ref_open(CALLER(daemon), ref, &opened);
    return r == -ENOENT ? '-' : r < 0 ? r : tree_version(&opened.tree, path);
}

bool is_sound(struct daemon *daemon)
{
    AUTO_JSON json_t *report = NULL;
    return ask(daemon, "'verb': 'fsck'", &report) == 0 && json_flag(report, "ok");
}
