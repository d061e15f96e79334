"""Images with several users."""

import gzip
import io
import os
import shutil
import stat
import tarfile
import urllib.parse
from pathlib import Path

import pytest

from harness import processes_naming, sh, wait_until, write_files
from images import Layout, build_rootfs, has_range
from programs import need
from sandboxes import detach, is_alive, live_runs, need_limit, output
from terminals import at_terminal

pytestmark = [
    pytest.mark.privileges,
    pytest.mark.skipif(not has_range(), reason="needs root, or a range in /etc/subuid"),
]

AS_DB = "setpriv --reuid 70 --regid 71 --clear-groups"
# By path: mode, uid and gid. All else is root's.
OWNERS = {
    "etc/secret": (0o600, 0, 0),
    "etc/for-staff": (0o640, 0, 50),
    "home/app": (0o700, 1234, 2345),
    "home/app/.profile": (0o644, 1234, 2345),
    "testbed": (0o755, 1234, 2345),
    "testbed/answer": (0o644, 1234, 2345),
    "testbed/tool": (0o6755, 70, 71),
    "usr/bin/as-root": (0o4755, 0, 0),
    "var/db": (0o700, 70, 71),
    "var/db/rows": (0o600, 70, 71),
    "var/callers": (0o600, os.geteuid() or 1000, os.getegid() or 1000),
    "var/far": (0o644, 2_000_000_000, 2_000_000_000),
}
LISTING = "stat -c '%n %a %u:%g' /etc/secret /var/db/rows /usr/bin/as-root /testbed/tool"
LISTED = """/etc/secret 600 0:0
/var/db/rows 600 70:71
/usr/bin/as-root 4755 0:0
/testbed/tool 6755 70:71
"""
# Maps a file, writes to it, and waits with the pages still dirty.
MAPPER = """#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void) {
    memcpy(mmap(0, 4, PROT_WRITE, MAP_SHARED, open("/var/db/rows", O_RDWR), 0), "MAPS", 4);
    return write(1, "up", 2) + pause();
}
"""


def stored(content):
    return gzip.compress(content, 0)


def set_owner(info):
    info.mode, info.uid, info.gid = OWNERS.get(info.name[2:], (info.mode, 0, 0))
    return info


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    """By its USER, an image of one layer."""
    top = tmp_path_factory.mktemp("users")
    files = {name: "data\n" for name, (mode, *_) in OWNERS.items() if not mode & 0o100}
    files["etc/group"] = "root:x:0:\napp:x:2345:\nstaff:x:50:other,app\n"
    root = build_rootfs(top / "root", "setpriv sync", {**files, "testbed/tool": ""})
    shutil.copy(shutil.which("env"), root / "usr/bin/as-root")
    write_files(top, {"mapper.c": MAPPER})
    sh("cc -o root/usr/bin/mapper mapper.c", top)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(root, ".", filter=set_owner)
    found = {user: Layout(top / f"as-{user}") for user in ["root", "app"]}
    for user, layout in found.items():
        settings = {"User": user, "WorkingDir": "/testbed"}
        layout.index(layout.image(packed.getvalue(), compress=stored, config=settings))
    yield found
    shutil.rmtree(top)


@pytest.fixture
def image(snapfs, layouts):
    """A workspace called ws, whose USER is root."""
    snapfs("init", "--image", str(layouts["root"]), "--name", "ws")
    return snapfs


@pytest.fixture
def apps(snapfs, layouts):
    """The same, whose USER is app."""
    snapfs("init", "--image", str(layouts["app"]), "--name", "ws")
    return snapfs


def give_range(snapfs, answer):
    """Starts the daemon with a getsubids that prints this, or else fails."""
    write_files(snapfs.top, {"tools/getsubids": f"#!/bin/sh\necho '{answer}' | grep .\n"})
    (snapfs.top / "tools/getsubids").chmod(0o755)
    snapfs.start_daemon_through("env", f"PATH={snapfs.top}/tools:{snapfs.env['PATH']}")


def allowed(snapfs, commands, *options):
    """Those of the commands that succeed."""
    script = 'for command; do sh -c "$command" >/dev/null 2>&1 && echo "$command"; done; true'
    run = snapfs.json("run", "ws", *options, "--", "sh", "-c", script, "sh", *commands)
    return run["stdout"].splitlines()


def test_owners_are_kept_and_root_can_become_others_and_give_files_away(image):
    assert output(image, LISTING) == LISTED
    script = f"""{AS_DB} sh -c 'id -u; cat /var/db/rows; echo > /var/db/new'
        echo > /etc/given; chown 1234:50 /etc/given
        stat -c %u:%g /var/db/new /etc/given /var/callers /var/far"""
    callers = "%d:%d" % OWNERS["var/callers"][1:]
    assert output(image, script).split() == [
        *["70", "data", "70:71", "1234:50"],
        *[callers, "65534:65534"],
    ]
    assert output(image, f"{AS_DB} sh -c 'echo out > /dev/stdout'") == "out\n"
    error = image.error("run", "ws", "--user", "2000000000", "--", "id", status=125)
    assert "beyond your range" in error["message"]


def test_modes_protect_roots_files_and_setuid_programs_lift_that(apps):
    assert output(apps, "id -u; id -G") == "1234\n2345 50\n"
    assert output(apps, "id -G", "--user", "app:app") == "2345\n"
    may = ["cat /etc/for-staff", "echo > answer", "echo > ~/x", "as-root cat /etc/secret"]
    may_not = ["cat /etc/secret", "echo > /etc/release", "ls /var/db", "chown 0 answer", "rm /bin"]
    assert allowed(apps, [*may, *may_not, f"{AS_DB} id"]) == may
    assert output(apps, LISTING, "--user", "root") == LISTED
    script = "as-root chmod 4777 /bin/as-root; echo >> /bin/as-root; stat -c %a /bin/as-root"
    assert output(apps, script) == "777\n"


def test_a_private_directory_is_the_runs_users_to_close_and_dev_is_roots(apps):
    script = "chmod 700 /tests && stat -c %u:%g /tests /dev"
    for user, owner in ("root", "0:0"), ("app", "1234:2345"), ("70:71", "70:71"):
        assert output(apps, script, "--private", "/tests", "--user", user) == f"{owner}\n0:0\n"


def test_owners_survive_fork_restore_and_a_push_to_a_store_with_another_range(image, other):
    image.run("ws", "chown 5:6 /etc/release")
    script, listed = f"{LISTING} /etc/release", f"{LISTED}/etc/release 644 5:6\n"
    image.snapshot("ws", "good")
    image("fork", "ws", "child")
    image.run("ws", "chown -R 9:9 /etc /var /testbed")
    image("undo", "ws")
    assert output(image, script) == listed
    image.run("ws", "rm -r /var/db; chown 9 /etc/release")
    image("restore", "ws", "ws@good", "--", "/var/db/rows", "/etc/release")
    assert output(image, f"{script}; {AS_DB} cat /var/db/rows") == f"{listed}data\n"
    image.run("ws", "chown -R 9:9 /etc /var /testbed")
    image("restore", "ws", "ws@good")
    assert output(image, script) == output(image, script, name="child") == listed
    image("push", "ws@good", image.top / "remote", "--name", "ws")
    first = 1_800_000_000 if os.geteuid() == 0 else int(sh("getsubids $(id -un)").split()[2]) + 9
    give_range(other, f"0: me {first} 5000")
    other("pull", image.top / "remote", "ws")
    assert output(other, script) == listed


@pytest.mark.skipif(os.geteuid() == 0, reason="root always has a range")
def test_without_a_range_there_is_one_user_and_owners_are_not_lost(snapfs, other, layouts):
    give_range(snapfs, "")
    snapfs("init", "--image", str(layouts["root"]), "--name", "ws")
    script = "chown 0:0 /var/db/rows; chown 5 /etc/secret; echo > /var/db/new; stat -c %u /var/db"
    assert output(snapfs, script) == "0\n"
    status = output(snapfs, "cat /proc/self/status")
    assert "CapBnd:\t0000000000000002\n" in status and "NoNewPrivs:\t1\n" in status
    failed = snapfs("run", "ws", "--", *AS_DB.split(), "id", status=None)
    assert b"usermod --add-subuids" in failed.stderr
    assert snapfs.run("ws", "exit 1", status=1)["wanted_users"] is None
    assert "usermod --add-subuids" in snapfs.text("doctor")
    snapfs("push", "ws", snapfs.top / "remote", "--name", "ws")
    other("pull", snapfs.top / "remote", "ws")
    assert output(other, f"{LISTING} /var/db/new") == f"{LISTED}/var/db/new 644 70:71\n"


def test_files_of_put_and_patch_belong_to_their_directorys_owner(apps):
    for path in ["/etc/new", "/var/db/deep/new", "/var/db/rows", "tmp:new"]:
        apps("put", "ws", path, input="new\n")
    apps("patch", "ws", input="--- /dev/null\n+++ b/made\n@@ -0,0 +1 @@\n+x\n")
    script = "stat -c %u:%g /etc/new /var/db/deep/new /var/db/rows /tmp/new made"
    owners = output(apps, script, "--user", "root").split()
    assert owners == ["0:0", "70:71", "70:71", "1234:2345", "1234:2345"]


def test_a_merge_brings_new_files_with_their_owners(image):
    image("fork", "ws", "child")
    image.run("child", "mkdir -m 700 data; echo > data/rows; chown -R 70:71 data; echo 42 > answer")
    image("merge", "ws", "child")
    assert output(image, "stat -c %u:%g data data/rows answer") == "70:71\n70:71\n1234:2345\n"


def test_nothing_reaches_the_host_with_another_owner_or_a_setuid_bit(snapfs, layouts):
    def is_plain(status):
        mine = (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
        return mine and not status.st_mode & (stat.S_ISUID | stat.S_ISGID)

    write_files(snapfs.top, {"ws/kept": "kept\n"})
    snapfs("init", "ws", "--image", str(layouts["app"]))
    assert output(snapfs, "stat -c %u kept; echo > mine") == "1234\n"
    snapfs.run("ws", "cat /bin/id > tool; chown 70:71 tool kept; chmod 6755 tool", "--user", "root")
    assert [row["path"] for row in snapfs.json("apply", "ws")["changes"]] == ["mine", "tool"]
    snapfs("export", "ws", "out")
    snapfs("export", "ws", "out.tar")
    assert is_plain((snapfs.top / "ws/tool").stat()) and is_plain((snapfs.top / "out/tool").stat())
    with tarfile.open(snapfs.top / "out.tar") as archive:
        assert {(each.uid, each.mode & 0o6000) for each in archive} == {(os.geteuid(), 0)}
    mounted = snapfs.mount()
    assert (mounted / "tool").stat().st_uid == os.geteuid()
    assert os.statvfs(mounted).f_flag & os.ST_NOSUID
    assert "snapfs unmount ws" in snapfs.run("ws", f"{AS_DB} id", status=None)["wanted_users"]
    snapfs("unmount", "ws")
    assert output(snapfs, "stat -c %u tool") == "70\n"


def test_the_images_users_are_nobody_on_the_host(image, sleeper):
    detach(image, f"{sleeper} & {AS_DB} sh -c 'echo up; exec {sleeper}'", until="up")
    number = sleeper.split()[-1]
    wait_until(lambda: len(processes_naming(f"sleep\0{number}")) == 2, "both sleep")
    owners = {Path(f"/proc/{pid}").stat().st_uid for pid in processes_naming(f"sleep\0{number}")}
    assert len(owners) == 2 and all(uid > 65535 for uid in owners - ({os.geteuid()} - {0}))
    refused = ["chmod 600 /dev/null", "chown 70 /dev/null", "cat /proc/1/environ"]
    assert allowed(image, [*refused, "ls /proc/1/root/", "chown 70 /proc/stat"]) == []


def test_stop_timeouts_and_limits_reach_other_users(image, sleeper):
    stubborn = f"{AS_DB} sh -c 'echo up; exec {sleeper}' & wait"
    run = detach(image, stubborn, until="up")
    assert live_runs(image) == [run]
    image("stop", "ws")
    assert not is_alive(sleeper)
    assert image.run("ws", stubborn, "--timeout", "200ms", status=None)["reason"] == "timeout"
    assert not is_alive(sleeper)
    hog = f"{AS_DB} sh -c 'x=x; while :; do x=$x$x; done'"
    assert image.run("ws", hog, "--memory", "32M", status=None)["reason"] == "memory"
    need_limit(image, "pids")
    crowd = f"""for id in {' '.join(map(str, range(1, 41)))}; do
        setpriv --reuid $id {sleeper} & done; echo all"""
    assert "all" not in output(image, crowd, "--pids", "20", status=None)


def test_a_snapshot_has_mapped_pages_of_other_users_and_undo_knows_their_writes(image):
    detach(image, f"exec {AS_DB} mapper", until="up")
    run = image.run("ws", f"{AS_DB} sh -c 'echo > /var/db/own'")["run"]
    image.snapshot("ws", "now")
    assert image.text("cat", "ws@now", "/var/db/rows") == "MAPS\n"
    image("undo", "ws", "--step", run, "--live")
    assert output(image, "ls /var/db; cat /var/db/rows") == "rows\nMAPS\n"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="recording needs x86-64")
def test_a_run_that_changes_users_is_recorded_and_replayed(apps):
    script = f"as-root {AS_DB} sh -c 'id -u; date +%N; od -An -N8 -tx1 /dev/urandom'"
    run = apps.run("ws", script, "--record")
    assert run["stdout"].startswith("70\n") and apps.json("replay", run["run"])["identical"]


def test_a_terminal_belongs_to_the_runs_user(image):
    with at_terminal(image, "shell", "ws", "--user", "app") as person:
        person.types("stat -c %u /dev/pts/0; exit\r", "1234")


def test_a_killed_daemon_leaves_no_process_of_another_user_and_no_directory(image, sleeper):
    detach(image, f"{AS_DB} sh -c 'echo > /var/db/new; sync; echo up; exec {sleeper}'", until="up")
    assert "several users" in image.error("mount", "ws", status=None)["message"]
    image.kill_daemon()
    wait_until(lambda: not is_alive(sleeper), "the run has ended")
    assert live_runs(image) == [] and not list(image.store.glob("mnt/*"))
    assert output(image, "stat -c %u /var/db/new") == "70\n"


def test_debians_postgresql_nginx_and_sshd_install_and_serve(snapfs, long):
    """The mirror is reached only when $SNAPFS_TEST_MIRROR names it."""
    mirror = os.environ.get("SNAPFS_TEST_MIRROR")
    if not (long and mirror):
        pytest.skip("needs --long, and a Debian mirror in $SNAPFS_TEST_MIRROR")
    need("mmdebstrap")
    isolated = "unshare --mount" if os.geteuid() == 0 else ""
    snapfs.sh(f"{isolated} mmdebstrap --variant=apt bookworm debian.tar {mirror}", timeout=600)
    layout = Layout(snapfs.top / "ws")
    layout.index(layout.image((snapfs.top / "debian.tar").read_bytes(), compress=stored))
    snapfs("init", "--image", str(layout))
    install = """export DEBIAN_FRONTEND=noninteractive; apt-get update
        apt-get install -y --no-install-recommends postgresql nginx openssh-server sudo curl"""
    snapfs.run("ws", install, "--allow", urllib.parse.urlsplit(mirror).netloc, timeout=600)
    script = """for name in postgresql nginx ssh; do service $name start >&2; done
        su postgres -c 'psql -Atc "select current_user"'
        curl -s localhost | grep -c '<title>Welcome to nginx'
        useradd -m bob; echo 'bob ALL=NOPASSWD: ALL' > /etc/sudoers.d/bob
        su - bob -c 'mkdir .ssh; ssh-keygen -qN "" -t ed25519 -f .ssh/id_ed25519
            cp .ssh/id_ed25519.pub .ssh/authorized_keys
            ssh -qtto StrictHostKeyChecking=no localhost "id -un; sudo id -un"' """
    assert output(snapfs, script).split() == ["postgres", "1", "bob", "root"]
