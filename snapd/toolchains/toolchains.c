#include "fs/base/absolute_path.h"
#include "snapd/toolchains/internal.h"

void toolchains_release(struct toolchains *toolchains)
{
    carried_release(&toolchains->carried);
    view_files_free(&toolchains->files);
    strings_free(&toolchains->variables);
    strings_free(&toolchains->recorded);
}

int toolchains_plan(const struct toolchain_request *request, struct toolchains *out)
{
    AUTO_FINDER struct finder finder = {.search = &request->search,
                                        .host_mounts = request->host_mounts,
                                        .kind = HOST_MOUNT_TOOLCHAIN,
                                        .given = request->given,
                                        .out = out};
    AUTO_BUF struct buf home = {0};
    TRY(absolute_path("/", request->search.home, &home));
    out->carried.home = STEAL(home.data);
    TRY(search_show_all(&finder, request->pythons));
    return settings_carry_all(&finder) ?: npm_give_prefix(&finder);
}
