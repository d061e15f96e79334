#include "client/cli/show_branch.h"

void show_branch(const json_t *result, const json_t *request)
{
    if (!may_remark())
        return;
    fputs("snapfs: the origin's branch ", stderr);
    put_text(stderr, field(result, "branch"));
    fprintf(stderr, " %s at %.12s; uncommitted work is not in it, and no file has changed\n",
            json_flag(request, "dry_run") ? "would be" : "is", field(result, "commit"));
}
