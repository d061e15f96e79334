"""`agent` and `attach`: forks, terminals and summaries."""

import json
import os
import pty
import signal

import pytest

from agents import install_shells, new_project
from harness import TIMEOUT, wait_until, write_files
from terminals import Person, at_terminal

WAIT = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def app(snapfs):
    return new_project(snapfs)


def test_an_agent_works_on_a_fork_of_the_directory_as_it_is_now(snapfs, app):
    script = "cat - answer; echo 42 > answer; echo oops >&2; exit 3"
    done = snapfs("agent", "--", "sh", "-c", script, cwd=app / "src", input="in\n", status=3)
    assert done.stdout == b"in\n0\n" and (app / "src/answer").read_text() == "0\n"
    said = done.stderr.decode()
    for words in ("oops", "src/answer |", "diff sh-1", "apply sh-1", "snapfs rm sh-1"):
        assert words in said
    write_files(app, {"src/answer": "7\n"})
    result = snapfs.json("agent", "--", "sh", "-c", "cat src/answer", cwd=app)
    assert (result["workspaces"], result["runs"]) == (["sh-2"], ["r2"])
    [agent] = result["agents"]
    assert agent["stdout"] == "7\n" and agent["diff"]["changed"] == 0
    assert agent["limits"]["timeout_ms"] is None


def test_an_agent_that_had_no_terminal_is_restarted_without_one(snapfs, app):
    script = "test -t 0 && echo terminal || cat"
    [run] = snapfs.json("agent", "--", "sh", "-c", script, cwd=app)["runs"]
    assert snapfs.json("wait", snapfs.json("restart", run)["run"])["stdout"] == ""


def test_several_agents_start_at_once_on_their_own_forks(snapfs, app):
    install_shells(snapfs, "claude")
    script = f"echo $$ > mine; {WAIT}"
    with snapfs.start("agent", "claude", "--count=3", "--name=try", script, cwd=app) as client:
        wait_until(lambda: len(snapfs.json("ps")["runs"]) == 3, "all are running")
        for name in ("try-1", "try-2", "try-3"):
            snapfs("put", name, "go")
        said = client.communicate(timeout=TIMEOUT)[0].decode()
    assert client.returncode == 0 and said.count(" mine |") == 3 and "snapfs apply try-3" in said


def test_the_forks_services_are_ready_before_the_agent_starts(snapfs, app):
    file = "setup: touch ~/set\nservices:\n  db:\n    command: {}\n    ready: test -e /run/db\n"
    write_files(app, {"snapfs.yaml": file.format("touch /run/db; sleep 600")})
    done = snapfs("agent", "--", "ls", "/run/db", snapfs.home / "set", cwd=app)
    assert b"snapfs rm --force ls-1" in done.stderr
    assert [run["workspace"] for run in snapfs.json("ps")["runs"]] == ["ls-1"]
    write_files(app, {"snapfs.yaml": file.format("echo broken; exit 1")})
    assert b"broken\n" in snapfs("agent", "--count=2", "--", "true", cwd=app, status=125).stderr
    assert snapfs.names() == ["app", "ls-1"]
    snapfs("agent", "--no-services", "--", "test", "!", "-e", "/run/db", cwd=app)


def test_an_agent_survives_its_terminal_and_attach_returns_to_it(snapfs, app):
    keyboard, terminal = pty.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with snapfs.start("agent", "--", "sh", cwd=app, **streams) as client:
        os.close(terminal)
        Person(keyboard).types("kept=yes; printf '\\033[6n\\033[?2004hasked %s' it\r", "asked it")
        os.close(keyboard)
        client.wait(TIMEOUT)
    with at_terminal(snapfs, "attach", "r1") as person:
        person.types("", "\033[?2004hasked it")
        person.types("stty size; echo $kept\r", "30 100\r\nyes")
        person.types("\034", "\033[?2004l")
        person.types("", "snapfs attach r1")
    with at_terminal(snapfs, "attach", "r1") as person:
        person.types("", "30 100")
        person.client.send_signal(signal.SIGHUP)
    assert b"\033[6n" in snapfs("logs", "r1").stdout
    with at_terminal(snapfs, "attach", "r1") as first:
        first.types("", "30 100")
        with at_terminal(snapfs, "attach", "r1", status=4) as second:
            first.types("", "is still running")
            second.types("touch made; exit 4\r", "snapfs apply sh-1")
    assert b" made |" in snapfs("attach", "r1", status=4).stderr


def test_attach_asks_no_old_question_again_and_restores_old_modes(snapfs, app):
    script = r"printf '\033[?1049h'; seq 150000; printf '\033[6n\033]11;?\a\033[cend'; cat"
    run = snapfs.text("agent", "--detach", "--", "sh", "-c", script, cwd=app).strip()
    wait_until(lambda: snapfs("logs", run).stdout.endswith(b"end"), "it has printed all")
    with at_terminal(snapfs, "attach", run) as person:
        person.types("", "\033[?1049h")
        person.types("", "150000\r\nend")
        person.types("\004", "changed no project files")


def test_an_agent_on_pipes_goes_on_when_its_client_is_killed(snapfs, app):
    script = f"echo started; {WAIT}; cat; echo late"
    with snapfs.start("agent", "--name", "fix", "--", "sh", "-c", script, cwd=app) as client:
        assert client.stdout.readline() == b"started\n"
        client.kill()
    with snapfs.start("attach", "r1") as client:
        assert client.stdout.readline() == b"started\n"
        snapfs("put", "fix", "go")
        assert client.communicate(timeout=TIMEOUT)[0] == b"late\n"


@pytest.mark.parametrize("words", ["rm --force sh-1", "daemon stop --force"])
def test_an_attached_agent_can_be_ended_from_outside(snapfs, app, words):
    with snapfs.start("agent", "--", "sh", "-c", f"echo started; {WAIT}", cwd=app) as client:
        assert client.stdout.readline() == b"started\n"
        snapfs(*words.split())
        assert client.wait(TIMEOUT) in (125, 137)
    assert snapfs.json("ps")["runs"] == []


def test_its_work_is_checkpointed_so_that_restore_goes_back_into_it(snapfs, app, long):
    snapfs("init", app)
    if not long:
        snapfs("config", "app", "--checkpoint", "0.2s")
    script = f"echo half > src/answer; {WAIT}; echo whole > src/answer"
    snapfs("agent", "--detach", "--name", "fix", "--", "sh", "-c", script, cwd=app)

    def halfway():
        rows = snapfs.json("log", "fix")["entries"]
        refs = [row["snapshot"] for row in rows if row["kind"] == "checkpoint"]
        return [ref for ref in refs if snapfs.text("cat", ref, "src/answer") == "half\n"]

    wait_until(halfway, "there is a checkpoint", timeout=20)
    snapfs("put", "fix", "go")
    snapfs("wait", "r1")
    snapfs("restore", "fix", halfway()[0])
    assert snapfs.text("cat", "fix", "src/answer") == "half\n"
    assert snapfs.json("config", "fix")["config"]["keep"] == 0


def test_what_is_refused_leaves_no_fork(snapfs, app):
    def refusal(*words, profiles=None):
        if profiles is not None:
            text = profiles if isinstance(profiles, str) else json.dumps(profiles)
            write_files(snapfs.home, {".config/snapfs/agents.json": text})
        return " ".join(snapfs.error("agent", *words, cwd=app, status=125).values())

    assert "no agent was named" in refusal()
    assert "claude, codex, gemini" in refusal("clod")
    assert "--count must be" in refusal("--count", "0", "--", "true")
    assert "not a duration" in refusal("--timeout", "soon", "--", "true")
    assert "--no-prompts needs" in refusal("--no-prompts", "--", "true")
    assert "absent is not on your PATH" in refusal("x", profiles={"x": {"command": ["absent"]}})
    assert 'did you mean "command"' in refusal("x", profiles={"x": {"comand": ["sh"]}})
    assert '"allow" of x' in refusal("x", profiles={"x": {"options": {"allow": 1}}})
    assert 'lacks "command"' in refusal("x", profiles={"x": {}})
    assert "agents.json:2:" in refusal("x", profiles='{\n"x" 1}')
    assert snapfs.names() == ["app"]
    snapfs.run("app", "true")
    assert "logs -f r1" in snapfs.error("attach", "r1", status=125)["hint"]


def test_an_agent_is_not_parted_from_its_fork_and_services(snapfs):
    error = snapfs.error("agent", "--discard", "--", "true", cwd=snapfs.init(), status=125)
    assert "--discard" in error["message"] and snapfs.names() == ["ws"]
