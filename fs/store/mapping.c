#include "fs/store/mapping.h"

#include "fs/base/bytes.h"
#include "fs/base/io.h"

#include <fcntl.h>
#include <sys/mman.h>

#define RESIDENT_LIMIT (32 * MIB) /* of pages from files, of which the libraries take about six */

struct mapping mapping_around(const void *address)
{
    AUTO_BUF struct buf maps = {0};
    if (read_file(AT_FDCWD, "/proc/self/maps", &maps) < 0)
        return (struct mapping){0};
    uintptr_t at = (uintptr_t)address;
    for (char *line = maps.data; line; line = strchr(line, '\n')) {
        uintptr_t start = strtoull(line, &line, 16);
        uintptr_t end = *line == '-' ? strtoull(line + 1, &line, 16) : 0;
        if (end == 0)
            break;
        if (start <= at && at < end)
            return (struct mapping){(char *)address - (at - start), end - start};
    }
    return (struct mapping){0};
}

static size_t resident_from_files(void)
{
    char text[128] = {0}, *field = text;
    AUTO_CLOSE int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return 0;
    size_t pages = 0;
    for (int i = 0; i < 3; i++) /* all, resident, and those of them that are shared */
        pages = strtoull(field, &field, 10);
    return pages * (size_t)getpagesize();
}

void mapping_let_go(struct mapping mapping)
{
    if (mapping.length)
        madvise(mapping.start, mapping.length, MADV_DONTNEED);
}

void mapping_trim(struct mapping mapping)
{
    if (mapping.length && resident_from_files() > RESIDENT_LIMIT)
        mapping_let_go(mapping);
}
