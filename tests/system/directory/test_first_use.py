"""What "." means in a repository that was never imported, and in a directory that is gone."""

import json

import pytest

from harness import write_files


@pytest.fixture
def app(snapfs):
    write_files(snapfs.top / "app", {"src/a": "one\n"})
    snapfs.sh("git init -q; git add .; git commit -qm first", snapfs.top / "app")
    return snapfs.top / "app"


def origins(snapfs):
    rows = snapfs.json("ls")["workspaces"]
    return {row["name"]: row["origin"] for row in rows if not row["parent"]}


@pytest.mark.parametrize(
    "words",
    [
        ["snapshot", ".", "good"],
        ["fork", ".", "fix"],
        ["run", ".", "cat", "a"],
        ["shell", "."],
        ["explore", ".", "--try", "touch b", "--test", "cat a b"],
    ],
    ids=lambda words: words[0],
)
def test_the_repository_is_imported_and_tracked(snapfs, app, words):
    done = snapfs("--json", *words, cwd=app / "src")
    assert "error" not in json.loads(done.stdout)
    assert done.stderr.decode() == f"snapfs: imported {app} as app, and tracking it from now on\n"
    assert origins(snapfs) == {"app": str(app)}
    assert snapfs.json("status", "app")["tracking"]["state"] == "watching"


def test_commands_that_start_together_import_once_and_lose_no_input(snapfs, app):
    script = "for n in 1 2 3 4; do echo $n | snapfs run . cat >../out$n 2>>../said & done; wait"
    snapfs.sh(script, app)
    assert snapfs.sh("cat out?") == "1\n2\n3\n4\n"
    assert len((snapfs.top / "said").read_text().splitlines()) == 1
    assert snapfs.names() == ["app"]


def test_a_linked_worktree_is_imported_by_itself_under_a_free_name(snapfs, app):
    snapfs("snapshot", ".", cwd=app)
    snapfs.sh("git worktree add -q -b side ../trees/app", app)
    assert snapfs.json("snapshot", ".", cwd=snapfs.top / "trees/app/src")["workspace"] == "app-2"


def test_a_repository_within_an_import_or_a_mount_still_means_that(snapfs, app):
    snapfs("init", app)
    snapfs.sh("git init -q vendored", app)
    assert snapfs.json("snapshot", ".", cwd=app / "vendored")["workspace"] == "app"
    snapfs("fork", "app", "fix")
    assert snapfs.json("snapshot", ".", cwd=snapfs.mount("fix") / "vendored")["workspace"] == "fix"
    assert snapfs.names() == ["app", "fix"]


def test_nothing_else_is_imported_unasked(snapfs, app):
    snapfs.sh("git init -q; mkdir notes ../plain ../plain/.git", snapfs.home)
    assert "your home" in snapfs.error("snapshot", ".", cwd=snapfs.home / "notes")["message"]
    assert "your home" in snapfs.error("run", ".", "true", cwd=snapfs.home, status=125)["message"]
    assert "snapfs init ." in snapfs.error("snapshot", ".", cwd=snapfs.top / "plain")["hint"]
    for words in (["log", "."], ["undo", "."], ["fork", ".@good", "x"], ["snapshot", "app"]):
        assert snapfs.error(*words, cwd=app)["code"] == "not_found"
    assert snapfs.names() == []


def test_a_shell_whose_directory_was_removed_restores_it(snapfs, app):
    script = f"""
        snapfs snapshot . good >/dev/null; snapfs daemon stop; rm -rf {app}
        snapfs __complete restore . .@g
        PWD=/ snapfs restore . .@good >/dev/null
        snapfs run . -- cat a
    """
    assert snapfs.sh(script, app / "src") == ".@good\none\n"
    assert snapfs.sh("git status --short; cat src/a", app) == "one\n"
