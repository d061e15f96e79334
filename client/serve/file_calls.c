/* The calls on single files and directories. */
#include "client/serve/guest.h"
#include "client/serve/routes.h"
#include "client/serve/rpc.h"

enum {
    LISTING_BYTES_MAX = 64 * 1024 * 1024
};

static int reply_entry(struct request *request, const char *const *arguments)
{
    AUTO_JSON json_t *record = NULL;
    TRY(guest_call(request, arguments, &record));
    return rpc_reply(request,
                     record ? json_pack("{s:o}", "entry", guest_entry(record)) : json_object());
}

static int stat_path(struct request *request)
{
    const char *path = "";
    int r = http_unpack(request, "{s?s}", "path", &path)
                ?: reply_entry(request, STRING_LIST("stat", path));
    return r == -ENOTDIR ? -ENOENT : r;
}

static int make_directory(struct request *request)
{
    const char *path = "";
    return http_unpack(request, "{s?s}", "path", &path)
               ?: reply_entry(request, STRING_LIST("mkdir", path));
}

static int move(struct request *request)
{
    const char *source, *destination;
    return http_unpack(request, "{s:s, s:s}", "source", &source, "destination", &destination)
               ?: reply_entry(request, STRING_LIST("move", source, destination));
}

/* An empty path would be the whole project. */
static int remove_path(struct request *request)
{
    const char *path = "";
    TRY(http_unpack(request, "{s?s}", "path", &path));
    return *path ? reply_entry(request, STRING_LIST("remove", path))
                 : FAIL(&request->error, -EINVAL, "the path to remove is empty");
}

/* The text is built as the entries come, which takes a tenth of the memory of their values. */
static int list_directory(struct request *request)
{
    const char *path = "";
    json_int_t depth = 1;
    AUTO_JOB struct job *job = NULL;
    AUTO_JSON json_t *record = NULL;
    AUTO_BUF struct buf text = {0};
    TRY(http_unpack(request, "{s?s, s?I}", "path", &path, "depth", &depth));
    TRY(guest_start(request, STRING_LIST("list", path, phrase("%lld", depth).text), &job));
    TRY(buf_printf(&text, "{\"entries\":["));
    for (size_t count = 0; TRY(guest_next(request, job, -1, &record)); count++) {
        AUTO_JSON json_t *entry = guest_entry(record);
        TRY(buf_add(&text, ",", count > 0) ?: json_encode(entry, &text));
        if (text.length > LISTING_BYTES_MAX)
            return FAIL_HINT(&request->error, -EFBIG, "use a smaller depth",
                             "the listing of '%s' is too large (over %zu entries)", path, count);
    }
    TRY(buf_printf(&text, "]}"));
    return http_reply(request, MHD_HTTP_OK, http_body(&text, JSON_TYPE));
}

const struct route file_routes[] = {
    {"POST", "/filesystem.Filesystem/Stat", stat_path},
    {"POST", "/filesystem.Filesystem/MakeDir", make_directory},
    {"POST", "/filesystem.Filesystem/Move", move},
    {"POST", "/filesystem.Filesystem/Remove", remove_path},
    {"POST", "/filesystem.Filesystem/ListDir", list_directory},
    {0},
};
