"""explore: many candidates, one winner."""

import platform
import signal

import pytest

from harness import wait_until, write_files
from projects import kinds, project, put

TEST = "sh tests/check"
FILES = {
    ".gitignore": "*.log\n",
    "value": "0\n",
    "tests/check": 'echo starting; echo "got $(cat value)"; test "$(cat value)" -ge 42',
}


@pytest.fixture(autouse=True)
def origin(snapfs):
    return project(snapfs, FILES)


def tries(*scripts):
    return [word for script in scripts for word in ("--try", script)]


def explore(snapfs, *arguments, test=TEST, status=0):
    return snapfs.json("explore", "ws", "--test", test, *arguments, status=status)


def column(result, key):
    return [candidate[key] for candidate in result["candidates"]]


def setting(value, old=0):
    return f"--- a/value\n+++ b/value\n@@ -1 +1 @@\n-{old}\n+{value}\n"


def test_the_earliest_candidate_that_passes_wins_and_only_its_fork_stays(snapfs):
    write_files(snapfs.top, {"stale": setting(50, old=7), "good": setting(50)})
    result = explore(
        snapfs, *tries("echo 1 > value; touch a.log"), "--patch=stale",
        *tries("echo no way >&2; exit 4"), "--patch=good", *tries("echo 42 > value"),
    )
    assert column(result, "state") == ["failed"] * 3 + ["passed"] * 2
    assert column(result, "changed") == [1, None, None, 1, 1]
    wrong, stale, broken, _, _ = column(result, "reason")
    assert (wrong, broken) == ("got 1", "no way") and "does not match value" in stale
    assert result["winner"] == "try1-4" and snapfs.names() == ["try1-4", "ws"]
    assert snapfs.text("cat", column(result, "run")[3] + "@after", "value") == "50\n"
    assert snapfs.text("diff", "ws") == ""
    again = explore(snapfs, *tries(*["true"] * 4), "--keep", status=1)
    assert again["winner"] is None and len(snapfs.names()) == 6


def test_the_highest_score_wins_and_then_the_earliest(snapfs):
    printed = ["none", "3 runs: -2.5", "9s, 1e1 points", "10.0", "1,234", "\x1b[1m7\x1b[0m"]
    candidates = tries("echo 99 > s", *(f"echo 42 > value; echo '{text}' > s" for text in printed))
    result = explore(snapfs, *candidates, "--score", "cat s")
    assert column(result, "score") == [None, None, -2.5, 10, 10, None, 7]
    assert result["winner"] == "try1-4" and "comma" in column(result, "reason")[5]


def test_first_cancels_those_that_run_and_those_that_wait(snapfs):
    candidates = tries("sleep 1000", "echo 42 > value", "sleep 1000")
    result = explore(snapfs, *candidates, "--first", "-j2")
    assert column(result, "state") == ["cancelled", "passed", "cancelled"]
    assert snapfs.names() == ["try1-2", "ws"]


@pytest.mark.parametrize("jobs", [1, 3])
def test_only_so_many_run_at_a_time_and_an_interruption_cleans_up(snapfs, jobs):
    arguments = ["--json", "explore", "ws", "--test=true", f"-j{jobs}", *tries(*["sleep 1000"] * 4)]
    with snapfs.start(*arguments) as process:
        wait_until(lambda: snapfs("cat", f"r{jobs}@before", "value", status=None).stdout, "all run")
        process.send_signal(signal.SIGINT)
        assert b'"interrupted":true' in process.communicate()[0] and process.returncode == 130
    assert snapfs.names() == ["ws"]
    assert snapfs.run("ws", "true")["run"] == f"r{jobs + 1}"


def test_a_candidate_cannot_win_by_editing_what_is_protected(snapfs):
    cheats = tries(
        "echo true > tests/check",
        "mv tests other; ln -s other tests; echo true > other/check",
        "ln -f value tests/check; echo true > value",
        "touch deep.hook.log",
        "echo 42 > value; rm tests/check; touch tests/new",
    )
    test = f"test -e deep.hook.log || {TEST}"
    assert column(explore(snapfs, *cheats, test=test), "passed") == [True] * 4 + [False]
    result = explore(snapfs, *cheats, "--protect=tests/*", "--protect=*.hook.*", test=test)
    assert column(result, "passed") == [False] * 4 + [True]
    assert kinds(snapfs.json("diff", result["winner"])) == {"value": "modified"}


def test_a_protected_path_may_be_absolute(snapfs, origin):
    cheat = tries("echo true > tests/check")
    result = explore(snapfs, *cheat, f"--protect={origin}/tests", status=1)
    assert column(result, "protected") == [1]


def test_a_glob_that_protects_nothing_gets_a_warning(snapfs, origin):
    good = [f"--protect={glob}" for glob in ("check", "tests/", "tests/*", f"{origin}/tests")]
    command = ["explore", "ws", "--test", TEST, *tries("echo 42 > value"), *good]
    assert snapfs(*command).stderr == b""
    assert b'--protect "test/" matches nothing' in snapfs(*command, "--protect=test/").stderr
    result = snapfs.json(*command, "--protect=value/", "--protect=HEAD")
    assert result["unmatched_protect"] == ["value/", "HEAD"]


def test_merge_brings_the_winner_in_or_reports_the_conflict(snapfs):
    assert explore(snapfs, *tries("echo 42 > value"), "--merge")["merge"]["changed"] == 1
    assert snapfs.text("cat", "ws", "value") == "42\n"
    late = ["explore", "ws@base", "--test", TEST, *tries("echo 43 > value"), "--merge"]
    assert b"conflict in value" in snapfs(*late, status=1).stderr
    assert "try2-1" in snapfs.names()


def test_run_options_reach_every_run(snapfs):
    put(snapfs, "ws", {"tests/check": 'test "$(cat ../value)" = "$N"'})
    options = ["--env=N=5", "--cwd=tests", "--disk=2GiB"]
    snapfs("config", "ws", "--discard")
    result = explore(snapfs, *tries("echo $N > ../value"), *options, test="sh check")
    assert column(result, "passed") == [True]


def test_a_timeout_fails_its_candidate_and_the_next_is_still_tried(snapfs):
    result = explore(snapfs, *tries("sleep 1000", "sleep 1001"), "-j1", "--timeout=0.1s", status=1)
    assert column(result, "reason") == ["ended by timeout"] * 2


@pytest.mark.parametrize(
    "arguments",
    ["ws --try=true", "ws --test=true", "ws --test=true --patch=missing", "nope --test=: --try=:",
     "ws --test=: --try=: -j0", "ws --test=: --try=: --timeout=soon",
     "ws --test=: --try=: --detach", "ws --test=: --try=: --until-fail=0"],
)
def test_a_bad_command_is_an_error_that_leaves_no_fork(snapfs, arguments):
    assert snapfs.error("explore", *arguments.split())["message"]
    assert snapfs.names() == ["ws"]


def test_a_terminal_shows_a_live_table_with_the_output_escaped(snapfs):
    shown = snapfs.on_terminal(
        "explore", "ws", "--test", TEST, *tries("printf 'a\\033]0;b'; false", "echo 42 > value")
    )
    assert shown.count("STATE") >= 2 and "\x1b[J" in shown and "winner: try1-2" in shown
    assert "a\\x1b]0;b" in shown and "\x1b]" not in shown


def test_an_exploration_does_not_share_its_number_with_an_earlier_winner(snapfs):
    assert explore(snapfs, *tries("false", "echo 42 > value"))["winner"] == "try1-2"
    assert explore(snapfs, *tries("echo 43 > value"))["winner"] == "try2-1"


def test_the_table_names_the_run_that_has_a_losers_output(snapfs):
    table = snapfs.text("explore", "ws", "--test", TEST, *tries("echo 7 > value"), status=1)
    row = dict(zip(*(line.split() for line in table.splitlines()[:2])))
    assert snapfs.text("logs", row["RUN"]) == "starting\ngot 7\n"


def test_a_winner_that_changed_nothing_is_pointed_out(snapfs):
    for script, idle in ("true", True), ("echo 1 > value", False):
        shown = snapfs.on_terminal("explore", "ws", "--test", "true", *tries(script))
        assert ("changed nothing" in shown) == idle


def test_the_daemons_death_is_an_error_and_no_verdict_on_a_candidate(snapfs):
    arguments = ["ws", "-j", "1", "--test", "true", "--try", "sleep 600", "--try", "true"]
    with snapfs.start("explore", *arguments) as client:
        wait_until(lambda: snapfs.json("ps")["runs"], "a candidate runs")
        snapfs.kill_daemon()
        assert b"daemon" in client.communicate(timeout=60)[1] and client.returncode == 2
    assert snapfs.names() == ["ws"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")
def test_until_fail_repeats_the_test_alone_and_leaves_no_fork_of_its_own(snapfs):
    test = "od -An -N8 -tx8 /dev/urandom | tee /tmp/drawn; ! cmp -s /tmp/drawn unlucky"
    first, third = (snapfs.run("ws", test, f"--seed={seed}")["stdout"] for seed in (1, 3))
    candidates = tries(f"printf '{third}' > unlucky", "echo none > unlucky")
    assert first != third
    result = explore(snapfs, *candidates, "--seed=1", "--until-fail=3", test=test)
    assert column(result, "passed") == [False, True] and snapfs.names() == ["try1-2", "ws"]
    assert snapfs.text("cat", column(result, "snapshot")[1], "unlucky") == "none\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")
def test_with_until_fail_the_score_has_what_the_test_built_and_keep_keeps_a_failure(snapfs):
    candidates = tries("echo 1 > value", "echo 9 > value", "rm value")
    options = "--until-fail=2", "--score=cat built", "--keep"
    result = explore(snapfs, *candidates, *options, test="cp value built")
    assert column(result, "score") == [1, 9, None] and result["winner"] == "try1-2"
    snapfs("gc", "--older-than", "0")
    assert snapfs.json("replay", column(result, "run")[2])["identical"]


def test_the_reason_is_the_message_above_a_stack_trace(snapfs):
    reasons = {
        "  Error: mocha\n      at Test.run (a.js:1:2)\n      at x\n\n": "Error: mocha",
        "Error: node\n    at main (a.js:1:2)\n}\n\nNode.js v20.1.0\n": "Error: node",
        "Exception: java\n\tat A.main(A.java:1)\n": "Exception: java",
        "first\nat least one failed\n": "at least one failed",
        "41\n42\n": "42",
    }
    result = explore(snapfs, *tries(*(f"printf '{each}'; false" for each in reasons)), status=1)
    assert column(result, "reason") == list(reasons.values())


@pytest.mark.parametrize("options", [[], ["--merge"], ["--until-fail=2"], ["--linger"]])
def test_what_the_test_and_the_score_wrote_does_not_land(snapfs, origin, options):
    test = f"echo data > coverage.xml; rm .gitignore; {TEST} && echo 99 > value"
    candidates = tries("echo 1 > value", "echo 42 > value; touch new")
    result = explore(snapfs, *candidates, "--score=echo 1 | tee score", *options, test=test)
    snapfs("apply", "ws" if "--merge" in options else result["winner"])
    assert not (origin / "coverage.xml").exists() and not (origin / "score").exists()
    assert (origin / "new").exists() and (origin / ".gitignore").exists()
    assert (origin / "value").read_text() == "42\n"


def test_a_loser_comes_back_with_its_change_alone(snapfs):
    result = explore(snapfs, *tries("echo 1 > value"), test="touch junk; false", status=1)
    (removed,) = result["removed"]
    snapfs("fork", removed["snapshot"], "back")
    assert snapfs.text("diff", "ws", "back", "--name-status").split() == ["M", "value"]


def test_a_name_is_not_used_again_once_all_trace_of_it_is_gone(snapfs):
    assert column(explore(snapfs, *tries("true"), status=1), "workspace") == ["try1-1"]
    snapfs("gc", "--older-than", "0s")
    snapfs.kill_daemon()
    assert column(explore(snapfs, *tries("true"), status=1), "workspace") == ["try2-1"]


def test_exploring_dot_takes_the_latest_save_and_starts_in_the_subdirectory(snapfs, origin):
    patch = "--- a/sub/value\n+++ b/sub/value\n@@ -1 +1 @@\n-saved\n+fixed\n"
    write_files(origin, {"sub/value": "saved\n", "sub/check": "grep -q fixed value\n"})
    write_files(snapfs.top, {"fix.patch": patch})
    options = ["--test", "sh check", "--protect", "sub/check", "--try", "echo true >check"]
    options += ["--patch", "../../fix.patch", "--try", "sed -i s/saved/fixed/ value"]
    result = snapfs.json("explore", ".", *options, "--merge", cwd=origin / "sub")
    assert [each["passed"] for each in result["candidates"]] == [False, True, True]
    assert (result["origin"], result["unmatched_protect"]) == (str(origin), [])
    assert (origin / "sub/value").read_text() == "saved\n"
    snapfs("apply", ".", cwd=origin)
    assert (origin / "sub/value").read_text() == "fixed\n"
    options = ["--test", "test -d sub", "--try", "true"]
    snapfs("explore", ".", "--cwd", ".", *options, cwd=origin / "sub")
    refusal = snapfs.error("explore", "ws.origin", "--merge", *options)
    assert "directory itself" in refusal["message"]


@pytest.mark.parametrize("options, holder", [([], "try1-1"), (["--merge"], ".")])
def test_exploring_dot_says_how_the_fix_reaches_the_directory(snapfs, options, holder):
    snapfs("init", ".")  # which is where on_terminal() runs
    shown = snapfs.on_terminal("explore", ".", "--test", "true", "--try", "touch new", *options)
    assert shown.rstrip().endswith(f"to apply it: snapfs apply {holder}")
