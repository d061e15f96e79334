"""What update does to the repository of a workspace that uses git itself."""

import pytest

from projects import FILES, lines, project

REMOTE = "git for-each-ref --format='%(refname:lstrip=3) %(objectname)' refs/remotes/snapfs-origin"
BRANCHES = "git for-each-ref --format='%(refname:lstrip=2) %(objectname)' refs/heads"


def git(snapfs, script):
    return snapfs.run("ws", script)["stdout"]


def commit(name, line):
    return f"sed -i {line}c{name}{line} {name}; git commit -qm {name}{line} {name}"


@pytest.mark.parametrize("setup", [
    ":",
    "git gc -q; git config core.splitIndex true; git update-index --split-index",
    "rm -rf .git; git init -qb main --object-format=sha256; git add .; git commit -qm first",
])
def test_status_shows_only_what_is_not_committed_on_either_side(snapfs, setup):
    origin = project(snapfs, FILES, setup)
    own = git(snapfs, f"{commit('f', 2)}; echo x > n; git add n; echo x >> d/h; git rev-parse @")
    for theirs in (commit("f", 9), f"git mv g e; git commit -qm mv; {commit('e', 1)}; git gc -q"):
        snapfs.sh(theirs, origin)
        snapfs("update", "ws")
        assert git(snapfs, "git fsck --no-dangling; git status -s") == " M d/h\nA  n\n"
    assert git(snapfs, "git rev-parse @~2 @{2}; git log --oneline ..snapfs-origin/main") == own * 2
    assert git(snapfs, "git log -1 --format='%an <%ae>'") == "test <test@localhost>\n"
    snapfs("apply", "ws", "--branch", "fix")
    assert snapfs.sh("git merge -q --ff-only fix; cat f", origin) == lines("f", l2="f2", l9="f9")


def test_undo_takes_the_merge_back(snapfs):
    origin = project(snapfs, FILES)
    snapfs.run("ws", commit("f", 2))
    snapfs.sh(commit("g", 2), origin)
    snapfs("update", "ws")
    snapfs("undo", "ws")
    assert git(snapfs, "git status -s; git log --format=%s") == "f2\nfirst\n"
    snapfs("update", "ws")
    assert git(snapfs, "git status -s; git log -1 --format=%s @^2") == "g2\n"


def test_a_draft_that_was_refined_in_the_origin_is_no_conflict(snapfs):
    origin = project(snapfs, FILES)
    snapfs.run("ws", "sed -i 2cdraft f g; git commit -qam draft")
    snapfs("apply", "ws")
    snapfs.sh("sed -i 2cfinal f; git rm -qf g; git commit -qam final", origin)
    snapfs("update", "ws")
    assert git(snapfs, "git status -s; git diff --stat snapfs-origin/main") == ""


def test_a_real_conflict_is_left_alone_until_it_is_resolved(snapfs):
    origin = project(snapfs, FILES)
    snapfs.run("ws", commit("f", 2))
    snapfs.sh("sed -i 2cuser f; git commit -qam user", origin)
    snapfs("update", "ws", "--markers", status=1)
    assert git(snapfs, "git status -s; git log -1 --format=%s") == " M f\nf2\n"
    snapfs.run("ws", "git checkout -q f; sed -i 2cboth f; git commit -qam resolved")
    snapfs.sh(commit("g", 2), origin)
    snapfs("update", "ws")
    assert git(snapfs, "git status -s; git log --oneline ..snapfs-origin/main") == ""


def test_a_look_at_another_branch_stays_out_of_the_history(snapfs):
    origin = project(snapfs, FILES, f"git switch -qc other; {commit('g', 2)}; git switch -q main")
    snapfs.run("ws", f"git switch -qc fix; {commit('f', 2)}")
    for step in ("git switch -q other", commit("g", 4), "git switch -q main", commit("g", 9)):
        snapfs.sh(step, origin)
        snapfs("update", "ws")
    history = git(snapfs, "git status -s; git log --no-merges --format=%s")
    assert sorted(history.split()) == ["f2", "first", "g9"]


def test_a_merge_in_progress_is_not_disturbed(snapfs):
    origin = project(snapfs, FILES, f"git switch -qc other; {commit('f', 2)}; git switch -q main")
    snapfs.run("ws", "git merge -q --no-ff --no-commit other")
    snapfs.sh(commit("g", 2), origin)
    snapfs("update", "ws")
    assert git(snapfs, "git log --format=%s; git diff --cached --name-only") == "first\nf\n"


def test_a_workspace_that_has_only_staged_follows_and_keeps_that(snapfs):
    origin = project(snapfs, FILES)
    snapfs.run("ws", "echo x >> f; git add f")
    snapfs.sh(f"{commit('g', 2)}; git branch old", origin)
    snapfs("update", "ws")
    assert git(snapfs, "git status -s; git log --format=%s; git reset -q") == "M  f\ng2\nfirst\n"
    snapfs.sh("git switch -qc topic", origin)
    snapfs("update", "ws")
    assert git(snapfs, f"git status -sb; {REMOTE}") == "## topic\n M f\n"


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


def test_a_run_through_the_dot_sees_the_commits_of_both_sides(snapfs):
    origin = project(snapfs, FILES)
    snapfs.run(".", commit("f", 2), cwd=origin)
    snapfs.sh(f"{commit('g', 2)}; echo x >> d/h; git status", origin)
    seen = snapfs.run(".", "git status -s; git log --no-merges --format=%s | sort", cwd=origin)
    assert seen["stdout"] == " M d/h\nf2\nfirst\ng2\n"


def test_git_status_during_an_update_does_not_put_the_old_index_back(snapfs):
    origin = project(snapfs, FILES)
    with snapfs.running("ws", "echo; while touch -d 2001-01-01 f; do git status >/dev/null; done"):
        for number in range(30):
            snapfs.sh(f"echo {number} >> g; git commit -qam more", origin)
            assert not snapfs.json("update", "ws")["kept_head"]
    assert git(snapfs, "git status -s; git rev-list --count HEAD") == "31\n"
