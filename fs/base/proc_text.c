#include "fs/base/proc_text.h"

#include "fs/base/io.h"
#include "fs/base/phrase.h"

#include <fcntl.h>

static uint64_t read_after(const struct buf *text, const char *label, int base)
{
    const char *found = strstr(buf_text(text), label);
    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

uint64_t number_after(const struct buf *text, const char *label)
{
    return read_after(text, label, 10);
}

uint64_t octal_number_after(const struct buf *text, const char *label)
{
    return read_after(text, label, 8);
}

uint64_t hex_number_after(const struct buf *text, const char *label)
{
    return read_after(text, label, 16);
}

pid_t proc_status_pid(pid_t pid, const char *name)
{
    AUTO_BUF struct buf status = {0};
    read_file(AT_FDCWD, phrase("/proc/%d/status", pid).text, &status);
    return (pid_t)number_after(&status, phrase("\n%s:", name).text);
}
