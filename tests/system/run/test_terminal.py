"""Runs at a terminal, driven through a pseudo-terminal as a person would."""

import pytest

from terminals import at_terminal


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init()


def test_a_shell_has_a_terminal_of_its_own_that_follows_the_window(snapfs):
    with at_terminal(snapfs, "shell", "ws", status=5) as person:
        person.types("tty; ls /dev/pts | xargs; stty size\r", "/dev/pts/0\r\n0 ptmx\r\n30 100")
        person.resize(41, 123)
        person.types("until stty size | grep ^41; do sleep 0.01; done\r", "41 123")
        person.types("touch made; exit 5\r", "changed")
    shown = snapfs.json("show", "r1")
    assert shown["limits"]["timeout_ms"] is None and shown["changed"] == 1


@pytest.mark.parametrize("options, prompt", [([], "(snapfs:ws) $ "), (["-ePS1=mine>"], "mine>")])
def test_a_shells_prompt_names_the_workspace_unless_one_is_given(snapfs, options, prompt):
    with at_terminal(snapfs, "shell", "ws", *options) as person:
        person.types("", prompt)
        person.types("exit\r", "exit")


def test_a_shell_has_job_control(snapfs):
    with at_terminal(snapfs, "shell", "ws") as person:
        person.types("(echo up$((1 + 1)); exec sed s/i/o/)\r", "up2")
        person.types("\x1a", "Stopped")
        person.types("fg\r", "exec sed")
        person.types("ping\n", "pong")
        person.types("\x03", "$ ")
        person.types("echo status $?; exit 0\r", "status 130")


def test_ctrl_c_at_a_python_prompt_reaches_python(snapfs):
    with at_terminal(snapfs, "run", "ws", "--", "python3") as person:
        person.types("", ">>> ")
        person.types("import time; print(6 * 7); time.sleep(600)\r", "42")
        person.types("\x03", "KeyboardInterrupt")
        person.types("exit()\r", "exit()")


def test_redirected_errors_stay_apart_from_the_terminal(snapfs):
    script = "test -t 0; test -t 1; echo out; echo err >&2"
    with open(snapfs.top / "errors", "w") as errors:
        with at_terminal(snapfs, "run", "ws", "--", "sh", "-ec", script, stderr=errors) as person:
            person.types("", "out\r\n")
    assert (snapfs.top / "errors").read_text() == "err\n"


@pytest.mark.parametrize("ending, status", [("signal", 143), ("kill", 137), ("daemon", 125)])
def test_the_terminal_is_as_it_was_however_the_run_ends(snapfs, ending, status):
    script = "stty raw -echo; echo up; exec sleep 600"
    with at_terminal(snapfs, "run", "ws", "--", "sh", "-c", script, status=status) as person:
        person.types("", "up")
        if ending == "signal":
            person.client.terminate()
        else:
            snapfs("kill", "r1") if ending == "kill" else snapfs.kill_daemon()
    assert snapfs.json("ps")["runs"] == []


def test_a_secret_of_several_lines_is_masked_on_a_terminal_too(snapfs):
    arguments = ["run", "ws", "--secret", "KEY", "--", "printenv", "KEY"]
    with at_terminal(snapfs, *arguments, env={"KEY": "one\ntwo"}) as person:
        person.types("", "one\r\ntwo")
    assert snapfs.text("logs", "r1") == "[secret:KEY]\r\n"


def test_a_shell_without_a_terminal_reads_its_input(snapfs):
    assert snapfs.text("shell", "ws", input="tty; echo $((6 * 7))") == "not a tty\n42\n"
