"""Forks, snapshots, whole restores and removal."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import manifest, mounts_below, write_files


@pytest.mark.threads
def test_three_forks_build_and_test_in_parallel_and_see_only_themselves(snapfs, repository):
    before = manifest(repository)
    snapfs("init", repository)
    forks = snapfs.json("fork", "repo", "fix", "--count", "3")["workspaces"]
    snapfs.run("repo", "touch by-parent")

    def attempt(name, value):
        script = f"echo 'int value = {value};' > value.c; touch by-{name}; git commit -qam {name}"
        return snapfs.run(name, f"{script}; make check", status=None)["exit"]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(attempt, forks, (41, 42, 43))) == [2, 0, 2]
    for name in forks:
        seen = snapfs.run(name, "git status --porcelain; git log --format=%s")["stdout"]
        assert seen == f"?? by-{name}\n{name}\nfirst\n"
    assert snapfs.run("repo", "git status --porcelain")["stdout"] == "?? by-parent\n"
    assert manifest(repository) == before


@pytest.mark.threads
def test_restore_brings_everything_back_under_a_live_mount_after_rm_rf(snapfs, repository):
    snapfs("init", repository)
    mount = snapfs.mount("repo")
    snapfs.run("repo", "rm -rf ./* .git .gitignore")
    assert os.listdir(mount) == []
    snapfs("restore", "repo", "repo@base")
    assert manifest(mount) == manifest(repository)
    assert snapfs.sh("git fsck 2>&1; touch new; git status --porcelain", mount) == "?? new\n"


def test_a_fork_rebuilds_nothing_that_the_origin_had_built(snapfs, repository):
    snapfs.sh("make answer", repository)
    snapfs("init", repository)
    snapfs("fork", "repo", "child")
    assert "up to date" in snapfs.run("child", "make answer")["stdout"]


def test_a_fork_has_its_parents_earlier_writes_and_none_of_the_later(snapfs, mounted):
    write_files(mounted, {"changed": "early", "removed": "early"})
    snapfs("fork", "ws", "child")
    before = manifest(mounted)
    snapfs.sh("echo late >> changed; rm removed; touch added", mounted)
    assert manifest(snapfs.mount("child")) == before


def test_a_fork_has_what_a_live_run_has_written(snapfs):
    snapfs.init()
    with snapfs.running("ws", "exec 3> file; printf written >&3; echo; sleep 600"):
        snapfs("fork", "ws", "child")
    assert snapfs.text("cat", "child", "file") == "written"


@pytest.mark.threads
def test_parallel_writes_through_sibling_mounts_land_in_their_own_workspaces(snapfs):
    snapfs.init(files={"shared": ""})
    forks = snapfs.json("fork", "ws", "a", "b", "c")["workspaces"]

    def write(name):
        snapfs.sh(f"for n in $(seq 200); do printf {name} >> shared; done", snapfs.mount(name))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, forks))
    assert [snapfs.text("cat", name, "shared") for name in forks] == [n * 200 for n in forks]
    assert snapfs.text("cat", "ws", "shared") == ""


def test_fork_and_restore_take_home_and_tmp_along(snapfs):
    snapfs.init()
    snapfs.run("ws", "for d in . ~ /tmp; do echo kept > $d/file; done")
    snapfs("fork", "ws", "child")
    snapfs.run("child", "rm file ~/file /tmp/file")
    snapfs("restore", "child", "child@base")
    assert snapfs.run("child", "cat file ~/file /tmp/file")["stdout"] == "kept\n" * 3


def test_forks_and_small_changes_to_them_copy_no_data(snapfs):
    def packed():
        return int(snapfs.sh("du -sk --exclude=mnt .", snapfs.store).split()[0]) << 10

    size = 32 << 20
    snapfs.init(files={"large": os.urandom(size)})
    before = packed()
    assert before > size
    for name in snapfs.json("fork", "ws", "child", "--count", "4")["workspaces"]:
        snapfs.run(name, "printf x | dd of=large bs=1 seek=1000000 conv=notrunc")
    assert packed() - before < size / 4


def test_a_long_chain_of_forks_keeps_every_generation(snapfs):
    snapfs.init("g0")
    for n in range(1, 31):
        snapfs("fork", f"g{n - 1}", f"g{n}")
        snapfs("put", f"g{n}", f"from{n}")
    assert [len(os.listdir(snapfs.mount(f"g{n}"))) for n in (0, 15, 30)] == [0, 15, 30]


def test_a_snapshot_does_not_change_with_its_workspace(snapfs, mounted):
    write_files(mounted, {"file": "old"})
    snapshot = snapfs.snapshot()
    write_files(mounted, {"file": "new"})
    assert snapfs.json("fork", snapshot, "child")["snapshot"] == snapshot
    assert snapfs.text("cat", snapshot, "file") == snapfs.text("cat", "child", "file") == "old"


def test_snapshots_of_an_unchanged_workspace_are_one(snapfs):
    snapfs.init(files={"file": "x"})
    first = snapfs.snapshot()
    snapfs.run("ws", "cat file")
    assert snapfs.snapshot() == first


def test_restore_keeps_what_it_replaces(snapfs):
    snapfs.init(files={"file": "old"})
    base = snapfs.snapshot()
    snapfs("put", "ws", "file", input="unsaved")
    result = snapfs.json("restore", "ws", base)
    assert snapfs.text("cat", "ws", "file") == snapfs.text("cat", result["snapshot"], "file")
    assert snapfs.text("cat", "ws", "file") == "old"
    snapfs("restore", "ws", result["previous"])
    assert snapfs.text("cat", "ws", "file") == "unsaved"


def test_a_parent_can_be_restored_to_its_forks_state(snapfs, mounted):
    snapfs("fork", "ws", "child")
    snapfs("put", "child", "file", input="won")
    snapfs("restore", "ws", "child")
    snapfs("put", "child", "file", input="later")
    assert (mounted / "file").read_text() == "won"


def test_removing_a_workspace_unmounts_it_and_spares_its_forks_and_origin(snapfs):
    origin = snapfs.init(files={"file": "kept"})
    snapfs.mount()
    snapfs("fork", "ws", "child")
    snapfs("rm", "ws")
    assert snapfs.names() == ["child"] and not mounts_below(snapfs.top)
    assert snapfs.text("cat", "child", "file") == (origin / "file").read_text() == "kept"


def test_a_removed_workspace_can_be_forked_back_from_its_last_snapshot(snapfs):
    snapfs.init()
    snapfs("put", "ws", "file", input="unsaved")
    snapfs("fork", snapfs.json("rm", "ws")["removed"][0]["snapshot"], "ws")
    assert snapfs.text("cat", "ws", "file") == "unsaved"


def test_a_name_used_again_inherits_nothing(snapfs):
    origin = snapfs.init()
    snapfs("put", "ws", "file")
    snapfs.snapshot("ws", "label")
    snapfs("rm", "ws")
    snapfs("init", origin)
    assert snapfs.error("cat", "ws", "file")["code"] == "not_found"
    assert snapfs.error("fork", "ws@label", "child")["code"] == "not_found"


def test_a_removed_snapshot_is_gone_with_its_label(snapfs):
    snapfs.init()
    snapfs("put", "ws", "file", input="kept")
    snapshot = snapfs.snapshot("ws", "label")
    snapfs("rm", snapshot)
    assert "removed" in snapfs.error("cat", snapshot, "file")["message"]
    assert snapfs.error("cat", "ws@label", "file")["code"] == "not_found"
    assert snapfs.run("ws", "cat file")["stdout"] == "kept"


def test_the_base_of_a_workspace_cannot_be_removed(snapfs):
    snapfs.init()
    assert snapfs.error("rm", snapfs.snapshot())["code"] == "busy"


def test_rm_ends_a_live_run_only_with_force(snapfs):
    snapfs.init()
    with snapfs.running("ws", "echo; sleep 600") as run:
        error = snapfs.error("rm", "ws")
        assert error["code"] == "busy" and "r1" in error["message"]
        snapfs("rm", "--force", "ws")
        assert run.wait(30) == 137
    assert snapfs.names() == []


def test_rm_says_how_to_have_the_workspace_back_with_its_latest_writes(snapfs):
    snapfs.init()
    snapfs("put", "ws", "work", input="precious")
    snapfs(*snapfs.on_terminal("rm", "ws").split("snapfs ")[1].split())
    assert snapfs.text("cat", "ws", "work") == "precious"
