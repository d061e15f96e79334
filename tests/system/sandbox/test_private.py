"""run --private."""

import pytest
from images import build_rootfs
from sandboxes import await_output, output

HOLDER = """echo mine > {0}/file; echo $$ > /tmp/pid; echo ready
    until [ -e /tmp/done ]; do sleep 0.02; done; cat {0}/file"""

# Prints each attempt that succeeds.
RIVAL = """try() {{ ! sh -c "$1" 2>/dev/null || echo "$1"; }}
    mkdir /tmp/other; holder=/proc/$(cat /tmp/pid)
    try "cat {0}/file"; try "rmdir {0}"; try "mv {0} {0}.old"; try "mv -T /tmp/other {0}"
    try "mv {1} {1}.old"; try "ls $holder/root/"; try "ls $holder/cwd/"; try "cat $holder/environ"
    (echo theirs > {0}/file) 2>/dev/null || true; echo > /tmp/done"""


@pytest.mark.parametrize(
    "in_image, above", [(True, "/logs"), (True, "/testbed/a"), (False, "/logs"), (False, "/tmp/a")]
)
def test_no_other_run_can_reach_it_or_move_it_aside(snapfs, in_image, above):
    if in_image:
        image = f"rootfs:{build_rootfs(snapfs.top / 'image', 'rmdir')}"
        snapfs("init", "--image", image, "--name", "ws", "--project", "/testbed")
    else:
        snapfs.init()
    private = f"{above}/grader"
    options = "--detach", "--private", private
    holder = snapfs.text("run", "ws", *options, "--", "sh", "-c", HOLDER.format(private)).strip()
    await_output(snapfs, holder, "ready")
    assert output(snapfs, RIVAL.format(private, above)) == ""
    snapfs("wait", holder)
    assert snapfs.text("logs", holder) == "ready\nmine\n"
    if in_image:
        assert output(snapfs, f"cat {private}/file; rm -r {above}") == "theirs\n"


def test_it_is_empty_in_each_run_and_a_bad_place_is_refused(snapfs):
    snapfs.init()
    for _ in range(4):  # enough for a sandbox to be built in advance
        assert output(snapfs, "ls /tests; echo > /tests/left", "--private", "/tests") == ""
    for words, paths in {
        "write it like": ["", "tests", "/", "/a/../b", "/a/"],
        "system's files": ["/usr/tests", "/run/a", "/dev/shm/a", "/var/tmp/a"],
    }.items():
        for path in paths:
            refused = snapfs("run", "ws", "--private", path, "--", "true", status=125)
            assert words.encode() in refused.stderr, path
