#include "snapd/images/tool.h"

#include "fs/base/channel.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "snapd/git/program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

/* Descriptor 3 is a pipe that only the daemon holds open. $0 is the directory to start in. */
static const char launch[] = "(read -r _; kill -KILL 0) <&3 >&- 2>&- &\n"
                             "cd \"$0\" 2>/dev/null; umask 022; exec \"$@\" 3<&-";

enum {
    KEPT_LINES = 15,
    LINE_LIMIT = 2000,
    TICK_MS = 100,
};

void tool_release(struct tool *tool)
{
    buf_free(&tool->program);
    buf_free(&tool->step);
    strings_free(&tool->env);
    strings_free(&tool->last);
}

int tool_find(const struct caller *caller, enum optional_program program, const char *origin,
              struct tool *out)
{
    char *const *env = caller->environment && *caller->environment ? caller->environment : environ;
    out->caller = caller;
    TRY(program_find(program, env, origin, &out->program, caller->error));
    TRY(strings_add_array(&out->env, (const char *const *)env));
    return git_program_confine_path(origin, &out->env);
}

static int report(const struct tool *tool, const char *line, uint64_t bytes)
{
    if (tool->caller->daemon->closing)
        return -ECANCELED;
    return tool->watcher.report ? tool->watcher.report(tool->watcher.context, line, bytes) : 0;
}

/* With several stages, a step is preceded by the stage's number in brackets. */
static bool begins_step(const char *line)
{
    return starts_with(line + strspn(line, "[]/0123456789 "), "STEP ");
}

static int take_line(struct tool *tool, const char *line)
{
    if (!*line || strstr(line, " level=warning msg="))
        return 0;
    if (begins_step(line)) {
        strings_free(&tool->last);
        buf_resize(&tool->step, 0);
        return buf_printf(&tool->step, "%s", line) ?: report(tool, line, 0);
    }
    if (tool->last.count == KEPT_LINES)
        strings_remove(&tool->last, 0);
    return strings_add(&tool->last, line) ?: tool->downloads ? 0 : report(tool, line, 0);
}

static int take_bytes(struct tool *tool, const char *bytes, size_t length, struct buf *line)
{
    for (const char *at = bytes; at < bytes + length; at++) {
        if (*at == '\n' || *at == '\r') {
            TRY(take_line(tool, buf_text(line)));
            buf_resize(line, 0);
        } else if (*at && line->length < LINE_LIMIT) {
            TRY(buf_add(line, at, 1));
        }
    }
    return 0;
}

/* skopeo draws its own progress only on a terminal. */
static uint64_t bytes_written_by(pid_t pid)
{
    AUTO_BUF struct buf counts = {0};
    read_file(AT_FDCWD, phrase("/proc/%d/io", pid).text, &counts);
    const char *count = strstr(buf_text(&counts), "wchar: ");
    return count ? strtoull(count + strlen("wchar: "), NULL, 10) : 0;
}

static int follow(struct tool *tool, pid_t pid, int printed)
{
    AUTO_BUF struct buf line = {0};
    for (;;) {
        char bytes[4096];
        TRY(report(tool, NULL, tool->downloads ? bytes_written_by(pid) : 0));
        if (poll(&(struct pollfd){printed, POLLIN, 0}, 1, TICK_MS) <= 0)
            continue;
        ssize_t n = read(printed, bytes, sizeof(bytes));
        if (n <= 0)
            return take_line(tool, buf_text(&line));
        TRY(take_bytes(tool, bytes, (size_t)n, &line));
    }
}

int tool_run(struct tool *tool, const struct strings *argv, struct buf *output)
{
    AUTO_STRINGS struct strings words = {0};
    AUTO_CLOSE int reader = -1, writer = -1, watched = -1, lifeline = -1;
    AUTO_CLOSE int kept = output ? TRY(memory_file("", 0)) : -1;
    pid_t pid;
    strings_free(&tool->last);
    buf_resize(&tool->step, 0);
    TRY(strings_add_array(&words,
                       STRING_LIST("/bin/sh", "-c", launch, tool->directory ?: tool->caller->directory ?: "/")));
    TRY(strings_add_all(&words, argv));
    TRY(make_pipe(&reader, &writer) ?: make_pipe(&watched, &lifeline));
    int r = process_start(
        &(struct process_spec){strings_array(&words), strings_array(&tool->env),
                               (int[]){-1, output ? kept : writer, writer, watched}, 4},
        &pid);
    if (r < 0)
        return FAIL_ERRNO(tool->caller->error, r, "cannot run %s", tool->program.data);
    close_fd(&writer);
    r = follow(tool, pid, reader);
    if (r < 0)
        close_fd(&lifeline);
    int status = process_wait(pid);
    TRY(r ?: status);
    if (output)
        TRY(lseek(kept, 0, SEEK_SET) < 0 ? last_error() : read_rest(kept, output));
    return WIFEXITED(status) ? WEXITSTATUS(status)
                             : strings_add(&tool->last, strsignal(WTERMSIG(status))) ?: 1;
}

/* Off a terminal, both programs may wrap an error as: time="..." level=fatal msg="..." */
const char *tool_complaint(struct tool *tool)
{
    if (!tool->last.count)
        return "it printed nothing";
    char *line = tool->last.items[tool->last.count - 1], *quoted = strstr(line, " msg=\"");
    if (!starts_with(line, "time=\"") || !quoted)
        return line + (starts_with(line, "Error: ") ? strlen("Error: ") : 0);
    char *to = line;
    for (const char *from = quoted + strlen(" msg=\""); *from && *from != '"'; from++) {
        bool escaped = *from == '\\' && from[1];
        from += escaped;
        *to++ = (char)(escaped && *from == 'n' ? ' ' : *from);
    }
    *to = '\0';
    return line;
}
