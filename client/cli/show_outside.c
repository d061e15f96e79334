/* The paths outside a project that it names, and that runs do not see. */
#include "client/cli/show.h"

enum {
    PATHS_NAMED = 5
};

void show_outside(const json_t *result)
{
    const json_t *paths = json_object_get(result, "outside");
    size_t count = json_array_size(paths);
    if (!count)
        return;
    AUTO_JSON json_t *command =
        json_pack("[s, s, s]", "snapfs", "config",
                  json_text(result, "outside_of") ?: field(result, "workspace"));
    for (size_t i = 0; i < count && i < PATHS_NAMED; i++) {
        const json_t *each = json_array_get(paths, i);
        remark("%s points to %s, which is outside the project and not shown to runs",
               field(each, "named_by"), field(each, "path"));
        json_array_append_new(command, json_string("--ro"));
        json_array_append(command, json_object_get(each, "path"));
    }
    if (count > PATHS_NAMED)
        remark("there are %zu more such paths; --json lists them", count - PATHS_NAMED);
    fprintf(stderr, "snapfs: to show %s, read-only: ", count == 1 ? "it" : "these");
    put_words(stderr, command);
    fputc('\n', stderr);
}
