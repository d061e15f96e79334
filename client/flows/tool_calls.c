/* This runs twice for each tool call, so outside a project it is quick, and starts no daemon. */
#include "client/flows/tool_calls.h"

#include "client/flows/excerpt.h"
#include "client/flows/project.h"
#include "client/flows/ref.h"
#include "client/proto/tracked.h"
#include "fs/base/directory.h"
#include "fs/base/io.h"
#include "fs/base/mount_table.h"
#include "fs/base/phrase.h"
#include "fs/base/utf8.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

enum {
    SUBJECT_LIMIT = 300
};

static const char *file_of(const json_t *event)
{
    const json_t *arguments = json_object_get(event, "tool_input");
    return json_text(arguments, "file_path") ?: json_text(arguments, "notebook_path");
}

static json_t *describe_tool_call(const json_t *event)
{
    const char *subject =
        json_text(json_object_get(event, "tool_input"), "command") ?: file_of(event);
    const char *tool = json_text(event, "tool_name") ?: "a tool";
    size_t length = subject ? utf8_prefix(subject, SUBJECT_LIMIT) : 0;
    return json_sprintf("%.*s%s%s%.*s%s", (int)utf8_prefix(tool, SUBJECT_LIMIT), tool,
                        text_is(event, "hook_event_name", "PostToolUse") ? "" : " (failed)",
                        subject ? ": " : "", (int)length, subject ?: "",
                        subject && subject[length] ? "…" : "");
}

/* Other filesystems, such as sshfs and a virtual machine's shared folders, are FUSE too. */
static int is_mounted(const char *path)
{
    struct statfs status;
    AUTO_STRINGS struct strings mounts = {0};
    if (statfs(path, &status) == 0 ? status.f_type == FUSE_SUPER_MAGIC : errno == ENOTCONN)
        TRY(mount_table_list(&mounts));
    ARRAY_EACH (mount, &mounts)
        if (path_is_within(path, *mount))
            return 1;
    return 0;
}

/*
 * Resolves as much of a path as exists, since the tool may have removed the directory that it ran
 * in. Returns 1 if that part is in a mounted workspace.
 */
static int resolve(const char *given, struct buf *out)
{
    AUTO_FREE char *path = strdup(given);
    if (!path)
        return -ENOMEM;
    while (*path && access(path, F_OK) < 0 && errno == ENOENT)
        *strrchr(path, '/') = '\0';
    AUTO_FREE char *real = realpath(path, NULL);
    TRY(buf_printf(out, "%s%s", real ?: path, given + strlen(path)));
    return is_mounted(real ?: path);
}

static int add_tracked(const char *path, json_t *names)
{
    AUTO_BUF struct buf list = {0};
    AUTO_STRINGS struct strings files = {0};
    if (wire_default_store(&list, &(struct error){0}) < 0)
        return 0;
    TRY(buf_printf(&list, "/" TRACKED_LIST));
    AUTO_CLOSE int fd = open(list.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(fd < 0 ? 0 : list_directory(fd, &files));
    ARRAY_EACH (file, &files) {
        AUTO_BUF struct buf entry = {0};
        bool is_whole = !strchr(*file, '.') && read_file(fd, *file, &entry) == 0;
        const char *top = is_whole ? strchr(buf_text(&entry), '/') : NULL;
        if (top && path_is_within(path, top))
            TRY(json_put(names,
                         phrase("%.*s" ORIGIN_SUFFIX, (int)(top - entry.data), entry.data).text,
                         json_null()));
    }
    return 0;
}

/* Adds, as keys, the names of the histories that a change at a path belongs to. */
static int add_histories(const char *given, json_t *names, json_t **answer)
{
    AUTO_BUF struct buf path = {0};
    AUTO_JSON json_t *rows = NULL;
    if (!given || *given != '/')
        return 0;
    TRY(TRY(resolve(given, &path)) ? project_list(&rows, answer) : 0);
    const char *mounted = json_text(project_mounted_at(rows, path.data), "name");
    return mounted ? json_put(names, mounted, json_null()) : add_tracked(path.data, names);
}

/* The list of tracked directories may still have one whose workspace has just been removed. */
int tool_call_note(const json_t *event, json_t **answer)
{
    AUTO_JSON json_t *names = json_object();
    TRY(add_histories(json_text(event, "cwd"), names, answer));
    TRY(add_histories(file_of(event), names, answer));
    bool has_ended = !text_is(event, "hook_event_name", "PreToolUse");
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused) {
        int r = call_verb(answer, "edited", "{s:s, s:o*, s:o}", "workspace", name, "message",
                          has_ended ? describe_tool_call(event) : NULL, "environment",
                          own_environment());
        TRY(failed_with(*answer, "not_found") ? 0 : r);
    }
    return 0;
}
