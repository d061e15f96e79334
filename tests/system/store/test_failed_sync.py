"""A disk that fails a sync, while several commands are waiting for it."""

import json

from harness import TIMEOUT, wait_until

# Once the file "fail" exists, the next sync renames it, waits until it is gone, and fails.
FAILING_DISK = """
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int fd)
{
    if (rename(TOP "/fail", TOP "/stalled") < 0)
        return syscall(SYS_fdatasync, fd);
    while (access(TOP "/stalled", F_OK) == 0)
        usleep(1000);
    errno = EIO;
    return -1;
}
"""


def test_no_command_that_may_have_taken_effect_says_that_nothing_changed(snapfs):
    top = snapfs.top
    (top / "disk.c").write_text(FAILING_DISK)
    snapfs.sh(f"""cc -shared -fPIC -DTOP='"{top}"' -o disk.so disk.c""")
    snapfs.start_daemon_through("env", f"LD_PRELOAD={top}/disk.so")
    snapfs.init()
    snapfs("fork", "ws", "first", "second")
    (top / "fail").touch()
    commands = [snapfs.start("--json", "snapshot", "first", "label")]
    wait_until((top / "stalled").exists, "the first command syncs")
    commands.append(snapfs.start("--json", "rm", "second"))
    wait_until(lambda: "second" not in snapfs.names(), "the second has been written")
    (top / "stalled").unlink()
    for command in commands:
        error = json.loads(command.communicate(timeout=TIMEOUT)[0])["error"]
        assert command.returncode == 3 and "may or may not" in error["hint"]
