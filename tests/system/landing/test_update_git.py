"""What update does to the repository of a workspace that uses git itself."""

import pytest

from projects import FILES, lines, project

REMOTE = "git for-each-ref --format='%(refname:lstrip=3) %(objectname)' refs/remotes/snapfs-origin"
BRANCHES = "git for-each-ref --format='%(refname:lstrip=2) %(objectname)' refs/heads"


def git(snapfs, script):
    return snapfs.run("ws", script)["stdout"]


def commit(name, line):
    return f"sed -i {line}c{name}{line} {name}; git commit -qm {name}{line} {name}"


def test_the_origins_branches_are_offered_beside_its_own_remote(snapfs):
    setup = "git clone -q --bare . ../up; git remote add origin ../up; git fetch -q; git branch a"
    origin = project(snapfs, FILES, setup)
    upstream = "git rev-parse origin/main; git remote -v"
    before = git(snapfs, f"{commit('f', 2)}; {upstream}")
    for theirs, ours in [
        (f"{commit('g', 2)}; git pack-refs --all", "git gc -q"),
        (f"git branch -qD a; git branch a/b; {commit('g', 4)}", ":"),
        ("git branch -qD a/b; git branch a", ":"),
    ]:
        snapfs.sh(theirs, origin)
        snapfs("update", "ws")
        offered = git(snapfs, f"{ours}; git fsck --no-dangling; {REMOTE}")
        assert offered == snapfs.sh(BRANCHES, origin)
    assert git(snapfs, upstream) == before


@pytest.mark.parametrize("setting", ["index.version 2", "index.version 4", "core.splitIndex true"])
def test_git_status_on_either_side_does_not_stop_git_data_from_following(snapfs, setting):
    many = {f"many/{n}": "" for n in range(200)}
    setup = f"git config {setting}; rm .git/index; git reset -q"
    origin = project(snapfs, {**FILES, **many}, setup)
    look = "touch -d 2001-01-01 f; git status -sb; git log --format=%s"
    for step in (":", "git rm -q many/150; git commit -qm less", "git switch -qc topic"):
        snapfs.run("ws", look)
        seen = snapfs.sh(f"{step}; {look}", origin)
        assert not snapfs.json("update", "ws")["kept_head"]
        assert git(snapfs, f"{look}; git branch -r") == seen


def test_a_lock_that_the_import_caught_goes_with_the_origins(snapfs):
    origin = project(snapfs, FILES, "touch .git/index.lock")
    (origin / ".git/index.lock").unlink()
    snapfs("update", "ws")
    assert git(snapfs, f"{commit('f', 2)}; git log -1 --format=%s") == "f2\n"


@pytest.mark.parametrize("damage", ["index", "HEAD", "refs/heads/main", "packed-refs"])
def test_a_damaged_repository_does_not_keep_the_files_from_coming(snapfs, damage):
    origin = project(snapfs, FILES)
    snapfs.run("ws", f"{commit('f', 2)}; echo 'ref: refs/heads/../../../x' > .git/{damage}")
    snapfs.sh(commit("g", 2), origin)
    snapfs("update", "ws")
    assert snapfs.text("cat", "ws", "g") == lines("g", l2="g2")
