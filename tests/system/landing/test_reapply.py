"""Applying again, after an undo, a revert, a switch of branches or a discard in the origin."""

import pytest

from harness import write_files
from projects import FILES, conflicts, contents, kinds, lines, project, put


@pytest.fixture
def origin(snapfs):
    return project(snapfs, FILES)


def test_diff_is_the_patch_from_the_origin_to_what_apply_makes_of_it(snapfs, origin):
    put(snapfs, "ws", {"f": lines("f", l2="parent"), "g": "applied\n"})
    snapfs("apply", "ws", "--", "g")
    snapfs("fork", "ws", "fix")
    put(snapfs, "fix", {"d/h": lines("h", l2="fix")})
    snapfs.sh("sed -i 4cmine f; mv d e; cp -r . ../copy", origin)
    assert set(kinds(snapfs.json("diff", "fix@base", "fix"))) == {"d/h"}
    snapfs.sh("snapfs diff fix | git apply; snapfs apply fix", snapfs.top / "copy")
    assert contents(snapfs.top / "copy") == contents(origin)
    assert snapfs.text("diff", "fix") == ""


def test_diff_tells_of_what_would_stop_an_apply(snapfs, origin):
    put(snapfs, "ws", {"f": "theirs\n"})
    snapfs.sh("echo mine > f; git switch -qc topic", origin)
    result = snapfs.json("diff", "ws")
    assert conflicts(result) == {"f": "content"} and "on topic" in result["needs_force"]
    shown = snapfs("diff", "ws")
    assert b"+<<<<<<< origin" in shown.stdout and b"would write nothing" in shown.stderr


@pytest.mark.parametrize("back", ["undo ws", "restore ws ws@base"])
@pytest.mark.parametrize("between", ["true", "snapfs update ws", "snapfs gc --older-than 0"])
def test_going_back_on_applied_work_reaches_the_origin(snapfs, origin, back, between):
    before = contents(origin)
    snapfs.run("ws", "echo x > f; echo new > new; rm g")
    snapfs.sh(f"snapfs apply ws; snapfs {back}; {between}; snapfs apply ws")
    assert contents(origin) == before == contents(snapfs.mount())


def test_going_back_and_forth_between_applied_states_keeps_the_users_work(snapfs, origin):
    for n in "123":
        put(snapfs, "ws", {"f": lines("f", l2=n)})
        snapfs.sh(f"snapfs snapshot ws v{n}; snapfs apply ws")
        write_files(origin, {f"user{n}": n})
        snapfs("update", "ws")
    for n in "1321":
        snapfs.sh(f"snapfs restore ws ws@v{n}; snapfs gc --older-than 0")
        assert kinds(snapfs.json("apply", "ws")) == {"f": "modified"}
        assert (origin / "f").read_text() == lines("f", l2=n)
    snapfs("update", "ws")
    assert contents(origin) == contents(snapfs.mount()) and (origin / "user3").exists()


def test_a_revert_takes_back_the_named_workspaces_applies_alone(snapfs, origin):
    snapfs("fork", "ws", "a", "b", "c", "idle")
    for name, path, text in [("a", "f", "1"), ("b", "g", "1"), ("a", "f", "2"), ("c", "n", "1")]:
        put(snapfs, name, {path: text})
        snapfs("apply", name)
    assert snapfs.error("apply", "--revert", "idle")["hint"].endswith("--revert c")
    for text in ("1", lines("f")):
        assert kinds(snapfs.json("apply", "--revert", "a")) == {"f": "modified"}
        assert (origin / "f").read_text() == text
    assert "no apply" in snapfs.error("apply", "--revert", "a")["message"]
    snapfs.sh("snapfs rm c; snapfs gc --older-than 0")
    assert kinds(snapfs.json("apply", "--revert", "b")) == {"g": "modified"}
    assert kinds(snapfs.json("apply", "--revert", "c")) == {"n": "deleted"}


def test_a_workspace_without_applies_can_revert_its_forks_if_that_was_the_last(snapfs, origin):
    snapfs("fork", "ws", "a", "b")
    for name in "ab":
        put(snapfs, name, {name: ""})
        snapfs("apply", name)
    assert b"reverted the apply of b" in snapfs("apply", "--revert", "ws").stderr
    assert "no apply" in snapfs.error("apply", "--revert", "ws")["message"]
    assert (origin / "a").exists() and not (origin / "b").exists()


@pytest.mark.parametrize("below, refs", [
    ("", "files"), ("d", "files"), pytest.param("", "reftable", marks=pytest.mark.conda)])
def test_an_apply_on_another_branch_is_refused_until_an_update(snapfs, request, below, refs):
    if refs == "reftable":  # which needs git 2.45
        snapfs.env["PATH"] = f"{request.getfixturevalue('conda')}/bin:{snapfs.env['PATH']}"
    snapfs.env["GIT_DEFAULT_REF_FORMAT"] = refs
    top = snapfs.top / "repo"
    write_files(top, FILES)
    snapfs.sh("git init -qb one; git add .; git commit -qm first", top)
    assert (top / ".git/reftable").exists() == (refs == "reftable")
    snapfs("init", top / below, "--name", "ws")
    put(snapfs, "ws", {"new": ""})
    for switch, name in [("--detach", "a detached HEAD"), ("-c two", "two")]:
        snapfs.sh(f"git switch -q {switch}", top)
        assert f"is on {name}, but was on one" in snapfs.error("apply", "ws")["message"]
    assert snapfs.sh("git status -s", top) == ""
    snapfs("update", "ws")
    assert snapfs.json("apply", "ws")["changed"] == 1
    snapfs.sh("git switch -q one", top)
    assert "was on two" in snapfs.error("apply", "--revert", "ws")["message"]


@pytest.mark.parametrize("there", ["git checkout -q .", "git commit -qam work"])
def test_work_that_was_forced_onto_another_branch_still_lands_on_its_own(snapfs, origin, there):
    put(snapfs, "ws", {"f": lines("f", l2="fix")})
    snapfs.sh("git switch -qc release; sed -i 9crelease f; git commit -qam release", origin)
    snapfs.sh(f"snapfs apply ws --force; {there}; git switch -q main; snapfs apply ws", origin)
    assert (origin / "f").read_text() == lines("f", l2="fix")


@pytest.mark.parametrize("discard", ["git checkout -q .", "git stash -qu"])
@pytest.mark.parametrize("update", ["true", "snapfs update ws"])
def test_applies_that_the_user_discarded_can_be_refined_and_made_again(
    snapfs, origin, discard, update
):
    for version in "12":
        put(snapfs, "ws", {"f": lines("f", l2=version), "new": version})
        snapfs.sh(f"snapfs apply ws; {update}")
    snapfs.sh(f"{discard}; {update}", origin)
    put(snapfs, "ws", {"f": lines("f", l2="3"), "new": "3"})
    snapfs("apply", "ws")
    assert contents(origin) == contents(snapfs.mount())
    assert (origin / "f").read_text() == lines("f", l2="3")


def test_a_discarded_apply_can_come_back_in_parts(snapfs, origin):
    put(snapfs, "ws", {"f": "new", "g": "new"})
    snapfs.sh("snapfs apply ws; git checkout -q .", origin)
    assert set(kinds(snapfs.json("apply", "ws", "--", "f"))) == {"f"}
    assert set(kinds(snapfs.json("apply", "ws"))) == {"g"}


def test_a_part_that_the_user_took_back_stays_away_until_it_is_named(snapfs, origin):
    put(snapfs, "ws", {"f": "new", "g": "new"})
    snapfs.sh("snapfs apply ws; git checkout -q g", origin)
    put(snapfs, "ws", {"f": "newer"})
    assert set(kinds(snapfs.json("apply", "ws"))) == {"f"}
    assert set(kinds(snapfs.json("apply", "ws", "--", "g"))) == {"g"}


def test_a_new_file_that_the_user_deleted_stays_away_beside_one_that_was_kept(snapfs, origin):
    put(snapfs, "ws", {"wanted": "new", "junk": "new"})
    snapfs.sh("snapfs apply ws; rm junk", origin)
    assert snapfs.json("apply", "ws")["changed"] == 0
    assert kinds(snapfs.json("update", "ws")) == {"junk": "deleted"}


@pytest.mark.parametrize("update", ["true", "snapfs update ws"])
def test_discarded_work_outlasts_commits_to_other_files(snapfs, origin, update):
    put(snapfs, "ws", {"f": "new", "d/h": "new"})
    snapfs.sh(f"snapfs apply ws; git stash -q; echo x >g; git commit -qam g; {update}", origin)
    assert set(kinds(snapfs.json("apply", "ws"))) == {"f", "d/h"}


def test_a_committed_revert_is_the_users_change(snapfs, origin):
    put(snapfs, "ws", {"f": "new"})
    snapfs.sh("snapfs apply ws; git commit -qam fix; git revert --no-edit HEAD", origin)
    assert snapfs.json("apply", "ws")["changed"] == 0
    assert kinds(snapfs.json("update", "ws")) == {"f": "modified"}


@pytest.mark.parametrize("update", ["true", "snapfs update ws"])
@pytest.mark.parametrize("afterwards, last", [
    ("git commit -q --allow-empty -m other", {}),
    ("for n in 1 2; do sed -i 9c$n f; git commit -qam $n; done", {"l9": "2"}),
])
def test_discarded_work_comes_again_after_commits_that_never_had_it(
    snapfs, origin, update, afterwards, last
):
    snapfs.run("ws", "sed -i 2cfix f; rm g; echo new > new")
    snapfs.sh(f"snapfs apply ws; git stash -qu; {afterwards}; {update}; snapfs apply ws", origin)
    assert (origin / "f").read_text() == lines("f", l2="fix", **last)
    assert (origin / "new").exists() and not (origin / "g").exists()


@pytest.mark.parametrize("change", ["sed -i 2cfix f", "rm g", "touch new", "chmod +x g"])
def test_work_that_a_commit_had_among_other_edits_stays_reverted(snapfs, origin, change):
    snapfs.run("ws", change)
    snapfs.sh("snapfs apply ws; sed -i 9cmine f; git add -A; git commit -qm both;"
              "git revert -n HEAD; sed -i 7cmine f; git commit -qam back", origin)
    assert snapfs.json("apply", "ws")["changed"] == 0


ACCIDENTS = {
    "mkdir -p ws/lost+found": "emptied",
    "cp -r away ws; rm -r ws/*": "emptied",
    "cp -r away ws; rm -rf ws/.git": "lost its .git",
    "mkdir ws; cd ws; echo x | tee f g; git init; git add .; git commit -m other": "replaced",
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_an_origin_that_was_emptied_or_replaced_is_refused(snapfs, origin, accident):
    put(snapfs, "ws", {"new": "work"})
    before = contents(snapfs.mount())
    snapfs.sh(f"mv ws away; {accident}")
    for verb in ("update", "apply"):
        assert ACCIDENTS[accident] in snapfs.error(verb, "ws")["message"]
    assert contents(snapfs.mount()) == before and not (origin / "new").exists()
    snapfs.sh("snapfs fork ws forced; snapfs update forced --force; rm -rf ws; mv away ws")
    assert snapfs.json("update", "ws")["changed"] == 0
    assert kinds(snapfs.json("apply", "ws")) == {"new": "added"}


@pytest.mark.parametrize("change", ["git rm -rq f g d; touch n; git commit -qm less",
                                    "cd ..; mv ws away; git clone -q away ws; echo x > ws/f"])
def test_a_large_change_or_a_new_clone_is_no_accident(snapfs, origin, change):
    snapfs.sh(change, origin)
    snapfs("update", "ws")
    assert contents(snapfs.mount()) == contents(origin)


def test_a_directory_without_git_that_was_replaced_is_refused(snapfs):
    origin = snapfs.init(files={"README": "one", "main.py": "one"})
    origin.rename(snapfs.top / "away")
    write_files(origin, {"README": "another", "main.c": "another"})
    assert "replaced" in snapfs.error("update", "ws")["message"]


def test_a_merge_says_so_when_the_user_has_removed_its_base(snapfs, origin):
    snapfs("fork", "ws", "theirs")
    put(snapfs, "theirs", {"f": "first"})
    base = snapfs.snapshot("theirs")
    snapfs("merge", "ws", "theirs")
    put(snapfs, "theirs", {"g": "second"})
    snapfs.snapshot("theirs")
    snapfs("rm", base)
    assert snapfs.json("merge", "ws", "theirs")["missing_base"] == base


@pytest.mark.parametrize("order", ["xyz", "xzy", "yxz", "zyx"])
def test_work_that_forks_inherited_stays_until_the_last_of_them_is_reverted(snapfs, origin, order):
    before = contents(origin)
    put(snapfs, "ws", {"f": lines("f", l2="parent"), "shared": "parent\n"})
    for name in "xyz":
        snapfs("fork", "ws", name)
        put(snapfs, name, {name: name})
        snapfs("apply", name)
    for done, name in enumerate(order):
        assert (origin / "shared").exists() and "parent" in (origin / "f").read_text()
        assert set(contents(origin)) & set("xyz") == set(order[done:])
        snapfs("apply", "--revert", name)
        snapfs("gc")
    assert contents(origin) == before
    snapfs("apply", "x")
    assert contents(origin) == contents(snapfs.mount("x"))


def test_a_revert_takes_back_a_forks_own_work_that_a_later_apply_had_by_update(snapfs, origin):
    for name in "xy":
        snapfs("fork", "ws", name)
        put(snapfs, name, {name: name})
    snapfs.sh("snapfs apply x; snapfs update y; snapfs apply y; snapfs apply --revert x")
    assert set(contents(origin)) & set("xy") == {"y"}
