"""Each stated limit can be reached, and what lies beyond it is refused clearly."""

import errno
import os
import random

import pytest

from workloads import KIB, MIB, describe, fails_with, fallocate, mounted_fork, opened, stored_bytes

NAME_LIMIT = 255
SIZE_LIMIT = 1 << 60
ATTRIBUTE_LIMIT = 64 * KIB
DEPTH_LIMIT = 2048
TERABYTE = 1 << 40


def test_the_mount_refuses_a_name_that_is_too_long(mounted):
    fits = mounted / ("x" * NAME_LIMIT)
    fits.touch()
    for call in os.stat, os.mknod, os.mkdir, fits.rename, lambda path: os.link(fits, path):
        with fails_with(errno.ENAMETOOLONG):
            call(f"{fits}x")
    assert os.listdir(mounted) == [fits.name]


@pytest.mark.parametrize(
    "verb", [["put", "ws"], ["cat", "ws"], ["log", "ws", "--"], ["restore", "ws", "ws@base", "--"]],
    ids=lambda verb: verb[0],
)
def test_a_verb_refuses_a_name_that_is_too_long(snapfs, verb):
    snapfs.init()
    error = snapfs.error(*verb, "x" * (NAME_LIMIT + 1))
    assert error["code"] == "limit" and str(NAME_LIMIT) in error["message"]


def test_a_file_grows_to_the_size_limit_and_no_further(snapfs, mounted):
    with opened(mounted / "a") as fd:
        os.pwrite(fd, b"end", SIZE_LIMIT - 3)
        with fails_with(errno.EFBIG):
            os.pwrite(fd, b"x", SIZE_LIMIT)
        with fails_with(errno.EFBIG):
            os.ftruncate(fd, SIZE_LIMIT + 1)
        with fails_with(errno.EFBIG):
            fallocate(fd, 0, SIZE_LIMIT, 1)
        with fails_with(errno.EFBIG):
            os.copy_file_range(fd, fd, 1, 0, SIZE_LIMIT)
    for place in mounted, mounted_fork(snapfs):
        with opened(place / "a") as fd:
            assert os.fstat(fd).st_size == SIZE_LIMIT
            assert os.pread(fd, 9, SIZE_LIMIT - 4) == b"\0end"


def test_a_sparse_terabyte_costs_only_its_data_through_every_verb(snapfs, mounted):
    marks = {0: b"start", TERABYTE // 2: b"middle", TERABYTE - 3: b"end"}

    def check(path):
        with opened(path) as fd:
            assert os.fstat(fd).st_size == TERABYTE
            assert os.fstat(fd).st_blocks * 512 < MIB
            assert {at: os.pread(fd, len(mark), at) for at, mark in marks.items()} == marks
            assert os.pread(fd, MIB, TERABYTE // 4) == bytes(MIB)
            assert os.lseek(fd, MIB, os.SEEK_DATA) == TERABYTE // 2

    before = stored_bytes(snapfs)
    with opened(mounted / "a") as fd:
        for at, mark in marks.items():
            os.pwrite(fd, mark, at)
    sparse = snapfs.snapshot()
    check(mounted_fork(snapfs) / "a")
    for paths in [], ["--", "a"]:
        with opened(mounted / "a") as fd:
            os.pwrite(fd, b"END", TERABYTE - 3)
        snapfs("restore", "ws", sparse, *paths)
        check(mounted / "a")
    assert snapfs.run("ws", "cp a b; truncate -s 1 a")["changed"] == 2
    check(mounted / "b")
    snapfs("undo", "ws")
    snapfs("export", "ws", snapfs.top / "copy")
    check(snapfs.top / "copy/a")
    snapfs("init", snapfs.top / "copy")
    check(snapfs.mount("copy") / "a")
    assert stored_bytes(snapfs) - before < 4 * MIB


def test_an_attribute_holds_a_value_up_to_the_limit(snapfs, mounted):
    value = random.Random(1).randbytes(ATTRIBUTE_LIMIT)
    (mounted / "a").touch()
    os.setxattr(mounted / "a", "user.big", value)
    with fails_with(errno.E2BIG):
        os.setxattr(mounted / "a", "user.big", value + b"x")
    assert os.getxattr(mounted_fork(snapfs) / "a", "user.big") == value


def test_a_file_takes_as_many_attribute_names_as_can_be_listed(snapfs, mounted):
    path = mounted / "a"
    path.touch()
    keys = [f"user.{number:0250}" for number in range(ATTRIBUTE_LIMIT // (NAME_LIMIT + 1))]
    for key in keys:
        os.setxattr(path, key, b"first")
    with fails_with(errno.ENOSPC):
        os.setxattr(path, "user.more", b"")
    with fails_with(errno.ERANGE):
        os.setxattr(path, keys[0] + "x", b"")
    os.setxattr(path, keys[0], b"replaced")
    assert sorted(os.listxattr(mounted_fork(snapfs) / "a")) == keys


def at_depth(top, depth, make=False):
    """Opens the file "a" below so many directories, which is too far for one path."""
    directory = os.open(top, os.O_PATH)
    try:
        for _ in range(depth):
            if make:
                os.mkdir("d", dir_fd=directory)
            above, directory = directory, os.open("d", os.O_PATH, dir_fd=directory)
            os.close(above)
        return open(os.open("a", os.O_RDWR | os.O_CREAT * make, 0o644, dir_fd=directory), "r+")
    finally:
        os.close(directory)


def test_the_verbs_reach_a_file_at_the_depth_limit(snapfs, mounted):
    path = "d/" * DEPTH_LIMIT + "a"
    snapfs("put", "ws", path, input="old")
    deep = snapfs.snapshot()
    for paths in [], ["--", "d"], ["--", path]:
        with at_depth(mounted, DEPTH_LIMIT) as file:
            file.write("new")
        snapfs("restore", "ws", deep, *paths)
        with at_depth(mounted, DEPTH_LIMIT) as file:
            assert file.read() == "old"
    assert snapfs.json("log", "ws", "--", path)["entries"][-1]["snapshot"] == deep
    snapfs("export", "ws", snapfs.top / "copy")
    snapfs("init", snapfs.top / "copy")
    assert snapfs.text("cat", "copy", path) == "old"
    snapfs("restore", "ws", "ws@base", "--", "d")
    assert os.listdir(mounted) == []
    snapfs("undo", "ws")
    assert snapfs.text("cat", "ws", path) == "old"


def test_a_deeper_tree_can_still_be_used_forked_and_restored_whole(snapfs, mounted):
    with at_depth(mounted, DEPTH_LIMIT + 10, make=True) as file:
        file.write("deep")
    fork = mounted_fork(snapfs)
    snapfs("restore", "ws", "ws@base")
    assert os.listdir(mounted) == []
    snapfs("restore", "ws", "fork")
    for place in mounted, fork:
        with at_depth(place, DEPTH_LIMIT + 10) as file:
            assert file.read() == "deep"


@pytest.mark.parametrize(
    "verb", [["export", "ws", "copy"], ["restore", "ws", "ws@base", "--", "d"], ["init", "host"]],
    ids=lambda verb: verb[0],
)
def test_a_verb_that_walks_by_path_refuses_a_deeper_tree_and_says_why(snapfs, mounted, verb):
    (snapfs.top / "host").mkdir()
    top = snapfs.top / "host" if verb[0] == "init" else mounted
    at_depth(top, DEPTH_LIMIT + 10, make=True).close()
    error = snapfs.error(*verb)
    at_depth(top, DEPTH_LIMIT + 10).close()
    assert error["code"] == "limit"
    assert str(DEPTH_LIMIT) in error["message"] + (error["hint"] or "")


def test_a_huge_directory_is_listed_whole_and_changed_at_the_cost_of_the_change(
    snapfs, mounted, long
):
    names = [f"entry-{number}" for number in range(1_000_000 if long else 20_000)]
    (mounted / "d").mkdir()
    with opened(mounted / "d", os.O_PATH) as directory:
        for name in names:
            os.mknod(name, dir_fd=directory)
    full = snapfs.snapshot()
    fork = mounted_fork(snapfs)
    assert sorted(os.listdir(fork / "d")) == sorted(names)

    before = stored_bytes(snapfs)
    snapfs.sh("rm d/entry-777; touch d/new", fork)
    snapfs("restore", "fork", full)
    assert (fork / "d/entry-777").exists() and not (fork / "d/new").exists()
    assert stored_bytes(snapfs) - before < 256 * KIB

    snapfs.sh("rm -r d", fork, timeout=1200)
    assert describe(fork) == {}
    assert (mounted / "d" / names[-1]).exists()
