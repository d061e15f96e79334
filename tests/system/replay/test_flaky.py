"""The programs of tests/flaky are caught failing, and then fail the same way every time."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from examples import SOURCE
from harness import TIMEOUT
from programs import need

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")

SOURCES = SOURCE / "tests/flaky"
BUILDS = {
    "./chance-c": "cc -O1 -static -pthread -o chance-c chance.c",
    "./chance-go": "go build -o chance-go chance.go",
}
PROGRAMS = [
    "python3 chance.py shuffle",
    "python3 chance.py identifiers",
    "python3 chance.py set_order",
    "python3 chance.py clock",
    "python3 chance.py temporary_files",
    "python3 -m pytest suite.py",
    "node chance.js random",
    "node chance.js crypto",
    "node chance.js date",
    "node chance.js timers",
    "./chance-go map",
    "./chance-go rand",
    "./chance-go channel",
    "./chance-c sources",
    "./chance-c threads",
    "bash pipeline.sh",
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Path(shutil.copytree(SOURCES, tmp_path_factory.mktemp("flaky") / "project"))


def prepare(snapfs, project, command):
    """Imports the programs as ws, with the one that `command` starts built."""
    words = command.split()
    build = BUILDS.get(words[0], words[0]).split()
    need(build[0])
    if words[0] in BUILDS and not (project / words[0]).exists():
        env = {**snapfs.env, "GOCACHE": str(project.parent / "cache")}
        subprocess.run(build, cwd=project, env=env, check=True, timeout=TIMEOUT)
    shutil.copytree(project, snapfs.top / "ws")
    snapfs.init()
    return words


@pytest.mark.parametrize("command", PROGRAMS)
def test_a_flaky_failure_is_caught_and_repeats(snapfs, project, command, long):
    words = prepare(snapfs, project, command)
    caught = snapfs.json("run", "ws", "--until-fail", "300", "--", *words, status=1)
    assert caught["failed"] and caught["stdout"] and not caught["stderr"]
    replays = [snapfs.json("replay", caught["run"], status=None) for _ in range(100 if long else 2)]
    for replay in replays:
        assert replay["divergence"] is None and replay["identical"]
        assert (replay["exit"], replay["stdout"]) == (1, caught["stdout"])
    if long:
        plain = (snapfs("run", "ws", "--", *words, status=None) for _ in range(60))
        assert any(run.returncode == 0 for run in plain)


def test_a_parallel_race_is_reported_whenever_it_went_another_way(snapfs, project, long):
    words = prepare(snapfs, project, "./chance-c race")
    recorded = snapfs.json("run", "ws", "--parallel", "--", *words)
    verdicts = []
    for _ in range(100 if long else 5):
        replay = snapfs.json("replay", recorded["run"], status=None)
        assert replay["identical"] == (replay["stdout"] == recorded["stdout"])
        verdicts.append(replay["identical"])
    assert not all(verdicts)


def test_a_thread_that_spins_on_the_clock_repeats_and_so_does_its_later_rdtsc(snapfs, project):
    words = prepare(snapfs, project, "./chance-c spin")
    recorded = snapfs.json("run", "ws", "--parallel", "--", *words)
    assert snapfs.json("replay", recorded["run"])["stdout"] == recorded["stdout"]


def test_a_caught_failure_outlasts_every_collection_until_its_fork_is_removed(snapfs):
    snapfs.init()
    caught = snapfs.run("ws", "date +%N | tee made; false", "--until-fail", "1", status=1)
    snapfs.run(caught["workspace"], "rm made")
    snapfs("gc", "--older-than", "0")
    assert snapfs.json("replay", caught["run"])["identical"]
    assert snapfs.text("logs", caught["run"]) == caught["stdout"]
    snapfs("rm", caught["workspace"])
    snapfs("gc")
    assert snapfs.error("show", caught["run"])["code"] == "not_found"


def test_a_terminal_is_shown_how_many_attempts_have_passed(snapfs):
    snapfs.init()
    assert "\r\x1b[K2 of 3 attempts have passed\r\x1b[K" in snapfs.on_terminal(
        "run", "ws", "--until-fail", "3", "--", "true"
    )


def test_the_count_of_attempts_is_erased_before_the_output_of_the_failure(snapfs):
    snapfs.init()
    shown = snapfs.on_terminal("run", "ws", "--until-fail=1", "sh", "-c", "! echo no", status=1)
    assert "have passed\r\x1b[Kno" in shown


def test_a_pulled_failure_outlasts_every_collection(snapfs, other):
    snapfs.init()
    caught = snapfs.run("ws", "date +%N | tee made; false", "--until-fail", "1", status=1)
    snapfs("push", caught["run"], snapfs.top / "failure.snapfs", "--name", "ci")
    run = other.json("pull", snapfs.top / "failure.snapfs")["run"]
    other("gc", "--older-than", "0")
    assert other.json("replay", run)["identical"]


def test_files_that_only_supply_what_a_push_left_out_are_not_called_a_fix(snapfs, other):
    snapfs.init(files={".env": "API_TOKEN=0123456789abcdef\n", "rare": ""})
    script = "test -s .env || exit 2; test ! -e rare"
    caught = snapfs.run("ws", script, "--record", status=1)
    for name, how in ("ci", []), ("whole", ["--with-secrets"]):
        snapfs("push", caught["run"], snapfs.top / f"{name}.snapfs", "--name", name, *how)
    partial = other.json("pull", snapfs.top / "ci.snapfs")["run"]
    whole = other.json("pull", snapfs.top / "whole.snapfs")["run"]
    other.run("whole", "rm rare")
    result = other.json("replay", partial, "--on", "whole", status=1)
    assert (result["verdict"], result["baseline_failures"]) == ("unsure", 7) and result["doubt"]
    assert other.json("replay", whole, "--on", "whole", status=1)["verdict"] == "fixed"


def test_a_fix_for_a_pulled_failure_is_checked_in_a_checkout_that_is_new_to_snapfs(snapfs, other):
    need("git")
    snapfs.init(files={"tests/check": "false"})
    top = snapfs.run("ws", "pwd")["stdout"].strip()
    script = f'echo {top}2 /a{top} -I{top}; test -e "$CHECK" || exit 3; sh {top}/tests/check'
    options = "--record", "--cwd", f"{top}/tests", "--env", f"CHECK={top}/tests/check"
    caught = snapfs.run("ws", script, *options, status=1)
    snapfs("push", caught["run"], snapfs.top / "failure.snapfs", "--name", "ci")
    run = other.json("pull", snapfs.top / "failure.snapfs")["run"]
    snapfs.sh("git init -q checkout; mkdir checkout/tests; echo true > checkout/tests/check")
    result = other.json("replay", run, "--on", ".", cwd=snapfs.top / "checkout", status=1)
    assert result["verdict"] == "fixed"
    assert result["stdout"] == f"{top}2 /a{top} -I{snapfs.top}/checkout\n"
