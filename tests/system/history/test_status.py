"""Where a workspace stands: status, ls, log, and the remark that it is behind."""

import os
import re
from datetime import datetime, timedelta

import pytest

from harness import write_files
from pythons import store_of


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init(files={"a": "a\n", "b": "b\n", "sub/c": "c\n", ".gitignore": "*.log\n"})


def counts(snapfs, name="ws"):
    status = snapfs.json("status", name)
    return status["unapplied"], status["behind"]


def test_status_follows_work_to_the_directory_and_back(snapfs, origin):
    assert counts(snapfs) == (0, 0)
    snapfs("fork", "ws", "fix")
    snapfs.run("fix", "echo mine > a; touch new build.log")
    write_files(origin, {"b": "theirs\n", "other.log": ""})
    status = snapfs.json("status", "fix")
    assert [row["path"] for row in status["changes"]] == ["a", "new"]
    assert [row["path"] for row in status["incoming"]] == ["b"]
    assert (counts(snapfs, "fix"), counts(snapfs)) == ((2, 1), (0, 1))
    snapfs("apply", "fix")
    assert (counts(snapfs, "fix"), counts(snapfs)) == ((0, 1), (0, 3))
    snapfs("update", "fix")
    assert counts(snapfs, "fix") == (0, 0)
    snapfs("apply", "--revert", "fix")
    assert counts(snapfs, "fix")[0] == snapfs.json("diff", "fix")["changed"]


def test_status_counts_a_conflict_that_would_write_nothing(snapfs, origin):
    snapfs.run("ws", "rm a")
    write_files(origin, {"a": "edited\n"})
    status = snapfs.json("status", "ws")
    assert status["unapplied"] == 1 and status["conflicts"][0]["path"] == "a"


def test_status_without_a_name_looks_and_changes_nothing(snapfs, origin):
    snapfs("put", "ws", "a", input="mine\n")
    write_files(origin, {"b\033[2J": ""})
    shown = snapfs.text("status", cwd=origin / "sub")
    assert "unapplied: 1 path" in shown and "behind: 1 path" in shown and "\033" not in shown
    snapfs("ls")
    assert [entry["kind"] for entry in snapfs.json("log", "ws")["entries"]] == ["init"]


def test_status_answers_when_the_directory_is_gone(snapfs, origin):
    snapfs("put", "ws", "a", input="mine\n")
    origin.rename(snapfs.top / "moved")
    status = snapfs.json("status", "ws")
    assert status["unapplied"] == 1 and "moved or removed" in status["origin_error"]


def test_status_and_ls_show_what_is_running(snapfs):
    snapfs("fork", "ws", "fix")
    run = snapfs.run("fix", "sleep 600", "--detach", "--publish", "0:3000")
    [service] = snapfs.json("status", "fix")["services"]
    assert (service["name"], service["state"]) == ("r1", "running")
    assert service["ports"] == {"3000": run["published"][0]["host_port"]}
    assert "sleep 600" in snapfs.text("status", "fix")
    assert [row["runs"] for row in snapfs.json("ls")["workspaces"]] == [["r1"], []]


def test_ls_counts_anew_after_each_change_on_either_side(snapfs):
    def unapplied():
        return [row["unapplied"] for row in snapfs.json("ls")["workspaces"]]

    snapfs("fork", "ws", "fix")
    assert unapplied() == [0, 0]
    write_files(snapfs.mount("fix"), {"a": "1\n", "new": ""})
    assert unapplied() == [2, 0]
    assert re.match(r"fix +@\w+ +ws +\d+s +2 +- ", snapfs.text("ls"))
    snapfs("apply", "fix", "--", "a")
    assert unapplied() == [1, 0]


def test_a_workspace_that_is_behind_says_so_once_and_only_to_a_terminal(snapfs, origin):
    assert snapfs.run("ws", "true")["behind"] == 0
    write_files(origin, {"b": "theirs\n"})
    explore = ["explore", "ws", "--try=true", "--try=true", "--test=true"]
    for words in ["run", "ws", "true"], ["fork", "ws", "one"], explore:
        assert snapfs.on_terminal(*words).count("ws is behind its directory by 1 path") == 1
    for words in ["run", "ws", "touch", "x"], ["fork", "ws", "two"], explore:
        assert snapfs.json(*words)["behind"] == 1
    assert snapfs("run", "ws", "true").stderr == b""
    assert snapfs.json("fork", "ws@base", "old")["behind"] is None
    snapfs("update", "ws")
    assert (snapfs.run("ws", "true")["behind"], snapfs.run("two", "true")["behind"]) == (0, 1)


def test_a_workspaces_own_apply_does_not_put_it_behind(snapfs):
    snapfs.run("ws", "echo 1 > a")
    snapfs("apply", "ws")
    assert [snapfs.run("ws", f"echo {n} > a")["behind"] for n in (2, 3)] == [0, 0]


def test_log_gives_the_newest_steps_that_match(snapfs):
    for script in "echo 1 > a", "echo 2 > a", "echo 3 > b":
        snapfs.run("ws", script)

    def runs(*words):
        return [entry["run"] for entry in snapfs.json("log", *words)["entries"]]

    assert runs("ws", "-n", "2") == runs("-n2") == ["r3", "r2"]
    assert (runs("ws", "-n", "1", "--", "a"), runs("-n", "0")) == (["r2"], [])
    assert len(snapfs.json("log", "ws", "--graph", "-n", "2")["snapshots"]) == 2
    assert snapfs.error("log", "-n", "-1")["code"] == "invalid"


def test_log_counts_changes_to_the_home_too(snapfs):
    snapfs.run("ws", "touch new ~/one ~/two")
    snapfs("undo", "ws")
    undo, run = snapfs.json("log", "ws", "-n", "2")["entries"]
    assert [(entry["changed"], entry["changed_home"]) for entry in (undo, run)] == [(1, 2)] * 2
    assert snapfs.text("log", "ws").count("3 changed, 2 of them in the home") == 2


def steps(snapfs, *words, **options):
    entries = snapfs.json("log", *words, **options)["entries"]
    return [f"{entry['workspace']} {entry['kind']}" for entry in entries]


def test_log_shows_applies_and_the_directorys_checkpoints(snapfs, origin):
    snapfs("fork", "ws", "fix")
    snapfs.run("fix", "echo mine > a")
    write_files(origin, {"b": "theirs\n", "c": ""})
    snapfs("apply", "fix")
    snapfs("apply", "--revert", "fix")
    applies = ["ws.origin revert", "ws.origin apply"]
    assert steps(snapfs, "fix") == [*applies, "fix run", "fix fork"]
    assert steps(snapfs, "ws") == ["ws init"]
    assert steps(snapfs) == [*applies, "ws.origin checkpoint", "fix run", "fix fork", "ws init"]
    assert steps(snapfs, "ws.origin", "--", "b") == ["ws.origin checkpoint", "ws.origin init"]
    both = steps(snapfs, ".", cwd=origin)
    assert both == ["ws sync", *applies, "ws.origin checkpoint", "ws init"]
    shown = snapfs.text("log", "ws.origin")
    assert "apply from fix (1 changed)" in shown and "checkpoint (2 changed)" in shown


def test_log_folds_the_syncs_that_follow_each_other(snapfs, origin):
    for text in "123":
        write_files(origin, {"a": text})
        snapfs("cat", ".", "a", cwd=origin)
    assert steps(snapfs, "ws").count("ws sync") == 3
    assert re.fullmatch(r".* sync \(1 changed\), after 2 more\n.* init\n", snapfs.text("log", "ws"))


def test_status_says_when_tracking_is_off_or_has_stopped(snapfs, origin):
    def state():
        return snapfs.json("status", "ws.origin")["tracking"]["state"]

    assert state() == "watching"
    snapfs("config", "ws", "--no-track")
    assert state() == "off" and "--track" in snapfs.text("status", "ws")
    snapfs("config", "ws", "--track")
    snapfs.sh("rm -r ws")
    assert state() == "stopped"
    assert re.search("tracking: stopped, because .* removed", snapfs.text("status", "ws"))


def test_python_has_status_prune_and_the_callers_time_zone(snapfs, origin):
    snapfs.env["TZ"] = "EAST-13"
    store = store_of(snapfs)
    idle, fix = store.fork("ws", "idle"), store.fork("ws", "fix")
    fix.files.write("a", "mine\n")
    write_files(origin, {"b": "theirs\n"})
    status = fix.status()
    assert (status.changes[0].path, status.incoming[0].path, status.behind) == ("a", "b", 1)
    [step] = fix.log(limit=1)
    local = datetime.fromisoformat(step["time"]) + timedelta(hours=13)
    assert fix.files.read("a", ref=f"fix@{{{local:%F %T.%f}}}") == "mine\n"
    pruned = store.prune()
    assert (list(pruned.removed), pruned.kept) == ([idle.name], {"fix": "unapplied"})


def test_a_long_import_shows_its_rate_and_the_time_left(snapfs, long):
    if not long:
        pytest.skip("it needs an import that takes seconds")
    for number in range(400):
        files = {str(name): os.urandom(10240) for name in range(128)}
        write_files(snapfs.top / f"big/{number}", files)
    shown = snapfs.on_terminal("init", "big", "--exclude", "/?", "--exclude", "/??")
    assert re.search(r"files, [\d.]+ MiB of 375.0 MiB, [\d.]+ MiB/s, \d+[sm] left", shown)


def test_the_newest_steps_of_a_long_journal_are_those_of_the_whole_log(snapfs):
    snapfs.sh("for i in $(seq 20); do snapfs snapshot ws -m $i; done; snapfs fork ws fix")
    for names in (["ws"], []):
        whole = snapfs.json("log", *names)["entries"]
        assert len(whole) >= 21
        assert snapfs.json("log", *names, "-n", "3")["entries"] == whole[:3]
