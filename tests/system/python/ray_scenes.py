"""Plays each scene on a Ray cluster of two nodes, and writes what went wrong to scenes.json.

test_python_ray.py starts it, in the Python that has Ray, and in namespaces of its own.
"""

import json
import os
import threading
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path

import ray
from examples import example
from harness import wait_until
from pythons import api
from ray.cluster_utils import Cluster
from snapfs import tasks
from snapfs.ray import Fleet
from snapfs.rl import SUBMIT, Task

TOP = Path.cwd()
REMOTE = TOP / "remote"
TASK = Task(test="grep -x 42 value", test_each_step=False, max_steps=2)
PATIENCE = 120

# A dead node refuses its checks at once. A busy one has long to answer them.
HEALTH = {
    "health_check_period_ms": 500,
    "health_check_timeout_ms": PATIENCE * 1000,
    "health_check_failure_threshold": 4,
}


def node_store(name):
    return api.Store(TOP / f"node-{name}")


def add_node(cluster, name, **settings):
    """Its workers inherit the environment of this moment."""
    own = os.environ["SNAPFS_HOME"]
    os.environ.update(SNAPFS_HOME=str(node_store(name).path), NODE=name)
    node = cluster.add_node(wait=False, include_dashboard=False, **settings)
    os.environ["SNAPFS_HOME"] = own
    return node


def pulls(name):
    return node_store(name).request("stats")["requests"].get("pull", {"count": 0})["count"]


def await_file(path):
    """For policies, whose workers cannot import the harness."""
    deadline = time.monotonic() + PATIENCE
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} did not appear"
        time.sleep(0.02)


def each_node_pulls_once_and_pushes_its_work(ws, cluster):
    def policy(task, episode):
        (TOP / f"seen-{os.environ['NODE']}").touch()
        for name in "ab":
            await_file(TOP / f"seen-{name}")
        return SUBMIT if episode.steps else f"echo {40 + episode.index} > value"

    with Fleet(ws, "remote") as fleet:
        episodes = sorted(fleet.rollouts(TASK, policy, 5), key=lambda each: each.index)
    assert [(each.error, each.score) for each in episodes] == [(None, n == 2) for n in range(5)]
    assert len({each.node for each in episodes}) == 2
    assert [pulls(name) for name in "ab"] == [1, 1]
    assert [node_store(name).workspaces() for name in "ab"] == [[], []]
    for each in episodes:
        with api.Store().pull(REMOTE, each.pushed, "back")[0] as back:
            assert back.files.read("value") == f"{40 + each.index}\n"


def explore_ranks_across_nodes(ws, cluster):
    ws.push(REMOTE, "named")
    candidates = ["echo 3 > value", "echo 7 > value", api.Patch("?"), "echo 7 > value", "rm value"]
    with Fleet("named", REMOTE, push="passed") as fleet:
        search = fleet.explore(candidates, test="cat value", score="cat value")
        assert [each.score for each in search.candidates] == [3, 7, None, 7, None]
        assert [bool(each.pushed) for each in search.candidates] == [True, True, False, True, False]
        assert search.winner.index == 1
        assert fleet.explore(["true", "sleep 600"], test="true", first=True).winner.index == 0
        for name in "ab":
            wait_until(lambda: not node_store(name).request("ps")["runs"], "the other has ended")
    assert [node_store(name).workspaces() for name in "ab"] == [[], []]


def a_cancellation_that_is_lost_is_repeated(ws, cluster):
    def policy(task, episode):
        if episode.index == 0:
            await_file(TOP / "deaf")
            return SUBMIT
        with suppress(KeyboardInterrupt):
            (TOP / "deaf").touch()
            await_file(TOP / "never")
        try:
            await_file(TOP / "never")
        finally:
            (TOP / "heard").touch()

    with Fleet(ws, REMOTE, push=()) as fleet:
        with closing(fleet.rollouts(TASK, policy, 2)) as episodes:
            assert next(episodes).index == 0
        wait_until((TOP / "heard").exists, "the second episode has ended")


def the_manuals_example_works(ws, cluster):
    names = {"REMOTE": str(REMOTE)}
    exec(example("docs/python.md", "store = snapfs.Store()"), names)
    names["fixes"] = [api.Patch(path.read_text()) for path in sorted(TOP.glob("fixes/*"))]
    exec("from snapfs.rl import Task\n" + example("docs/scale.md", "Fleet(app, REMOTE)"), names)
    assert [each.index for each in names["episodes"] if each.passed] == [1]
    assert names["app"].run(names["TEST"]).ok


def an_error_costs_only_its_own_episode(ws, cluster):
    with Fleet(ws, REMOTE, push=()) as fleet:
        episodes = fleet.rollouts(TASK, lambda task, episode: f"echo {42 // episode.index}", 2)
        errors = {each.index: type(each.error) for each in episodes}
        assert errors == {0: ZeroDivisionError, 1: type(None)}
    with Fleet("absent", REMOTE) as fleet:
        try:
            fleet.explore("true", test="true")
        except api.NotFoundError as problem:
            assert "absent" in str(problem)
        else:
            raise AssertionError("a base that is not there was explored")


def an_episode_whose_daemon_dies_is_played_again(ws, cluster):
    def kill_once_it_runs(store):
        while not store.request("ps")["runs"]:
            time.sleep(0.02)
        os.kill(store.request("status")["pid"], 9)

    def policy(task, episode):
        if (TOP / "killed").exists():
            return "echo 42 > value"
        (TOP / "killed").touch()
        threading.Thread(target=kill_once_it_runs, args=[api.Store()], daemon=True).start()
        return "sleep 600"

    with Fleet(ws, REMOTE, push=()) as fleet:
        (episode,) = fleet.rollouts(TASK, policy, 1)
    assert episode.passed and "sleep 600" not in episode.actions, episode
    assert [node_store(name).workspaces() for name in "ab"] == [[], []]


def a_lost_node_costs_only_the_episode_that_it_was_playing(ws, cluster):
    starts, stuck = TOP / "starts", TOP / "stuck"

    def policy(task, episode):
        if episode.steps:
            return SUBMIT
        with open(starts, "a") as file:
            print(os.environ["NODE"], episode.index, file=file)
        if os.environ["NODE"] == "a":
            await_file(stuck)
        elif starts.read_text().count("b") == 2:
            stuck.touch()
            await_file(TOP / "never")
        return "echo 42 > value"

    with Fleet(ws, REMOTE) as fleet:
        ending = fleet.rollouts(TASK, policy, 5)
        episodes = [next(ending)]
        wait_until(stuck.exists, "node b plays its second episode", PATIENCE)
        daemon = node_store("b").request("status")["pid"]
        (lost,) = cluster.worker_nodes
        cluster.remove_node(lost, allow_graceful=False)
        os.kill(daemon, 9)
        episodes += ending
    assert sorted((each.index, each.passed) for each in episodes) == [(n, True) for n in range(5)]
    played = [line.split() for line in starts.read_text().splitlines()]
    finished, interrupted = [int(index) for node, index in played if node == "b"]
    assert sorted(int(index) for _, index in played) == sorted([*range(5), interrupted])
    (saved,) = [each for each in episodes if each.node == lost.node_id]
    assert saved.index == finished
    assert api.Store().pull(REMOTE, saved.pushed, "saved")[0].files.read("value") == "42\n"


def a_task_folder_is_played_on_the_nodes(ws, cluster):
    with tasks.build("count-errors") as built:
        for policy, score in (built.oracle(), 1), (built.agent("echo 3 > count"), 0):
            trials = list(built.run(policy, 2, ray=REMOTE))
            assert [(each.error, each.score) for each in trials] == [(None, score)] * 2
    _, pulled = api.Store().pull(REMOTE, trials[0].pushed, "graded")
    assert api.Store().replay(pulled.run).run.ok


SCENES = [
    each_node_pulls_once_and_pushes_its_work,
    explore_ranks_across_nodes,
    a_cancellation_that_is_lost_is_repeated,
    the_manuals_example_works,
    a_task_folder_is_played_on_the_nodes,
    an_error_costs_only_its_own_episode,
    an_episode_whose_daemon_dies_is_played_again,
    a_lost_node_costs_only_the_episode_that_it_was_playing,
]


def main():
    cluster = Cluster()
    add_node(cluster, "a", _system_config=HEALTH)
    add_node(cluster, "b")
    cluster.wait_for_nodes(PATIENCE)
    ray.init(address=cluster.address)
    ws, problems = api.Store().init("ws"), {}
    for scene in SCENES:
        try:
            problems[scene.__name__] = scene(ws, cluster)
        except Exception:
            problems[scene.__name__] = traceback.format_exc()
    Path("scenes.json").write_text(json.dumps(problems))
    os._exit(0)  # as process 1, which takes the cluster and the daemons with it


if __name__ == "__main__":
    main()
