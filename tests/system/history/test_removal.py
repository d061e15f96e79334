"""What `rm` keeps, and the forks that nothing should keep."""

import re
import shlex

from harness import wait_until


def test_rm_prints_the_command_that_brings_back_even_unsaved_work(snapfs):
    origin = snapfs.init(files={"file": "base"})
    snapfs("fork", "ws", "fix")
    (snapfs.mount("fix") / "file").write_text("work")
    snapfs("put", "fix", "home:notes", input="notes")
    said = snapfs("rm", "fix")
    assert said.stdout == b"" and snapfs.names() == ["ws"]
    snapfs(*shlex.split(re.search(r"snapfs (fork .*)", said.stderr.decode())[1]))
    assert snapfs.text("cat", "fix", "home:notes") == "notes"
    snapfs("apply", "fix")
    assert (origin / "file").read_text() == "work"


def test_each_removed_workspace_outlasts_a_crash_but_not_gc(snapfs):
    snapfs.init()
    snapfs("fork", "ws", "a", "b")
    for name in "ab":
        snapfs("put", name, "file", input=name)
    removed = snapfs.json("rm", "a", "b")["removed"]
    snapfs.kill_daemon()
    assert [snapfs.text("cat", row["snapshot"], "file") for row in removed] == ["a", "b"]
    snapfs("gc")
    assert snapfs.error("cat", removed[0]["snapshot"], "file")["code"] == "not_found"


def test_no_throwaway_fork_outlives_a_crash_and_a_caught_failure_does(snapfs):
    snapfs.init()
    snapfs.run("ws", "false", "--until-fail", "1", status=1)
    kept = snapfs.names()
    assert len(kept) == 2
    snapfs.run("ws", "sleep 600", "--discard", "--detach")
    snapfs.run("ws", "sleep 600 > /dev/null 2>&1 &", "--discard", "--linger")
    wait_until(lambda: len(snapfs.names()) == 4, "both forks are there")
    snapfs.kill_daemon()
    assert snapfs.names() == kept


def test_what_comes_back_under_its_name_has_its_old_place(snapfs):
    origin = snapfs.init()
    snapfs("fork", "ws", "fix")
    for name in ("fix", "ws", "ws"):
        snapfs("put", name, "file", input=snapfs.snapshot(name))
        snapfs("fork", snapfs.json("rm", name)["removed"][0]["snapshot"], name)
    snapfs("gc")
    assert [row["parent"] for row in snapfs.json("ls")["workspaces"]] == ["ws", None]
    assert snapfs.json("snapshot", ".", cwd=origin)["workspace"] == "ws"


def test_what_comes_back_under_its_name_can_be_undone(snapfs):
    snapfs.init(files={"file": "work"})
    snapfs.run("ws", "rm file")
    snapfs("fork", snapfs.json("rm", "ws")["removed"][0]["snapshot"], "ws")
    snapfs("undo", "ws")
    assert snapfs.text("cat", "ws", "file") == "work"
