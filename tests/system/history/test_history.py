"""Going back: restore of paths and areas, undo, ages, checkpoints and the log."""

import datetime
import os
import time

import pytest

from harness import wait_until, write_files
from programs import need
from workloads import describe, live_run, mounted_fork, workspace

FILES = {"a": "old", "b": "old", "d/c": "old", "d/deep/e": "old", "dd": "old"}


@pytest.fixture
def top(snapfs):
    return workspace(snapfs, FILES)


def texts(top):
    return {
        str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()
    }


def entries(snapfs, *arguments):
    return snapfs.json("log", *arguments)["entries"]


def test_restoring_a_file_leaves_all_else(snapfs, top):
    write_files(top, dict.fromkeys(FILES, "new"))
    before = describe(top, times=True)
    snapfs("restore", "ws", "ws@base", "--", "a", "d/deep/e")
    assert texts(top) == dict.fromkeys(FILES, "new") | {"a": "old", "d/deep/e": "old"}
    after = describe(top, times=True)
    assert {name for name in before if before[name] != after[name]} == {"a", "d/deep/e"}


@pytest.mark.parametrize("path", ["d", "d/", "./d", "d/deep/..", "{origin}/d"])
def test_restoring_a_directory_adds_removes_and_changes_below_it(snapfs, top, path):
    snapfs.sh("printf new | tee dd d/c d/added; rm -r d/deep", top)
    snapfs("restore", "ws", "ws@base", "--", path.format(origin=snapfs.top / "ws"))
    assert texts(top) == FILES | {"dd": "new"}


def test_restoring_a_path_that_the_snapshot_lacks_removes_it(snapfs, top):
    write_files(top, {"new/a": "new", "kept": "new"})
    snapfs("restore", "ws", "ws@base", "--", "new")
    assert texts(top) == FILES | {"kept": "new"}


@pytest.mark.parametrize("instead", [":", "touch d", "mkdir x; ln -s x d"])
def test_restoring_a_path_makes_its_directories_again(snapfs, top, instead):
    snapfs.sh(f"rm -r d; {instead}", top)
    snapfs("restore", "ws", "ws@base", "--", "d/deep/e")
    assert texts(top) == {name: "old" for name in FILES if name != "d/c"}


def test_restoring_one_name_of_a_linked_file_leaves_the_other(snapfs, top):
    snapfs.sh("ln -f a b; printf new > a", top)
    snapfs("restore", "ws", "ws@base", "--", "a")
    assert texts(top) == FILES | {"b": "new"}


def test_restoring_both_names_of_a_linked_file_links_them_again(snapfs, top):
    os.link(top / "a", top / "twin")
    linked = snapfs.snapshot()
    snapfs.sh("rm a twin", top)
    snapfs("restore", "ws", linked, "--", "a", "twin")
    assert (top / "a").samefile(top / "twin")


@pytest.mark.parametrize("path, code", [("missing", "not_found"), ("../a", "invalid")])
def test_one_bad_path_keeps_the_others_from_being_restored(snapfs, top, path, code):
    write_files(top, {"a": "new"})
    assert snapfs.error("restore", "ws", "ws@base", "--", "a", path)["code"] == code
    assert (top / "a").read_text() == "new"


@pytest.mark.parametrize(
    "paths, expected",
    [
        ([], "old old old old"),
        (["."], "old new new new"),
        (["home:"], "new old old new"),
        (["home:b"], "new new old new"),
        (["tmp:", "a"], "old new new old"),
    ],
    ids=str,
)
def test_areas_are_restored_together_or_alone(snapfs, paths, expected):
    snapfs.init()
    files = "a ~/a ~/b /tmp/a"
    old = snapfs.run("ws", f"echo old | tee {files}")["after"]
    snapfs.run("ws", f"echo new | tee {files}")
    snapfs("restore", "ws", old, *(["--", *paths] if paths else []))
    assert snapfs.run("ws", f"cat {files}")["stdout"].split() == expected.split()


@pytest.mark.parametrize("paths", [[], ["--", "a", "new"]], ids=["whole", "partial"])
def test_a_restore_by_mistake_is_undone_with_what_was_never_snapshotted(snapfs, top, paths):
    write_files(top, {"a": "precious", "new/b": "precious"})
    before = describe(top, times=True)
    restored = snapfs.json("restore", "ws", "ws@base", *paths)
    assert texts(top) == FILES
    assert snapfs.text("cat", restored["previous"], "a") == "precious"
    undone = snapfs.json("undo", "ws")
    assert describe(top, times=True) == before
    assert (undone["previous"], undone["snapshot"]) == (restored["snapshot"], restored["previous"])


def test_undo_walks_back_past_steps_that_changed_nothing(snapfs, top):
    states = []
    for step in "printf 1 > a; touch ~/a", "rm -r d", None, "mv b z":
        states.append(texts(top))
        if step:
            snapfs.run("ws", step)
        else:
            snapfs("restore", "ws", "ws@base", "--", "a")
        snapfs.run("ws", "cat a")
    for state in reversed(states):
        snapfs("undo", "ws")
        assert texts(top) == state
    assert snapfs.error("cat", "ws", "home:a")["code"] == "not_found"
    assert "nothing to undo" in snapfs.error("undo", "ws")["message"]


def test_undo_after_new_work_takes_that_and_then_passes_what_is_undone_already(snapfs, top):
    snapfs.run("ws", "printf first > a")
    snapfs.run("ws", "printf second > b")
    snapfs("undo", "ws")
    snapfs.run("ws", "printf third > dd")
    snapfs("undo", "ws")
    assert texts(top) == FILES | {"a": "first"}
    snapfs("undo", "ws")
    assert texts(top) == FILES


def test_undo_reverts_the_paths_of_its_step_alone(snapfs, top):
    write_files(top, {"dd": "earlier"})
    snapfs.run("ws", "printf run > a; touch d/added; rm d/c")
    write_files(top, {"b": "later", "d/later": "later"})
    snapfs("undo", "ws")
    assert texts(top) == FILES | {"dd": "earlier", "b": "later", "d/later": "later"}


@pytest.mark.parametrize(
    "step, later, named",
    [
        ("printf run > a", "printf later > a", "a"),
        ("rm a", "printf later > a", "a"),
        ("mkdir new", "printf later > new/x", "new/x"),
        ("printf run > d/c", "rm -r d", "d"),
    ],
)
def test_undo_refuses_to_lose_a_later_change_unless_forced(snapfs, top, step, later, named):
    snapfs.run("ws", step)
    snapfs.sh(later, top)
    before = texts(top)
    error = snapfs.error("undo", "ws")
    assert error["code"] == "conflict" and error["message"].startswith(f"{named} ")
    assert "since r1," in error["message"]
    assert texts(top) == before
    previous = snapfs.json("undo", "ws", "--force")["previous"]
    assert texts(top) == {name: "old" for name in FILES if name in before or name in step}
    assert texts(mounted_fork(snapfs, previous)) == before


@pytest.mark.parametrize("advice", ["restore", "force"])
def test_undo_refuses_an_overlapped_run_whose_writes_are_not_marked(snapfs, top, advice):
    with live_run(snapfs, "printf one > a; echo ready; cat"):
        snapfs.run("ws", "printf two > b")
    snapfs("push", "r1", "runs.snapfs", "--name", "pulled")  # marks stay behind
    snapfs("pull", "runs.snapfs", "pulled")
    error = snapfs.error("undo", "pulled")
    assert "overlapped" in error["message"]
    advised = error["hint"].split('"')[1].split()[1:]
    snapfs(*(advised if advice == "restore" else ["undo", "pulled", "--force"]))
    assert texts(snapfs.mount("pulled")) == FILES


def test_undo_in_a_fork_does_not_reach_into_its_parent(snapfs, top):
    snapfs.run("ws", "printf new > a")
    snapfs("fork", "ws", "fork")
    assert snapfs.error("undo", "fork")["code"] == "not_found"


def test_an_age_names_the_latest_snapshot_that_is_so_old(snapfs, top):
    def keep(text):
        write_files(top, {"a": text})
        snapfs.snapshot()

    # The daemon reads its clock at some time during the command, which the gap must outlast.
    for gap in 0.2, 2, 20:
        keep("too old")
        keep("wanted")
        between = time.time()
        time.sleep(gap)
        keep("too young")
        asked = time.time()
        found = snapfs.text("cat", f"ws@{{{asked - between:.4f}s}}", "a")
        if time.time() - asked < gap:
            break
    assert found == "wanted"


def test_an_age_passes_over_unsnapshotted_changes_and_can_be_restored(snapfs, top):
    write_files(top, {"a": "kept"})
    kept = snapfs.snapshot()
    write_files(top, {"a": "loose"})
    assert snapfs.json("restore", "ws", "ws@{0s}")["snapshot"] == kept
    assert (top / "a").read_text() == "kept"


def test_an_age_beyond_the_history_is_an_error_that_names_the_oldest(snapfs, top):
    error = snapfs.error("restore", "ws", "ws@{10m}")
    assert error["code"] == "not_found" and "ws@base" in error["hint"]
    assert snapfs.error("restore", "ws", "ws@{soon}")["code"] == "invalid"


def checkpoint_of(snapfs, name, text):
    """Waits until a checkpoint has this text in the file "a"."""
    found = []

    def look():
        refs = [each["snapshot"] for each in entries(snapfs, name) if each["kind"] == "checkpoint"]
        found.extend(ref for ref in refs if snapfs.text("cat", ref, "a") == text)
        return found

    wait_until(look, f"{name} has a checkpoint")
    return found[0]


def test_checkpoints_let_a_long_run_be_taken_back_in_part(snapfs, top):
    snapfs("config", "ws", "--checkpoint", "1s")
    with live_run(snapfs, "printf halfway > a; echo ready; cat; printf ruined > a"):
        halfway = checkpoint_of(snapfs, "ws", "halfway")
    snapfs("restore", "ws", halfway)
    assert (top / "a").read_text() == "halfway"
    snapfs("undo", "ws")
    snapfs("undo", "ws")
    assert texts(top) == FILES


def test_checkpoints_are_inherited_and_taken_only_where_wanted_and_needed(snapfs, top):
    snapfs("config", "ws", "--checkpoint", "1s")
    snapfs("fork", "ws", "busy", "never")
    snapfs("config", "never", "--checkpoint", "0")
    write_files(snapfs.mount("never"), {"a": "new"})
    for text in "first", "second":
        write_files(snapfs.mount("busy"), {"a": text})
        checkpoint_of(snapfs, "busy", text)
    taken = [each for each in entries(snapfs) if each["kind"] == "checkpoint"]
    assert {each["workspace"] for each in taken} == {"busy"}
    newer, older = (datetime.datetime.fromisoformat(each["time"]) for each in taken[:2])
    assert newer - older > datetime.timedelta(seconds=0.9)


def test_the_log_of_a_path_lists_the_steps_that_changed_it(snapfs, top):
    base = entries(snapfs, "ws")[0]["snapshot"]
    scripts = "echo >> a", "echo >> d/deep/e", "chmod +x a; touch ~/a", "cat a", "mv d/c new"
    write, deep, mode, _, move = (snapfs.run("ws", script)["after"] for script in scripts)
    write_files(top, {"dd": "new"})
    by_hand = snapfs.snapshot()
    back = snapfs.json("restore", "ws", "ws@base", "--", "a")["snapshot"]
    for paths, expected in {
        "a": [back, mode, write, base],
        "d": [move, deep, base],
        "d/c": [move, base],
        "new": [move],
        "home:a": [mode],
        "dd new": [by_hand, move, base],
        "never": [],
    }.items():
        listed = entries(snapfs, "ws", "--", *paths.split())
        assert [each["snapshot"] for each in listed] == expected
    (line,) = snapfs.text("log", "ws", "--", "new").splitlines()
    assert move in line and "r5" in line and "mv d/c new" in line


def test_the_graph_draws_forks_and_restores_as_branches(snapfs, top):
    def change(name, label):
        snapfs("put", name, "a", input=label)
        return snapfs.snapshot(name, label)

    base = snapfs.snapshot()
    trunk = change("ws", "trunk")
    snapfs("fork", "ws", "fork")
    side, abandoned = change("fork", "side"), change("ws", "abandoned")
    snapfs("restore", "ws", base)
    again = change("ws", "again")
    nodes = snapfs.json("log", "--graph")["snapshots"]
    assert [(node["snapshot"], node["parents"]) for node in nodes] == [
        (again, [base]), (abandoned, [trunk]), (side, [trunk]), (trunk, [base]), (base, []),
    ]
    lines = snapfs.text("log", "--graph").splitlines()
    assert [line.split("@")[0].rstrip() for line in lines] == [
        "*",
        "| *",
        "| | *",
        "| +-'",
        "| *",
        "+-'",
        "*",
    ]
    assert lines[0].endswith("[again]  <- ws") and lines[2].endswith("[side]  <- fork")
    of_fork = snapfs.json("log", "fork", "--graph")["snapshots"]
    assert [node["snapshot"] for node in of_fork] == [side, trunk, base]


def test_the_graph_shows_where_a_workspace_is_after_its_steps_have_expired(snapfs, top):
    now = snapfs.run("ws", "echo changed > a")["after"]
    snapfs("gc", "--older-than", "0")
    newest = snapfs.json("log", "ws", "--graph")["snapshots"][0]
    assert (newest["snapshot"], newest["heads"]) == (now, ["ws"])


def test_undo_tells_when_it_took_back_a_run_that_left_the_project_alone(snapfs, top):
    snapfs.run("ws", "rm a")
    snapfs.run("ws", "touch ~/log")
    shown = snapfs.on_terminal("undo", "ws")
    assert "undid r2: sh -ec 'touch ~/log'" in shown and "undo again" in shown
    undone = snapfs.json("undo", "ws")
    assert (undone["undone"], undone["command"][-1], undone["changed"]) == ("r1", "rm a", 1)


class TestMake:
    MAKEFILE = "all: a.o b.o\n\t@cat $^ > $@; echo $@\n%.o: %.c\n\t@cp $< $@; echo $@\n"

    @pytest.fixture
    def make(self, snapfs):
        """Builds twice, labelling the first. Gives a function: what make builds, and the result."""
        need("make")
        top = workspace(snapfs, {"Makefile": self.MAKEFILE, "a.c": "old ", "b.c": "b"})

        def make():
            return snapfs.sh("make -s", top).split(), (top / "all").read_text()

        make()
        snapfs.snapshot("ws", "built")
        write_files(top, {"a.c": "new "})
        assert make() == (["a.o", "all"], "new b")
        return make

    def test_nothing_is_rebuilt_after_a_whole_restore_or_its_undo(self, snapfs, make):
        snapfs("restore", "ws", "ws@built")
        assert make() == ([], "old b")
        snapfs("undo", "ws")
        assert make() == ([], "new b")

    def test_a_restored_source_is_rebuilt_and_no_other(self, snapfs, make):
        snapfs("restore", "ws", "ws@built", "--", "a.c", "b.c")
        assert make() == (["a.o", "all"], "old b")

    def test_a_source_restored_with_its_outputs_is_not_rebuilt(self, snapfs, make):
        snapfs("restore", "ws", "ws@built", "--", ".")
        assert make() == ([], "old b")

    def test_an_edit_that_is_undone_after_a_build_is_rebuilt(self, snapfs, make):
        snapfs.run("ws", "printf 'third ' > a.c")
        assert make() == (["a.o", "all"], "third b")
        snapfs("undo", "ws")
        assert make() == (["a.o", "all"], "new b")
