"""What is kept and told of runs: show, logs, stats and the daemon's log."""

import json
import re
import subprocess

import pytest

from sandboxes import await_output, detach, python


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init(files={"changed": "old", "deleted": ""})


def test_show_tells_all_of_a_run_also_after_a_restart(snapfs, origin):
    program = """
        import os
        held = b"x" * (60 << 20)
        os.rename("deleted", "added")
        open("changed", "w").write("new")
        print("out")
        raise SystemExit("err")"""
    python(snapfs, program, "--timeout", "90s", status=1)
    snapfs("daemon", "stop")
    shown = snapfs.json("show", "r1")
    expected = dict(workspace="ws", exit=1, stdout="out\n", stderr="err\n", cwd=str(origin))
    assert {key: shown[key] for key in expected} == expected
    assert shown["limits"]["timeout_ms"] == 90000 and shown["command"][0] == "python3"
    assert 60 << 20 < shown["peak_memory"] < 200 << 20 and shown["wall_ms"] > 0
    changes = [(change["kind"], change["path"]) for change in shown["changes"]]
    assert changes == [("added", "added"), ("modified", "changed"), ("deleted", "deleted")]
    text = snapfs.text("show", "1")
    for part in "exit 1", "time 90 s", "at the peak", "modified   changed":
        assert part in text


def test_logs_keep_the_order_of_the_two_streams(snapfs):
    turn = "until test -e %s; do sleep 0.01; done"
    script = f"echo out1; {turn % 'a'}; echo err1 >&2; {turn % 'b'}; echo out2"
    detach(snapfs, script, until="out1")
    snapfs("put", "ws", "a")
    await_output(snapfs, "r1", "err1")
    snapfs("put", "ws", "b")
    snapfs("wait", "r1")
    assert snapfs("logs", "r1", stderr=subprocess.STDOUT).stdout == b"out1\nerr1\nout2\n"


def test_errors_sent_to_the_output_keep_their_exact_order(snapfs):
    script = "for n in $(seq 50); do echo out$n; echo err$n >&2; done"
    streamed = snapfs.text("run", "ws", "--", "sh", "-c", script, stderr=subprocess.STDOUT)
    assert streamed == "".join(f"out{n}\nerr{n}\n" for n in range(1, 51))


def test_a_runs_names_and_output_cannot_act_on_a_terminal(snapfs):
    title = "\x1b]0;title\x07"
    script = f"touch '{title}'; printf '{title}\\tx\\0\\302\\233é\\n'"
    snapfs.run("ws", script)
    detach(snapfs, f"sleep 600 # {title}")
    for arguments in ["show", "r1"], ["logs", "r1"], ["ps"], ["log"]:
        shown = snapfs.on_terminal(*arguments)
        assert "\\x1b]0;title\\x07" in shown and not re.search("[\0\x07\x1b\x9b]", shown), arguments
    assert snapfs.on_terminal("logs", "r1").endswith("\tx\\x00\\xc2\\x9bé\r\n")
    assert snapfs.text("logs", "r1") == f"{title}\tx\0\x9bé\n"


def test_stats_count_requests_and_runs_also_for_prometheus(snapfs):
    snapfs.run("ws", "true")
    snapfs.run("ws", "kill $$", status=143)
    snapfs("fork", "missing", "a", status=2)
    detach(snapfs, "sleep 600")
    stats = snapfs.json("stats")
    assert (stats["workspaces"], stats["mounts"], stats["live_runs"]) == (1, 1, 1)
    assert {name: runs["count"] for name, runs in stats["runs"].items()} == {"exit": 1, "signal": 1}
    run = stats["requests"]["run"]
    assert run["count"] == 3 and 0 < run["max_ms"] < run["total_ms"]
    lines = snapfs.text("stats", "--prometheus").splitlines()
    sample = r'# TYPE \w+ (gauge|counter|histogram)|\w+(\{\w+="[^"]+"(,le="[^"]+")?\})? [\d.]+'
    assert [line for line in lines if not re.fullmatch(sample, line)] == []
    assert 'snapfs_request_seconds_bucket{verb="run",le="+Inf"} 3' in lines
    assert 'snapfs_request_errors_total{verb="fork"} 1' in lines and "snapfs_live_runs 1" in lines


def test_the_daemons_log_is_json_lines_and_is_rotated(snapfs):
    log = snapfs.store / "daemon.log"
    snapfs.run("ws", "true")
    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert [event["event"] for event in events] == ["started", "run"]
    assert (events[1]["run"], events[1]["workspace"], events[1]["reason"]) == ("r1", "ws", "exit")
    with open(log, "a") as file:
        file.write("{}\n" * (2 << 20))
    snapfs.run("ws", "true")
    assert json.loads(log.read_text())["run"] == "r2"
    assert (snapfs.store / "daemon.log.1").stat().st_size > 4 << 20


def test_a_runs_output_goes_when_the_run_expires(snapfs):
    snapfs.run("ws", "echo out; echo err >&2")
    live = detach(snapfs, "echo up; sleep 600", until="up")
    snapfs("gc", "--older-than", "0")
    assert [path.name for path in (snapfs.store / "logs").iterdir()] == [f"{live}.out"]
    assert "expired" in snapfs.error("logs", "r1")["message"]


def test_a_terminal_gets_whole_characters_wherever_a_log_is_cut_into_frames(snapfs):
    snapfs("run", "ws", "--", "cat", input="€€\r\n€\r\n" * 50_000 + "\udce2")
    shown = snapfs.on_terminal("logs", "r1")
    assert (shown.count("€"), re.findall(r"\\x..", shown)) == (150_000, ["\\xe2"])
