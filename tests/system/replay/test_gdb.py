"""`replay --gdb` gives gdb a replay that still fails."""

import platform
import re
import signal
import subprocess

import pytest

from examples import SOURCE, example

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")


@pytest.fixture
def ws(snapfs):
    snapfs.sh(f"mkdir ws; cp '{SOURCE}/tests/flaky/debugged.c' ws")
    snapfs.sh("cd ws; cc -g -pthread debugged.c -o bug")
    snapfs.init()
    return snapfs


def record(ws, command, *options):
    return ws.run("ws", command, "--record", *options, status=None)


def debug(ws, run, *commands, options=()):
    words = [word for command in commands for word in ("-ex", command)]
    done = ws("replay", run["run"], "--gdb", *options, "--", "-batch", *words, timeout=30,
              status=None)
    text = (done.stdout + done.stderr).decode()
    assert "diverged" not in text, text
    return text


def test_it_stops_at_the_fatal_signal_with_every_stack_and_the_recorded_values(ws):
    run = record(ws, "./bug crash || ls; exit 1")
    spins = re.search(r"spun (\d+)", run["stdout"])[1]
    text = debug(ws, run, "continue", "print spins", "thread apply all bt", "continue")
    assert "received signal SIGSEGV" in text and "return *shared;" in text
    assert f"= {spins}\n" in text
    assert "in withdraw" in text and "crashing" in text and "terminated with signal SIGSEGV" in text
    assert [each["name"] for each in ws.json("ls")["workspaces"]] == ["ws"]


def test_breakpoints_steps_and_watchpoints_in_a_preempted_loop_do_not_change_the_replay(ws):
    run = record(ws, "./bug crash")
    spins = re.search(r"spun (\d+)", run["stdout"])[1]
    text = debug(ws, run, "break 39", "ignore 1 9", "continue", "print spins", "delete", "next 6",
                 "print spins", "stepi 50", "watch shared", "continue", "print shared = &value",
                 "delete", "continue", "print spins")
    assert "$1 = 9\n" in text and "$2 = 12\n" in text and f"= {spins}\n" in text
    assert re.search(r"New value = \(int \* volatile\) 0x0\nwithdraw", text)
    assert "Cannot access memory" in text and "SIGSEGV" in text


@pytest.mark.privileges
def test_it_stops_before_a_failing_exit_and_a_child_gets_no_breakpoint(ws):
    run = record(ws, "/bin/false || ./bug fail && true")
    text = debug(ws, run, "break announce", "continue", "continue", "bt", "continue")
    assert '"parent")' in text and "about to exit with status 3" in text and "in fail ()" in text
    assert "exited with code 03" in text
    text = debug(ws, run, "continue", "continue", options=["--program", "sh"])
    assert "about to exit with status 3" in text and "/bug" not in text


def test_a_run_that_timed_out_stops_in_its_deadlock(ws):
    run = record(ws, "./bug deadlock; true", "--timeout", "300ms")
    text = ws.sh(example("docs/replay.md", "--gdb").replace("r23", run["run"] + " 2>&1"))
    assert "the recording ends here" in text and "in take_lock" in text and "in deadlock" in text


def test_an_interrupt_stops_an_endless_loop(ws):
    run = record(ws, "./bug loop", "--timeout", "300ms")
    with ws.start("replay", run["run"], "--gdb", "--", "-batch", "-ex", "continue", "-ex", "bt",
                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as gdb:
        assert any("looping" in line for line in gdb.stdout)
        gdb.send_signal(signal.SIGINT)
        assert re.search(r"SIGINT.*#0 .*main", gdb.stdout.read(), re.S)


def test_what_cannot_be_debugged_is_refused_with_the_reason(ws):
    run = record(ws, "./bug fail")["run"]
    error = ws.error("replay", run, "--gdb", "--program", "nope")
    assert 'no program named "nope"' in error["message"]
    assert "--on" in ws.error("replay", run, "--gdb", "--on", "ws")["message"]
    assert "--gdb" in ws.error("replay", run, "extra")["message"]
    plain = ws.run("ws", "true")["run"]
    assert "--record" in ws.error("replay", plain, "--gdb")["hint"]
    assert [each["name"] for each in ws.json("ls")["workspaces"]] == ["ws"]


def test_without_gdb_the_error_names_its_package(snapfs):
    snapfs.sh("mkdir -p ws/bin; ln -s /bin/sh ws/bin/sh")
    snapfs.init()
    run = record(snapfs, "exit 1", "--env", f"PATH={snapfs.top}/ws/bin")
    done = snapfs("replay", run["run"], "--gdb", status=127)
    assert "install the package gdb" in done.stderr.decode()
