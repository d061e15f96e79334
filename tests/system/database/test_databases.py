"""No verb mixes two states of one SQLite database."""

import random
import shlex
import sqlite3
from contextlib import closing

import pytest

from harness import wait_until
from projects import conflicts, kinds, project

WAL = "pragma journal_mode=wal; create table t(x)"
COUNT = "pragma integrity_check; select count(*) from t"


def sql(script, closes=True):
    """A command. One that does not close leaves its log, as a crash or a live server does."""
    program = f"""import os, sqlite3
db = sqlite3.connect("app.db", isolation_level=None)
for statement in {script!r}.split(";"): print(*(row[0] for row in db.execute(statement)), flush=1)
{"db.close()" if closes else "os._exit(0)"}"""
    return shlex.join(["python3", "-c", program])


def insert(count, closes=True):
    rows = f"with n(i) as (select 1 union select i + 1 from n limit {count}) select i from n"
    return sql(f"insert into t {rows}", closes)


def start(snapfs, ignored):
    script = f"{sql(WAL)}; git add .; git commit -qm db --allow-empty"
    return project(snapfs, {".gitignore": ignored}, script)


def rows(snapfs, origin=None):
    found = snapfs.sh(sql(COUNT), origin) if origin else snapfs.run("ws", sql(COUNT))["stdout"]
    verdict, count = found.split()
    assert verdict == "ok"
    return int(count)


ignoring = pytest.mark.parametrize("ignored", ["app.db*", "*.db", "app.db-*", "nothing"])
carrying = pytest.mark.parametrize("ignored", ["app.db-*", "nothing"])


@ignoring
@pytest.mark.parametrize("ours_closes", [True, False])
def test_update_leaves_a_database_that_both_have_changed(snapfs, ignored, ours_closes):
    origin = start(snapfs, ignored)
    snapfs.run("ws", insert(2000, ours_closes))
    snapfs.sh(insert(900, not ours_closes), origin)
    result = snapfs.json("update", "ws", "--markers", status=None)
    if ignored in ("app.db*", "*.db"):
        assert result["skipped"] and not result["conflicts"]
    else:
        assert conflicts(result) == {"app.db": "database"}
    assert rows(snapfs) == 2000


@ignoring
def test_update_follows_a_database_that_the_workspace_has_not_changed(snapfs, ignored):
    origin = start(snapfs, ignored)
    for round, closes in enumerate([False, False, True, False], 1):
        snapfs.sh(insert(1000, closes), origin)
        assert snapfs.json("update", "ws")["skipped"] == 0
        assert snapfs.run("ws", sql(COUNT), "--discard")["stdout"].split() == ["ok", f"{round}000"]


@ignoring
def test_apply_takes_no_log_from_the_origin_without_its_commits(snapfs, ignored):
    origin = start(snapfs, ignored)
    snapfs.sh(insert(500, closes=False), origin)
    snapfs("update", "ws")
    assert rows(snapfs) == 500
    snapfs("apply", "ws")
    assert rows(snapfs, origin) == 500


@ignoring
@pytest.mark.parametrize("closes", [True, False])
def test_apply_puts_no_database_under_the_origins_log(snapfs, ignored, closes):
    origin = start(snapfs, ignored)
    snapfs.run("ws", insert(2000, closes))
    snapfs.sh(insert(1, closes=False), origin)
    refused = snapfs.json("apply", "ws", "--", "app.db", status=1)
    assert conflicts(refused) == {"app.db": "database"}
    snapfs("apply", "ws", "--markers", "--", "app.db", status=1)
    assert rows(snapfs, origin) == 1
    for theirs in origin.glob("app.db~theirs*"):
        theirs.rename(origin / theirs.name.replace("~theirs", ""))
    assert rows(snapfs, origin) == 2000


@carrying
@pytest.mark.parametrize("change", ["mv app.db new.db", "rm app.db"])
def test_a_database_is_not_moved_away_from_the_origins_log(snapfs, ignored, change):
    origin = start(snapfs, ignored)
    snapfs.run("ws", change)
    snapfs.sh(insert(500, closes=False), origin)
    assert conflicts(snapfs.json("apply", "ws", "--markers", status=1)) == {"app.db": "database"}
    assert rows(snapfs, origin) == 500


@carrying
def test_a_log_or_a_hot_journal_is_applied_and_reverted_with_its_database(snapfs, ignored):
    origin = start(snapfs, ignored)
    snapfs.run("ws", insert(20000, closes=False))
    snapfs.sh("snapfs apply ws; snapfs apply --revert ws")
    assert rows(snapfs, origin) == 0
    torn = "pragma journal_mode=delete; pragma cache_size=1; begin; delete from t where x % 2"
    snapfs.run("ws", sql(torn, closes=False) + " && test -s app.db-journal")
    snapfs("apply", "ws")
    assert rows(snapfs, origin) == 20000


def test_an_edit_does_not_follow_a_renamed_database_under_its_log(snapfs):
    origin = start(snapfs, "nothing")
    snapfs.run("ws", insert(5))
    snapfs.sh(f"{insert(500, closes=False)}; for f in app.db*; do mv $f new-$f; done", origin)
    assert conflicts(snapfs.json("apply", "ws", status=1)) == {"app.db": "edit/delete"}


def test_a_side_that_has_only_read_brings_nothing_and_is_no_obstacle(snapfs):
    start(snapfs, "nothing")
    snapfs("fork", "ws", "reader")
    snapfs.run("ws", insert(5))
    snapfs.run("reader", sql(COUNT, closes=False))
    assert snapfs.json("merge", "ws", "reader")["changed"] == 0
    snapfs("apply", "reader")
    snapfs("apply", "ws")
    assert rows(snapfs, snapfs.top / "ws") == 5
    snapfs("merge", "reader", "ws")
    assert snapfs.run("reader", sql(COUNT))["stdout"].split() == ["ok", "5"]


def connect(directory):
    return closing(sqlite3.connect(directory / "app.db", isolation_level=None))


@carrying
def test_a_merge_does_not_write_under_a_service_that_was_forked(snapfs, ignored):
    start(snapfs, ignored)
    lines = "echo 'insert into t values(0);'; echo .shell touch open; until test -e go; do"
    lines += " sleep .05; done; echo 'insert into t values(1);'"
    service = snapfs.run("ws", f"({lines}) | sqlite3 app.db", "--detach")["run"]
    wait_until(lambda: snapfs("cat", "ws", "open", status=None).returncode == 0, "it is open")
    snapfs("fork", "ws", "fork")
    snapfs.run("fork", insert(2000))
    assert conflicts(snapfs.json("merge", "ws", "fork", status=1)) == {"app.db": "database"}
    snapfs("put", "ws", "go", input="")
    snapfs("wait", service)
    assert rows(snapfs) == 2


@ignoring
def test_an_update_does_not_write_under_a_reader_in_a_mount(snapfs, ignored):
    origin = start(snapfs, ignored)
    with connect(snapfs.mount()) as database:
        database.execute("select * from t")
        snapfs.sh(insert(2000), origin)
        snapfs("update", "ws", status=None)
        database.execute("insert into t values(1)")
    assert rows(snapfs) == 1


@ignoring
@pytest.mark.parametrize(
    "script",
    [
        "pragma journal_mode=delete; begin; insert into t values(1)",
        "pragma locking_mode=exclusive; begin; insert into t values(1)",
    ],
    ids=["journal", "exclusive"],
)
def test_an_update_does_not_write_under_a_connection_without_a_shm(snapfs, ignored, script):
    origin, mode = start(snapfs, ignored), script.split(";")[0]
    snapfs.sh(f"{sql(mode)}; snapfs update ws", origin)
    with connect(snapfs.mount()) as database:
        database.executescript(script)
        snapfs.sh(insert(2000), origin)
        result = snapfs.json("update", "ws", status=None)
        assert result["skipped"] or conflicts(result) == {"app.db": "database"}
        database.execute("commit")
    assert rows(snapfs) == 1


@ignoring
def test_an_imported_shm_does_not_keep_a_busy_workspace_from_following(snapfs, ignored):
    origin = project(snapfs, {".gitignore": ignored}, sql(WAL, closes=False))
    assert snapfs("cat", "ws", "app.db-shm").stdout
    snapfs.run("ws", "sleep 600", "--detach")
    snapfs.sh(insert(5), origin)
    assert snapfs.json("update", "ws")["skipped"] == 0
    assert rows(snapfs) == 5


@carrying
def test_a_shm_that_a_crash_left_in_the_origin_is_no_change_and_no_obstacle(snapfs, ignored):
    origin = start(snapfs, ignored)
    for _ in range(2):
        snapfs.sh(f"{insert(5, closes=False)}; snapfs update ws", origin)
        assert snapfs.json("apply", "ws")["changed"] == 0
    snapfs.run("ws", insert(5))
    snapfs("apply", "ws")
    assert rows(snapfs, origin) == 15


@carrying
@pytest.mark.parametrize("first", ["select * from t", "insert into t values(0)"])
@pytest.mark.parametrize("work", [sql(COUNT), insert(7), "chmod 600 app.db"], ids=range(3))
def test_apply_does_not_write_under_a_server_in_the_origin(snapfs, ignored, first, work):
    origin = start(snapfs, ignored)
    with connect(origin) as database:
        before = len(database.execute(first).execute("select * from t").fetchall())
        snapfs("update", "ws")
        snapfs.run("ws", f"{work}; touch code")
        for _ in range(2):
            result = snapfs.json("apply", "ws", status=None)
            snapfs("update", "ws")
        only_code = work == sql(COUNT) and not before
        assert conflicts(result) == ({} if only_code else {"app.db": "database"})
        assert (origin / "code").exists() == only_code
        database.execute("insert into t values(1)")
        assert rows(snapfs, origin) == before + 1
    assert rows(snapfs, origin) == before + 1


@carrying
def test_a_revert_does_not_pass_over_a_log_that_was_written_back_since(snapfs, ignored):
    origin = start(snapfs, ignored)
    snapfs.run("ws", insert(5, closes=False))
    snapfs("apply", "ws")
    assert rows(snapfs, origin) == 5
    assert conflicts(snapfs.json("apply", "--revert", "ws", status=1)) == {"app.db": "database"}
    snapfs("apply", "--revert", "ws", "--markers", status=1)
    (origin / "app.db~theirs").rename(origin / "app.db")
    assert rows(snapfs, origin) == 0


@carrying
def test_a_database_that_the_origin_made_private_stays_so(snapfs, ignored):
    origin = start(snapfs, ignored)
    snapfs.run("ws", insert(5, closes=False))
    (origin / "app.db").chmod(0o600)
    snapfs.sh("snapfs update ws; snapfs apply ws")
    assert {path.stat().st_mode & 0o777 for path in origin.glob("app.db*")} == {0o600}
    assert rows(snapfs, origin) == 5
    assert "app.db-wal" in kinds(snapfs.json("diff", "ws", "--all", "--", "app.db-wal"))


@ignoring
def test_in_random_histories_each_side_keeps_its_rows_or_gets_the_others(snapfs, ignored, long):
    def count(directory):
        copy = f"rm -rf copy; mkdir copy; cp '{directory}'/app.db* copy"
        snapfs.sh(copy)
        return rows(snapfs, snapfs.top / "copy")

    origin, choices = start(snapfs, ignored), random.Random(ignored)
    sides = [origin, snapfs.mount()]
    verbs = ["update ws", "apply ws", "apply ws -- app.db", "apply --revert ws"]
    seen = {0}
    for _ in range(150 if long else 6):
        closes, side = choices.random() < 0.5, choices.choice(sides)
        script = choices.choice([insert(choices.randrange(1, 900), closes), sql(COUNT, closes)])
        if choices.random() < 0.7:
            snapfs.sh(script, side)
        before = [count(each) for each in sides]
        seen.update(before)
        verb = choices.choice(verbs)
        snapfs(*verb.split(), status=None)
        assert {count(each) for each in sides} <= (seen if "revert" in verb else set(before))
        if before[0] != before[1] and choices.random() < 0.5:
            snapfs.sh(f"rm -f app.db*; cp '{origin}'/app.db* .; snapfs update ws", sides[1])


@ignoring
@pytest.mark.parametrize("named", [["app.db"], ["app.db", "app.db-wal"]])
def test_a_database_is_applied_by_name_again_and_again_and_stays_private(snapfs, ignored, named):
    origin = start(snapfs, ignored)
    (origin / "app.db").chmod(0o600)
    for paths in named, ["app.db"], named:
        snapfs.run("ws", insert(100, closes=False))
        snapfs("apply", "ws")
        assert "a part of" in snapfs.error("apply", "ws", "--", "app.db-wal")["message"]
        snapfs.run("ws", insert(100, closes=False))
        snapfs("apply", "ws", "--", *paths)
    assert {path.stat().st_mode & 0o777 for path in origin.glob("app.db*")} == {0o600}
    assert rows(snapfs, origin) == 600


def test_names_that_only_look_like_a_databases_are_ordinary(snapfs):
    origin = start(snapfs, "nothing")
    names = ["-wal", ".-wal", "..-journal", "d/..-shm", "d-wal", "text", "text-journal", "n" * 255]
    snapfs.run("ws", "mkdir d; for f in " + shlex.join(names[:-1]) + '; do echo 1 > "./$f"; done')
    snapfs.run("ws", f"cp app.db {names[-1]}")
    assert sorted(kinds(snapfs.json("diff", "ws"))) == sorted(names)
    assert snapfs.json("apply", "ws", "--", "text-journal")["changed"] == 1
    snapfs.sh("snapfs apply ws; snapfs update ws")
    assert all((origin / name).exists() for name in names)


def test_a_spent_journal_is_no_obstacle(snapfs):
    first = sql("pragma journal_mode=truncate; create table t(x)")
    origin = project(snapfs, {".gitignore": "*-journal"}, first)
    snapfs.run("ws", insert(5))
    assert (origin / "app.db-journal").exists()
    snapfs("apply", "ws")
    assert rows(snapfs, origin) == 5


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize("rule", ["/var", "log\nvar/db/*"])
def test_a_data_directory_is_refreshed_whole_or_not_at_all(snapfs, own, rule):
    names = ["PG_VERSION", "base/1/PG_VERSION", "base/1/ours", "base/1/theirs", "base/1/gone"]
    files = {".gitignore": rule, "var/log": "old", **{f"var/db/{name}": "old" for name in names}}
    origin = project(snapfs, files, "mkdir var/db/empty")
    snapfs.run("ws", "echo new > var/db/base/1/ours" if own else "true")
    snapfs.sh("echo new | tee log db/base/1/theirs db/base/1/added", origin / "var")
    snapfs.sh("rm -r base/1/gone empty; mkdir made", origin / "var/db")
    listing = "find . | sort; cat base/1/*"
    before = snapfs.run("ws", f"cd var/db; {listing}")["stdout"]
    assert snapfs.json("update", "ws")["skipped"] == (3 if own else 0)
    after = snapfs.run("ws", f"cd var/db; {listing}")["stdout"]
    assert after == (before if own else snapfs.sh(listing, origin / "var/db"))
    assert snapfs.text("cat", "ws", "var/log") == "new\n"


def data_directory(snapfs):
    return project(snapfs, {".gitignore": "/db", "db/PG_VERSION": "15", "db/base/old": "old"})


def test_a_removed_data_directory_does_not_come_back_in_part(snapfs):
    origin = data_directory(snapfs)
    snapfs.run("ws", "rm -r db")
    snapfs.sh("touch db/base/new; snapfs update ws", origin)
    assert snapfs.run("ws", "ls")["stdout"] == ""


def test_a_data_directory_follows_the_origin_whatever_its_directories_modes(snapfs):
    origin = data_directory(snapfs)
    snapfs.sh("chmod 700 db; mkdir db/shared; touch db/shared/f; chmod -R g+s db", origin)
    snapfs("update", "ws")
    snapfs.sh("echo new > db/base/old; snapfs update ws", origin)
    assert snapfs.text("cat", "ws", "db/base/old") == "new\n"


@pytest.mark.parametrize("lacks_file", [False, True])
def test_put_lays_no_database_under_the_log_of_another(snapfs, lacks_file):
    origin = start(snapfs, "app.db*")
    snapfs.run("ws", insert(2000, closes=False) + "; rm app.db" * lacks_file)
    snapfs.sh(insert(900), origin)
    theirs = (origin / "app.db").read_bytes()
    assert "app.db-wal" in snapfs.error("put", "ws", "app.db", input=theirs)["message"]
    if not lacks_file:
        assert snapfs.run("ws", sql(COUNT), "--discard")["stdout"].split() == ["ok", "2000"]
    snapfs.run("ws", "rm app.db-wal")
    snapfs("put", "ws", "app.db", input=theirs)
    assert rows(snapfs) == 900


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_no_verb_writes_under_a_connection_in_the_mount(snapfs, mode):
    origin = start(snapfs, "nothing")
    snapfs.run("ws", f"{sql(f'pragma journal_mode={mode}')}; {insert(2000)}; touch other")
    rename = "diff --git a/app.db b/old.db\nrename from app.db\nrename to old.db\n"
    with connect(snapfs.mount()) as database:
        database.execute("insert into t values(1)")
        for command, content in [
            ("put ws app.db", (origin / "app.db").read_bytes()),
            ("patch ws", rename),
            ("undo ws --force", ""),
            ("restore ws ws@base --live", ""),
            ("restore ws ws@base -- app.db", ""),
        ]:
            refusal = snapfs(*command.split(), input=content, status=2).stderr
            assert b"has the SQLite database app.db open" in refusal, command
        snapfs("restore", "ws", "ws@base", "--", "other")
        database.execute("insert into t values(2)")
    assert rows(snapfs) == 2002
    snapfs("undo", "ws", "--step", "r1", "--force")
    assert rows(snapfs) == 0


def test_a_restore_finds_an_open_database_after_many_other_changes(snapfs):
    start(snapfs, "nothing")
    snapfs.run("ws", f"seq 600 | xargs touch; {insert(10)}")
    with connect(snapfs.mount()) as database:
        database.execute("select * from t")
        assert snapfs.error("restore", "ws", "ws@base")["code"] == "busy"
    snapfs("restore", "ws", "ws@base")
    assert rows(snapfs) == 0


def test_a_candidate_cannot_change_a_protected_database_through_its_log(snapfs):
    start(snapfs, "app.db-*")
    explore = ["explore", "ws", "--try", insert(10, False), "--test", f"{sql(COUNT)} | grep -x 10"]
    snapfs(*explore)
    snapfs(*explore, "--protect", "app.db", status=1)
