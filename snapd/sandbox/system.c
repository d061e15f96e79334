/* What every run sees of the host. */
#include "snapd/sandbox/host_mounts.h"

/*
 * Those from /bin on are on most systems symlinks into /usr. The alternatives are hundreds of
 * symlinks and no settings, so they are not worth copying with the rest of /etc.
 */
static const char *const system_paths[] = {
    "/usr", "/etc/alternatives", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"};

int host_mounts_add_system(struct host_mounts *host_mounts, bool host_network)
{
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        TRY(host_mounts_add(host_mounts, system_paths[i], HOST_MOUNT_SYSTEM));
    return host_network ? host_mounts_add(host_mounts, "/etc/resolv.conf", HOST_MOUNT_SYSTEM) : 0;
}
