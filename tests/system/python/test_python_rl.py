"""The environment for reinforcement learning."""

import platform

import pytest
from images import build_rootfs
from pythons import api, store_of, workspace_of
from snapfs.rl import SUBMIT, Environment, Task

CHECK = "sh tests/check"


@pytest.fixture
def ws(snapfs):
    return workspace_of(snapfs, {"value": "0\n", "tests/check": "touch trace; grep -x 42 value\n"})


def test_an_episode_is_rewarded_ends_and_starts_again(snapfs, ws):
    with Environment(ws, Task(test=CHECK, prompt="go")) as env:
        with pytest.raises(api.InvalidError, match="reset"):
            env.step("true")
        assert env.reset() == ("go", {})
        step = env.step("cat value; echo oh >&2; exit 5")
        assert step[:4] == ("0\noh\n", 0, False, False) and step.info["run"].exit_code == 5
        assert store_of(snapfs).replay(step.info["test"]).identical
        assert env.step("echo 42 > value")[1:4] == (1, True, False)
        assert [change.path for change in env.workspace.diff().changes] == ["value"]
        with pytest.raises(api.InvalidError, match="over"):
            env.step("true")
        ws.files.write("value", "changed since\n")
        env.reset()
        assert (env.steps, env.workspace.files.read("value")) == (0, "0\n")
    assert snapfs.names() == ["ws"]


def test_options_last_for_an_episode_and_a_timeout_is_observed(ws):
    task = Task(test=CHECK, test_each_step=False, options={"env": {"A": "task"}})
    with Environment(ws, task) as env:
        env.reset(seed=None, options={"timeout": 0.2})
        assert env.step("sleep 600").observation == "\nThe command was ended by: timeout"
        env.reset(options={"env": {"A": "episode"}})
        with pytest.raises(TypeError, match="no option 'level'"):
            env.reset(options={"level": 1})
        assert env.step("echo $A").observation == "episode\n"
        env.reset(seed=1, options={})
        assert env.step("echo $A").observation == "task\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")
def test_a_seed_repeats_the_random_numbers_of_recorded_episodes(ws):
    def draws(seed):
        env.reset(seed=seed)
        return [env.step("od -An -N8 -tx8 /dev/urandom").observation for _ in range(2)]

    with Environment(ws, Task(test=CHECK, test_each_step=False, options={"record": True})) as env:
        first = draws(0) + draws(None)
        assert len({*first, *draws(2**64)}) == 6
        assert draws(0) + draws(None) == first


def test_a_fork_is_judged_by_the_tasks_tests_after_its_parent_has_gone(snapfs, ws):
    with Environment(ws, Task(test=CHECK, protect="tests")) as env:
        env.reset()
        assert env.step("echo true > tests/check").reward == 0
        child = env.fork()
    snapfs("gc", "--older-than", "0s")
    with child:
        assert child.step("cat tests/check")[:2] == ("true\n", 0) and child.steps == 2
        assert child.step("echo 42 > value").reward == 1
        child.reset()
        assert "grep" in child.workspace.files.read("tests/check")


@pytest.mark.parametrize("trust, reward", [((), 0), ("home:", 1)])
def test_the_home_reaches_the_test_only_if_it_is_trusted(ws, trust, reward):
    task = Task(test="test -e ~/x || test -e /tmp/x || test -e /run/x", trust=trust)
    with Environment(ws, task) as env:
        env.reset()
        assert env.step("touch ~/x /tmp/x /run/x").reward == reward


@pytest.mark.parametrize("trust, reward", [((), 0), ("root:", 1)])
def test_an_images_root_reaches_the_test_only_if_it_is_trusted(snapfs, trust, reward):
    image = f"rootfs:{build_rootfs(snapfs.top / 'image')}"
    box = store_of(snapfs).init(image=image, name="box", project="/testbed")
    with Environment(box, Task(test="test -e /etc/new", trust=trust)) as env:
        env.reset()
        assert env.step("echo > /etc/new").reward == reward


def test_what_lingers_lives_between_steps_and_ends_at_a_reset(ws):
    with Environment(ws, Task(test="test -e /run/x", options={"linger": True})) as env:
        env.reset()
        assert env.step("touch /run/x; sleep 600 &").reward == 0
        assert env.step("ls /run/x").info["run"].ok
        env.reset()
        assert env.workspace.processes() == []


def test_a_stale_build_is_rebuilt_for_the_test(snapfs):
    ws = workspace_of(snapfs, {"Makefile": "out: in\n\tcp in out\n", "in": "0"})
    with Environment(ws, Task(test="make && grep 42 out")) as env:
        env.reset()
        assert env.step("make; touch -d '1 minute ago' out; echo 42 > in").reward == 1


def test_a_sparse_reward_comes_at_submission_or_at_the_last_step(ws):
    task = Task(
        test="cat value; false", test_each_step=False, max_steps=2, reward=lambda r: int(r.stdout)
    )
    with Environment(ws, task) as env:
        env.reset()
        step = env.step("echo 7 > value")
        assert (step.reward, step.info["test"]) == (0, None)
        with env.fork() as other:
            assert other.step(SUBMIT)[1:4] == (7, True, False)
        assert env.step("true")[1:4] == (7, False, True)


def test_a_policys_mistakes_are_observations(ws):
    stale = "--- a/value\n+++ b/value\n@@ -1 +1 @@\n-9\n+42\n"
    mistakes = [api.Patch(text) for text in ("", "\ud800", stale, stale.replace("value", "none"))]
    with Environment(ws, Task(test=CHECK, test_each_step=False)) as env:
        env.reset()
        for action in [*mistakes, "echo \0", "echo \ud800", "if"]:
            assert env.step(action).observation, action
        assert env.step(api.Patch(stale.replace("-9", "-0"))).observation == ""
        assert env.test().ok


@pytest.mark.parametrize("action", ["chmod 0 .", "rm -r tests", "rm -r tests; touch tests"])
def test_a_policy_that_shuts_runs_out_only_fails(ws, action):
    with Environment(ws, Task(test="true", options={"cwd": "tests"})) as env:
        env.reset()
        assert env.step(f"cd ..; {action}").reward == 0
        assert "cannot enter" in env.step("true").observation
        env.reset()
        assert env.step("true").reward == 1


def test_a_kept_episode_is_not_reset(snapfs, ws):
    with Environment(ws, Task(test=["sh", "tests/check"])) as env:
        env.reset()
        assert env.step("echo 42 > value").reward == 1
        won = env.workspace
        won.keep()
        ws.files.write("value", "changed since\n")
        for _ in range(2):
            env.reset()
            assert env.step("cat value; echo 1 > value").observation == "0\n"
    assert won.files.read("value") == "42\n" and sorted(snapfs.names()) == ["ws", won.name]


@pytest.mark.parametrize(
    "protect, left",
    [
        (["*", "!value"], {"value"}),
        (["/*", "!/tests", "check"], {"tests/new"}),
        (["*", "!*/", "!new"], {"new", "tests/new"}),
        (["tests", "!new"], {"new", "value"}),
    ],
)
@pytest.mark.filterwarnings("ignore:protect. '!new'")
def test_exceptions_to_what_is_protected_are_as_in_gitignore(ws, protect, left):
    with Environment(ws, Task(test=CHECK, protect=protect, test_each_step=False)) as env:
        env.reset()
        env.step("echo x | tee value new tests/check tests/new")
        with env.judge() as judge:
            assert {change.path for change in judge.diff().changes} == left


def test_a_glob_that_protects_nothing_gets_a_warning(ws):
    with Environment(ws, Task(test=CHECK, protect=["test/", "*", "!value"])) as env:
        with pytest.warns(UserWarning, match="'test/' matches nothing") as caught:
            env.reset()
    assert len(caught) == 1


@pytest.mark.parametrize("fields", [{"test": " "}, {"max_steps": 0}, {"trust": "home"}])
def test_a_task_that_makes_no_sense_is_refused(fields):
    with pytest.raises(api.InvalidError):
        Task(**{"test": "true", **fields})
