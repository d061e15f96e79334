"""--device passes a device of the host to one run."""

import os

import pytest

from examples import adapted, example
from sandboxes import output

pytestmark = pytest.mark.privileges

OPEN = "exec 3<>/dev/fuse"  # which every user of snapfs may open, and which does nothing by itself


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init()


@pytest.mark.parametrize("given", ["/dev/fuse", "/dev/fus?", "/dev//./fuse"])
def test_that_run_alone_can_open_it_and_cannot_change_its_mode(snapfs, given):
    script = f"{OPEN}; chmod $(stat -c %a /dev/fuse) /dev/fuse || echo refused"
    assert output(snapfs, script, "--device", given) == "refused\n"
    assert output(snapfs, "test ! -e /dev/fuse; echo gone") == "gone\n"


def test_the_manuals_examples(snapfs):
    stand_ins = {"/dev/kvm": "/dev/fuse", "/dev/dri": "/dev/fuse", "/dev/nvidia": "/dev/fus"}
    stand_ins |= {" app ": " ws ", "make vm-test": "ls /dev/fuse", "./render": "ls /dev/fuse"}
    seen = snapfs.sh(adapted(example("docs/system.md", "--device /dev/kvm"), stand_ins))
    assert seen.startswith("/dev/fuse\n" * 2) and output(snapfs, f"{OPEN}; echo open") == "open\n"


def test_a_failure_names_the_device_or_the_file_and_the_flag_that_grants_it(snapfs):
    script = "cat /dev/fuse /dev/nothing /dev/null/a /etc/nothing /etc/shadow"
    failed = snapfs("run", "ws", "--", "sh", "-c", script, status=1)
    assert b"--device /dev/fuse" in failed.stderr
    wanted = snapfs.json("show", "r1")["wanted_options"]
    private = ["--ro /etc/shadow"] if os.access("/etc/shadow", os.R_OK) else []
    assert wanted == ["--device /dev/fuse", *private]
    assert not snapfs.run("ws", "ls /dev/fuse; false", "--device", "/dev/fuse", status=1)[
        "wanted_options"]


@pytest.mark.parametrize("path", ["/dev", "/dev/nothing", "/etc/passwd", "/dev/shm", "/dev/ptmx"])
def test_what_is_no_device_of_the_hosts_is_refused_by_name(snapfs, path):
    error = snapfs.error("run", "ws", "--device", path, "--", "true", status=125)
    assert f"--device cannot pass {path}" in error["message"]


def test_a_terminal_of_the_users_is_refused(snapfs):
    master, slave = os.openpty()
    with open(master), open(slave):
        error = snapfs.error("run", "ws", "--device", os.ttyname(slave), "--", "true", status=125)
    assert error["code"] == "invalid"


@pytest.mark.root
def test_a_directory_gives_its_nodes_and_links_and_nothing_else(snapfs):
    snapfs("daemon", "stop")
    script = """mkdir dev; mount -t tmpfs none dev; mkdir dev/gpu dev/pts
        for name in null zero full random urandom tty fuse; do cp -a /dev/$name dev; done
        cp -a /dev/zero dev/gpu/card0; ln -s card0 dev/gpu/first; echo decoy > dev/gpu/notes
        mount --move dev /dev; exec "$@" """
    snapfs.start_daemon_through("unshare", "--mount", "sh", "-ec", script, "sh")
    script = "ls /dev/gpu; head -c3 /dev/gpu/first | wc -c"
    assert output(snapfs, script, "--device", "/dev/gpu").split() == ["card0", "first", "3"]
