"""update, merge and apply never mix two sides' files of one database."""

import shlex

import pytest

from projects import conflicts, project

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


@pytest.mark.parametrize("ignored", ["app.db*", "app.db-*"])
def test_update_puts_no_log_beside_a_database_that_the_workspace_has_changed(snapfs, ignored):
    origin = start(snapfs, ignored)
    snapfs.run("ws", insert(2000))
    snapfs.sh(insert(1, closes=False), origin)
    assert snapfs.json("update", "ws")["skipped"] == 2
    assert rows(snapfs) == 2000


def test_update_puts_no_database_under_the_workspaces_log(snapfs):
    origin = start(snapfs, "app.db*")
    snapfs.run("ws", insert(1, closes=False))
    snapfs.sh(insert(2000), origin)
    assert snapfs.json("update", "ws")["skipped"] == 1
    assert rows(snapfs) == 1


@pytest.mark.parametrize("ignored", ["app.db*", "app.db-*", "nothing"])
def test_update_brings_all_of_a_database_that_the_workspace_has_not_changed(snapfs, ignored):
    origin = start(snapfs, ignored)
    snapfs.sh(f"{insert(2000)}; {insert(1, closes=False)}", origin)
    assert snapfs.json("update", "ws")["skipped"] == 0
    assert rows(snapfs) == 2001


@pytest.mark.parametrize("ignored", ["app.db*", "app.db-*", "nothing"])
def test_apply_puts_no_database_under_the_origins_log(snapfs, ignored):
    origin = start(snapfs, ignored)
    snapfs.run("ws", insert(2000))
    snapfs.sh(insert(1, closes=False), origin)
    refused = snapfs.json("apply", "ws", "--", "app.db", status=1)
    assert conflicts(refused) == {"app.db": "database"}
    snapfs("apply", "ws", "--markers", "--", "app.db", status=1)
    assert rows(snapfs, origin) == 1
    (origin / "app.db~theirs").rename(origin / "app.db")
    assert rows(snapfs, origin) == 2000


def test_merge_puts_no_log_beside_another_database(snapfs):
    start(snapfs, "nothing")
    snapfs("fork", "ws", "other")
    snapfs.run("ws", insert(2000))
    snapfs.run("other", insert(1, closes=False))
    marked = snapfs.json("merge", "ws", "other", "--markers", status=1)
    assert conflicts(marked) == {"app.db-shm": "database", "app.db-wal": "database"}
    assert rows(snapfs) == 2000


def test_a_spent_journal_is_no_obstacle(snapfs):
    first = sql("pragma journal_mode=truncate; create table t(x)")
    origin = project(snapfs, {".gitignore": "*-journal"}, first)
    snapfs.run("ws", insert(5))
    assert (origin / "app.db-journal").exists()
    snapfs("apply", "ws")
    assert rows(snapfs, origin) == 5


@pytest.mark.parametrize("own", [True, False])
def test_a_data_directory_is_refreshed_whole_or_not_at_all(snapfs, own):
    names = ["PG_VERSION", "base/1/PG_VERSION", "base/1/ours", "base/1/theirs", "base/1/gone"]
    files = {".gitignore": "/var", "var/log": "old", **{f"var/db/{name}": "old" for name in names}}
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
