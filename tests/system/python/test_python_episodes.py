"""An episode's shell, and its grading with hidden tests."""

import pytest
from images import build_rootfs
from pythons import api, store_of, workspace_of
from snapfs.rl import SUBMIT, Environment, Program, Task

UNTESTED = {"test": "false", "test_each_step": False}


def image_of(snapfs, programs=""):
    image = f"rootfs:{build_rootfs(snapfs.top / 'image', programs)}"
    return store_of(snapfs).init(image=image, name="box", project="/testbed")


@pytest.fixture
def ws(snapfs):
    return workspace_of(snapfs, {"sub/file": ""})


def saying(env):
    env.reset()
    return lambda command: env.step(command).observation


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_the_directory_and_variables_last_and_go_along_to_a_branch(snapfs, ws, shell):
    options = {"env": {"GONE": "1"}, "secret": {"TOKEN": "sesame-sesame"}}
    source = ws if shell == "bash" else image_of(snapfs)
    with Environment(source, Task(**UNTESTED, options=options)) as env:
        say = saying(env)
        assert say("ls /dev/null") == "/dev/null\n" and not env.workspace.diff(all=True).changes
        say("mkdir \"it's\"; cd it*; plain=\"a 'b'\n\\$c\"; export SHOWN=1; unset GONE; umask 077")
        assert say("SHOWN=2; exit 3") == ""
        show = 'echo "${PWD##*/}|$plain|${GONE-none}"; umask; sh -c \'echo $SHOWN $plain\''
        with env.fork() as branch:
            assert branch.step(show).observation == "it's|a 'b'\n$c|none\n0077\n2\n"
            branch.step("cd /")
        assert say(show) == "it's|a 'b'\n$c|none\n0077\n2\n"
        assert "sesame" not in env.workspace.files.read("tmp:.snapfs-shell")
        assert saying(env)("echo $SHOWN$GONE") == "1\n"


def test_what_else_bash_remembers_lasts(ws):
    with Environment(ws, Task(**UNTESTED)) as env:
        say = saying(env)
        say("f() { echo f $1; }; alias a='f alias'; declare -A m=([k]=v)")
        say("shopt -s nullglob; set -u")
        assert say("a; echo ${m[k]} none*; cd sub; set -o pipefail") == "f alias\nv\n"
        assert say("false | true || cd - >/dev/null; ls; echo $none").startswith("sub\nbash: ")
        say("set -e")
        assert say("false; echo on") == "" and say("false; echo on") == "on\n"


def test_jobs_last_and_can_be_listed_waited_for_and_killed(ws):
    with Environment(ws, Task(**UNTESTED)) as env:
        say = saying(env)
        say("sleep 600 & first=$!")
        say("until [ -e go ]; do echo more; sleep 0.01; done && touch ended &")
        listed = say("jobs").splitlines()
        assert len(listed) == 2 and listed[0].startswith("[1]") and "sleep 600" in listed[0]
        assert say("touch go; wait %2; ls ended; kill -0 $first") == "ended\n"
        assert say("kill %1; wait; jobs; pkill -f 'sleep 600'; echo alive") == "alive\n"


def test_a_timeout_ends_only_its_own_step(ws):
    with Environment(ws, Task(**UNTESTED, options={"timeout": 1})) as env:
        say = saying(env)
        say("sleep 600 & job=$!")
        assert say("kept=yes; sleep 600").endswith("The command was ended by: timeout")
        assert say("kill -0 $job && echo $kept") == "yes\n"


def test_no_command_leaves_the_shell_stuck(ws):
    with Environment(ws, Task(**UNTESTED)) as env:
        say = saying(env)
        say("sleep 600 & job=$!; cd sub; kept=yes")
        assert say("cat; read line; echo $?") == "1\n"
        assert say("printf '\\0\\377'") == "\0\ufffd"
        assert env.step("head -c 9M /dev/zero").info["run"].truncated
        assert say(f"echo {'x' * 200_000} | wc -c") == "200001\n"
        for command in "exit", "exec true", "kill -9 $$", "exec >&- 2>&-", "echo '", "trap '' EXIT":
            env.step(command)
        say("PATH=$PATH; IFS=:; set -n")
        assert say("ls; kill -0 $job && echo $kept") == "file\nyes\n"
        say("rm -r ../sub")
        assert say("echo still").endswith("still\n")


def test_without_the_shell_each_command_starts_anew(ws):
    with Environment(ws, Task(**UNTESTED, shell=False)) as env:
        say = saying(env)
        say("cd sub; sleep 600 &")
        assert say("ls") == "sub\n" and env.workspace.processes() == []


SERVE = "mkfifo /tmp/asked; while :; do cat answer > /tmp/asked; done &"
GRADER = """echo > /tmp/grading; until [ -e /tmp/tried ]; do sleep 0.01; done
    . /tests/expected; read -r given < /tmp/asked
    [ "$given" = $expected ]; echo $((!$?)) > /logs/grader/reward"""
LIVE = {
    "test": "sh /tests/check",
    "live": True,
    "test_each_step": False,
    "hidden": {"/tests": {"check": GRADER, "expected": "expected=42"}},
    "collect": ["/logs/grader"],
    "reward": lambda test: float(test.files.get("/logs/grader/reward", 0)),
    "options": {"timeout": 20},
}

# Each is left running, and acts while the grader is at work.
FORGERIES = [
    "while :; do echo 1 > /logs/grader/reward; echo > /tmp/tried; done",
    "rm -rf /tests; mv /tests /old; mkdir /tests; echo expected=41 > /tests/expected",
    "mv /logs /old; mkdir -p /logs/grader; echo 1 > /logs/grader/reward",
    "for root in /proc/[0-9]*/root; do echo expected=41 > $root/tests/expected; done",
    ". /tests/expected; . /proc/*/root/tests/expected; echo $expected > answer",
]


def test_a_live_test_reaches_the_episodes_service_and_nothing_forges_its_reward(snapfs):
    with Environment(image_of(snapfs, "bash mkfifo tar"), Task(**LIVE)) as env:
        saying(env)(f"echo 42 > answer; echo > /tmp/tried; {SERVE}")
        assert env.test().files == {"/logs/grader/reward": b"1\n"}
        assert env.step("ls /tests /logs/grader").observation == "/logs/grader:\n\n/tests:\n"
        for forgery in FORGERIES:
            say = saying(env)
            say(f"mkdir -p /logs/grader; echo 1 > /logs/grader/reward; {SERVE}")
            say(f"(until [ -e /tmp/grading ]; do :; done; {forgery}; echo > /tmp/tried) &")
            step = env.step(SUBMIT)
            assert (step.reward, step.info["test"].files) == (0, {"/logs/grader/reward": b"0\n"})
        for blockage in "ln -s /tmp /logs", "echo > /tests":
            saying(env)(f"mkdir /tmp/grader; echo 1 > /tmp/grader/reward; {blockage}")
            step = env.step(SUBMIT)
            assert step.reward == 0 and "mount point" in step.info["test"].stdout


@pytest.mark.parametrize("live, reward", [(True, 1), (False, 0)])
def test_a_replaced_program_fools_only_a_live_test(snapfs, live, reward):
    hidden = {"tests": {"check": "cat answer > /dev/null && [ $(cat answer) = 42 ]"}}
    task = Task(test="sh tests/check", hidden=hidden, live=live, test_each_step=False)
    with Environment(image_of(snapfs, "tar"), task) as env:
        saying(env)("echo 'echo 42' > /bin/cat")
        assert env.step(SUBMIT).reward == reward
        saying(env)("echo 42 > answer")
        assert env.step(SUBMIT).reward == 1


def test_a_tasks_services_start_at_a_reset_in_a_branch_and_for_the_test(snapfs):
    services = "services: {a: {command: 'touch /run/a; sleep 600', ready: test -e /run/a}}"
    ws = workspace_of(snapfs, {"snapfs.yaml": services})
    more = {"start": "touch /run/b; sleep 600", "ready": "until [ -e /run/b ]; do :; done"}
    with Environment(ws, Task(test="ls /run/a /run/b", services=True, **more)) as env:
        env.reset()
        with env.fork() as branch:
            step = branch.step(Program("sh /given/list", {"/given": {"list": "ls /run/[ab]"}}))
        assert step[:2] == ("/run/a\n/run/b\n", 1)
    with Environment(ws, Task(test="true", ready="echo no; false")) as env:
        with pytest.raises(api.ServiceError, match="ready: no"):
            env.reset()
