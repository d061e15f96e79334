"""When a restore returns, nobody who uses the mount sees anything of the state it replaced."""

import contextlib
import errno
import mmap
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import TIMEOUT, write_files
from workloads import (
    KIB, MIB, PAGE, Worker, describe, fails_with, idle, live_run, mounted_fork, opened, read_line,
    workers, workspace,
)

FILES = {"a": "old", "same": "same", "d/b": "b" * 100_000, "d/deep/c": "c"}
CHANGES = {
    "same size": "printf new > a",
    "same size and time": "touch -r a stamp; printf new > a; touch -r stamp a; rm stamp",
    "longer": "seq 99999 >> a",
    "shorter": "truncate -s 5 d/b",
    "mode": "chmod 600 a; chmod 700 d",
    "added": "touch new d/new; mkdir -p e/f",
    "removed": "rm a; rm -r d",
    "replaced": "echo new > new; mv new a",
    "renamed": "mv a d/z; mv d e",
    "swapped": "mv a x; mv d a; mv x d",
    "nested the other way": "mv d/deep deep; mv d deep/d",
    "remade": "rm -r d; mkdir -p d/deep; echo new > d/deep/c; touch d/new",
    "linked": "ln a d/twin; ln -f d/b d/deep/c",
    "to symlinks": "rm -r a d; ln -s same a; ln -s . d",
}


@pytest.fixture(params=["whole", "partial"])
def restore(request, snapfs):
    paths = ["--", "."] if request.param == "partial" else []
    return lambda ref, *options: snapfs.json("restore", "ws", ref, *options, *paths)


def probe(top, names):
    """Unlike a listing, which refreshes them, this takes names as the kernel has cached them."""
    found = {}
    for name in names:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            status = (top / name).lstat()
            content = (top / name).read_bytes() if (top / name).is_file() else None
            found[name] = status.st_mode, status.st_nlink, status.st_size, content
    return found


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_cached_outlives_a_restore_in_either_direction(snapfs, restore, change):
    top = workspace(snapfs, FILES)
    old = describe(top)
    snapfs.sh(CHANGES[change], top)
    new, changed = describe(top), snapfs.snapshot()
    names = sorted({*old, *new})
    for ref, expected, name in ("ws@base", old, "old"), (changed, new, "new"):
        uncached = probe(mounted_fork(snapfs, ref, name), names)
        probe(top, names)
        restore(ref)
        assert probe(top, names) == uncached
        assert describe(top) == expected


def test_a_whole_restore_brings_back_exact_times_and_inode_numbers(snapfs):
    def identities():
        statuses = {name: (top / name).stat() for name in [".", "d", *FILES]}
        return {name: (s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses.items()}

    top = workspace(snapfs, FILES)
    before = identities()
    snapfs.sh("echo new >> a; rm d/b; touch same new", top)
    assert (top / "a").stat().st_mtime_ns != before["a"][1]
    snapfs("restore", "ws", "ws@base")
    assert identities() == before


def test_a_restore_tells_the_kernel_only_of_what_changed(snapfs, restore):
    top = workspace(snapfs, {f"d{number % 10}/{number}": "old" for number in range(2000)})
    before = describe(top)
    (top / "d0/0").write_text("new")
    counters = Path(f"/proc/{snapfs.daemon_pid()}/io")

    def messages():
        return int(re.search(r"syscw: (\d+)", counters.read_text())[1])

    start = messages()
    restore("ws@base")
    assert messages() - start < 200
    assert describe(top) == before


def test_symlink_targets_and_attributes_are_restored(snapfs, mounted, restore):
    snapfs.sh("touch a; ln -s old link", mounted)
    os.setxattr(mounted / "a", "user.kept", b"old")
    old, ref = describe(mounted), snapfs.snapshot()
    snapfs.sh("ln -sfn new link", mounted)
    os.setxattr(mounted / "a", "user.kept", b"new")
    os.setxattr(mounted / "a", "user.added", b"new")
    assert describe(mounted) != old
    restore(ref)
    assert os.readlink(mounted / "link") == "old"
    assert describe(mounted) == old


def test_writes_go_on_after_a_restore_and_removed_names_are_free(snapfs, restore):
    top = workspace(snapfs, FILES)
    snapfs.sh("mkdir e; touch new e/f; rm a", top)
    restore("ws@base")
    snapfs.sh("mkdir new; echo file > e; echo er >> a", top)
    assert [snapfs.text("cat", "ws", name) for name in ("a", "e")] == ["older\n", "file\n"]


@pytest.mark.parametrize("size", [3 * PAGE, PAGE + 1, MIB])
def test_an_open_descriptor_and_a_mapping_see_the_restored_file(snapfs, restore, size):
    old = b"o" * 3 * PAGE
    top = workspace(snapfs, {"a": old})
    (top / "a").write_bytes(b"n" * size)
    with opened(top / "a", os.O_RDONLY) as fd, contextlib.ExitStack() as stack:
        mappings = [
            stack.enter_context(mmap.mmap(fd, PAGE, flags, mmap.PROT_READ))
            for flags in (mmap.MAP_SHARED, mmap.MAP_PRIVATE)
        ]
        assert os.pread(fd, 2 * MIB, 0) == b"n" * size
        assert [pages[:] for pages in mappings] == [b"n" * PAGE] * 2
        restore("ws@base")
        assert [pages[:] for pages in mappings] == [old[:PAGE]] * 2
        assert os.pread(fd, 2 * MIB, 0) == old
        assert os.lseek(fd, 0, os.SEEK_END) == os.fstat(fd).st_size == len(old)


@pytest.mark.parametrize("text", ["", "a longer text"])
def test_an_appender_goes_on_at_the_restored_end(snapfs, restore, text):
    top = workspace(snapfs, {"log": "old"})
    with opened(top / "log", os.O_WRONLY | os.O_TRUNC | os.O_APPEND) as fd:
        os.write(fd, text.encode())
        restore("ws@base")
        os.write(fd, b"+")
    assert (top / "log").read_text() == snapfs.text("cat", "ws", "log") == "old+"


def test_dirty_pages_go_to_the_replaced_state_and_not_over_the_restored_one(snapfs, restore):
    top = workspace(snapfs, {"a": "o" * MIB})

    def dirty():
        with opened(top / "a") as fd, mmap.mmap(fd, 0) as pages:
            pages[:] = b"n" * MIB
            yield from idle()

    with Worker(dirty) as mapper:
        mapper.advance()
        previous = restore("ws@base")["previous"]
    assert set((top / "a").read_text()) == set(snapfs.text("cat", "ws", "a")) == {"o"}
    assert set(snapfs.text("cat", previous, "a")) == {"n"}


def test_an_open_file_that_a_restore_removes_is_as_if_unlinked(snapfs, mounted, restore):
    with opened(mounted / "a") as fd:
        os.write(fd, b"kept")
        restore("ws@base")
        os.write(fd, b" open")
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(fd, 99, 0) == b"kept open"
        assert os.fstat(fd).st_nlink == 0
        assert os.listdir(mounted) == []
        snapfs("undo", "ws")
        os.write(fd, b" still")
        assert (mounted / "a").read_text() == "kept"


def test_an_open_directory_lists_the_restored_names(snapfs, restore):
    top = workspace(snapfs, FILES)
    snapfs.sh("rm d/b; touch d/new", top)
    with opened(top / "d", os.O_RDONLY) as fd:
        assert sorted(os.listdir(fd)) == ["deep", "new"]
        restore("ws@base")
        assert sorted(os.listdir(fd)) == ["b", "deep"]


def test_a_siblings_files_are_not_taken_for_ours_that_have_their_numbers(snapfs, mounted, restore):
    sibling = mounted_fork(snapfs, "ws", "sibling")
    snapfs.sh("echo ours > a; echo ours > b; mkdir c; echo ours > c/x; ln -s ours e", mounted)
    snapfs.sh("echo them > b; mkdir a; echo theirs > a/x; ln -s them c; echo them > e", sibling)
    assert (mounted / "a").stat().st_ino == (sibling / "b").stat().st_ino
    ours, theirs = describe(mounted), describe(sibling)
    names = sorted({*ours, *theirs})
    probe(mounted, names)
    with opened(mounted / "a") as fd:
        previous = restore("sibling")["previous"]
        assert os.pread(fd, 99, 0) == b"ours\n"
        os.write(fd, b"a write to a file that is gone")
        assert probe(mounted, names) == probe(sibling, names)
    assert describe(mounted) == describe(sibling) == theirs
    restore(previous)
    assert describe(mounted) == ours


def test_a_new_file_never_takes_the_number_of_one_that_a_restore_removed(snapfs, mounted, restore):
    (mounted / "a").touch()
    number = (mounted / "a").stat().st_ino
    restore("ws@base")
    (mounted / "b").touch()
    assert (mounted / "b").stat().st_ino != number


@pytest.mark.threads
@pytest.mark.parametrize("lineage", ["one workspace", "sibling forks"])
def test_readers_that_race_a_restore_leave_nothing_stale(snapfs, mounted, restore, lineage, long):
    states = [
        {f"d/{index}": str(side) * (1 + (index + side) % 3 * 70 * KIB) for index in range(12)}
        | {f"d/only-{side}": "x", f"only-{side}/a": "x"}
        for side in (0, 1)
    ]
    names = sorted({*states[0], *states[1]})
    second = "sibling" if lineage == "sibling forks" else "ws"
    tops = mounted, mounted_fork(snapfs, "ws", second) if second != "ws" else mounted
    write_files(tops[0], states[0])
    refs = [snapfs.snapshot()]
    snapfs.sh("rm -rf only-0 d/only-0", tops[1])
    write_files(tops[1], states[1])
    refs.append(snapfs.snapshot(second))

    def read(forget):
        while True:
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    with opened(mounted / name, os.O_RDONLY) as fd:
                        if forget:
                            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
                        os.read(fd, MIB)
                        # Its pages may be cut off at any time, so only the kernel touches them.
                        flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
                        mmap.mmap(fd, 0, flags, mmap.PROT_READ).close()
            yield os.listdir(mounted / "d")

    with workers(read, [(False,), (True,)]) as readers:
        readers[0].advance()
        for number in range(1000 if long else 30):
            expected = states[number % 2]
            restore(refs[number % 2])
            found = {name: (facts[2], facts[3]) for name, facts in probe(mounted, names).items()}
            assert found == {name: (len(text), text.encode()) for name, text in expected.items()}
            listed = {f"d/{name}" for name in os.listdir(mounted / "d")}
            assert listed == {name for name in expected if name.startswith("d/")}


def test_a_name_in_both_states_is_never_missing_during_a_restore(snapfs, restore):
    top = workspace(snapfs, {"d/a": "old"})
    snapfs.sh("rm -r d; mkdir d; printf new > d/a", top)
    refs = "ws@base", snapfs.snapshot()

    def read():
        while True:
            assert (top / "d/a").read_text() in ("old", "new")
            yield

    with Worker(read) as reader:
        for number in range(40):
            reader.advance()
            restore(refs[number % 2])


WAYS_TO_LEAVE = {
    "changed": "echo new > d/deep/c; touch d/deep/new",
    "made again": "rm -r d; mkdir -p d/deep; touch d/deep/new",
    "moved aside and made again": "mv d aside; mkdir -p d/deep",
}


@pytest.mark.parametrize("change", WAYS_TO_LEAVE)
def test_a_working_directory_survives(snapfs, restore, change, monkeypatch):
    top = workspace(snapfs, FILES)
    snapfs.sh(WAYS_TO_LEAVE[change], top)
    with monkeypatch.context() as patch:
        patch.chdir(top / "d/deep")
        restore("ws@base")
        assert os.getcwd() == str(top / "d/deep")
        assert os.listdir() == ["c"]
        assert os.path.samefile(".", top / "d/deep")
        write_files(".", {"made": "here"})
        assert sorted(os.listdir("..")) == ["b", "deep"]
    assert snapfs.text("cat", "ws", "d/deep/made") == "here"


@pytest.mark.parametrize("change", WAYS_TO_LEAVE)
def test_the_shell_of_a_live_run_keeps_its_directory_and_its_areas(snapfs, restore, change):
    origin = snapfs.init(files=FILES)
    script = "cd d/deep; echo ready; read line; echo $(env pwd) $(ls) $(cat c); touch ~/a /tmp/a"
    with live_run(snapfs, f"{WAYS_TO_LEAVE[change]}; touch ~/a /tmp/a; {script}") as run:
        restore("ws@base", "--live")
        run.stdin.write(b"\n")
        assert read_line(run) == f"{origin}/d/deep c c\n"
    assert run.returncode == 0


def test_a_working_directory_follows_a_rename_that_is_taken_back(snapfs, monkeypatch):
    top = workspace(snapfs, FILES)
    (top / "d").rename(top / "e")
    with monkeypatch.context() as patch:
        patch.chdir(top / "e/deep")
        snapfs("restore", "ws", "ws@base")
        assert os.listdir() == ["c"]
        assert os.getcwd() == str(top / "d/deep")


def test_a_working_directory_that_a_restore_removes_is_as_after_rmdir(snapfs, mounted, restore):
    write_files(mounted, {"d/a": ""})
    with opened(mounted / "d", os.O_RDONLY) as fd:
        restore("ws@base")
        assert os.listdir(fd) == []
        with fails_with(errno.ENOENT):
            os.stat("a", dir_fd=fd)
        with fails_with(errno.ENOENT):
            os.mkdir("b", dir_fd=fd)
    assert os.listdir(mounted) == []


def test_a_running_program_outlives_the_restore_that_removes_it(snapfs, mounted):
    shutil.copy("/bin/sh", mounted / "sh")
    with live_run(snapfs, "exec ./sh -c 'echo ready; read line; echo $((6 * 7))'") as run:
        snapfs("restore", "ws", "ws@base", "--live")
        run.stdin.write(b"\n")
        assert read_line(run) == "42\n"


@pytest.mark.parametrize("verb", [["restore", "ws", "ws@base"], ["undo", "ws"]], ids=" ".join)
class TestUnderALiveRun:
    @pytest.fixture
    def run(self, snapfs):
        snapfs.init(files={"a": "old\n"})
        snapfs.run("ws", "echo new > a")
        with live_run(snapfs, "cat a > /dev/null; echo ready; while read x; do cat a; done") as run:
            yield run

    def test_going_back_is_refused_and_names_the_run(self, snapfs, run, verb):
        error = snapfs.error(*verb)
        assert error["code"] == "busy" and "r2" in error["message"]
        run.stdin.write(b"\n")
        assert read_line(run) == "new\n"

    def test_live_goes_ahead_and_the_run_sees_it(self, snapfs, run, verb):
        snapfs(*verb, "--live")
        run.stdin.write(b"\n")
        assert read_line(run) == "old\n"

    @pytest.mark.parametrize("option", ["--stop", "--restart"])
    def test_stop_ends_the_run_first(self, snapfs, run, verb, option):
        snapfs(*verb, option)
        assert run.wait(TIMEOUT) > 128
        assert snapfs.text("cat", "ws", "a") == "old\n"


def test_no_write_of_a_stopped_run_lands_after_the_restore(snapfs, mounted):
    with live_run(snapfs, "for n in 1 2; do while :; do echo >> $n; done & done; echo ready; cat"):
        snapfs("restore", "ws", "ws@base", "--stop")
    assert os.listdir(mounted) == []


def test_a_restore_that_cannot_be_done_stops_no_run(snapfs):
    snapfs.init()
    with live_run(snapfs, "echo ready; cat") as run:
        assert snapfs.error("restore", "ws", "ws@nothing", "--stop")["code"] == "not_found"
        assert snapfs.error("restore", "ws", "ws@base", "--stop", "--", "x")["code"] == "not_found"
    assert run.returncode == 0
