"""A snapshot or fork of a busy workspace is one instant, with every write that had returned."""

import contextlib
import itertools
import mmap
import os
import random
import sqlite3
import time

import pytest

from harness import TIMEOUT, wait_until, write_files
from programs import postgresql_programs
from workloads import (
    KIB, MIB, PAGE, Worker, describe, idle, live_run, mounted_fork, opened, stored_bytes,
    workers, workspace,
)


def stamp(number):
    return number.to_bytes(8, "little")


def oldest_stamp(path):
    data = path.read_bytes()
    return min(int.from_bytes(data[at:at + 8], "little") for at in range(0, len(data), PAGE))


def stamp_pages(paths):
    """Keeps the files mapped, and at step N stores N in each of their pages."""
    mappings = []
    for path in paths:
        with opened(path) as fd:
            mappings.append(mmap.mmap(fd, 0))
    for number in itertools.count(1):
        for pages in mappings:
            for at in range(0, len(pages), PAGE):
                pages[at:at + 8] = stamp(number)
        yield


def stamp_once(paths):
    stamper = stamp_pages(paths)
    yield next(stamper)
    yield from idle()


def empty_files(top, count, size):
    paths = [top / f"file-{number}" for number in range(count)]
    for path in paths:
        with opened(path) as fd:
            os.ftruncate(fd, size)
    return paths


@contextlib.contextmanager
def passing_fork(snapfs):
    yield mounted_fork(snapfs)
    snapfs("rm", "fork")


@pytest.mark.parametrize("verb", ["snapshot", "fork"])
@pytest.mark.parametrize("count, size", [(1, PAGE), (1, 32 * MIB), (600, 4 * PAGE)])
def test_dirty_mapped_pages_are_taken(snapfs, mounted, verb, count, size):
    paths = empty_files(mounted, count, size)
    with Worker(stamp_once, paths) as mapper:
        mapper.advance()
        fork = mounted_fork(snapfs, snapfs.snapshot() if verb == "snapshot" else "ws")
        assert {oldest_stamp(fork / path.name) for path in paths} == {1}


@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize("call", ["ftruncate", "fsync"])
def test_dirty_mapped_pages_are_taken_from_files_that_are_busy_in_another_call(
    snapfs, mounted, call, count, long
):
    size = 16 * PAGE
    paths = empty_files(mounted, count, size)

    def disturb(seed):
        fds = [os.open(path, os.O_RDWR) for path in paths]
        choose = random.Random(seed).choice
        while True:
            yield os.fsync(choose(fds)) if call == "fsync" else os.ftruncate(choose(fds), size)

    with Worker(stamp_pages, paths) as mapper, workers(disturb, [(1,), (2,)]) as others:
        for _ in range(100 if long else 4):
            others[0].advance()
            stored = mapper.advance()
            with passing_fork(snapfs) as fork:
                assert min(oldest_stamp(fork / path.name) for path in paths) >= stored


def test_dirty_mapped_pages_of_a_run_are_taken_in_every_area(snapfs):
    program = """
import mmap, os, sys
mappings = []
for path in "a", os.path.expanduser("~/a"), "/tmp/a":
    fd = os.open(path, os.O_RDWR | os.O_CREAT)
    os.ftruncate(fd, 5)
    mappings.append(mmap.mmap(fd, 0))
    mappings[-1][:] = b"dirty"
print("ready", flush=True)
sys.stdin.read()
"""
    snapfs.init(files={"map.py": program})
    with live_run(snapfs, "exec /usr/bin/python3 map.py"):
        snapfs("fork", "ws", "fork")
        assert [snapfs.text("cat", "fork", at) for at in ("a", "home:a", "tmp:a")] == ["dirty"] * 3


def test_a_fork_has_what_a_live_run_has_written_and_not_closed(snapfs):
    snapfs.init()
    with live_run(snapfs, "exec 3> a; echo early >&3; echo ready; cat; echo late >&3"):
        snapfs("fork", "ws", "fork")
    assert snapfs.text("cat", "fork", "a") == "early\n"
    assert snapfs.text("cat", "ws", "a") == "early\nlate\n"


@pytest.mark.threads
def test_a_fork_of_parallel_writers_is_one_instant(snapfs, mounted, long):
    count = 20

    def write_in_turn(directory):
        fds = [os.open(directory / str(index), os.O_WRONLY) for index in range(count)]
        for number in itertools.count(1):
            for fd in fds:
                os.write(fd, stamp(number))
            os.rename(directory / f"token-{number - 1}", directory / f"token-{number}")
            yield

    def check(directory, least):
        logs = [(directory / str(index)).read_bytes() for index in range(count)]
        (token,) = directory.glob("token-*")
        rounds = [len(log) // 8 for log in logs] + [int(token.name.split("-")[1])]
        assert rounds == sorted(rounds, reverse=True)
        assert rounds[-1] >= max(least, rounds[0] - 1)
        whole = b"".join(map(stamp, range(1, rounds[0] + 1)))
        assert all(whole.startswith(log) for log in logs)

    names = "left", "middle", "right"
    for name in names:
        write_files(mounted / name, dict.fromkeys(["token-0", *map(str, range(count))], ""))
    with workers(write_in_turn, [(mounted / name,) for name in names]) as writers:
        for _ in range(100 if long else 8):
            returned = [writer.advance() for writer in writers]
            with passing_fork(snapfs) as fork:
                for name, least in zip(names, returned):
                    check(fork / name, least)


def test_a_snapshot_is_one_instant_across_areas(snapfs):
    snapfs.init()
    script = """
        step() { for file in a ~/a /tmp/a; do echo >> $file; done; }
        step; (while :; do step; done) & echo ready; cat
    """
    with live_run(snapfs, script):
        taken = [snapfs.snapshot() for _ in range(8)]
    for ref in taken:
        project, home, tmp = (len(snapfs.text("cat", ref, at)) for at in ("a", "home:a", "tmp:a"))
        assert project >= home >= tmp >= project - 1


@pytest.mark.threads
def test_parallel_writes_through_sibling_mounts_land_each_in_its_own(snapfs):
    snapfs.init(files={"shared": "base"})
    tops = [mounted_fork(snapfs, "ws", f"sibling-{index}") for index in range(4)]

    def contents(index):
        return {name: f"{index} {name} " * 1000 for name in ["shared", *map(str, range(100))]}

    def write(index):
        yield write_files(tops[index], contents(index))

    with workers(write, [(index,) for index in range(len(tops))]) as writers:
        for writer in writers:
            writer.finish()
    snapfs("daemon", "stop")
    snapfs("daemon", "start")
    for index, top in enumerate(tops):
        assert {path.name: path.read_text() for path in top.iterdir()} == contents(index)
    assert snapfs.text("cat", "ws", "shared") == "base"


@pytest.mark.threads
def test_snapshots_restores_and_runs_at_once_leave_a_sound_tree(snapfs, long):
    top = workspace(snapfs, {f"d{number % 3}/{number}": "base" * 5000 for number in range(12)})
    base = describe(top, times=True)
    snapfs("config", "ws", "--checkpoint", "1s")

    def churn(seed):
        chance = random.Random(seed)
        while True:
            one, other = (top / f"d{chance.randrange(3)}/{chance.randrange(12)}" for _ in "12")
            with contextlib.suppress(FileNotFoundError, FileExistsError):
                chance.choice([
                    lambda: one.write_bytes(chance.randbytes(chance.randrange(200 * KIB))),
                    lambda: os.link(one, other),
                    lambda: one.rename(other),
                    lambda: os.listdir(one.parent),
                    one.read_bytes,
                    one.unlink,
                ])()
            yield

    def repeat(*arguments):
        while True:
            yield snapfs(*arguments)

    commands = [("snapshot", "ws"), ("run", "ws", "--", "sh", "-c", "date > d0/run; date > ~/run")]
    with workers(churn, [(1,), (2,)]) as writers, workers(repeat, commands) as others:
        for number in range(200 if long else 10):
            for writer in writers:
                writer.advance(20)
            snapfs("restore", "ws", "ws@base", "--live", *(["--", "d1"] if number % 2 else []))
        for other in others:
            other.advance()
    assert describe(top, times=True) == describe(mounted_fork(snapfs), times=True)
    snapfs("restore", "ws", "ws@base")
    assert describe(top, times=True) == base


def test_snapshots_of_a_large_binary_store_only_its_changes(snapfs, mounted):
    chance = random.Random(1)
    data = bytearray(chance.randbytes(16 * MIB))
    (mounted / "a").write_bytes(data)
    first, original = snapfs.snapshot(), bytes(data)
    before = stored_bytes(snapfs)
    for rewrite in [False] * 8 + [True] * 2:
        at = chance.randrange(len(data) - 100)
        data[at:at + 100] = chance.randbytes(100)
        with opened(mounted / "a") as fd:
            os.pwrite(fd, *((data, 0) if rewrite else (data[at:at + 100], at)))
        snapfs.snapshot()
    assert stored_bytes(snapfs) - before < 2 * MIB
    assert snapfs("cat", first, "a").stdout == original
    assert snapfs("cat", "ws", "a").stdout == data


def test_a_fork_of_sqlite_under_two_writers_holds_every_commit(snapfs, mounted, long):
    def connect(top):
        connection = sqlite3.connect(top / "db", timeout=TIMEOUT, isolation_level=None)
        return contextlib.closing(connection)

    def commit(writer):
        with connect(mounted) as db:
            db.execute("pragma wal_autocheckpoint = 50")
            for number in itertools.count(1):
                db.execute("begin immediate")
                db.execute("insert into rows values (?, ?, randomblob(3000))", (writer, number))
                db.execute("update total set n = n + 1")
                db.execute("commit")
                yield
                time.sleep(0.002)  # SQLite's lock is not fair: the other writer would starve

    with connect(mounted) as db:
        assert db.execute("pragma journal_mode = wal").fetchone() == ("wal",)
        db.executescript("create table rows (writer, n, padding); create table total as select 0 n")
    with workers(commit, [(0,), (1,)]) as writers:
        for _ in range(100 if long else 4):
            committed = [writer.advance(20) for writer in writers]
            with passing_fork(snapfs) as fork, connect(fork) as db:
                assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
                found = db.execute("select count(*), max(n) from rows group by writer").fetchall()
                assert db.execute("select n from total").fetchone()[0] == sum(n for n, _ in found)
            for (rows, last), least in zip(found, committed, strict=True):
                assert rows == last >= least


def test_a_fork_of_postgresql_under_load_starts_and_holds_every_commit(snapfs, long):
    # In runs, because it refuses to start as root. Each has a /run of its own for the socket.
    start = f"""
        export PATH={postgresql_programs()}:$PATH PGHOST=/run PGDATABASE=postgres
        test -d data || initdb --no-sync --data-checksums --locale=C -A trust data > /dev/null
        rm -f data/postmaster.pid
        pg_ctl -s -w -D data -l log -o "-c listen_addresses= -k /run" start
    """
    load = """
        psql -qc 'create table rows (n serial primary key)'
        pgbench -iq 2> /dev/null
        pgbench -n -c 2 -T 3600 > /dev/null &
        while psql -qc checkpoint; do sleep 0.3; done &
        echo ready
        yes 'insert into rows default values returning n;' | psql -qAt > committed &
        cat
    """
    check = """
        psql -qAt -F ' ' -c 'select count(*), max(n) from rows' -c 'select count(*) > 0,
            sum(delta) = (select sum(abalance) from pgbench_accounts),
            sum(delta) = (select sum(bbalance) from pgbench_branches) from pgbench_history'
        pg_amcheck --install-missing --heapallindexed --schema public
        pg_ctl -s -w -D data stop
        pg_checksums -D data > /dev/null
    """
    top = workspace(snapfs, {"committed": ""})

    def committed():
        return (top / "committed").read_text().count("\n")

    taken = {}
    with live_run(snapfs, start + load):
        for number in range(10 if long else 1):
            goal = committed() + 300
            wait_until(lambda: committed() >= goal, "PostgreSQL commits", TIMEOUT)
            taken[f"fork-{number}"] = committed()
            snapfs("fork", "ws", f"fork-{number}")
    for name, least in taken.items():
        rows, last, *balanced = snapfs.run(name, start + check)["stdout"].split()
        assert int(rows) == int(last) >= least
        assert balanced == ["t", "t", "t"]
        assert "automatic recovery in progress" in snapfs.text("cat", name, "log")
