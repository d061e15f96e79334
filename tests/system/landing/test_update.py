"""update, and rounds of it with apply and its revert while the user works in the origin."""

import pytest

from harness import write_files
from projects import FILES, contents, kinds, lines, project, put


@pytest.fixture
def origin(snapfs):
    return project(snapfs, FILES)


def test_three_rounds_while_the_user_edits_reverts_and_commits(snapfs, origin):
    def round_of(fix):
        snapfs("update", "ws")
        status = "git status -s; git log --oneline"
        assert snapfs.run("ws", status)["stdout"] == snapfs.sh(status, origin)
        found = snapfs.json(
            "explore", "ws", "--try", "touch wrong", "--try", fix, "--test", "test ! -e wrong"
        )
        snapfs("apply", found["winner"])
        snapfs("rm", found["winner"])
        snapfs("gc", "--older-than", "0")

    snapfs.sh("sed -i 9cmine f", origin)
    round_of("sed -i 2cdraft f g; touch a.o")
    snapfs.sh("git checkout -q g; git commit -qam 'one'; git gc -q", origin)
    round_of("sed -i 2cfinal f; echo new > n")
    snapfs.sh("git checkout -qb topic; git add n; git mv d e; git commit -qam 'two'", origin)
    round_of("sed -i 5cfix e/h")
    assert {name: text.decode() for name, (text, _) in contents(origin).items()} == {
        ".gitignore": "*.o\n", "f": lines("f", l2="final", l9="mine"), "g": lines("g"),
        "e/h": lines("h", l5="fix"), "n": "new\n",
    }


def test_update_refreshes_the_ignored_files_that_the_workspace_has_not_changed(snapfs):
    origin = project(snapfs, FILES, "for f in theirs both gone; do echo 0 > $f.o; done")
    snapfs.run("ws", "echo ws | tee both.o own.o f")
    snapfs("apply", "ws")
    snapfs.sh("echo user | tee theirs.o both.o new.o; rm gone.o", origin)
    result = snapfs.json("update", "ws")
    assert (result["changed"], result["skipped"]) == (3, 1)
    assert snapfs.run("ws", "grep . *.o")["stdout"].split() == [
        "both.o:ws", "new.o:user", "own.o:ws", "theirs.o:user"
    ]
    steps = snapfs.json("log", "ws")
    assert snapfs.json("update", "ws")["changed"] == 0 and snapfs.json("log", "ws") == steps


def test_removing_the_origins_own_snapshots_blocks_nothing(snapfs, origin):
    put(snapfs, "ws", {"f": "fix"})
    snapfs("apply", "ws")
    snapfs("update", "ws")
    graph = snapfs.json("log", "--graph")["snapshots"]
    snapfs("rm", *(node["snapshot"] for node in graph if node["kind"] in ("origin", "apply")))
    write_files(origin, {"g": "user"})
    assert kinds(snapfs.json("update", "ws")) == {"g": "modified"}
    put(snapfs, "ws", {"f": "better"})
    assert kinds(snapfs.json("apply", "ws")) == {"f": "modified"}


def test_the_origins_build_outputs_do_not_hide_the_workspaces_edits_from_make(snapfs):
    origin = project(snapfs, {**FILES, "Makefile": "f.o: f\n\tcp f f.o\n"})
    put(snapfs, "ws", {"f": "edited"})
    snapfs.sh("make", origin)
    snapfs("update", "ws")
    assert snapfs.run("ws", "make -s; cat f.o")["stdout"] == "edited"


def test_update_keeps_the_workspaces_own_commits_whole(snapfs, origin):
    snapfs.run("ws", "echo x >> f; git commit -qam ours")
    snapfs.sh("echo y >> g; git commit -q --amend -am user; git tag v1", origin)
    snapfs.sh("git reflog expire --expire=now --all; git gc -q --prune=now; git branch b", origin)
    assert snapfs.json("update", "ws")["kept_head"]
    seen = snapfs.run("ws", "git fsck --no-dangling; git status -s; git log --format=%s main b")
    assert sorted(seen["stdout"].split("\n")) == ["", " M g", "first", "ours", "user"]


@pytest.mark.parametrize("own", ["git tag mine", "git gc -q", "git switch -qc fix"])
def test_update_brings_refs_that_the_origin_has_packed(snapfs, origin, own):
    snapfs.run("ws", f"git branch old; {own}")
    refs = "git show-ref main v1"
    for step in ("git tag v1; git gc -q", "true", "git gc -q"):
        snapfs.sh(f"echo y >> g; git commit -qam user; {step}", origin)
        snapfs("update", "ws")
        assert snapfs.run("ws", refs)["stdout"] == snapfs.sh(refs, origin)
        assert snapfs.run("ws", "git fsck --no-dangling; git diff --cached")["stdout"] == ""


def test_update_keeps_a_branch_that_the_workspace_has_moved_and_packed(snapfs):
    origin = project(snapfs, FILES, "git branch b; git gc -q")
    commit = "git switch -q b; git commit -qm {} --allow-empty; git switch -q main"
    snapfs.run("ws", commit.format("ours") + "; git gc -q")
    snapfs.sh(commit.format("user"), origin)
    snapfs("update", "ws")
    assert snapfs.run("ws", "git log -1 --format=%s b")["stdout"] == "ours\n"


@pytest.mark.parametrize("own, kept", [(":", False), ("compact ours", True), ("git add f", True)])
def test_update_moves_a_reftable_whole_and_with_the_index(snapfs, own, kept):
    """Plain files stand in for the tables, which git has written only since 2.45."""
    compact = "compact() (cd .git/reftable; rm -f *; touch $1.ref; echo $1.ref > tables.list)\n"
    origin = project(snapfs, FILES, compact + "mkdir .git/reftable; compact first")
    look = "ls .git/reftable; cat .git/reftable/tables.list; git ls-files -s"
    before = snapfs.run("ws", f"{compact}echo x > f; {own}; {look}")["stdout"]
    after = snapfs.sh(f"{compact}compact theirs; echo y > g; git add g; {look}", origin)
    assert snapfs.json("update", "ws")["kept_head"] == kept
    assert snapfs.run("ws", look)["stdout"] == (before if kept else after)
    assert "reftable" in snapfs.error("apply", "ws", "--branch", "b")["message"]


def test_update_does_not_switch_to_a_branch_that_the_workspace_has_moved(snapfs, origin):
    snapfs.run("ws", "git switch -qc b; echo x > f; git commit -qam ours; git switch -q main")
    snapfs.sh("git switch -qc b", origin)
    snapfs("update", "ws")
    assert snapfs.run("ws", "git status -sb")["stdout"] == "## main\n"


@pytest.mark.parametrize("own", ["git tag mine", "git commit -qm ours --allow-empty"])
@pytest.mark.parametrize("verb", ["merge", "rebase"])
def test_update_leaves_no_workspace_in_a_rebase_or_merge_that_is_over(snapfs, origin, own, verb):
    snapfs.run("ws", own)
    snapfs.sh(
        f"""git switch -qc t; echo a >> g; git commit -qam t; git switch -q main
        echo b >> g; git commit -qam user; git {verb} t 2>&1 || true""",
        origin,
    )
    snapfs("update", "ws")
    snapfs.sh(f"git {verb} --abort", origin)
    snapfs("update", "ws")
    assert not {"MERGE_HEAD", "rebase-merge"} & set(snapfs.run("ws", "ls .git")["stdout"].split())


@pytest.mark.parametrize("later", [{}, {"g": "fix"}])
def test_an_undone_update_reverts_nothing_in_the_origin_and_can_be_redone(snapfs, origin, later):
    snapfs.sh("echo user > f; git commit -qam user", origin)
    snapfs("update", "ws")
    put(snapfs, "ws", later)
    assert snapfs.json("undo", "ws")["undone"] == "update"
    assert snapfs.text("cat", "ws", "f") == lines("f")
    assert snapfs.json("apply", "ws")["changed"] == len(later)
    snapfs("update", "ws")
    assert snapfs.run("ws", "cat f; git log -1 --format=%s")["stdout"] == "user\nuser\n"


@pytest.mark.parametrize("updates", [0, 1])
def test_an_update_undone_after_an_apply_reverts_nothing_in_the_origin(snapfs, origin, updates):
    write_files(origin, {"f": "user"})
    snapfs("update", "ws")
    put(snapfs, "ws", {"g": "fix"})
    snapfs("apply", "ws")
    for _ in range(updates):
        snapfs("update", "ws")
    assert snapfs.json("undo", "ws")["undone"] == "update"
    snapfs("gc", "--older-than", "0")
    assert snapfs.json("apply", "ws")["changed"] == 0
    assert kinds(snapfs.json("update", "ws")) == {"f": "modified"}
    write_files(origin, {"f": "refined"})
    assert kinds(snapfs.json("update", "ws")) == {"f": "modified"}


@pytest.mark.parametrize("verb, changed", [("update", 0), ("apply", 2)])
def test_an_apply_reverted_after_an_update_stays_in_its_workspace(snapfs, origin, verb, changed):
    snapfs("fork", "ws", "other")
    put(snapfs, "ws", {"f": lines("f", l2="fix"), "new": "new"})
    snapfs("apply", "ws")
    write_files(origin, {"f": lines("f", l2="fix", l9="mine")})
    snapfs("update", "ws")
    snapfs("update", "other")
    for _ in range(2):
        snapfs("apply", "--revert", "ws")
        snapfs("gc", "--older-than", "0")
        assert snapfs.json(verb, "ws")["changed"] == changed
        snapfs("update", "other")
        assert ("fix" in snapfs.text("cat", "other", "f")) == (verb == "apply")
        snapfs("apply", "ws")
        assert (origin / "f").read_text() == lines("f", l2="fix", l9="mine")


def test_reverted_work_can_be_applied_after_others_and_then_refined(snapfs, origin):
    snapfs("fork", "ws", "other")
    put(snapfs, "ws", {"f": "draft"})
    put(snapfs, "other", {"g": "other"})
    snapfs.sh("snapfs apply ws; snapfs update ws; snapfs update other; snapfs apply --revert ws")
    assert kinds(snapfs.json("apply", "other")) == {"g": "modified"}
    snapfs("gc", "--older-than", "0")
    assert kinds(snapfs.json("apply", "ws", "--dry-run")) == {"f": "modified"}
    snapfs("fork", "ws", "better")
    put(snapfs, "better", {"f": "final"})
    snapfs.sh("snapfs apply better; snapfs update ws")
    assert snapfs.text("cat", "ws", "f") == "final"


def test_reverted_work_that_came_back_through_another_workspace_can_be_refined(snapfs, origin):
    snapfs("fork", "ws", "other")
    put(snapfs, "ws", {"f": "draft"})
    snapfs.sh("snapfs apply ws; snapfs apply --revert ws; snapfs merge other ws")
    snapfs("apply", "other")
    put(snapfs, "ws", {"f": "final"})
    assert kinds(snapfs.json("apply", "ws")) == {"f": "modified"}


def test_a_revert_that_the_base_has_heard_of_is_not_taken_out_of_it_again(snapfs, origin):
    snapfs("fork", "ws", "early", "late")
    for version, heir in [("draft", "early"), ("final", "late")]:
        put(snapfs, "ws", {"f": version})
        snapfs("merge", heir, "ws")
    snapfs.sh("snapfs apply late; snapfs apply --revert late")
    write_files(origin, {"g": "user"})
    snapfs.sh("snapfs update early; snapfs apply early; snapfs merge late early; snapfs apply late")
    assert (origin / "f").read_text() == "final"


def test_gc_does_not_take_a_reverted_apply_for_a_later_base(snapfs, origin):
    put(snapfs, "ws", {"f": "draft"})
    snapfs.sh("snapfs fork ws@base other; snapfs merge other ws")
    snapfs.sh("snapfs apply ws; snapfs apply --revert ws; snapfs update ws")
    put(snapfs, "ws", {"f": "final"})
    snapfs.sh("snapfs gc --older-than 0; snapfs merge other ws")
    assert snapfs.text("cat", "other", "f") == "final"
