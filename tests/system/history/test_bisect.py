"""bisect, over the steps of a workspace and the checkpoints of a directory."""

import signal

import pytest

from examples import example
from harness import wait_until, write_files
from mcp_client import serving
from projects import kinds, project
from pythons import store_of

TEST = "exit $(cut -d' ' -f1 status)"


def history(snapfs, statuses):
    """Gives a snapshot for each status that TEST is to exit with."""
    snapfs.init(files={"status": f"{statuses[0]} 0\n"})
    snapshots = [snapfs.snapshot()]
    for number, status in enumerate(statuses[1:], 1):
        snapfs("put", "ws", "status", input=f"{status} {number}\n")
        snapshots.append(snapfs.snapshot())
    return snapshots


def bisect(snapfs, *arguments, test=TEST, subject="ws", **options):
    return snapfs.json("bisect", subject, "--test", test, *arguments, **options)


def bounds(result):
    return [result["last_good"], result["first_bad"]]


def test_the_culprit_is_found_in_few_tests_that_leave_no_trace(snapfs):
    snapshots = history(snapfs, [0] * 11 + [1] * 5)
    steps = snapfs.json("log", "ws")
    for jobs, most in [(1, 6), (3, 8)]:
        result = bisect(snapfs, f"-j{jobs}", test=f"test ! -e litter && touch litter && {TEST}")
        assert bounds(result) == snapshots[10:12] and result["tests"] <= most
    assert kinds(result) == {"status": "modified"} and "-0 10\n+1 11\n" in result["patch"]
    assert snapfs.names() == ["ws"] and snapfs.json("log", "ws") == steps


@pytest.mark.parametrize("statuses, verdict, good, bad", [
    ([0], "passes", 0, None),
    ([0, 1, 0], "passes", 2, None),
    ([1, 1, 1], "never_passed", None, None),
    ([125, 125], "untestable", None, None),
    ([127, 127, 0, 1, 1, 1], "found", 2, 3),
    ([0, 125, 0, 1, 125], "found", 2, 3),
    ([0, 125, 125, 1, 1], "found", 0, 3),
])
def test_each_kind_of_history_has_its_verdict(snapfs, statuses, verdict, good, bad):
    snapshots = history(snapfs, statuses)
    result = bisect(snapfs, "-j2", status=int(bad is None))
    assert result["verdict"] == verdict
    assert bounds(result) == [None if at is None else snapshots[at] for at in (good, bad)]
    assert result["skipped"] == (snapshots[good + 1:bad] if bad else [])


def test_good_bounds_the_search_even_in_an_ancestor(snapfs):
    snapshots = history(snapfs, [0, 1, 0, 0, 1])
    snapfs("fork", "ws", "fix")
    snapfs("put", "ws", "status", input="0 later")
    snapfs("put", "fix", "unsaved", input="")
    result = bisect(snapfs, "--good", snapshots[2], subject="fix")
    assert bounds(result) == snapshots[3:] and result["snapshots"] == 4
    assert bisect(snapfs, "--good=fix@base", subject="fix", status=1)["verdict"] == "good_fails"
    snapfs.init("other")
    assert "no history" in snapfs.error("bisect", "ws", "--test=true", "--good=other")["message"]


def test_an_upgrade_of_an_ignored_dependency_is_shown(snapfs):
    project(snapfs, {".gitignore": "deps\n", "deps/lib": "version 1\n"})
    upgrade = snapfs.run("ws", "echo version 2 > deps/lib")
    snapfs.run("ws", "touch later")
    shown = snapfs.text("bisect", "ws", "--test", "grep 1 deps/lib")
    assert "-version 1\n+version 2\n" in shown and "later" not in shown
    assert f"first bad: {upgrade['after']}" in shown and shown.endswith("run r1\n")


def test_a_long_patch_keeps_the_sources_and_a_change_to_the_home_is_found(snapfs):
    project(snapfs, {".gitignore": "deps\n", "lock": "1\n"})
    snapfs.run("ws", "echo 2 > lock; seq 100000 > deps")
    snapfs.run("ws", "echo x > ~/.toolrc")
    result = bisect(snapfs, test="test ! -e deps")
    assert kinds(result) == {"deps": "added", "lock": "modified"}
    assert result["patch"].endswith("-1\n+2\n") and not result["patch_is_whole"]
    assert kinds(bisect(snapfs, test="test ! -e ~/.toolrc")) == {"home:.toolrc": "added"}


def test_tests_get_the_defaults_and_options_and_a_hang_is_a_failure(snapfs):
    snapshots = history(snapfs, [0, 600])
    snapfs("fork", "ws@base", "fix")
    snapfs("put", "fix", "status", input="600")
    snapfs("config", "fix", "--env=A=1")
    test = "test $A$B = 12 && sleep $(cut -d' ' -f1 status)"
    result = bisect(snapfs, "--env=B=2", "--timeout=1s", test=test, subject="fix")
    assert result["last_good"] == snapshots[0]
    assert result["tested"][-1]["reason"] == "ended by timeout"
    for wrong in ("--timeout=soon", "--detach", "-j0", "--test="):
        assert snapfs.error("bisect", "ws", "--test=true", wrong)["code"] == "invalid"


def test_repeated_tests_keep_no_fork(snapfs):
    snapshots = history(snapfs, [0, 1])
    assert bounds(bisect(snapfs, "--until-fail=2")) == snapshots and snapfs.names() == ["ws"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_tests_run_side_by_side_and_an_interruption_leaves_no_fork(snapfs, ending):
    history(snapfs, [0, 0, 1])
    with snapfs.start("bisect", "ws", "--test=sleep 1000", "-j3") as process:
        wait_until(lambda: len(snapfs.json("ps")["runs"]) == 3, "all run")
        process.send_signal(ending)
        process.communicate()
    if ending == signal.SIGINT:
        assert process.returncode == 130 and snapfs.names() == ["ws"]
    wait_until(lambda: snapfs.names() == ["ws"], "the forks are gone")


def test_python_gives_the_bounds_and_the_change(snapfs):
    snapshots = history(snapfs, [1, 0, 1])
    found = store_of(snapfs).workspace("ws").bisect(TEST, good=snapshots[1], timeout=60)
    assert [found.last_good, found.first_bad] == snapshots[1:] and found.tests == 2
    assert found.paths == ["status"] and found.patch.endswith("+1 2\n")


def test_a_model_bisects_within_the_servers_bounds(snapfs):
    snapshots = history(snapfs, [0, 0])
    broken = snapfs.run("ws", "echo 1 > status; seq 5000 > long")["after"]
    snapfs.init("other")
    with serving(snapfs, "ws", "--timeout=1m", "--max-output=4K") as mcp:
        result = mcp("bisect", workspace="ws", test=f"seq 9999; {TEST}")
        assert bounds(result) == [snapshots[1], broken] and len(str(result)) < 4096
        assert result["test"]["stdout"].endswith("9999\n") and not result["patch_is_whole"]
        for beyond in ({"workspace": "other"}, {"good": "other"}, {"timeout_seconds": 61}):
            error = mcp.error("bisect", **{"workspace": "ws", "test": "true", **beyond})
            assert error["code"] == "permission"


def test_the_manuals_example_finds_an_edit_that_was_only_just_saved(snapfs):
    origin = project(snapfs, {".gitignore": "deps\n", "deps/lib.sh": "exit 0\n"})
    shown = snapfs.sh(example("docs/bisect.md", "--good .@good"), origin)
    assert "-exit 0\n+exit 1\n" in shown and "first bad" in shown


def test_a_dot_searches_the_directory_from_the_callers_subdirectory(snapfs):
    origin = snapfs.init(files={"top": ""})
    snapfs("config", "ws", "--env=A=1")
    snapfs("put", "ws", "sub/status", input="a conflict for any other verb")
    checkpoints = []
    for number, status in enumerate([0, 0, 1, 1]):
        write_files(origin, {"sub/status": f"{status} {number}"})
        checkpoints.append(snapfs.snapshot("ws.origin"))
    test = f"test $A = 1 && {TEST}"
    results = [
        bisect(snapfs, test=test, subject=".", cwd=origin / "sub"),
        bisect(snapfs, "--cwd=sub", test=test, subject="ws.origin"),
        store_of(snapfs).workspace("ws").bisect(test, origin=True, cwd="sub").raw,
    ]
    assert [bounds(result) for result in results] == [checkpoints[1:3]] * 3
    assert results[0]["tested"][0]["state"] == "skipped" and snapfs.names() == ["ws"]


def test_a_dot_in_a_mount_is_that_workspace(snapfs):
    snapshots = history(snapfs, [0, 0, 1])
    result = bisect(snapfs, "--good=.@base", subject=".", cwd=snapfs.mount())
    assert bounds(result) == snapshots[1:]


def test_a_model_bisects_the_directory_within_the_workspaces_timeout(snapfs):
    origin = snapfs.init(files={"status": "0"})
    snapfs("config", "ws", "--timeout=1m")
    write_files(origin, {"status": "1"})
    with serving(snapfs, "ws") as mcp:
        assert kinds(mcp("bisect", workspace="ws.origin", test=TEST)) == {"status": "modified"}
        error = mcp.error("bisect", workspace="ws.origin", test=TEST, timeout_seconds=61)
        assert error["code"] == "permission"
