"""What a run is given, and how it ends."""

import base64
import os
import random
import signal
import subprocess
import uuid

import pytest

from harness import manifest, wait_until
from sandboxes import is_alive, output

pytestmark = pytest.mark.privileges


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init(files={"file": "old\n", "sub/inner": ""})


def test_every_fork_has_the_project_at_the_origins_path(snapfs, origin):
    before = manifest(origin)
    snapfs("fork", "ws", "child")
    script = f"echo new > {origin}/file; pwd -P; cat file"
    assert output(snapfs, script, name="child") == f"{origin}\nnew\n"
    assert output(snapfs, f"cat {origin}/file") == "old\n"
    assert manifest(origin) == before


def test_home_has_the_callers_path_and_the_workspaces_content(snapfs):
    (snapfs.home / "secret").touch()
    assert output(snapfs, "echo ~; ls -A ~; touch ~/cache") == f"{snapfs.home}\n"
    assert output(snapfs, "ls -A ~") == "cache\n"
    assert os.listdir(snapfs.home) == ["secret"]


def test_tmp_is_the_workspaces_own_and_lasts_between_runs(snapfs):
    name = f"/tmp/{uuid.uuid4()}"
    snapfs("fork", "ws", "sibling")
    snapfs.run("ws", f"echo kept > {name}")
    assert output(snapfs, f"cat {name}") == "kept\n"
    assert snapfs.run("sibling", f"test -e {name}", status=1)["exit"] == 1
    assert not os.path.exists(name)


def test_a_project_inside_the_home_shows_nothing_else_of_it(snapfs):
    snapfs.sh("mkdir -p src/app src/other; echo x > src/app/file", snapfs.home)
    snapfs("init", snapfs.home / "src/app")
    assert output(snapfs, "ls ~/src; cat ~/src/app/file", name="app") == "app\nx\n"


def test_the_environment_holds_only_what_is_allowed(snapfs):
    private = {"API_TOKEN": "x", "SSH_AUTH_SOCK": "x", "LD_BIND_NOW": "1"}
    listed = snapfs.text("run", "ws", "--", "env", env={**private, "TZ": "UTC", "TERM": "dumb"})
    identity = {name for name in snapfs.env if name.startswith("GIT_")}
    expected = {"PATH", "HOME", "USER", "LANG", "TZ", "TERM", "PWD", *identity}
    names = {line.split("=")[0] for line in listed.splitlines()}
    assert names - {"NPM_CONFIG_GLOBALCONFIG"} == expected


def test_env_sets_a_variable_or_passes_the_callers_on(snapfs):
    options = ("--env", "A=b=c d", "-e", "MINE", "-e", "UNSET")
    seen = output(snapfs, 'echo "$A,$MINE,${UNSET-none}"', *options, env={"MINE": "mine"})
    assert seen == "b=c d,mine,none\n"


def test_the_callers_secrets_reach_neither_the_daemons_environment_nor_the_store(snapfs):
    secret = uuid.uuid4().hex
    snapfs("daemon", "stop")
    snapfs.run("ws", "true", env={"API_TOKEN": secret})
    with open(f"/proc/{snapfs.daemon_pid()}/environ") as environment:
        assert secret not in environment.read()
    snapfs("daemon", "stop")
    assert snapfs.sh(f"grep -rl {secret} {snapfs.store} || test $? = 1") == ""


def test_git_commits_under_the_callers_name(snapfs):
    script = "git init -q; git add .; git commit -qm first; git log --format=%an; id -un"
    assert output(snapfs, script) == "test\ntester\n"


def test_cwd_chooses_where_the_command_starts(snapfs, origin):
    places = {"sub": origin / "sub", "home:": snapfs.home, "tmp:": "/tmp", "/usr": "/usr"}
    for given, place in places.items():
        assert output(snapfs, "pwd -P", "--cwd", given) == f"{place}\n"


def test_arguments_arrive_as_they_were_given(snapfs):
    words = ["", "a b", "--json", "--", "$HOME", "*", "\n", os.fsdecode(b"\xff")]
    assert snapfs.text("run", "ws", "--", "printf", "%s|", *words) == "|".join([*words, ""])


@pytest.mark.threads
def test_all_three_streams_pass_byte_for_byte(snapfs):
    content = random.Random(3).randbytes(3 << 20)
    done = snapfs("run", "ws", "--", "tee", "/dev/stderr", input=content)
    assert done.stdout == content and done.stderr == content


def test_output_streams_while_the_command_waits_for_input(snapfs):
    with snapfs.running("ws", "echo name?; read x; echo hello $x", stdin=subprocess.PIPE) as run:
        assert run.communicate(b"you\n", 30) == (b"hello you\n", b"")


def test_a_command_need_not_read_its_input(snapfs):
    assert snapfs.text("run", "ws", "--", "echo", "done", input=bytes(1 << 20)) == "done\n"


def test_snapfs_remarks_on_a_run_only_on_a_terminal(snapfs):
    assert snapfs("run", "ws", "--", "touch", "a").stderr == b""
    assert "r2 changed 1 file" in snapfs.on_terminal("run", "ws", "--", "touch", "b")


def test_json_captures_the_output_and_names_the_snapshots_around_the_run(snapfs):
    script = r"echo new > file; touch added; rm sub/inner; echo out; printf '\377' >&2; exit 3"
    result = snapfs.run("ws", script, status=3)
    expected = dict(run="r1", exit=3, reason="exit", stdout="out\n", truncated=False, changed=3)
    assert {key: result[key] for key in expected} == expected
    assert base64.b64decode(result["stderr_base64"]) == b"\xff"
    assert isinstance(result["wall_ms"], int)
    assert snapfs.text("cat", result["before"], "file") == "old\n"
    assert snapfs.text("cat", result["after"], "file") == "new\n"


def test_json_keeps_the_head_and_the_tail_of_endless_output(snapfs):
    result = snapfs.run("ws", "echo head; yes | head -c 20000000; echo tail")
    assert result["truncated"] and len(result["stdout"]) < 20000000
    assert result["stdout"].startswith("head\n") and result["stdout"].endswith("tail\n")


@pytest.mark.parametrize(
    "command, status, reason",
    [
        (["true"], 0, "exit"),
        (["sh", "-c", "exit 255"], 255, "exit"),
        (["sh", "-c", "exit 137"], 137, "exit"),
        (["sh", "-c", "kill -KILL $$"], 137, "signal"),
        (["sh", "-c", "kill -TERM $$"], 143, "signal"),
        (["./file"], 126, "exit"),
        (["no-such-command"], 127, "exit"),
    ],
)
def test_the_exit_status_is_as_in_a_shell(snapfs, command, status, reason):
    assert snapfs("run", "ws", "--", *command, status=None).returncode == status
    assert snapfs.json("run", "ws", "--", *command, status=status)["reason"] == reason


@pytest.mark.parametrize(
    "command, said",
    [
        ("nothing", "command not found in the sandbox\n"),
        ("./nothing", "command not found in the sandbox\n"),
        ("make && ./check", "sh -c\n"),
        ("CC=clang", "sh -c\n"),
        ("cd", "sh -c\n"),
        ("orphan", "its interpreter"),
        ("bin/orphan", "its interpreter"),
        ("bin/from windows", "its interpreter"),
    ],
)
def test_a_command_that_is_not_found_is_told_why(snapfs, origin, command, said):
    snapfs("put", "ws", "bin/orphan", input="#!/gone/python\n")
    snapfs("put", "ws", "bin/from windows", input="#!/bin/sh\r\n")
    snapfs.run("ws", "chmod +x bin/*")
    done = snapfs("run", "ws", f"--env=PATH={origin}/bin:/usr/bin", "--", command, status=127)
    assert said in done.stderr.decode()


def test_a_timeout_ends_even_a_command_that_ignores_sigterm(snapfs, sleeper):
    result = snapfs.run("ws", f"trap '' TERM; {sleeper}", "--timeout", "0.3s", status=124)
    assert (result["reason"], result["exit"]) == ("timeout", None)
    assert not is_alive(sleeper)


def test_a_timeout_is_reported_on_standard_error(snapfs):
    done = snapfs("run", "ws", "--timeout", "0.1s", "--", "sleep", "600", status=124)
    assert b"timed out" in done.stderr and done.stdout == b""


def test_a_run_returns_and_takes_its_children_with_it_though_they_hold_its_output(snapfs, sleeper):
    assert output(snapfs, f"setsid {sleeper} & {sleeper} & echo done") == "done\n"
    assert not is_alive(sleeper)


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP"])
def test_a_signal_to_the_client_reaches_the_command(snapfs, name):
    number = signal.Signals[f"SIG{name}"]
    script = f"trap 'exit 7' {name}; echo; while :; do sleep 0.05 || :; done"
    # The tests may have been started with the signal ignored, and the client would honour that.
    with snapfs.running(
        "ws", script, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as run:
        run.send_signal(number)
        assert run.wait(30) == 7


@pytest.mark.threads
def test_a_run_ends_with_its_client_and_its_writes_are_kept(snapfs, sleeper):
    with snapfs.running("ws", f"echo new > file; echo; exec {sleeper}"):
        wait_until(lambda: is_alive(sleeper), "the command runs")
    wait_until(lambda: "r1" in snapfs.text("log", "ws"), "the run is recorded")
    assert not is_alive(sleeper)
    assert snapfs.text("cat", "r1@after", "file") == "new\n"


def test_a_run_ends_when_its_reader_has_had_enough(snapfs):
    assert snapfs.sh("snapfs run ws -- yes | head -n 1") == "y\n"
    wait_until(lambda: "r1" in snapfs.text("log", "ws"), "the run is recorded")


@pytest.mark.parametrize("victim", ["command", "client", "daemon"])
def test_a_run_leaves_no_stub_in_the_project_even_when_it_is_killed(snapfs, origin, victim):
    mount, before = snapfs.mount(), manifest(origin)
    with snapfs.running("ws", "echo; sleep 600") as client:
        assert manifest(mount) == manifest(origin) == before
        if victim == "command":
            snapfs("kill", "r1", "--signal=KILL")
        else:
            client.kill() if victim == "client" else snapfs.kill_daemon()
        snapfs("wait", "r1", status=125 if victim == "daemon" else 137)
    assert manifest(snapfs.mount()) == manifest(origin) == before


@pytest.mark.threads
def test_runs_in_one_workspace_see_each_others_files(snapfs):
    with snapfs.running("ws", "echo; until test -e go; do sleep 0.01; done") as waiting:
        snapfs.run("ws", "touch go")
        assert waiting.wait(30) == 0


def test_config_sets_defaults_that_forks_inherit_and_options_override(snapfs, origin):
    snapfs("config", "ws", "--env", "A=1", "--env", "B=2", "--cwd", "sub")
    snapfs("fork", "ws", "child")
    snapfs("config", "ws", "--reset", "--timeout", "0.1s")
    assert output(snapfs, "echo $A$B $PWD", "-e", "B=3", name="child") == f"13 {origin}/sub\n"
    assert snapfs.text("config", "ws") == "--timeout 0.1s\n"
    assert snapfs.run("ws", "sleep 600", status=124)["reason"] == "timeout"
    assert output(snapfs, "sleep 0.2; echo ${A-unset}", "--timeout", "0") == "unset\n"


def test_discard_leaves_the_workspace_as_it_was_and_no_fork(snapfs):
    result = snapfs.run("ws", "cat file; echo new > file", "--discard")
    assert (result["stdout"], result["changed"]) == ("old\n", 1)
    assert snapfs.text("cat", "ws", "file") == "old\n"
    assert snapfs.text("cat", result["after"], "file") == "new\n"
    snapfs("run", "ws", "--discard", "--cwd", "missing", "--", "true", status=125)
    assert snapfs.names() == ["ws"]


def test_git_commits_under_the_name_in_the_callers_configuration_and_gets_no_more(snapfs, origin):
    for name in [name for name in snapfs.env if name.startswith("GIT_")]:
        del snapfs.env[name]
    snapfs.sh(f"""
        git config --global user.name 'A "B" \\C'; git config --global user.email home@localhost
        git config --global http.extraHeader token
        git config --global 'includeIf.gitdir:{origin}/.path' ~/work
        git config --file ~/work user.email work@localhost; git init -q {origin}""")
    script = "git init -q; git add .; git commit -qm first; git log --format='%cn %ae'"
    assert output(snapfs, script) == 'A "B" \\C work@localhost\n'
    assert "token" not in output(snapfs, "git config --list")


def test_a_run_outlives_the_thread_that_started_its_sandbox(snapfs):
    with snapfs.running("ws", "echo; until test -e first; do sleep 0.01; done") as first:
        with snapfs.running("ws", "echo; until test -e second; do sleep 0.01; done") as second:
            snapfs.run("ws", "touch first")
            assert first.wait(30) == 0
            snapfs.run("ws", "touch second")
            assert second.wait(30) == 0


def test_a_client_whose_output_nobody_reads_still_ends_at_a_signal(snapfs):
    with snapfs.running("ws", "trap '' TERM; yes") as client:
        wait_until(lambda: client.terminate() or client.poll() is not None, "the client ends")
    assert snapfs.json("wait", "r1", status=137)["reason"] == "killed"


def test_a_project_is_found_by_both_paths_where_the_home_is_a_symlink(snapfs):
    snapfs.sh("mkdir home/app; echo x > home/app/file; ln -s home link")
    snapfs.env["HOME"] = str(snapfs.top / "link")
    snapfs("init", "link/app")
    assert output(snapfs, "echo y >> file; cat ~/app/file", name="app") == "x\ny\n"
