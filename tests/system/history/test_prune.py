"""prune removes forks, and never work."""

import pytest

from harness import wait_until, write_files


@pytest.fixture(autouse=True)
def origin(snapfs):
    top = snapfs.top / "ws"
    write_files(top, {"file": "base\n", ".gitignore": ".env\n__pycache__\n"})
    snapfs.sh("git init -q -b main; git add .; git commit -qm first", top)
    snapfs("init", top)
    return top


def fork(snapfs, name, script, parent="ws"):
    snapfs("fork", parent, name)
    snapfs.sh(script, snapfs.mount(name))
    snapfs("unmount", name)


def prune(snapfs, *words):
    """Gives the reason for each fork that stays, and None for each that goes."""
    result = snapfs.json("prune", *words)
    return {row["workspace"]: row.get("reason") for row in result["removed"] + result["kept"]}


def test_forks_with_nothing_unapplied_go_and_can_be_brought_back(snapfs):
    snapfs("fork", "ws", "fresh")
    snapfs("fork", "ws", "tested")
    snapfs.run("tested", "git status; mkdir __pycache__ ~/.cache; touch __pycache__/a ~/.cache/a")
    fork(snapfs, "applied", "echo new > new")
    fork(snapfs, "working", "echo mine > file")
    snapfs("apply", "applied")
    assert snapfs.text("prune", "--dry-run").split() == ["applied", "fresh", "tested"]
    assert prune(snapfs, "--older-than", "1h")["fresh"] == "recent"
    assert len(snapfs.names()) == 5
    removed = snapfs.json("prune")["removed"]
    assert snapfs.names() == ["working", "ws"]
    snapfs("fork", removed[0]["snapshot"], "applied")
    assert snapfs.text("cat", "applied", "new") == "new\n"


def test_work_that_no_apply_carries_keeps_a_fork(snapfs):
    edit = "echo mine > file"
    aside = f"git switch -qc side; {edit}; git commit -qam mine; git switch -q main"
    fork(snapfs, "branch", aside)
    fork(snapfs, "packed", f"{aside}; git gc -q")
    fork(snapfs, "heir", "true", parent="branch")
    fork(snapfs, "stash", f"{edit}; git stash -q")
    fork(snapfs, "staged", f"{edit}; git add file; echo base > file")
    fork(snapfs, "ignored", "echo key > .env")
    fork(snapfs, "labelled", "true")
    snapfs.snapshot("labelled")
    fork(snapfs, "home", "true")
    snapfs("put", "home", "home:notes", input="mine")
    fork(snapfs, "tidied", "git switch -qc empty; git gc -q")
    expected = {name: "commits" for name in ("branch", "packed", "heir", "stash")}
    expected |= {"staged": "staged", "labelled": "snapshots"}
    assert prune(snapfs) == {**expected, "ignored": "ignored", "home": "home", "tidied": None}
    assert prune(snapfs, "--force") == {**expected, "ignored": None, "home": None}


def test_a_commit_keeps_its_fork_until_the_directory_has_it(snapfs, origin):
    fork(snapfs, "fix", "echo mine > file; git commit -qam mine")
    snapfs("apply", "fix")
    assert prune(snapfs) == {"fix": "commits"}
    snapfs("apply", "fix", "--branch", "fix")
    snapfs.sh("git reset -q fix; git branch -d fix; git commit -q --allow-empty -m next", origin)
    assert prune(snapfs) == {"fix": None}


def test_an_apply_that_was_thrown_away_keeps_its_fork(snapfs, origin):
    fork(snapfs, "fix", "echo mine > file")
    snapfs("apply", "fix")
    snapfs.sh("git checkout -q .", origin)
    assert prune(snapfs) == {"fix": "unapplied"}


def test_inherited_files_keep_a_fork_only_once_the_imported_workspace_is_gone(snapfs):
    snapfs("put", "ws", ".env", input="key")
    snapfs("fork", "ws", "heir")
    assert prune(snapfs, "--dry-run") == {"heir": None}
    snapfs("rm", "ws")
    assert prune(snapfs) == {"heir": "ignored"}


@pytest.mark.parametrize("script", ["rm -rf ws", "rm -rf ws/* ws/.git"])
def test_a_fork_stays_when_it_may_be_the_only_copy(snapfs, script):
    snapfs("fork", "ws", "copy")
    snapfs.sh(script)
    assert prune(snapfs, "--force") == {"copy": "origin"}


def test_forks_that_are_in_use_stay(snapfs):
    snapfs("fork", "ws", "mounted")
    snapfs.mount("mounted")
    words = ["--try=sleep 600", "--try=true", "--test=true", "--jobs=1", "--name=try"]
    with snapfs.start("explore", "ws", *words) as exploring:
        try:
            wait_until(lambda: snapfs.json("ps")["runs"], "the first candidate runs")
            assert prune(snapfs) == {"mounted": "mounted", "try-1": "running", "try-2": "running"}
        finally:
            exploring.kill()
    assert prune(snapfs)["try-2"] is None
