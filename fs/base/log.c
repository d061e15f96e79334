#include "fs/base/log.h"

#include "fs/base/buf.h"
#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "fs/base/lock.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#define ROTATE_AT (4 * MIB)

static struct {
    struct mutex lock;
    int directory;
    const char *name; /* NULL unless standard error is ours */
} file = {.directory = -1};

static void open_file(void)
{
    AUTO_CLOSE int fd =
        openat(file.directory, file.name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd >= 0)
        dup2(fd, STDERR_FILENO);
}

void log_to_file(int directory, const char *name)
{
    file.directory = directory;
    file.name = name;
    open_file();
}

static void rotate_if_large(void)
{
    AUTO_BUF struct buf older = {0};
    if (file.name && lseek(STDERR_FILENO, 0, SEEK_END) >= (off_t)ROTATE_AT &&
        buf_printf(&older, "%s.1", file.name) == 0 &&
        renameat(file.directory, file.name, file.directory, older.data) == 0)
        open_file();
}

/* Every byte outside printable ASCII is escaped, so the line is valid and safe on a terminal. */
static int add_field(struct buf *line, const char *name, const char *value)
{
    TRY(buf_printf(line, ",\"%s\":\"", name));
    for (const unsigned char *at = (const unsigned char *)value; *at; at++)
        TRY(*at < ' ' || *at > '~'      ? buf_printf(line, "\\u%04x", *at)
            : *at == '"' || *at == '\\' ? buf_printf(line, "\\%c", *at)
                                        : buf_add(line, at, 1));
    return buf_add(line, "\"", 1);
}

void log_fields(const char *event, const char *const *fields)
{
    AUTO_BUF struct buf line = {0};
    int r = buf_printf(&line, "{\"time\":\"%s\"", clock_text(clock_wall()).text)
                ?: add_field(&line, "event", event);
    for (; r == 0 && *fields; fields += 2)
        r = fields[1] ? add_field(&line, fields[0], fields[1]) : 0;
    if (r < 0 || buf_printf(&line, "}\n") < 0)
        return;
    GUARD(&file.lock);
    rotate_if_large();
    write_all(STDERR_FILENO, line.data, line.length);
}

void log_line(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    LOG_EVENT("note", "message", text);
}
