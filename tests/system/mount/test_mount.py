"""Putting a workspace on the host, and taking it off."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from harness import manifest, mounts_below, write_files

pytestmark = pytest.mark.privileges


@contextmanager
def in_use(directory):
    with subprocess.Popen(["sleep", "600"], cwd=directory) as user:
        try:
            yield
        finally:
            user.kill()


def test_a_mount_shows_the_project_as_it_was_imported(snapfs, repository):
    snapfs("init", repository)
    assert manifest(snapfs.mount("repo")) == manifest(repository)


def test_mount_and_unmount_are_safe_to_repeat(snapfs, mounted):
    assert snapfs.mount() == mounted and mounts_below(snapfs.top) == [str(mounted)]
    snapfs("unmount", "ws")
    snapfs("unmount", "ws")
    assert not mounts_below(snapfs.top)


def test_writes_outlast_an_unmount_and_never_reach_the_origin(snapfs, mounted):
    write_files(mounted, {"sub/file": "kept"})
    before = manifest(mounted)
    snapfs("unmount", "ws")
    assert manifest(snapfs.mount()) == before
    assert os.listdir(snapfs.top / "ws") == []


@pytest.mark.parametrize("exists", [True, False])
def test_a_workspace_mounts_on_a_directory_of_the_callers_choice(snapfs, exists):
    snapfs.init(files={"file": "x"})
    place = snapfs.top / "a place, with\\oddities"
    if exists:
        place.mkdir()
    for _ in range(2):
        assert snapfs.text("mount", "ws", place.name) == f"{place}\n"
    assert snapfs.mount() == place and os.listdir(place) == ["file"]
    snapfs("unmount", "ws")
    assert os.listdir(place) == []


def test_a_second_place_is_refused_while_the_first_is_mounted(snapfs, mounted):
    error = snapfs.error("mount", "ws", "second")
    assert error["code"] == "exists" and str(mounted) in error["message"]
    assert not (snapfs.top / "second").exists()


@pytest.mark.threads
def test_the_mount_runs_put_and_cat_all_see_one_tree(snapfs, mounted):
    (mounted / "file").write_text("mount")
    assert snapfs.text("cat", "ws", "file") == "mount"
    snapfs.run("ws", "printf ,run >> file")
    assert (mounted / "file").read_text() == "mount,run"
    snapfs("put", "ws", "file", input="put")
    assert (mounted / "file").read_text() == snapfs.run("ws", "cat file")["stdout"] == "put"


def test_a_mount_shows_neither_home_nor_tmp(snapfs, mounted):
    snapfs.run("ws", "touch ~/a /tmp/b")
    assert os.listdir(mounted) == []


def test_a_mount_allows_neither_setuid_nor_devices(mounted):
    flags = os.statvfs(mounted).f_flag
    assert flags & os.ST_NOSUID and flags & os.ST_NODEV


@pytest.mark.threads
@pytest.mark.parametrize("verb", ["unmount", "rm"])
def test_a_mount_in_use_goes_only_with_force(snapfs, mounted, verb):
    with in_use(mounted):
        error = snapfs.error(verb, "ws")
        assert error["code"] == "busy" and "--force" in error["hint"]
        assert snapfs.names() == ["ws"] and os.listdir(mounted) == []
        snapfs(verb, "ws", "--force")
        assert not mounts_below(snapfs.top)


def test_an_rm_that_fails_on_one_workspace_leaves_the_others_mounted(snapfs, mounted):
    snapfs("fork", "ws", "busy")
    with in_use(snapfs.mount("busy")):
        assert snapfs.error("rm", "ws", "busy")["code"] == "busy"
    assert str(mounted) in mounts_below(snapfs.top)


def test_the_daemon_stops_though_a_mount_is_in_use(snapfs, mounted):
    with in_use(mounted):
        snapfs("daemon", "stop")
        assert not mounts_below(snapfs.top)


@pytest.mark.threads
def test_a_workspace_unmounted_by_hand_mounts_again(snapfs, mounted):
    write_files(mounted, {"file": "kept"})
    snapfs.sh(f"fusermount3 -u {mounted}")
    assert snapfs.run("ws", "cat file")["stdout"] == "kept"
    assert (snapfs.mount() / "file").read_text() == "kept"


def test_a_restart_brings_back_the_mounts_that_were_asked_for_and_no_other(snapfs):
    snapfs.init(files={"file": "x"})
    snapfs("fork", "ws", "unmounted", "only-run")
    snapfs("mount", "ws", "place")
    snapfs.mount("unmounted")
    snapfs("unmount", "unmounted")
    snapfs.run("only-run", "true")
    snapfs.kill_daemon()
    snapfs("daemon", "start")
    assert mounts_below(snapfs.top) == [str(snapfs.top / "place")]
    assert os.listdir(snapfs.top / "place") == ["file"]


def test_a_mount_point_that_was_filled_meanwhile_is_not_mounted_over(snapfs):
    snapfs.init()
    snapfs("mount", "ws", "place")
    snapfs("daemon", "stop")
    write_files(snapfs.top, {"place/mine": ""})
    assert snapfs.json("ls")["workspaces"][0]["mount"] is None
    assert os.listdir(snapfs.top / "place") == ["mine"]


@pytest.mark.root
@pytest.mark.parametrize("options, readable", [([], ""), (["--allow-other"], "public\n")])
def test_others_get_in_only_with_allow_other_and_as_modes_permit(snapfs, options, readable):
    snapfs.sh("chmod 755 .; mkdir -m 755 ws; cd ws; echo public > a; echo private > b")
    snapfs.sh("chmod 644 ws/a; chmod 600 ws/b; snapfs init ws")
    snapfs("mount", "ws", "place", *options)
    stranger = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    assert snapfs.sh(f"! {stranger} cat place/a place/b") == readable


def test_the_kernel_asks_once_for_each_name_and_file(snapfs):
    origin = snapfs.top / "tree"
    files = {f"d{n % 3}/f{n}": f"{n}\n" * n for n in range(1, 60)}
    write_files(origin, files)
    snapfs("init", origin, "--name", "ws")
    mount = snapfs.mount()

    def read_all():
        assert {name: (mount / name).read_text() for name in files} == files
        snapfs.sh("ls -lR", mount)
        counts = snapfs.json("stats")["fuse_requests"]
        return {kind: counts[kind] for kind in ("lookup", "readdirplus", "read")}

    assert read_all()["read"] == len(files)
    assert read_all() == read_all()
    assert 'snapfs_fuse_requests_total{kind="read"} 59' in snapfs.text("stats", "--prometheus")
