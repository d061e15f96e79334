"""Replaying any run: what is given again, what is compared, and what is said."""

import os

import pytest

from harness import write_files
from sandboxes import detach
from terminals import at_terminal

NEW_EACH_TIME = "cat /proc/sys/kernel/random/uuid"


def diverged(snapfs, run, *arguments, **options):
    replay = snapfs.json("replay", run["run"], *arguments, status=1, **options)
    assert replay["identical"] is False
    return replay["divergence"]


def test_a_replay_has_the_files_arguments_environment_directory_and_input_of_its_run(snapfs):
    snapfs.init(files={"sub/counter": "1"})
    script = 'cat counter; echo 2 > counter; echo "$PWD $COLOUR $TZ"; cksum; exit 3'
    options = ["--cwd", "sub", "--env", "COLOUR", "--timeout", "77s"]
    env = {"COLOUR": "red", "TZ": "UTC"}
    run = snapfs.run("ws", script, *options, env=env, input=os.urandom(300_000), status=3)
    snapfs.run("ws", "echo 3 > sub/counter")
    snapfs("config", "ws", "--env", "COLOUR=green")
    before = snapfs.snapshot()

    replay = snapfs.json("replay", run["run"], env={"COLOUR": "blue"})
    assert (replay["identical"], replay["divergence"], replay["exit"]) == (True, None, 3)
    assert replay["stdout"] == run["stdout"] and "red UTC" in run["stdout"]
    assert replay["limits"]["timeout_ms"] == 77_000
    assert (replay["toolchain_changed"], replay["used_network"]) == ([], False)
    assert snapfs.snapshot() == before and snapfs.names() == ["ws"]
    assert snapfs.text("replay", replay["run"]) == "identical\n"


def test_the_first_line_of_output_that_differs_is_named(snapfs):
    snapfs.init()
    run = snapfs.run("ws", f"echo same; (echo one; {NEW_EACH_TIME}) >&2")
    divergence = diverged(snapfs, run)
    assert (divergence["kind"], divergence["stream"], divergence["line"]) == ("output", "stderr", 2)
    assert divergence["recorded"] == run["stderr"].split()[1] != divergence["replayed"]
    shown = snapfs("replay", run["run"], status=1)
    assert shown.stdout.startswith(b"diverged: stderr, line 2\n") and b"--record" in shown.stderr


def test_a_difference_in_output_that_was_not_kept_is_still_found(snapfs):
    snapfs.init()
    run = snapfs.run("ws", f"seq 2000; {NEW_EACH_TIME}; seq 2000", "--keep-output", "1K")
    assert diverged(snapfs, run) == {"kind": "output", "stream": "stdout", "process": None}


def test_a_file_that_differs_is_named_in_any_area(snapfs):
    snapfs.init()
    for path, name in ("out", "out"), ("~/out", "home:out"):
        divergence = diverged(snapfs, snapfs.run("ws", f"(echo; {NEW_EACH_TIME}) > {path}"))
        assert (divergence["kind"], divergence["path"], divergence["line"]) == ("file", name, 2)


def test_other_files_can_be_tried_and_only_what_the_runs_wrote_is_compared(snapfs):
    snapfs.init(files={"status": "4", "notes": "old"})
    run = snapfs.run("ws", "echo built > out; exit $(cat status)", status=4)
    snapfs("put", "ws", "notes", input="new")
    assert snapfs.json("replay", run["run"], "--on", "ws")["identical"]
    snapfs("put", "ws", "status", input="0")
    divergence = diverged(snapfs, run, "--on", "ws")
    assert (divergence["recorded"], divergence["replayed"]) == ("exit 4", "exit 0")


def test_a_shell_opens_in_the_state_and_environment_that_the_run_started_with(snapfs):
    snapfs.init(files={"file": "first\n"})
    run = snapfs.run("ws", "echo second > file", "--env", "COLOUR=red")["run"]
    script = "cat file; echo $COLOUR; rm file; exit 5"
    assert snapfs.text("replay", run, "--shell", input=script, status=5) == "first\nred\n"
    assert snapfs.text("cat", "ws", "file") == "second\n" and snapfs.names() == ["ws"]


def test_a_changed_toolchain_is_noticed(snapfs):
    snapfs.init()
    tool = snapfs.top / "kit/bin/tool"
    write_files(snapfs.top, {tool: "#!/bin/sh\necho 1\n"})
    tool.chmod(0o755)
    run = snapfs.run("ws", "tool", env={"PATH": f"{tool.parent}:{snapfs.env['PATH']}"})["run"]
    assert snapfs.json("replay", run)["toolchain_changed"] == []
    tool.write_text("#!/bin/sh\necho 1 # a later version\n")
    shown = snapfs("replay", run)
    assert shown.stdout == b"identical\n"
    assert b"toolchain has changed" in shown.stderr and os.fsencode(tool.parent) in shown.stderr


def test_a_pulled_run_warns_of_its_toolchain_only_if_the_content_differs(snapfs, other):
    for age, machine in enumerate((snapfs, other)):
        write_files(machine.top, {"kit/tool": "one"})
        os.utime(machine.top / "kit/tool", (age, age))
        machine.env["PATH"] += ":/usr/src"
        machine.start_daemon_through(
            "unshare", "-rm", "sh", "-ec", 'mount --bind kit /usr/src; exec "$@"', "sh"
        )
    snapfs.init()
    snapfs("push", snapfs.run("ws", "true")["run"], snapfs.top / "remote", "--name", "bug")
    pulled = other.json("pull", snapfs.top / "remote")["run"]
    assert other.json("replay", pulled)["toolchain_changed"] == []
    write_files(other.top, {"kit/tool": "two"})
    assert other.json("replay", pulled)["toolchain_changed"] == ["/usr/src"]


def test_the_report_lists_the_last_switches_of_a_recorded_failure(snapfs):
    snapfs.init()
    run = snapfs.run("ws", "sleep 0 | cat; exit 3", "--record", status=3)
    last = run["recording"]["switches"][-1]
    assert f"step {last['step']}: thread {last['thread']}" in snapfs.text("report", "ws", "-o", "-")


def test_a_run_that_had_the_network_is_said_to(snapfs):
    snapfs.init()
    run = snapfs.run("ws", "true", "--net", "host")["run"]
    assert b"used the network" in snapfs("replay", run).stderr


def test_secrets_are_asked_for_again_and_are_not_kept_with_the_input(snapfs):
    snapfs.init()
    env = {"TOKEN": "hunter2-hunter2"}
    run = snapfs.run("ws", "cksum", "--secret", "TOKEN", env=env, input="\0a hunter2-hunter2 b")
    assert "TOKEN" in snapfs.error("replay", run["run"])["message"]
    assert snapfs.json("replay", run["run"], env=env)["identical"]
    assert (snapfs.store / f"logs/{run['run']}.in").read_bytes() == b"\0a [secret:TOKEN] b"


def test_a_run_on_a_terminal_is_replayed_on_one(snapfs):
    snapfs.init()
    with at_terminal(snapfs, "run", "ws", "--", "stty", "size") as person:
        person.types("", "30 100")
    replay = snapfs.json("replay", "r1")
    assert replay["identical"] and replay["stdout"] == "30 100\r\n"


@pytest.mark.parametrize("mode", ["icanon", "raw icrnl"])
def test_a_password_that_was_typed_is_not_kept(snapfs, mode):
    snapfs.init()
    script = f"stty {mode} -echo; echo ask; read word; echo got ${{#word}}"
    with at_terminal(snapfs, "run", "ws", "--", "sh", "-c", script) as person:
        person.types("", "ask")
        person.types("hunter2\r", "got 7")
    assert not any(b"hunte" in path.read_bytes() for path in (snapfs.store / "logs").iterdir())
    assert "password" in snapfs.error("replay", "r1")["message"]


def test_what_cannot_be_replayed_is_refused_with_the_reason(snapfs):
    snapfs.init()
    assert snapfs.error("replay", "r9")["code"] == "not_found"
    cut = snapfs.run("ws", "wc -c", "--keep-output", "1K", input=b"x" * 20_000)["run"]
    assert "--keep-output" in snapfs.error("replay", cut)["hint"]
    fine = snapfs.run("ws", "true")["run"]
    assert "nowhere" in snapfs.error("replay", fine, "--on", "nowhere")["message"]
    assert snapfs.error("replay", detach(snapfs, "sleep 600"))["code"] == "busy"
    assert snapfs.names() == ["ws"]


def test_a_run_that_was_lost_is_never_called_identical(snapfs):
    snapfs.init()
    run = detach(snapfs, "echo up; test -e stop || sleep 600", until="up")
    snapfs.kill_daemon()
    snapfs("put", "ws", "stop")
    assert diverged(snapfs, {"run": run}, "--on", "ws")["kind"] == "unknown"


def test_a_replay_on_a_terminal_does_not_wait_for_input_for_ever(snapfs):
    snapfs.init()
    script = "import termios; input('a'); termios.tcflush(0, termios.TCIFLUSH); input('b')"
    with at_terminal(snapfs, "run", "ws", "--", "python3", "-c", script) as person:
        person.types("", "a")
        person.types("1\n", "b")
        person.types("2\n", "2")
    assert snapfs.json("replay", "r1", status=1)["reason"] == "killed"


def test_a_replay_on_a_terminal_that_nobody_typed_to_may_take_longer_than_its_run(snapfs):
    snapfs.init()
    with at_terminal(snapfs, "run", "ws", "--", "sh", "-c", "test -e fix && sleep 3", status=1):
        pass
    snapfs("put", "ws", "fix")
    assert diverged(snapfs, {"run": "r1"}, "--on", "ws")["replayed"] == "exit 0"


def test_a_secret_is_masked_in_the_line_of_a_file_that_differs(snapfs):
    snapfs.init()
    env = {"TOKEN": "hunter2hunter2"}
    snapfs.run("ws", "echo $TOKEN $(date +%N) > file", "--secret", "TOKEN", env=env)
    divergence = snapfs.json("replay", "r1", status=1, env=env)["divergence"]
    assert divergence["recorded"].startswith("[secret:TOKEN] ") and "hunter" not in str(divergence)
