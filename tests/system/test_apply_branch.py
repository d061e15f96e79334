"""apply --branch: a workspace's commits arrive in the user's repository."""

import pytest

from harness import manifest, write_files
from projects import FILES, contents, kinds, project, put

pytestmark = pytest.mark.privileges


@pytest.fixture
def origin(snapfs):
    return project(snapfs, FILES)


def test_a_branch_brings_commits_and_runs_nothing_from_the_workspace(snapfs, origin):
    trap = f"#!/bin/sh\ntouch {snapfs.top}/ran\n"
    snapfs.run("ws", "echo 1 > f; git commit -qam one; git gc -q; echo 2 > f; git commit -qam two")
    put(snapfs, "ws", {"hooks/reference-transaction": trap, ".git/hooks/post-checkout": trap})
    snapfs.run(
        "ws",
        """chmod +x hooks/*; for key in core.fsmonitor uploadpack.packObjectsHook \
        core.alternateRefsCommand; do git config $key $PWD/hooks/reference-transaction; done""",
    )
    snapfs.sh("git config core.hooksPath hooks", origin)
    snapfs("apply", "ws", "--", "hooks")
    before, config = contents(origin), (origin / ".git/config").read_text()
    commit = snapfs.json("apply", "ws", "--branch", "fix/it")["commit"]
    assert not (snapfs.top / "ran").exists() and not (origin / ".git/hooks/post-checkout").exists()
    assert contents(origin) == before and (origin / ".git/config").read_text() == config
    shown = snapfs.sh("git fsck --strict; git log --format=%s fix/it; git rev-parse fix/it", origin)
    assert shown.split() == ["two", "one", "first", commit]
    assert not list(snapfs.store.glob("branch-*"))


def test_a_dry_run_of_a_branch_writes_nothing(snapfs, origin):
    snapfs.run("ws", "echo new > f; git commit -qam work")
    before = manifest(origin)
    assert snapfs.json("apply", "ws", "--branch", "new", "--dry-run")["branch"] == "new"
    assert manifest(origin) == before and not list(snapfs.store.glob("branch-*"))


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_a_branch_is_refused_if_it_would_lose_commits_or_holds_a_bad_object(snapfs, origin, dry):
    snapfs.sh("git switch -qc taken; git commit -qm user --allow-empty; git switch -q -", origin)
    snapfs.run("ws", "git commit -qm work --allow-empty")
    refs = snapfs.sh("git show-ref", origin)
    for name in ("taken", "main", "a:b", "-f"):
        assert name in snapfs.error("apply", "ws", f"--branch={name}", *dry)["message"]
    snapfs.run(
        "ws",
        """tree=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:f) | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)""",
    )
    assert "git did not take" in snapfs.error("apply", "ws", "--branch", "bad", *dry)["message"]
    assert snapfs.sh("git show-ref", origin) == refs


@pytest.mark.parametrize(
    "making", ["git -C main worktree add -q ../ws", "git clone -q --depth 1 file://$PWD/main ws"]
)
def test_a_linked_worktree_or_shallow_clone_is_updated_and_takes_files_and_branches(snapfs, making):
    write_files(snapfs.top / "main", FILES)
    snapfs.sh("git init -q; git add .; git commit -qm 0; git commit -qm 1 --allow-empty",
              snapfs.top / "main")
    snapfs.sh(f"{making}; snapfs init ws; cd ws; echo user > g; git commit -qam user")
    snapfs("update", "ws")
    done = snapfs.run("ws", "git status -s; echo fix > f; git commit -qam fix; git fsck")
    assert done["stdout"] == ""
    assert kinds(snapfs.json("apply", "ws")) == {"f": "modified"}
    snapfs("apply", "ws", "--branch", "fix")
    assert snapfs.sh("git -C ws log -2 --format=%s fix; git -C ws diff fix") == "fix\nuser\n"
