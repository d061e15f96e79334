"""Undo takes back its step's own work, whoever else was writing."""

import copy
import mmap
import os
import random
import sqlite3
import subprocess
from collections import ChainMap
from contextlib import closing
from subprocess import PIPE

import pytest

from harness import wait_until, write_files
from mcp_client import serving
from workloads import live_run, workspace

FILES = {"a": "old", "b": "old", "d/c": "old"}
MAP = "import mmap, os; f = os.open('a', os.O_RDWR); m = mmap.mmap(f, 0)"
THREAD = "import threading as t; t.Thread(target=os._exit, args=[0]).start(); t.Event().wait()"


@pytest.fixture
def exiting_stranger():
    """Process 1 of a namespace cannot finish exiting while its other process is not reaped."""
    script = """if 1:
        import ctypes, os, sys
        assert ctypes.CDLL(None).unshare(0x30000000) == 0  # CLONE_NEWUSER | CLONE_NEWPID
        read, write = os.pipe()
        first = os.fork()
        if not first:
            os._exit(len(os.read(read, 1)))
        second = os.fork()
        if not second:
            os._exit(0)
        os.write(write, b"x")
        print(flush=True)
        sys.stdin.read()
        os.waitpid(second, 0), os.waitpid(first, 0)
    """
    with subprocess.Popen(["python3", "-c", script], stdin=PIPE, stdout=PIPE) as stranger:
        assert stranger.stdout.readline()
        yield


@pytest.fixture
def top(snapfs):
    return workspace(snapfs, FILES)


def texts(top):
    return {
        str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()
    }


def tell(process, line=""):
    """Lets a live run go on from `read _` until it prints its next line."""
    process.stdin.write(f"{line}\n".encode())
    assert process.stdout.readline()


@pytest.mark.parametrize(
    "edit, left",
    [
        ("printf mine > b", {"b": "mine"}),
        ("printf mine > b.tmp; mv b.tmp b", {"b": "mine"}),
        ("rm b", {"b": None}),
        ("mv d e", {"d/c": None, "e/c": "old"}),
        ("ln b twin", {"twin": "old"}),
        ("printf mine > new/mine", {"new/mine": "mine"}),
        ("printf mine | snapfs put ws b", {"b": "mine"}),
    ],
)
def test_undo_keeps_what_no_run_wrote_meanwhile(snapfs, top, edit, left):
    with live_run(snapfs, "printf run > a; mkdir new; touch new/run; echo ready; cat; touch z"):
        snapfs.sh(edit, top)
    shown = snapfs.json("show", "r1")
    assert [change["path"] for change in shown["changes"]] == ["a", "new/run", "z"]
    assert snapfs.json("undo", "ws")["changed"] == 3
    assert texts(top) == {name: text for name, text in (FILES | left).items() if text}


@pytest.mark.parametrize(
    "first, edit, last",
    [
        ("echo run >> a", "echo mine >> a", ":"),
        (":", "echo mine >> a", "sed -i s/old/run/ a"),
        (":", "echo mine > t; mv t a", "cp a t; rm a; cat t > a; rm t"),
        ("sed -i s/old/run/ a", "echo mine >> a", "cp a t; rm a; cat t > a; rm t"),
        ("mv d e", "echo mine >> e/c", ":"),
        (":", "mv a t", "mv t z"),
    ],
)
def test_undo_refuses_a_file_that_another_wrote_too(snapfs, top, first, edit, last):
    with live_run(snapfs, f"{first}; echo ready; cat; {last}"):
        snapfs.sh(edit, top)
    before = texts(top)
    assert "another writer during r1" in snapfs.error("undo", "ws")["message"]
    assert texts(top) == before


def test_overlapping_runs_are_undone_one_by_one_in_any_order(snapfs, top):
    with live_run(snapfs, "mkdir out; printf one | tee a out/1 >&2; echo ready; cat"):
        snapfs.run("ws", "printf two | tee b out/2")
    snapfs.run("ws", "printf three > d/c")
    assert snapfs.json("undo", "ws", "--step", "r1")["undone"] == "r1"
    assert texts(top) == FILES | {"b": "two", "out/2": "two", "d/c": "three"}
    assert "already" in snapfs.error("undo", "ws", "--step", "r1")["message"]
    assert [snapfs.json("undo", "ws")["undone"] for _ in range(2)] == ["r3", "r2"]
    assert texts(top) == FILES
    assert "nothing to undo" in snapfs.error("undo", "ws")["message"]


def test_a_step_is_named_by_its_run_or_its_snapshot(snapfs, top):
    snapfs.run("ws", "printf one > a")
    snapfs.run("ws", "printf two > a; printf two > b")
    restored = snapfs.json("restore", "ws", "ws@base", "--", "b")["snapshot"]
    snapfs.run("ws", "cat a")
    snapfs("fork", "ws", "fork")
    for name, step, said in [
        ("ws", "r1", "a has changed since r1"),
        ("ws", "r3", "changed nothing"),
        ("ws", "r9", "no run r9"),
        ("ws", "latest", "not a run id"),
        ("fork", "r2", "fork has no step r2"),
    ]:
        assert said in snapfs.error("undo", name, "--step", step)["message"]
    snapfs("undo", "ws", "--step", restored)
    assert texts(top) == FILES | {"a": "two", "b": "two"}


def test_a_named_run_that_is_live_is_stopped_and_undone(snapfs, top):
    snapfs.run("ws", "rm a; sleep 600", "--detach")
    wait_until(lambda: not (top / "a").exists(), "it has written")
    assert snapfs.error("undo", "ws", "--step", "r1", "--live")["code"] == "busy"
    snapfs("undo", "ws", "--step", "r1", "--stop")
    assert texts(top) == FILES


@pytest.mark.parametrize(
    "closed_below, end",
    [(3, "m.flush()"), (3, "os._exit(0)"), (3, THREAD), (99, "os._exit(0)"), (99, THREAD)],
    ids=["flush", "exit", "thread", "closed", "closed-thread"],
)
def test_writes_through_mappings_belong_to_whoever_mapped(
    snapfs, top, exiting_stranger, closed_below, end
):
    mapper = f"{MAP}; os.closerange(3, {closed_below}); m[:] = b'run'; {end}"
    with open(top / "b", "r+b") as file, mmap.mmap(file.fileno(), 0) as mine:
        with live_run(snapfs, "printf one > d/c; echo ready; cat"):
            mine[:] = b"me!"
            snapfs("run", "ws", "--", "python3", "-c", mapper)
    snapfs("undo", "ws")
    assert texts(top) == FILES | {"a": "run", "b": "me!"}
    snapfs("undo", "ws")
    assert texts(top) == FILES | {"b": "me!"}


def test_files_that_two_writers_map_in_quick_turns_are_told_apart(snapfs):
    files = {f"{writer}{number}": "old" for writer in ("run", "mine") for number in range(10)}
    top = workspace(snapfs, files)
    script = (
        "import mmap, sys\nprint('ready', flush=True)\nfor name in sys.stdin:\n"
        " with open(name.strip(), 'r+b') as f, mmap.mmap(f.fileno(), 0) as m: m[:] = b'run'\n"
        " print('done', flush=True)"
    )
    with live_run(snapfs, f'python3 -c "{script}"') as run:
        for number in range(10):
            tell(run, f"run{number}")
            with open(top / f"mine{number}", "r+b") as file, mmap.mmap(file.fileno(), 0) as mine:
                mine[:] = b"me!"
    snapfs("undo", "ws")
    assert texts(top) == files | {f"mine{number}": "me!" for number in range(10)}


def test_direct_writes_belong_to_their_run(snapfs, top):
    with live_run(snapfs, "echo ready; cat; printf run | dd of=a oflag=direct conv=notrunc"):
        write_files(top, {"b": "mine"})
    snapfs("undo", "ws")
    assert texts(top) == FILES | {"b": "mine"}


def linger(snapfs, top):
    """r1 leaves a process, which writes during r2."""
    script = "touch early; (until [ -e go ]; do sleep 0.01; done; echo > late; sleep 600) &"
    snapfs.run("ws", script, "--linger")
    snapfs.run("ws", "touch go; until [ -s late ]; do sleep 0.01; done")
    write_files(top, {"b": "mine"})


@pytest.mark.parametrize("end", ["with undo", "before", "crash"])
def test_what_a_lingering_process_writes_belongs_to_its_run(snapfs, top, end):
    linger(snapfs, top)
    snapfs("undo", "ws", "--live")
    assert texts(top) == FILES | {"b": "mine", "early": "", "late": "\n"}
    if end == "before":
        snapfs("stop", "ws")
    if end == "crash":
        snapfs.kill_daemon()
    assert snapfs.json("undo", "ws", "--stop")["undone"] == "r1"
    assert texts(top) == FILES | {"b": "mine"}


def test_who_wrote_what_survives_a_crash_and_a_collection(snapfs, top):
    for name in "a", "d/c":
        snapfs.run("ws", f"printf run > {name}; sleep 600", "--detach")
        wait_until(lambda: (top / name).read_text() == "run", "it has written")
    snapfs.sh("printf mine > b; sync b", top)
    snapfs.kill_daemon()
    snapfs("gc")
    snapfs("undo", "ws", "--step", "r1")
    assert texts(top) == FILES | {"b": "mine", "d/c": "run"}
    snapfs("undo", "ws")
    assert texts(top) == FILES | {"b": "mine"}


def test_a_pulled_run_is_not_undone_together_with_an_edit_beside_it(snapfs, other, top):
    with live_run(snapfs, "printf run > a; echo ready; cat"):
        write_files(top, {"b": "mine"})
    snapfs("push", "r1", "run.snapfs", "--name", "sent")
    other("pull", snapfs.top / "run.snapfs")
    assert "cannot be told apart" in other.error("undo", "sent")["message"]
    assert other.text("cat", "sent", "b") == "mine"


def test_a_run_goes_back_to_what_a_step_during_it_left(snapfs, top):
    with serving(snapfs) as mcp:
        with live_run(snapfs, "printf run > b; echo ready; cat; echo run >> a; rm -r new"):
            mcp("write", workspace="ws", path="a", content="written")
            mcp("write", workspace="ws", path="new/file", content="written")
    snapfs("undo", "ws")
    assert texts(top) == FILES | {"a": "written", "new/file": "written"}


def test_undoing_an_agents_edit_leaves_what_a_service_wrote(snapfs, top):
    with live_run(snapfs, "echo ready; read _; printf run > a; echo done; cat") as service:
        tell(service)
        write_files(top, {"b": "agent"})
        event = f'{{"hook_event_name": "PostToolUse", "tool_name": "Edit", "cwd": "{top}"}}'
        snapfs("hook", input=event)
        assert snapfs.json("undo", "ws", "--live")["undone"] == "edit"
        assert texts(top) == FILES | {"a": "run"}


def test_an_mcp_client_takes_back_its_own_steps_alone(snapfs, top):
    snapfs("fork", "ws", "side")
    snapfs("put", "side", "merged", input="side")
    with serving(snapfs) as one, serving(snapfs) as two:
        one("run", workspace="ws", command="printf one > a")
        one("merge", workspace="ws", ref="side")
        one("write", workspace="ws", path="one", content="one")
        two("write", workspace="ws", path="b", content="two")
        users = snapfs.run("ws", "printf user > d/c")["run"]
        assert [one("undo", workspace="ws")["undone"] for _ in range(3)] == ["edit", "merge", "r1"]
        assert "this client's" in one.error("undo", workspace="ws")["message"]
        assert texts(top) == FILES | {"b": "two", "d/c": "user"}
        one("undo", workspace="ws", step=users)
        two("undo", workspace="ws")
    assert texts(top) == FILES


def commit(path, value, then="os._exit(0)"):
    """A command that adds a row, and by default leaves it in the log as a crash would."""
    return (
        f"python3 -c \"import os, sqlite3; c = sqlite3.connect('{path}', isolation_level=None); "
        "c.execute('pragma journal_mode=wal'); c.execute('create table if not exists t(v)'); "
        f"c.execute('insert into t values ({value})'); {then}\""
    )


def rows(path, table="t"):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        return [value for value, in database.execute(f"select v from {table}")]


def test_a_forced_undo_takes_a_database_back_whole(snapfs, top):
    snapfs.sh(commit("app.db", 1, "c.close()"), top)
    snapfs.run("ws", commit("app.db", 2, "c.close()"))
    snapfs.sh(commit("app.db", 3), top)
    assert "app.db-" in snapfs.error("undo", "ws")["message"]
    snapfs("undo", "ws", "--force")
    assert not (top / "app.db-wal").exists() and rows(top / "app.db") == [1]


def test_a_run_goes_back_to_the_whole_database_that_a_step_during_it_left(snapfs, top):
    snapfs.sh(commit("app.db", 1, "c.close()"), top)
    other_table = "c.execute('create table u(v)'); c.close()"
    first = f"{commit('app.db', 2, other_table)}; {commit('app.db', 3)}"
    script = f"{first}; echo ready; read _; {commit('app.db', 4)}; echo done; cat; "
    with live_run(snapfs, script + commit("app.db", 5, "c.close()")) as run:
        good = snapfs.snapshot()
        tell(run)
        snapfs("restore", "ws", good, "--live", "--", "app.db")  # only the log differs
    snapfs("undo", "ws", "--force")
    assert rows(top / "app.db") == [1, 2, 3] and rows(top / "app.db", "u") == []


@pytest.mark.parametrize("named", ["app.db", "app.db-wal"])
def test_restoring_one_file_of_a_database_restores_all_of_it(snapfs, top, named):
    snapfs.sh(commit("app.db", 1), top)
    good = snapfs.snapshot()
    snapfs.sh(f"{commit('app.db', 2, 'c.close()')}; {commit('app.db', 3)}; printf new > a", top)
    snapfs("restore", "ws", good, "--", named)
    assert rows(top / "app.db") == [1] and (top / "a").read_text() == "new"


def test_undo_does_not_pass_over_the_client_of_a_database_server(snapfs, top):
    snapfs.run("ws", "printf work > a")
    server = f"echo ready; read _; {commit('app.db', 1)}; echo done; cat"
    with live_run(snapfs, server) as service:
        with live_run(snapfs, "echo ready; cat"):
            tell(service)
        assert "r3@before" in snapfs.error("undo", "ws", "--live")["hint"]
    assert (top / "a").read_text() == "work"


def test_the_marks_of_a_run_go_when_it_expires(snapfs, top):
    with live_run(snapfs, "touch a; echo ready; cat"):
        write_files(top, {"b": "mine"})
    snapfs("gc")
    assert b"marks/" in (snapfs.store / "catalog").read_bytes()
    snapfs("gc", "--older-than", "0s")
    snapfs("daemon", "stop")
    for _ in range(2):  # the catalog is copied when a pack is freed
        snapfs("put", "ws", "b", input=os.urandom(1 << 20))
    snapfs("gc", "--older-than", "0s")
    assert b"marks/" not in (snapfs.store / "catalog").read_bytes()


def random_change(chance, files, writer):
    """Changes one of a writer's files in `files`, and gives the command that does the same."""
    one, two = (f"{chance.choice('pq')}/{writer}{chance.randrange(3)}" for _ in range(2))
    text = str(chance.random())
    how = chance.choice(["append", "replace", "remove", "move"]) if one in files else "replace"
    if how == "append":
        files[one] += text
        return f"printf {text} >> {one}"
    if how == "remove":
        del files[one]
        return f"rm {one}"
    if how == "move" and one != two:
        files[two] = files.pop(one)
        return f"mkdir -p {two[0]}; mv {one} {two}"
    files[one] = text
    return f"mkdir -p {one[0]}; printf {text} > draft; mv draft {one}"


@pytest.mark.parametrize("seed", range(2))
def test_random_writes_of_two_runs_and_an_editor_are_told_apart(snapfs, seed):
    chance = random.Random(seed)
    start = {writer: {f"p/{writer}0": "old"} for writer in ("r1", "r2", "editor")}
    state = copy.deepcopy(start)
    top = workspace(snapfs, dict(ChainMap(*start.values())))
    obey = 'echo ready; while read -r line; do eval "$line"; echo done; done'
    with live_run(snapfs, obey) as r1, live_run(snapfs, obey) as r2:
        for writer in chance.choices(list(state), k=40):
            command = random_change(chance, state[writer], writer)
            if writer == "editor":
                snapfs.sh(command, top)
            else:
                tell(r1 if writer == "r1" else r2, command)
    for run in chance.sample(["r1", "r2"], 2):
        snapfs("undo", "ws", "--step", run)
        state[run] = start[run]
        assert texts(top) == dict(ChainMap(*state.values()))


def test_a_look_at_git_status_is_neither_undone_nor_in_the_way(snapfs, top):
    snapfs.run("ws", "git init -q; git add .")
    snapfs.run("ws", "echo new > a; git add a")
    snapfs.run("ws", "git rm -q --cached d/c")
    snapfs.run("ws", "touch -d yesterday b; git status")
    assert snapfs.json("undo", "ws")["undone"] == "r3"
    snapfs.sh("touch -d '2 days ago' b; git status", top)
    assert snapfs.json("undo", "ws")["undone"] == "r2"
    assert snapfs.sh("cat a; git diff; git ls-files", top) == "olda\nb\nd/c\n"
