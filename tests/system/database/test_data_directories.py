"""The directory of a database server is one thing to every verb."""

import fcntl
import shlex
from contextlib import contextmanager

import pytest

from harness import write_files
from programs import postgresql_programs
from projects import conflicts, contents, project

# As PostgreSQL 15, MariaDB 10.11, MongoDB, LevelDB and RocksDB left them, less files that repeat.
# Of each, the first is locked while it runs, and the next two hold data.
LISTINGS = {
    "postgresql": """postmaster.opts base/5/1259 pg_wal/000000010000000000000001 PG_VERSION
        base/5/PG_VERSION global/pg_control pg_hba.conf pg_xact/0000 postgresql.conf""",
    "mariadb": """ibdata1 a/t.ibd ib_logfile0 a/db.opt a/t.frm aria_log.00000001 aria_log_control
        ddl_recovery.log ib_buffer_pool ibtmp1 multi-master.info""",
    "mongodb": """mongod.lock collection-0b3775cf.wt journal/WiredTigerLog.0000000001 WiredTiger
        WiredTiger.lock WiredTiger.turtle WiredTiger.wt _mdb_catalog.wt index-52de66c5.wt
        diagnostic.data/metrics.interim sizeStorer.wt storage.bson""",
    "leveldb": "LOCK 000005.ldb 000012.log CURRENT LOG MANIFEST-000002",
    "rocksdb": "LOCK 000009.sst 000022.log CURRENT IDENTITY LOG MANIFEST-000005 OPTIONS-000007",
}


def files_of(engine, top="db/"):
    return {top + name: "MANIFEST-000002\n" for name in LISTINGS[engine].split()}


def change(engine, side, top="db/"):
    """A command that changes a file which the other side leaves alone."""
    return f"echo {side} >> {top}{LISTINGS[engine].split()[1 if side == 'ours' else 2]}"


@pytest.mark.parametrize("engine", LISTINGS)
def test_markers_leave_each_sides_database_whole_and_a_revert_takes_theirs_away(snapfs, engine):
    origin = project(snapfs, {".gitignore": "*.log\n", **files_of(engine)}, "chmod 700 db")
    snapfs.run("ws", change(engine, "theirs"))
    snapfs.sh(change(engine, "ours"), origin)
    ours, theirs = contents(origin / "db"), contents(snapfs.mount() / "db")
    assert conflicts(snapfs.json("apply", "ws", "--markers", status=1)) == {"db": "database"}
    assert (contents(origin / "db"), contents(origin / "db~theirs")) == (ours, theirs)
    assert (origin / "db~theirs").stat().st_mode & 0o777 == 0o700
    snapfs("apply", "--revert", "ws")
    assert contents(origin / "db") == ours and not (origin / "db~theirs").exists()


@contextmanager
def locked(path):
    with open(path, "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@pytest.mark.parametrize("engine", list(LISTINGS)[1:])
def test_a_database_is_carried_with_its_ignored_log_once_its_server_has_stopped(snapfs, engine):
    origin = project(snapfs, {".gitignore": "*.log\njournal\nib_*\n", **files_of(engine)})
    snapfs.run("ws", change(engine, "theirs"))
    with locked(origin / "db" / LISTINGS[engine].split()[0]):
        assert conflicts(snapfs.json("apply", "ws", status=1)) == {"db": "database"}
    snapfs("apply", "ws")
    assert contents(origin / "db") == contents(snapfs.mount() / "db")


def test_only_the_settings_of_a_running_server_can_be_put(snapfs):
    project(snapfs, {"db/my.cnf": "old\n", **files_of("mariadb")})
    with locked(snapfs.mount() / "db/ibdata1"):
        snapfs("put", "ws", "db/my.cnf", input="new\n")
        assert snapfs.error("put", "ws", "db/a/t.ibd", input="new\n")["code"] == "busy"


@pytest.mark.parametrize("engine", LISTINGS)
def test_a_forced_undo_takes_back_later_changes_to_the_same_database(snapfs, engine):
    origin = project(snapfs, {".gitignore": "db\n", **files_of(engine)})
    snapfs.run("ws", change(engine, "theirs"))
    snapfs.sh(f"{change(engine, 'ours')}; touch db/000099.log db/new.wt mine", snapfs.mount())
    snapfs("undo", "ws", status=2)
    snapfs("undo", "ws", "--force")
    strangers = {"mongodb": {"000099.log"}, "leveldb": {"new.wt"}, "rocksdb": {"new.wt"}}
    left = contents(snapfs.mount() / "db")
    assert set(left) - set(contents(origin / "db")) == strangers.get(engine, set())
    assert contents(origin / "db").items() <= left.items() and (snapfs.mount() / "mine").exists()


def test_a_project_that_is_a_database_keeps_its_other_files_apart(snapfs):
    origin = project(snapfs, {"main.c": "old\n", **files_of("leveldb", "")})
    snapfs.run("ws", f"{change('leveldb', 'theirs', '')}; echo new > main.c")
    snapfs.sh(change("leveldb", "ours", ""), origin)
    assert conflicts(snapfs.json("apply", "ws", "--markers", status=1)) == {".": "database"}
    assert (origin / "main.c").read_text() == "new\n"
    assert sorted(contents(origin / "~theirs")) == sorted(files_of("leveldb", ""))
    assert "theirs" not in (origin / "000012.log").read_text()


def test_a_part_of_a_data_directory_can_be_compared_but_not_applied(snapfs):
    project(snapfs, files_of("postgresql"))
    snapfs.run("ws", f"{change('postgresql', 'ours')}; {change('postgresql', 'theirs')}")
    assert snapfs.json("diff", "ws@base", "ws", "--", "db/base")["changed"] == 1
    assert "a part of the database db" in snapfs.error("apply", "ws", "--", "db/base")["message"]


def test_a_directory_with_only_the_name_of_a_mark_is_ordinary(snapfs):
    names = ["PG_VERSION", "CURRENT", "1.log", "2.log"]
    origin = project(snapfs, {f"d/{name}": "16\n" for name in names})
    snapfs.run("ws", "echo theirs > d/1.log")
    write_files(origin, {"d/2.log": "ours\n"})
    assert snapfs.json("apply", "ws")["changed"] == 1


@pytest.fixture
def postgresql(snapfs):
    """Gives a command that prints what some SQL gives, with the server started for it alone."""
    snapfs.env["PATH"] += ":" + postgresql_programs()

    def query(sql, directory="db"):
        return f"""pg_ctl -s -w -D {directory} -l /dev/null -o '-F -h "" -k /run' start
            psql -h /run -qAt postgres -c {shlex.quote(sql)}; pg_ctl -s -D {directory} stop"""

    snapfs.init()
    snapfs.run("ws", "initdb -N --locale=C --wal-segsize=1 db; " + query("create table t(x text)"))
    return query


def test_postgresql_starts_from_either_side_of_a_conflict_and_is_not_merged_under(
    snapfs, postgresql
):
    snapfs("fork", "ws", "fork")
    snapfs.run("fork", postgresql("insert into t values ('theirs')"))
    server = snapfs.run("ws", "exec postgres -F -D db -h '' -k /run", "--detach")["run"]
    snapfs.run("ws", "until psql -h /run postgres -c checkpoint; do sleep .05; done")
    snapfs("fork", "ws", "later")
    snapfs.run("later", "echo '# later' >> db/postgresql.conf")
    assert conflicts(snapfs.json("merge", "ws", "later", status=1)) == {"db": "database"}
    insert = shlex.quote("insert into t values ('ours')")
    snapfs.run("ws", f"psql -h /run postgres -c {insert}; pg_ctl -D db stop")
    snapfs("wait", server)
    snapfs("merge", "ws", "fork", "--markers", status=1)
    both = "\n".join(postgresql("select * from t", each) for each in ("db", "db~theirs"))
    assert snapfs.run("ws", both)["stdout"].split() == ["ours", "theirs"]
