"""What snapfs puts into a workspace for a run's sake is nobody's change."""

import os
import shutil
import tarfile

import pytest

from harness import write_files
from images import build_rootfs
from sandboxes import detach, output

pytestmark = pytest.mark.privileges


@pytest.fixture(scope="module")
def rootfs(tmp_path_factory):
    files = {"etc/resolv.conf": "nameserver 127.0.0.1\n"}
    top = build_rootfs(tmp_path_factory.mktemp("rootfs"), "git cp touch", files)
    yield top
    shutil.rmtree(top)


@pytest.fixture
def image(snapfs, rootfs):
    """A workspace called ws, whose user has a git configuration for it to include."""
    write_files(snapfs.home, {".gitconfig": "[alias]\nmine = status\n"})
    write_files(snapfs.top, {"shown/file": "host's\n"})
    snapfs("init", "--image", f"rootfs:{rootfs}", "--project", "/testbed", "--name", "ws")
    return snapfs


def changes(snapfs, name="ws", areas=(".", "home:", "tmp:", "root:")):
    found = snapfs.json("diff", name, "--all", "--", *areas)["changes"]
    return {row["path"]: row["kind"] for row in found}


def test_a_run_that_writes_nothing_changes_nothing_in_an_image(image):
    mounts = ["--ro", image.top / "shown/file", "--ro", "/usr/bin/true", "--scratch", "/cache"]
    mounts += ["--private", "/testbed/a/b", "--private", "/root/c", "--allow", "localhost"]
    run = image.run("ws", "git config alias.mine", *mounts)
    assert run["stdout"] == "status\n"
    assert changes(image) == {} and image.json("diff", "ws", "--all")["changes"] == []
    assert image.json("log", "ws", "--", "root:etc/gitconfig")["entries"] == []
    assert image.error("undo", "ws")["code"] == "not_found"

    image("export", "ws", "copy")
    image("export", "ws", "copy.tar")
    with tarfile.open(image.top / "copy.tar") as archive:
        assert os.listdir(image.top / "copy") == archive.getnames() == ["answer"]
    assert not image.json("push", run["run"], "remote", "--name=a")["needs_home"]
    image("pull", "remote", "--name", "pulled")
    assert image.json("diff", "ws@base", "pulled", "--all")["changes"] == []


@pytest.mark.parametrize("write", [": >", "touch", "chmod +x", "echo text >>"])
def test_a_mount_point_that_a_command_writes_is_that_commands_file(image, write):
    image.run("ws", "true", "--ro", "/usr/bin/true")
    image.run("ws", f"cp -p /usr/bin/true /copy; {write} /usr/bin/true")
    assert changes(image) == {"root:copy": "added", "root:usr/bin/true": "added"}


def test_gits_system_file_is_a_change_only_if_a_command_has_written_it(image):
    image.run("ws", "git config --system alias.own log")
    assert changes(image) == {"root:etc/gitconfig": "added"}
    written = image.run("ws", "printf '[alias]\\nown = show\\n' > /etc/gitconfig")["after"]
    assert output(image, "git config alias.own; git config alias.mine") == "show\nstatus\n"
    assert image.json("diff", written, "ws", "--all")["changes"] == []
    assert changes(image) == {"root:etc/gitconfig": "added"}
    image("undo", "ws")
    assert output(image, "git config alias.own") == "log\n"


def test_a_later_mount_point_does_not_stand_in_the_way_of_undo(image):
    made = image.run("ws", "mkdir /data; rm /etc/resolv.conf")["run"]
    detach(image, "sleep 100", "--private", "/data/own", "--allow", "localhost")
    image("stop", "ws")
    assert changes(image) == {"root:etc/resolv.conf": "deleted"}
    assert image.json("undo", "ws")["undone"] == made
    assert changes(image) == {}


def test_without_an_image_no_mount_point_or_setting_is_a_change_or_is_applied(snapfs):
    origin = snapfs.init("ws", {"file": ""})
    snapfs("fork", "ws", "idle")
    write_files(snapfs.home, {".npmrc": "fund=false\n", "shown": "host's\n"})
    mounts = ["--ro", snapfs.home / "shown", "--private", origin / "a/b", "--scratch", "/cache"]
    for name in "idle", "ws":
        run = snapfs.run(name, "cat ~/.npmrc ~/shown", *mounts)
        assert run["stdout"] == "fund=false\nhost's\n"
    assert changes(snapfs, areas=[".", "home:", "tmp:"]) == {}
    assert not any(step.get("changed_home") for step in snapfs.json("log", "idle")["entries"][:2])
    later = snapfs.run("ws", "true")["run"]
    assert not snapfs.json("push", later, "remote", "--name=a")["needs_home"]
    assert [row["workspace"] for row in snapfs.json("prune")["removed"]] == ["idle"]

    snapfs.run("ws", "cp -p ~/.npmrc .; echo audit=false >> ~/.npmrc")
    assert changes(snapfs, areas=[".", "home:"]) == {".npmrc": "added", "home:.npmrc": "added"}
    snapfs("apply", "ws")
    assert sorted(os.listdir(origin)) == [".npmrc", "file"]
    snapfs.run("ws", "echo kept > a/b/own")
    snapfs("apply", "ws")
    assert (origin / "a/b/own").read_text() == "kept\n"


def test_a_mount_point_does_not_remove_the_origins_directory_of_that_name(snapfs):
    origin = snapfs.init("ws", {"file": ""})
    snapfs.run("ws", "echo text > file", "--private", origin / "empty", "--private", origin / "new")
    (origin / "empty").mkdir(0o700)
    write_files(origin, {"new": "a file\n"})
    snapfs("update", "ws")
    snapfs("apply", "ws")
    assert (origin / "empty").is_dir() and snapfs.text("cat", "ws", "new") == "a file\n"
