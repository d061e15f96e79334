"""The command line itself: help, JSON, and what it prints for people and for scripts."""

import re

import pytest

from harness import write_files
from installation import commands


def test_each_verb_has_its_own_help_without_a_daemon(snapfs):
    for verb in commands(snapfs):
        text = snapfs.text(verb, "--help")
        assert text.startswith(f"usage: snapfs {verb}") and "--json" in text
        assert snapfs.text("help", verb) == text
    assert not snapfs.store.exists()


def test_the_client_and_the_daemon_give_the_same_version(snapfs):
    version = snapfs.json("daemon", "start")["version"]
    assert snapfs.text("--version") == f"snapfs {version}\n"


def test_options_may_stand_anywhere_and_take_either_spelling(snapfs):
    snapfs.init()
    snapfs("fork", "--count=1", "ws", "a")
    snapfs("fork", "ws", "--count", "1", "b")
    assert snapfs.names() == ["a-1", "b-1", "ws"]
    assert snapfs.text("ls", "--json") == snapfs.text("--json", "ls")


def test_short_options_may_be_joined(snapfs):
    snapfs.init()
    assert snapfs.json("config", "ws", "-de", "A=1")["config"] == {"detach": True, "env": ["A=1"]}
    assert "no option -x" in snapfs.error("config", "ws", "-dx")["message"]


@pytest.mark.parametrize("name", ["ws/", "./", "ws\r", "ws "])
def test_a_workspace_may_be_typed_as_a_directory_or_pasted_from_a_file(snapfs, name):
    origin = snapfs.init(files={"file": "content"})
    assert snapfs.text("cat", name, "file", cwd=origin) == "content"
    assert snapfs.json("snapshot", name, "fix/", cwd=origin)["workspace"] == "ws"
    assert snapfs.text("cat", "ws@fix/", "file") == "content"


def test_an_option_of_other_commands_is_said_to_be_theirs(snapfs):
    message = snapfs.error("config", "ws", "--until-fail=3")["message"]
    assert message == "--until-fail is not an option of config, but of run, explore, bisect"


def test_a_dumb_terminal_gets_no_escape_sequence(snapfs):
    write_files(snapfs.top, {"ws/file": "x"})
    snapfs.env["TERM"] = "dumb"
    assert "\x1b" not in snapfs.on_terminal("init", "ws")


def test_options_after_a_runs_command_are_the_commands(snapfs):
    snapfs.init()
    assert snapfs.text("run", "ws", "echo", "--json", "--help") == "--json --help\n"


def test_plain_output_is_just_what_a_script_needs(snapfs):
    snapfs.init()
    assert re.fullmatch(r"@[0-9a-f]+\n", snapfs.text("snapshot", "ws"))
    assert snapfs.text("fork", "ws", "a", "b") == "a\nb\n"
    assert snapfs.text("mount", "ws") == f"{snapfs.mount()}\n"
    for arguments in (["restore", "a", "b"], ["unmount", "ws"], ["put", "a", "x"]):
        done = snapfs(*arguments)
        assert done.stdout + done.stderr == b""


def test_ls_gives_each_workspaces_origin_and_mount(snapfs):
    assert snapfs.text("ls") == ""
    origin = str(snapfs.init())
    snapfs("fork", "ws", "child")
    mount = str(snapfs.mount("child"))
    rows = [(row["name"], row["origin"], row["mount"]) for row in snapfs.json("ls")["workspaces"]]
    assert rows == [("child", origin, mount), ("ws", origin, None)]
    assert [line.split()[0] for line in snapfs.text("ls").splitlines()] == ["child", "ws"]
    assert snapfs.on_terminal("ls").startswith("NAME")


def test_log_lists_snapshots_and_runs_newest_first(snapfs):
    snapfs.init()
    snapfs.run("ws", "touch file; exit 3", status=3)
    snapfs.snapshot("ws", "good", "-m", "all is well")
    snapfs("restore", "ws", "ws@base")
    snapfs("fork", "ws", "child")
    entries = snapfs.json("log", "ws")["entries"]
    assert [entry["kind"] for entry in entries] == ["restore", "snapshot", "run", "init"]
    _, snapshot, run, _ = snapfs.text("log", "ws").splitlines()
    assert "[good]" in snapshot and "all is well" in snapshot
    assert "r1 (exit 3, 1 changed)" in run and "touch file" in run
    assert [entry["workspace"] for entry in snapfs.json("log")["entries"]] == ["child"] + ["ws"] * 4


def test_control_characters_in_stored_text_do_not_reach_the_terminal(snapfs):
    hostile = "a\x1b[2J\nb"
    snapfs.init(hostile)
    (name,) = snapfs.names()
    snapfs.snapshot(name, "-m", hostile)
    snapfs("run", name, "--", "true", hostile)
    shown = snapfs.text("ls") + snapfs.text("log")
    assert "\x1b" not in shown and len(shown.splitlines()) == 4


@pytest.mark.parametrize("command", ["ls", "cat ws file", "--help"])
def test_output_that_cannot_be_written_is_an_error(snapfs, command):
    snapfs.init(files={"file": "x"})
    said = snapfs.sh(f"snapfs {command} 2>&1 >/dev/full || echo $?")
    assert "cannot write" in said and said.endswith("\n2\n")


def test_closed_standard_streams_do_no_harm(snapfs):
    snapfs.sh("mkdir ws; snapfs init ws <&- >&- 2>&-; snapfs run ws -- echo noise <&- >&- 2>&-")
    assert snapfs.json("log", "ws")["entries"][0]["exit"] == 0


def test_doctor_passes_on_a_working_machine_and_leaves_nothing(snapfs):
    report = snapfs.json("doctor")
    assert {check["name"]: check["ok"] for check in report["checks"]} == dict.fromkeys(
        ["store", "fuse", "sandbox", "users"], True
    )
    assert snapfs.names() == [] and not list(snapfs.store.glob("mnt/*"))


def test_a_restore_whose_service_does_not_come_back_answers_no(snapfs):
    snapfs.init()
    shown = snapfs.top / "shown"
    shown.mkdir()
    snapfs.run("ws", "sleep 600", "--detach", "--ro", shown)
    shown.rmdir()
    [row] = snapfs.json("restore", "ws", "ws@base", "--restart", status=1)["restarted"]
    assert row["run"] is None and row["error"]["code"] == "not_found"
