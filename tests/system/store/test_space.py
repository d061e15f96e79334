"""Collection, expiry and df."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import manifest, wait_until, write_files

MB = 1_000_000


def noise(seed, size=MB):
    return random.Random(seed).randbytes(size)


def disk_use(snapfs):
    files = [*snapfs.store.iterdir(), *(snapfs.store / "packs").iterdir()]
    return sum(path.stat().st_blocks * 512 for path in files if path.is_file())


def rows(snapfs):
    return {row["name"]: row for row in snapfs.json("df")["workspaces"]}


def test_after_removing_everything_the_store_is_under_a_twentieth_of_its_peak(snapfs, long):
    snapfs.init(files={f"{n % 20}/{n}": noise(n, 2000) for n in range(50_000 if long else 2000)})
    for number in range(8):
        snapfs("fork", "ws", f"fork{number}")
        (snapfs.mount(f"fork{number}") / "large").write_bytes(noise(-number, 3 * MB))
        snapfs.snapshot(f"fork{number}", "kept")
    peak = disk_use(snapfs)
    snapfs("rm", *snapfs.names())
    snapfs("gc")
    print(f"peak {peak}, afterwards {disk_use(snapfs)}")
    assert disk_use(snapfs) < peak / 20
    assert snapfs.json("fsck")["objects"] == 0


def test_repeated_checkpoints_of_a_large_file_store_only_its_changes(snapfs, mounted):
    (mounted / "large").write_bytes(noise(0, 8 * MB))
    for number in range(10):
        with open(mounted / "large", "r+b") as file:
            file.seek(number * 700_000)
            file.write(noise(number + 1, 4096))
        snapfs.run("ws", "true")
    assert snapfs.json("df")["stored"] < 8.5 * MB
    (mounted / "large").unlink()
    assert snapfs.json("gc")["freed"] < MB
    assert snapfs.json("gc", "--older-than", "0s")["stored"] < MB / 10


def test_df_tells_what_removing_a_workspace_frees(snapfs):
    snapfs.init(files={"shared": noise(0, 2 * MB), "zeroes": bytes(5 * MB)})
    snapfs("fork", "ws", "own", "same")
    snapfs("put", "own", "file", input=noise(1, 3 * MB))
    usage, listed = snapfs.json("df"), rows(snapfs)
    assert {name: row["logical"] for name, row in listed.items()} == {
        "ws": 7 * MB,
        "same": 7 * MB,
        "own": 10 * MB,
    }
    assert usage["logical"] == 24 * MB and 5 * MB < usage["stored"] < 5.1 * MB
    assert listed["ws"]["exclusive"] == listed["same"]["exclusive"] == 0
    snapfs("rm", "own")
    assert snapfs.json("df")["reclaimable"] == pytest.approx(3 * MB, rel=0.02)
    assert snapfs.json("gc")["freed"] == pytest.approx(listed["own"]["exclusive"], rel=0.02)
    assert "RM FREES" in snapfs.text("df")


def test_df_counts_the_index_and_kept_output(snapfs):
    snapfs.init()
    assert snapfs.json("df")["output"] == 0
    snapfs("run", "ws", "head", "-c", str(2 * MB), "/dev/urandom")
    usage = snapfs.json("df")
    assert 2 * MB <= usage["output"] < 4 * MB and 0 < usage["index"] < MB
    snapfs("rm", "ws")
    snapfs("gc")
    assert snapfs.json("df")["output"] == 0


def test_only_so_many_automatic_snapshots_and_runs_are_kept(snapfs):
    snapfs.init()
    snapfs("config", "ws", "--keep", "3")
    runs = [snapfs.run("ws", f"echo {n} | tee file") for n in range(8)]
    assert snapfs.json("gc")["expired"] > 0
    assert sorted(os.listdir(snapfs.store / "logs")) == ["r6.out", "r7.out", "r8.out"]
    assert "expired" in snapfs.error("cat", runs[0]["after"], "file")["message"]
    assert snapfs.error("cat", runs[0]["run"] + "@after", "file")["code"] == "not_found"
    for number in (5, 6, 7):
        assert snapfs.text("cat", runs[number]["run"] + "@after", "file") == f"{number}\n"
    snapfs("undo", "ws")
    assert snapfs.text("cat", "ws", "file") == "6\n"
    assert snapfs.json("log", "ws", "--graph")["entries"] and snapfs.json("fsck")["ok"]


@pytest.mark.parametrize("idle", ["true", "touch file"])
def test_idle_runs_expire_and_push_no_real_step_out(snapfs, idle):
    snapfs.init(files={"file": "first"})
    snapfs("config", "ws", "--keep", "2")
    for content in ("second", "third", "fourth"):
        snapfs.run("ws", f"printf {content} | tee file")
        for _ in range(3):
            snapfs.run("ws", f"{idle}; echo idle")
        snapfs("gc")
    assert sorted(os.listdir(snapfs.store / "logs")) == ["r11.out", "r12.out", "r5.out", "r9.out"]
    for content in ("third", "second"):
        snapfs("undo", "ws")
        assert snapfs.text("cat", "ws", "file") == content
    assert snapfs.error("undo", "ws")["code"] == "not_found"


def test_runs_that_write_only_to_the_home_keep_a_real_step_but_are_not_skipped(snapfs):
    snapfs.init(files={"file": "work"})
    snapfs("config", "ws", "--keep", "2")
    removal = snapfs.run("ws", "rm file")["run"]
    for number in range(4):
        snapfs.run("ws", f"echo {number} > ~/log")
    for command in (["gc"], ["undo", "ws"], ["undo", "ws"]):
        snapfs(*command)
    assert snapfs.error("undo", "ws")["code"] == "not_found"
    assert snapfs.text("cat", f"{removal}@before", "file") == "work"


@pytest.mark.parametrize("option", ["--keep", "--keep-for"])
def test_a_limit_of_zero_on_what_is_kept_is_no_limit(snapfs, option):
    snapfs.init()
    snapfs("config", "ws", option, "0")
    runs = [snapfs.run("ws", f"printf {n} > file") for n in range(3)]
    assert snapfs.json("gc")["expired"] == 0
    assert [snapfs.text("cat", run["after"], "file") for run in runs] == ["0", "1", "2"]


def test_age_spares_labels_bases_and_what_was_taken_by_hand(snapfs):
    snapfs.init(files={"file": "base"})
    snapfs("config", "ws", "--keep-for", "1ms")
    automatic = snapfs.run("ws", "printf automatic > file")["after"]
    snapfs("put", "ws", "file", input="labelled")
    snapfs.snapshot("ws", "label")
    snapfs("put", "ws", "file", input="taken")
    taken = snapfs.snapshot()
    snapfs("put", "ws", "file", input="forked")
    snapfs("fork", "ws", "child")
    snapfs("put", "ws", "file", input="present")
    snapfs("put", "child", "file", input="changed")
    snapfs("gc")
    assert "expired" in snapfs.error("cat", automatic, "file")["message"]
    assert snapfs.text("cat", taken, "file") == "taken"
    snapfs("gc", "--older-than", "0s")
    assert "expired" in snapfs.error("cat", taken, "file")["message"]
    kept = {"ws@base": "base", "ws@label": "labelled", "child@base": "forked", "ws": "present"}
    assert {ref: snapfs.text("cat", ref, "file") for ref in kept} == kept


def test_a_fork_keeps_the_labels_of_a_removed_parent(snapfs):
    snapfs.init(files={"file": noise(0)})
    snapfs.snapshot("ws", "first")
    snapfs("put", "ws", "file", input="second")
    snapfs("fork", "ws", "child")
    snapfs("rm", "ws")
    snapfs("gc", "--older-than", "0s")
    assert snapfs("cat", "child@first", "file").stdout == noise(0)
    assert snapfs.run("child", "cat file")["stdout"] == "second"


def test_a_deleted_file_that_is_still_open_outlives_a_collection(snapfs, mounted):
    with open(mounted / "file", "w+b", buffering=0) as file:
        file.write(noise(0))
        os.fsync(file)
        (mounted / "file").unlink()
        snapfs("gc", "--older-than", "0s")
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(file.fileno(), MB, 0) == noise(0)
    wait_until(lambda: snapfs.json("gc")["stored"] < MB / 10, "its space comes back")


def test_a_live_run_keeps_the_snapshot_that_it_started_from(snapfs):
    snapfs.init()
    snapfs("put", "ws", "file", input=noise(0))
    with snapfs.running("ws", "rm file; echo; sleep 600"):
        snapfs("gc", "--older-than", "0s")
        assert snapfs("cat", "r1@before", "file").stdout == noise(0)


@pytest.mark.threads
def test_collections_beside_writers_take_nothing_that_comes_back_into_use(snapfs, long):
    def churn(name):
        mount = snapfs.mount(name)
        for number in range(300 if long else 12):
            write_files(mount, {f"d/{n}": noise((number + n) % 9, 80_000) for n in range(3)})
            expected = manifest(mount)
            snapfs.snapshot(name, "--force", "last")
            snapfs.sh("rm -r d", mount)
            snapfs("restore", name, f"{name}@last")
            assert manifest(mount) == expected

    snapfs.init()
    snapfs("fork", "ws", "a", "b")
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(churn, name) for name in "ab"]
        while not all(job.done() for job in jobs):
            snapfs("gc", "--older-than", "0s")
            assert snapfs.json("fsck")["ok"]
        for job in jobs:
            job.result()
