/* From the options of `snapfs mcp` to its server. */
#include "client/mcp/mcp.h"
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/cli/signals.h"
#include "client/flows/exploration.h"
#include "fs/base/units.h"

#include <sys/stat.h>

enum {
    BUDGET_LEAST = 1024,
    BUDGET_MOST = 4 * 1024 * 1024,
};

static int check_mcp_options(const struct invocation *invocation, size_t *budget, json_t **answer)
{
    const json_t *request = invocation->request;
    const char *size = json_text(request, "max_output") ?: "16K";
    uint64_t bytes;
    if (parse_size(size, &bytes) < 0 || bytes < BUDGET_LEAST || bytes > BUDGET_MOST)
        return refuse(answer, -EINVAL, "write it like 16K, from 1K to 4M",
                      "--max-output \"%s\" is not a usable size", size);
    if (invocation->json || json_flag(request, "detach") || json_flag(request, "discard"))
        return refuse(answer, -EINVAL, "leave them out",
                      "--json, --detach and --discard cannot be used with mcp");
    *budget = bytes;
    return 0;
}

int request_mcp(const struct invocation *invocation, json_t **answer)
{
    const char *given = json_text(invocation->request, "path");
    size_t budget = 0;
    TRY(check_mcp_options(invocation, &budget, answer));
    struct stat status;
    AUTO_FREE char *project = given ? realpath(given, NULL) : NULL;
    if (given && (!project || stat(project, &status) < 0 || !S_ISDIR(status.st_mode)))
        return refuse(answer, -ENOENT, "name the directory of a project, or none to serve them all",
                      "%s is not a directory", given);
    if (isatty(STDIN_FILENO))
        remark("waiting for an MCP client's messages; press Ctrl-D to quit");
    AUTO_FREE char *directory = own_directory();
    AUTO_JSON json_t *run_fields = run_fields_of(invocation->request);
    AUTO_CLOSE int stop = catch_interruptions();
    struct error error = {0};
    int r = mcp_serve(&(struct mcp_settings){project, directory, run_fields,
                                             json_flag(invocation->request, "allow_apply"), budget,
                                             stop},
                      &error);
    return r < 0 ? refuse(answer, r, "", "%s", *error.message ? error.message : error_text(r)) : 0;
}
