"""The calls that development tools make, on a real mount."""

import contextlib
import errno
import fcntl
import mmap
import os
import random
import shutil
import socket
import stat
import tempfile
import time

import pytest

from harness import write_files
from programs import need
from workloads import (
    KEEP_SIZE, KIB, MIB, PAGE, PUNCH_HOLE, RENAME_EXCHANGE, RENAME_NOREPLACE, ZERO_RANGE, Worker,
    describe, fails_with, fallocate, idle, live_run, mounted_fork, opened, rename2,
    stored_bytes, workers, workspace,
)

pytestmark = pytest.mark.privileges


def test_a_hard_link_to_a_base_file_is_one_inode_also_in_a_fork(snapfs):
    top = workspace(snapfs, {"a": "old"})
    os.link(top / "a", top / "b")
    (top / "b").write_text("new")
    fork = mounted_fork(snapfs)
    (fork / "a").write_text("forked")
    for place, text in (top, "new"), (fork, "forked"):
        assert (place / "a").samefile(place / "b")
        assert (place / "a").stat().st_nlink == 2
        assert (place / "a").read_text() == (place / "b").read_text() == text
    (top / "a").unlink()
    assert (top / "b").stat().st_nlink == 1
    assert (top / "b").read_text() == "new"


@pytest.mark.parametrize(
    "target", ["a", "../nowhere", "/etc/passwd", "x/" * 2047 + "y"], ids=lambda text: text[:12]
)
def test_a_symlink_keeps_its_target(snapfs, mounted, target):
    (mounted / "link").symlink_to(target)
    for place in mounted, mounted_fork(snapfs):
        assert os.readlink(place / "link") == target
        assert (place / "link").lstat().st_size == len(target)


def test_symlinks_are_followed_and_a_loop_is_an_error(mounted):
    write_files(mounted, {"d/a": "text"})
    (mounted / "link").symlink_to("d")
    (mounted / "loop").symlink_to("loop")
    assert (mounted / "link/a").read_text() == "text"
    with fails_with(errno.ELOOP):
        (mounted / "loop").read_text()


def test_a_directory_from_the_base_is_renamed_in_place(snapfs):
    top = workspace(snapfs, {"old/deep/a": "text", "other/b": ""})
    number = (top / "old/deep/a").stat().st_ino
    os.rename(top / "old", top / "other/new")
    for place in top, mounted_fork(snapfs):
        assert os.listdir(place) == ["other"]
        assert (place / "other/new/deep/a").read_text() == "text"
        assert (place / "other/new/deep/a").stat().st_ino == number


def test_rename_replaces_a_file_whose_readers_keep_the_old_one(snapfs):
    top = workspace(snapfs, {"a": "old", "b": "new"})
    with open(top / "a") as reader:
        os.rename(top / "b", top / "a")
        assert reader.read() == "old"
    assert os.listdir(top) == ["a"]
    assert (top / "a").read_text() == "new"


def test_rename_with_noreplace_takes_only_a_free_name(snapfs):
    top = workspace(snapfs, {"a": "a", "b": "b"})
    with fails_with(errno.EEXIST):
        rename2(top / "a", top / "b", RENAME_NOREPLACE)
    rename2(top / "a", top / "c", RENAME_NOREPLACE)
    assert {path.name: path.read_text() for path in top.iterdir()} == {"b": "b", "c": "a"}


def test_rename_with_exchange_swaps_a_file_and_a_directory(snapfs):
    top = workspace(snapfs, {"left/x": "file", "right/y/inner": "inner"})
    rename2(top / "left/x", top / "right/y", RENAME_EXCHANGE)
    with fails_with(errno.ENOENT):
        rename2(top / "left/x", top / "missing", RENAME_EXCHANGE)
    for place in top, mounted_fork(snapfs):
        assert (place / "left/x/inner").read_text() == "inner"
        assert (place / "right/y").read_text() == "file"
        assert [(place / name).stat().st_nlink for name in ("left", "right")] == [3, 2]


def test_impossible_changes_fail_with_the_usual_errors(snapfs):
    top = workspace(snapfs, {"file": "", "full/a": "", "other/b": ""})
    before = describe(top, times=True)
    for number, call, *names in [
        (errno.ENOTEMPTY, os.rmdir, "full"),
        (errno.ENOTEMPTY, os.rename, "other", "full"),
        (errno.EINVAL, os.rename, "full", "full/below"),
        (errno.EISDIR, os.rename, "file", "full"),
        (errno.ENOTDIR, os.rename, "full", "file"),
        (errno.EISDIR, os.unlink, "full"),
        (errno.ENOTDIR, os.rmdir, "file"),
        (errno.EEXIST, os.mkdir, "file"),
        (errno.EEXIST, os.link, "file", "full/a"),
        (errno.EPERM, os.link, "full", "twin"),
        (errno.ENOENT, os.unlink, "missing"),
        (errno.EEXIST, lambda path: open(path, "x"), "file"),
    ]:
        with fails_with(number):
            call(*(top / name for name in names))
    assert describe(top, times=True) == before


def test_a_file_unlinked_while_open_works_on_and_leaves_no_name(snapfs):
    top = workspace(snapfs, {"a": "base"})
    with opened(top / "a") as fd:
        (top / "a").unlink()
        os.pwrite(fd, b" and more", 4)
        os.fchmod(fd, 0o600)
        os.fsync(fd)
        assert os.listdir(top) == os.listdir(mounted_fork(snapfs)) == []
        (top / "a").write_text("another")
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(fd, 99, 0) == b"base and more"
        assert os.fstat(fd).st_nlink == 0
    assert (top / "a").read_text() == "another"


def test_an_anonymous_temporary_file_works(mounted):
    with tempfile.TemporaryFile(dir=mounted, buffering=0) as file:
        file.write(b"scratch")
        assert os.pread(file.fileno(), 99, 0) == b"scratch"
        assert os.listdir(mounted) == []


@pytest.mark.threads
def test_a_write_after_open_raced_unlink_does_not_bring_the_name_back(snapfs, mounted):
    def open_and_write():
        while True:
            with contextlib.suppress(FileNotFoundError), opened(mounted / "a", os.O_WRONLY) as fd:
                os.write(fd, b"late")
            yield

    with Worker(open_and_write) as writer:
        writer.advance()
        for _ in range(1000):
            (mounted / "a").write_text("early")
            (mounted / "a").unlink()
            assert os.listdir(mounted) == []
    assert os.listdir(mounted_fork(snapfs)) == []


@pytest.mark.threads
def test_appends_from_many_writers_all_land_whole(snapfs, mounted):
    def lines(writer):
        return [f"{writer} {number} {'x' * (number * 37 % 6000)}\n" for number in range(300)]

    def append(writer):
        with opened(mounted / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND) as fd:
            for line in lines(writer):
                yield os.write(fd, line.encode())

    with workers(append, [(writer,) for writer in range(6)]) as writers:
        for writer in writers:
            writer.finish()
    for place in mounted, mounted_fork(snapfs):
        found = (place / "log").read_text().splitlines(keepends=True)
        assert sorted(found, key=lambda line: line[0]) == sum(map(lines, range(6)), [])


def test_what_truncate_cut_off_comes_back_as_zeros(snapfs):
    top = workspace(snapfs, {"a": "x" * 200_000, "b": "long text"})
    os.truncate(top / "a", 70_001)
    os.truncate(top / "a", 150_000)
    (top / "b").write_text("short")
    for place in top, mounted_fork(snapfs):
        assert (place / "a").read_bytes() == b"x" * 70_001 + bytes(79_999)
        assert (place / "b").read_text() == "short"


def test_seek_finds_holes_and_data(snapfs, mounted):
    with opened(mounted / "a") as fd:
        os.pwrite(fd, b"x" * 64 * KIB, MIB)
        os.ftruncate(fd, 4 * MIB)
    for place in mounted, mounted_fork(snapfs):
        with opened(place / "a") as fd:
            assert os.lseek(fd, 0, os.SEEK_HOLE) == 0
            assert os.lseek(fd, 0, os.SEEK_DATA) == MIB
            assert os.lseek(fd, MIB, os.SEEK_HOLE) == MIB + 64 * KIB
            with fails_with(errno.ENXIO):
                os.lseek(fd, 2 * MIB, os.SEEK_DATA)
            with fails_with(errno.ENXIO):
                os.lseek(fd, 4 * MIB, os.SEEK_HOLE)
            assert os.fstat(fd).st_blocks * 512 == 64 * KIB


def test_fallocate_extends_punches_and_zeroes(snapfs, mounted):
    expected = bytearray(b"x" * MIB + bytes(MIB))
    expected[128 * KIB:384 * KIB] = bytes(256 * KIB)
    expected[500_001:500_101] = bytes(100)
    with opened(mounted / "a") as fd:
        os.write(fd, b"x" * MIB)
        fallocate(fd, 0, 0, 2 * MIB)
        fallocate(fd, KEEP_SIZE, 0, 8 * MIB)
        fallocate(fd, PUNCH_HOLE | KEEP_SIZE, 128 * KIB, 256 * KIB)
        fallocate(fd, ZERO_RANGE, 500_001, 100)
        assert os.lseek(fd, 0, os.SEEK_HOLE) == 128 * KIB
    for place in mounted, mounted_fork(snapfs):
        assert (place / "a").read_bytes() == expected


def test_a_shared_mapping_agrees_with_read_write_and_other_processes(snapfs):
    top = workspace(snapfs, {"a": "." * 2 * PAGE})

    def store():
        with opened(top / "a") as fd, mmap.mmap(fd, 0) as pages:
            pages[PAGE:PAGE + 5] = b"other"
            yield from idle()

    with opened(top / "a") as fd, mmap.mmap(fd, 0) as pages, Worker(store) as other:
        other.advance()
        assert pages[PAGE:PAGE + 5] == os.pread(fd, 5, PAGE) == b"other"
        os.pwrite(fd, b"write", PAGE + 5)
        assert pages[PAGE:PAGE + 10] == b"otherwrite"
    assert snapfs.text("cat", "ws", "a").strip(".") == "otherwrite"


def test_a_private_mapping_changes_nothing(snapfs):
    top = workspace(snapfs, {"a": "text"})
    with opened(top / "a") as fd, mmap.mmap(fd, 0, mmap.MAP_PRIVATE) as pages:
        pages[:] = b"mine"
    assert (top / "a").read_text() == snapfs.text("cat", "ws", "a") == "text"


@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf])
def test_a_lock_shuts_out_other_processes_but_not_a_fork(snapfs, lock):
    top = workspace(snapfs, {"a": ""})
    fork = mounted_fork(snapfs)

    def hold():
        with opened(top / "a") as fd:
            lock(fd, fcntl.LOCK_EX)
            yield from idle()

    with opened(top / "a") as fd, opened(fork / "a") as forked:
        with Worker(hold) as holder:
            holder.advance()
            with fails_with(errno.EAGAIN):
                lock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
            lock(forked, fcntl.LOCK_EX | fcntl.LOCK_NB)
        lock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_record_lock_covers_its_range_alone(mounted):
    def hold():
        with opened(mounted / "a") as fd:
            fcntl.lockf(fd, fcntl.LOCK_EX, 10, 100)
            yield from idle()

    with Worker(hold) as holder, opened(mounted / "a") as fd:
        holder.advance()
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 100, 0)
        with fails_with(errno.EAGAIN):
            fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 109)


def test_a_lock_taken_in_a_run_holds_on_the_host(snapfs, mounted):
    need("flock")
    with live_run(snapfs, "exec 9> a; flock 9; echo ready; cat"), opened(mounted / "a") as fd:
        with fails_with(errno.EAGAIN):
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("make", [os.mknod, os.mkdir])
def test_extended_attributes_are_set_listed_replaced_and_removed(snapfs, mounted, make):
    path = mounted / "a"
    make(path)
    os.setxattr(path, "user.empty", b"")
    os.setxattr(path, "user.gone", b"soon")
    os.setxattr(path, "user.kept", b"first", os.XATTR_CREATE)
    os.setxattr(path, "user.kept", b"\0\xff", os.XATTR_REPLACE)
    os.removexattr(path, "user.gone")
    with fails_with(errno.EEXIST):
        os.setxattr(path, "user.kept", b"", os.XATTR_CREATE)
    with fails_with(errno.ENODATA):
        os.setxattr(path, "user.gone", b"", os.XATTR_REPLACE)
    with fails_with(errno.ENODATA):
        os.getxattr(path, "user.gone")
    for place in mounted, mounted_fork(snapfs):
        assert describe(place)["a"]["attributes"] == {"user.empty": b"", "user.kept": b"\0\xff"}


def test_a_fifo_carries_data(snapfs, mounted):
    os.mkfifo(mounted / "pipe")
    assert snapfs.sh("echo through > pipe & cat pipe", mounted) == "through\n"
    assert (mounted_fork(snapfs) / "pipe").is_fifo()


def test_a_unix_socket_connects_in_its_own_workspace_alone(snapfs, mounted):
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(str(mounted / "s"))
        server.listen()
        with fails_with(errno.ECONNREFUSED):
            client.connect(str(mounted_fork(snapfs) / "s"))
        client.connect(str(mounted / "s"))
        client.send(b"hello")
        with server.accept()[0] as accepted:
            assert accepted.recv(9) == b"hello"


def test_new_files_belong_to_their_maker_and_obey_the_umask(snapfs, mounted):
    snapfs.sh("umask 027; touch file; mkdir directory; mkfifo pipe", mounted)
    for name, mode in ("file", "-rw-r-----"), ("directory", "drwxr-x---"), ("pipe", "prw-r-----"):
        status = (mounted / name).stat()
        assert stat.filemode(status.st_mode) == mode
        assert (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())


def test_every_mode_bit_is_kept(snapfs, mounted):
    modes = [0, 0o7777, *(1 << bit for bit in range(12))]
    for mode in modes:
        (mounted / str(mode)).touch()
        (mounted / str(mode)).chmod(mode)
    for place in mounted, mounted_fork(snapfs):
        assert [stat.S_IMODE((place / str(mode)).stat().st_mode) for mode in modes] == modes


def test_modes_are_enforced(snapfs):
    """In a run, where not even root has the capability to pass them by."""
    snapfs.init(files={"secret": "", "fixed": "", "shut/a": ""})
    script = """
        chmod 0 secret; chmod 444 fixed; chmod 555 shut
        for attempt in 'cat secret' 'echo > fixed' 'touch shut/b' 'rm -f shut/a' ./fixed; do
            sh -c "$attempt" || :
        done
    """
    assert snapfs.run("ws", script)["stderr"].count("Permission denied") == 5


def test_only_root_gives_a_file_away(snapfs, mounted):
    (mounted / "a").touch()
    if os.geteuid() != 0:
        with fails_with(errno.EPERM):
            os.chown(mounted / "a", 123, 456)
        return
    os.chown(mounted / "a", 123, 456)
    for place in mounted, mounted_fork(snapfs):
        assert ((place / "a").stat().st_uid, (place / "a").stat().st_gid) == (123, 456)


def test_a_setgid_directory_hands_down_its_group(mounted):
    group = os.getegid() if os.geteuid() else 456
    (mounted / "shared").mkdir()
    os.chown(mounted / "shared", -1, group)
    (mounted / "shared").chmod(0o2775)
    write_files(mounted, {"shared/below/a": ""})
    assert (mounted / "shared/below").stat().st_mode & stat.S_ISGID
    assert (mounted / "shared/below/a").stat().st_gid == group


@pytest.mark.parametrize("change", ["echo more >> a", "truncate -s 1 a", ": > a"])
def test_an_unprivileged_write_clears_setuid(snapfs, change):
    snapfs.init(files={"a": "text"})
    assert snapfs.run("ws", f"chmod 6755 a; {change}; stat -c %a a")["stdout"] == "755\n"


@pytest.mark.parametrize(
    "change, is_write",
    [
        ("echo more >> a", True),
        ("truncate -s 1 a", True),
        ("fallocate -l 1M a", True),
        ("chmod 600 a", False),
        ("ln a b", False),
        ("rm twin", False),
        ("mv a b; mv b a", False),
        ("setfattr -n user.a -v 1 a", False),
    ],
)
def test_a_change_sets_ctime_and_only_a_write_sets_mtime(snapfs, change, is_write):
    need(change.split()[0])
    top = workspace(snapfs, {"a": "text"})
    os.link(top / "a", top / "twin")
    old = (top / "a").stat()
    start = time.time_ns()
    snapfs.sh(change, top)
    new = (top / "a").stat()
    assert start <= new.st_ctime_ns <= time.time_ns()
    assert new.st_mtime_ns >= start if is_write else new.st_mtime_ns == old.st_mtime_ns
    stored = (mounted_fork(snapfs) / "a").stat()
    assert (stored.st_ctime_ns, stored.st_mtime_ns) == (new.st_ctime_ns, new.st_mtime_ns)


def test_no_two_writes_share_a_ctime_and_reads_leave_it(mounted):
    times = []
    with opened(mounted / "a") as fd:
        for _ in range(200):
            os.pwrite(fd, b"x", 0)
            times.append(os.fstat(fd).st_ctime_ns)
    assert times == sorted(set(times))
    (mounted / "a").read_text()
    assert (mounted / "a").stat().st_ctime_ns == times[-1]


@pytest.mark.parametrize("change", ["touch d/b", "rm d/a", "mv d/a .", "mv b d", "mkdir d/c"])
def test_a_change_of_entries_sets_the_times_of_the_directory(snapfs, change):
    top = workspace(snapfs, {"d/a": "", "b": ""})
    before = (top / "d").stat()
    snapfs.sh(change, top)
    assert (top / "d").stat().st_mtime_ns > before.st_mtime_ns
    assert (top / "d").stat().st_ctime_ns > before.st_ctime_ns


@pytest.mark.parametrize("when", [0, -1_500_000_001, 1_234_567_890_123_456_789, 2**33 * 10**9 + 1])
def test_times_are_kept_to_the_nanosecond(snapfs, mounted, when):
    (mounted / "a").touch()
    os.utime(mounted / "a", ns=(when + 1, when))
    for place in mounted, mounted_fork(snapfs):
        status = (place / "a").stat()
        assert (status.st_atime_ns, status.st_mtime_ns) == (when + 1, when)


def test_statfs_reports_the_room_of_the_store(snapfs, mounted):
    ours, host = os.statvfs(mounted), os.statvfs(snapfs.store)
    assert ours.f_blocks * ours.f_frsize == host.f_blocks * host.f_frsize
    assert 0 < ours.f_bavail <= ours.f_bfree <= ours.f_blocks
    assert 0 < ours.f_favail < ours.f_files
    assert ours.f_namemax == 255


def test_programs_run_from_the_mount_even_while_being_replaced(snapfs, mounted):
    shutil.copy("/bin/sh", mounted / "sh")
    write_files(mounted, {"script": "#!./sh\nrm sh; cp /bin/true sh; echo $((6 * 7))\n"})
    (mounted / "script").chmod(0o755)
    for place in mounted_fork(snapfs), mounted:
        assert snapfs.sh("./script", place) == "42\n"


def test_copy_file_range_shares_extents(snapfs, mounted):
    data = random.Random(1).randbytes(16 * MIB)
    (mounted / "a").write_bytes(data)
    snapfs.snapshot()
    before = stored_bytes(snapfs)
    # At an odd offset, no piece of a real copy would equal a stored one.
    with opened(mounted / "a") as source, opened(mounted / "b") as copy:
        assert os.copy_file_range(source, copy, len(data), 0, 777) == len(data)
        os.pwrite(source, b"changed", 0)
    snapfs.snapshot()
    assert stored_bytes(snapfs) - before < 2 * MIB
    assert (mounted / "b").read_bytes() == bytes(777) + data


def test_a_listing_gives_true_inode_numbers_and_types(snapfs, mounted):
    snapfs.sh("touch file; mkdir directory; ln -s file link", mounted)
    entries = {entry.name: entry for entry in os.scandir(mounted)}
    for name, entry in entries.items():
        assert entry.inode() == (mounted / name).lstat().st_ino
    assert entries["file"].is_file() and entries["link"].is_symlink()
    assert entries["directory"].is_dir()


def test_removing_entries_while_listing_skips_none(snapfs):
    top = workspace(snapfs, {f"d/{number:0100}": "" for number in range(2000)})
    for entry in os.scandir(top / "d"):
        os.unlink(entry)
    assert os.listdir(top / "d") == []


def test_a_fork_does_not_see_later_writes_of_its_parent(snapfs):
    top = workspace(snapfs, {"changed": "old", "removed": "old"})
    before = describe(top, times=True)
    with opened(top / "changed") as fd:
        snapfs("fork", "ws", "fork")
        os.write(fd, b"new")
    snapfs.sh("rm removed; touch added", top)
    assert describe(snapfs.mount("fork"), times=True) == before


def test_a_fork_keeps_inode_numbers_and_times_on_a_device_of_its_own(snapfs, mounted):
    (mounted / "a").write_text("text")
    ours, theirs = (mounted / "a").stat(), (mounted_fork(snapfs) / "a").stat()
    assert ours.st_dev != theirs.st_dev
    for field in "st_ino", "st_mtime_ns", "st_ctime_ns":
        assert getattr(ours, field) == getattr(theirs, field)


def test_a_mount_point_inside_the_origin_is_not_imported(snapfs):
    origin = snapfs.init(files={"a": "text"})
    (origin / "view").mkdir()
    snapfs("mount", "ws", origin / "view")
    assert (origin / "view/a").read_text() == "text"
    assert snapfs.run("ws", "cat a")["stdout"] == "text"
    snapfs("init", origin, "--name", "again")
    assert set(describe(snapfs.mount("again"))) <= {"a", "view"}


def test_a_store_inside_the_origin_is_not_imported(snapfs):
    write_files(snapfs.top, {"a": "text"})
    snapfs.home.rmdir()
    snapfs.env["HOME"] = "/home/tester"
    for name in "first", "second":
        snapfs("init", snapfs.top, "--name", name)
        assert set(describe(snapfs.mount(name))) - {snapfs.store.name} == {"a"}
        assert snapfs.run(name, "cat a")["stdout"] == "text"
