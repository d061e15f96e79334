#include "snapd/init/tracer/exact/mappings.h"

#include "fs/base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

void mappings_free(struct mappings *mappings)
{
    ARRAY_FREE(&mappings->list);
    buf_free(&mappings->text);
}

int mappings_read(const struct task *task, struct mappings *out)
{
    mappings_free(out);
    TRY(task_read_proc(task, "maps", &out->text));
    for (char *rest = out->text.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
        const char *rights = line + 1;
        TRY(ARRAY_PUSH(
            &out->list,
            (struct mapping){.start = start,
                             .end = end,
                             .offset = strtoull(rights + 4, NULL, 16),
                             .private_file = rights[3] == 'p' ? strchr(rights, '/') : NULL,
                             .readable = rights[0] == 'r',
                             .writable = rights[1] == 'w',
                             .executable = rights[2] == 'x',
                             .reserved = starts_with(rights, "---p") && !strchr(rights, '/'),
                             .is_first_stack = strstr(rights, "[stack]")}));
    }
    return 0;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    ARRAY_EACH (mapping, &mappings->list)
        if (mapping_holds(mapping, address))
            return mapping;
    return NULL;
}

int mappings_open_pages(const struct task *task)
{
    return open(task_proc_path(task, "pagemap").text, O_RDONLY | O_CLOEXEC);
}

bool mappings_in_use(int pages, uint64_t address, size_t count, bool *out)
{
    uint64_t entries[PAGES_ASKED_AT_ONCE];
    if (pread_full(pages, entries, count * sizeof(*entries),
                   address / PAGE_SIZE * sizeof(*entries)) != (ssize_t)(count * sizeof(*entries)))
        return false;
    for (size_t i = 0; i < count; i++)
        out[i] = entries[i] & PRESENT_OR_SWAPPED;
    return true;
}
