"""The user's own directory, from Python: `origin`, "." and tracking."""

import asyncio
import os
import pickle
import shutil

import pytest
from harness import write_files
from pythons import api, store_of


@pytest.fixture
def directory(snapfs):
    write_files(snapfs.top / "app", {"a": "first", "sub/b": ""})
    return snapfs.top / "app"


def test_tracking_is_asked_for_and_follows_a_move(snapfs, directory):
    def state(workspace):
        return workspace.status().raw["tracking"]["state"]

    store = store_of(snapfs)
    assert state(store.init(directory, "tracked", track=True)) == "watching"
    app = store.init(directory)
    assert state(app) == "off"
    moved = directory.rename(snapfs.top / "moved")
    app.configure(track=True, origin=moved)
    app.configure(timeout=60)
    assert (state(app), app.status().raw["origin"]) == ("watching", str(moved))
    app.configure(track=False)
    assert state(app) == "off"


def test_the_origin_has_a_history_of_its_own(snapfs, directory):
    store = store_of(snapfs)
    app = store.init(directory)
    (directory / "a").write_text("good")
    good = app.origin.snapshot("good")
    (directory / "a").write_text("bad")
    assert store.workspace("app.origin").files.read("a") == "bad"
    assert app.origin.origin.files.read("a", ref=good) == "good"
    assert [change.path for change in app.origin.diff(good).changes] == ["a"]
    assert app.origin.fork().files.read("a") == "bad"
    app.origin.restore(good)
    assert (directory / "a").read_text() == "good"
    assert app.origin.log(limit=1)[0]["kind"] == "restore"
    app.origin.undo()
    assert ((directory / "a").read_text(), app.files.read("a")) == ("bad", "first")
    for refused in (lambda: app.origin.run("true"), app.origin.remove):
        with pytest.raises(api.InvalidError, match="directory itself"):
            refused()


def test_dot_stays_the_same_project_when_the_program_moves(snapfs, directory, monkeypatch):
    other = snapfs.init("other", {"a": "other"})
    store = store_of(snapfs)
    plain = store.init(directory).fork()
    monkeypatch.chdir(directory / "sub")
    here = pickle.loads(pickle.dumps(store.workspace(".")))
    os.chdir(other)
    looks = {
        "read": lambda: here.files.read("a"),
        "run": lambda: here.run("cat a").stdout,
        "fork": lambda: store.fork(here).files.read("a"),
        "merge": lambda: plain.merge(here) and plain.files.read("a"),
        "explore": lambda: here.explore("true", test="cat a").winner.stdout,
    }
    for text, look in looks.items():
        (directory / "a").write_text(text)
        assert look() == text
    here.snapshot("good")
    (directory / "a").write_text("bad")
    assert here.bisect("grep -q explore a", good=".@good").paths == ["a"]
    here.restore(".@good")
    assert ((directory / "a").read_text(), (other / "a").read_text()) == ("explore", "other")
    assert (here.name, here.export("copy")) == ("app", other / "copy")


def test_dot_is_found_from_a_directory_that_was_removed(snapfs, directory, monkeypatch):
    async def main():
        store = store_of(snapfs, api.AsyncStore)
        await (await store.init(directory)).origin.snapshot("good")
        monkeypatch.chdir(directory / "sub")
        shutil.rmtree(directory)
        await (await store.workspace(".")).restore(".@good")

    asyncio.run(main())
    assert (directory / "a").read_text() == "first"
