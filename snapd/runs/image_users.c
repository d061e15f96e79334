#include "snapd/runs/image_users.h"

#include "snapd/sandbox/id_range.h"

struct mount_users image_users_for_mount(const struct plan *plan)
{
    struct id_range range;
    if (!plan->keeps_owners || id_range_open(&range, &(struct error){0}) < 0)
        return (struct mount_users){0};
    return (struct mount_users){
        range.user_namespace, {range.uids, plan->usual_uid}, {range.gids, plan->usual_gid}};
}

static int check_id(struct id_map map, uint32_t id, const char *kind, struct error *error)
{
    if (id_map_has(map, id))
        return 0;
    error_format(error, 0, "the %s %u is beyond your range of %u ids", kind, id, map.count);
    error_hint(error, "name a lower one, or as root widen the range in /etc/sub%s", kind);
    return -EINVAL;
}

int image_users_for_run(const struct plan *plan, const struct mount *mount, struct run_users *out,
                        struct error *error)
{
    const struct image_user *user = &plan->image_user;
    const struct mount_users *users = mount_users(mount);
    bool root = geteuid() == 0;
    *out = (struct run_users){.uids = users->uids,
                              .gids = users->gids,
                              .uid = user->uid,
                              .gid = user->gid,
                              .keeps_host_groups = !root && plan->devices.count,
                              .maps_host_root =
                                  root && (plan->devices.count || plan->options->ro.count)};
    ARRAY_EACH (group, &user->groups)
        if (id_map_has(users->gids, *group) && out->group_count < RUN_GROUPS_MAX)
            out->groups[out->group_count++] = *group;
    return check_id(users->uids, user->uid, "uid", error)
               ?: check_id(users->gids, user->gid, "gid", error);
}

struct agent_owner image_users_agent_owner(const struct mount *mount, const struct run_users *users)
{
    return (struct agent_owner){true, mount_users(mount)->user_namespace,
                                id_map_outer(users->uids, users->uid),
                                id_map_outer(users->gids, users->gid)};
}

int image_users_explain(const struct workspace *workspace, struct buf *out)
{
    struct error error = {0};
    AUTO_TREE struct tree view;
    volume_view(workspace->volume, &view);
    if (id_range_open(&(struct id_range){0}, &error) < 0)
        return buf_printf(out, "%s%s%s", error.message, *error.hint ? "; " : "", error.hint);
    if (!image_keeps_owners(&view))
        return buf_printf(out, "the image was imported without its owners; import it again");
    return workspace->pinned
               ? buf_printf(out, "the workspace is mounted; run: snapfs unmount %s",
                            workspace->record.name)
               : buf_printf(out, "it joined runs that had only one; stop those first");
}
