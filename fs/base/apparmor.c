#include "fs/base/apparmor.h"

#include "fs/base/io.h"
#include "fs/base/phrase.h"

#include <fcntl.h>

bool apparmor_has_profile(const char *name)
{
    AUTO_BUF struct buf enabled = {0};
    return access(phrase("/etc/apparmor.d/%s", name).text, F_OK) == 0 &&
           access(phrase("/etc/apparmor.d/disable/%s", name).text, F_OK) < 0 &&
           read_file(AT_FDCWD, "/sys/module/apparmor/parameters/enabled", &enabled) == 0 &&
           *buf_text(&enabled) == 'Y';
}
