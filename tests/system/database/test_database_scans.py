"""init, update and apply read a database as it is at one instant, and see every write."""

import mmap
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from projects import conflicts, project
from workloads import MIB, PAGE, opened, workers

ROWS = 20000
TABLES = ["ibdata1", "app/t.ibd"]


def fill(path, mode):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            pragma journal_mode = {mode};
            create table t(id integer primary key, k, pad); create index by_k on t(k);
            with n(i) as (select 1 union select i + 1 from n limit {ROWS})
                insert into t select i, random(), randomblob(400) from n;
            create table commits as select 0 n""")


def write_sqlite(path, reconnects):
    """Commits without a pause, each time to pages all over the file."""
    while True:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            db.executescript("pragma synchronous = off; pragma wal_autocheckpoint = 100")
            for _ in range(1 if reconnects else 10**9):
                with db:
                    db.execute("update commits set n = n + 1")
                    db.execute("""update t set k = random() where id in
                        (select abs(random()) % ? from t limit 20)""", (ROWS,))
                yield


def commits_in(snapfs, ref, path="app.db"):
    check = "pragma integrity_check; select count(*) from t; select n from commits"
    found = snapfs.run(ref, f"sqlite3 {path} '{check}'", "--discard")["stdout"].split()
    assert found[:2] == ["ok", str(ROWS)]
    return int(found[2])


@pytest.mark.parametrize(
    "mode, reconnects", [("delete", False), ("persist", False), ("wal", False), ("wal", True)]
)
def test_sqlite_under_a_tireless_writer_is_copied_with_every_commit(snapfs, mode, reconnects, long):
    origin = snapfs.top / "ws"
    origin.mkdir()
    fill(origin / "app.db", mode)
    with workers(write_sqlite, [(origin / "app.db", reconnects)]) as (writer,):
        for command in [("init", origin)] + [("update", "ws")] * (30 if long else 1):
            committed = writer.advance(5)
            snapfs(*command)
            assert commits_in(snapfs, "ws") >= committed


def test_a_database_in_the_home_comes_with_its_log(snapfs):
    path = Path(snapfs.env["HOME"], "app.db")
    fill(path, "wal")
    (snapfs.top / "ws").mkdir()
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("update commits set n = 7")
        snapfs("init", snapfs.top / "ws", "--home", path)
    assert commits_in(snapfs, "ws", "~/app.db") == 7


def test_a_glob_does_not_exclude_the_log_of_a_database_that_is_imported(snapfs):
    origin = snapfs.top / "ws"
    origin.mkdir()
    fill(origin / "app.db", "wal")
    (origin / "notes-wal").write_text("left out")
    snapfs("init", origin, "--exclude", "*-wal")
    with closing(sqlite3.connect(origin / "app.db", isolation_level=None)) as db:
        db.execute("update commits set n = 7")
        snapfs("update", "ws")
    assert commits_in(snapfs, "ws") == 7
    assert snapfs("cat", "ws", "notes-wal", status=None).returncode


def write_tables(directory):
    """As a server under load: it has nothing open for long, and no two instants are alike."""
    for number in range(10**9):
        for name in TABLES:
            with opened(directory / name) as fd:
                os.pwrite(fd, b"%20d" % number, 0)
        yield


@contextmanager
def restless_server(origin):
    with workers(write_tables, [(origin / "db",)]) as (writer,):
        writer.advance(2)
        yield


@pytest.mark.parametrize("ignored", ["/db", "nothing"])
def test_a_database_that_never_holds_still_stops_only_an_apply_that_changes_it(snapfs, ignored):
    files = {".gitignore": ignored, "db/ibdata1": "0", "db/app/t.ibd": "0", "z": "old"}
    origin = project(snapfs, files)
    snapfs.run("ws", "echo new > code")
    with restless_server(origin):
        (origin / "z").write_text("new")
        assert snapfs.json("apply", "ws")["changed"] == 1
        snapfs.run("ws", "echo ours > db/app/u.ibd")
        assert conflicts(snapfs.json("apply", "ws", "--", "db", status=1)) == {"db": "database"}
    assert not (origin / "db/app/u.ibd").exists()


def test_a_database_that_never_holds_still_fails_an_import_that_needs_it(snapfs, long):
    """A writer that is kept off the processor lets the import through, with a sound copy."""
    origin = project(snapfs, {".gitignore": "/db", "db/ibdata1": "0", "db/app/t.ibd": "0"})
    commands = {"ws": ["update", "ws"], "second": ["init", origin, "--name", "second"]}
    with restless_server(origin):
        for name in commands if long else ["ws"]:
            if error := snapfs.json(*commands[name], status=None).get("error"):
                assert error["code"] == "busy"
                assert f"MySQL database {origin}/db " in error["message"]
            else:
                first, last = (snapfs.text("cat", name, f"db/{each}") for each in TABLES)
                assert int(first) - int(last) in (0, 1)
        snapfs("init", origin, "--name", "without", "--exclude", "db")


@pytest.fixture(params=["disk", "memory"])
def directory(request, snapfs):
    top = Path(tempfile.mkdtemp(dir=snapfs.top if request.param == "disk" else "/dev/shm"))
    yield top
    shutil.rmtree(top)


def test_update_sees_each_write_through_a_mapping(snapfs, directory):
    (directory / "mapped").write_bytes(bytes(MIB))
    with opened(directory / "mapped") as fd, mmap.mmap(fd, MIB) as mapping:
        mapping[PAGE] = mapping[PAGE] + 1
        time.sleep(0.05)  # a file's times prove nothing while they are fresh
        snapfs("init", directory, "--name", "ws")
        for value in 2, 3:
            mapping[PAGE] = value
            time.sleep(0.05)
            snapfs("update", "ws")
            assert snapfs("cat", "ws", "mapped").stdout[PAGE] == value
        mapping[PAGE] = 4
    snapfs("update", "ws")
    assert snapfs("cat", "ws", "mapped").stdout[PAGE] == 4
