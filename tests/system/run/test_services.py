"""Runs that go on by themselves: detached ones, and what lingers."""

import os
import socket
import uuid

import pytest

from harness import processes_naming, wait_until
from programs import postgresql_programs
from remotes import free_ports
from sandboxes import await_output, detach, is_alive, live_runs, new_sleeper, output


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init(files={"file": "old\n"})


@pytest.mark.threads
def test_a_detached_run_is_listed_followed_and_waited_for(snapfs):
    script = "cat; echo one; until test -e go; do sleep 0.01; done; echo two >&2; exit 3"
    assert snapfs.text("run", "ws", "--detach", "--", "sh", "-c", script) == "r1\n"
    snapfs("fork", "ws", "other")
    assert (live_runs(snapfs), live_runs(snapfs, "other")) == (["r1"], [])
    shown = snapfs.json("show", "r1")
    assert (shown["reason"], shown["exit"], shown["after"]) == ("running", None, None)
    with snapfs.start("logs", "-f", "r1") as follower, snapfs.start("wait", "r1") as waiter:
        assert follower.stdout.readline() == b"one\n"
        snapfs("put", "ws", "go")
        assert follower.communicate(timeout=60) == (b"", b"two\n") and follower.returncode == 0
        assert waiter.wait(60) == 3
    assert snapfs.json("wait", "r1", status=3)["stdout"] == "one\n"
    assert live_runs(snapfs) == []


def test_runs_of_a_workspace_share_processes_loopback_run_and_shm(snapfs, sleeper):
    detach(snapfs, f"echo a > /run/a; echo b > /dev/shm/b; echo up; exec {sleeper}", until="up")
    wait_until(lambda: is_alive(sleeper), "it sleeps")
    assert output(snapfs, f"cat /run/a /dev/shm/b; pkill -xf '{sleeper}'") == "a\nb\n"
    assert snapfs.json("wait", "r1", status=143)["reason"] == "signal"
    assert output(snapfs, "ls /run") == ""


def test_what_a_run_leaves_ends_with_it_though_another_run_goes_on(snapfs, sleeper):
    neighbour = detach(snapfs, "sleep 600")
    snapfs.run("ws", f"(setsid {sleeper} &); until pgrep -xf '{sleeper}'; do :; done")
    assert not is_alive(sleeper) and live_runs(snapfs) == [neighbour]


@pytest.mark.threads
def test_linger_keeps_what_was_left_and_its_output_until_stop(snapfs, sleeper):
    script = f"(until test -e go; do sleep 0.01; done; echo later; exec {sleeper}) & echo now"
    result = snapfs.run("ws", script, "--linger")
    assert (result["reason"], result["stdout"], result["live"]) == ("exit", "now\n", True)
    assert "lingering" in snapfs.text("ps")
    snapfs("put", "ws", "go")
    await_output(snapfs, "r1", "later")
    assert snapfs.error("restore", "ws", "ws@base")["code"] == "busy"
    assert snapfs.json("stop", "ws")["stopped"] == ["r1"]
    assert not is_alive(sleeper) and live_runs(snapfs) == []
    assert snapfs.json("wait", "r1")["reason"] == "exit"


def test_a_run_stops_lingering_when_its_last_process_ends(snapfs):
    assert not snapfs.run("ws", "true", "--linger")["live"]
    snapfs.run("ws", "until test -e go; do sleep 0.01; done &", "--linger")
    snapfs("put", "ws", "go")
    wait_until(lambda: not live_runs(snapfs), "nothing lingers")


def test_kill_lets_a_run_clean_up_and_then_insists(snapfs, sleeper):
    polite = detach(snapfs, "trap 'echo bye > file; exit' TERM; echo up; sleep 600", until="up")
    deaf = detach(snapfs, f"trap '' TERM; echo up; {sleeper}", until="up")
    assert snapfs.json("kill", polite)["reason"] == "killed" and live_runs(snapfs) == [deaf]
    assert snapfs.text("cat", f"{polite}@after", "file") == "bye\n"
    snapfs("kill", deaf)
    snapfs("kill", deaf)
    assert snapfs.json("wait", deaf, status=137)["reason"] == "killed" and not is_alive(sleeper)


@pytest.mark.parametrize("name", ["HUP", "sighup", "1"])
def test_kill_can_send_just_a_signal(snapfs, name):
    script = "trap 'echo reloaded' HUP; echo up; while :; do sleep 0.05 || :; done"
    run = detach(snapfs, script, until="up")
    snapfs("kill", run, "--signal", name)
    await_output(snapfs, run, "reloaded")
    assert live_runs(snapfs) == [run]


def test_restart_repeats_a_run_with_its_options_and_its_secrets(snapfs):
    secret = uuid.uuid4().hex
    script = f"test $TOKEN = {secret}; echo $A $MINE $PWD; sleep 600"
    options = ["-e", "A=a", "-e", "MINE", "--cwd", "/usr", "--secret", "TOKEN"]
    first = detach(snapfs, script, *options, until="/usr", env={"TOKEN": secret, "MINE": "b"})
    second = snapfs.text("restart", first).strip()
    await_output(snapfs, second, "a b /usr")
    assert live_runs(snapfs) == [second]
    snapfs("daemon", "stop")
    assert "TOKEN" in snapfs.error("restart", second)["message"]
    await_output(snapfs, snapfs.json("restart", second, env={"TOKEN": secret})["run"], "a b /usr")


def test_restart_repeats_a_run_with_discard_on_a_new_fork(snapfs):
    first = detach(snapfs, "cat file; sleep 600", "--discard", until="old")
    snapfs("put", "ws", "file", input="new\n")
    second = snapfs.text("restart", first).strip()
    await_output(snapfs, second, "new")
    assert live_runs(snapfs, "ws") == [second]


@pytest.mark.threads
def test_restore_restart_starts_only_the_detached_runs_again(snapfs):
    snapfs("put", "ws", "file", input="new\n")
    service = detach(snapfs, "cat file; sleep 600", until="new")
    with snapfs.running("ws", "echo; sleep 600") as attached:
        [again] = snapfs.json("restore", "ws", "ws@base", "--restart")["restarted"]
        assert attached.wait(60) == 137
    assert again["previous"] == service and live_runs(snapfs) == [again["run"]]
    await_output(snapfs, again["run"], "old")


def test_after_a_bad_migration_restore_restart_has_the_data_back(snapfs):
    snapfs.env["PATH"] += ":" + postgresql_programs()
    (port,) = free_ports(1)
    app = """if True:
        import socket, subprocess
        server = socket.create_server(("127.0.0.1", 8000))
        print("listening", flush=True)
        while True:
            with server.accept()[0] as client:
                subprocess.run(["psql", "-Atc", "select count(*) from users"], stdout=client)"""
    snapfs("put", "ws", "app.py", input=app)
    snapfs("config", "ws", "-e", "PGHOST=localhost", "-e", "PGDATABASE=postgres")
    snapfs.run("ws", "initdb --no-sync ~/db")
    detach(snapfs, "postgres -D ~/db -k /run", until="ready to accept")
    detach(snapfs, "python3 app.py", "--publish", f"{port}:8000", until="listening")

    def users():
        with socket.create_connection(("127.0.0.1", port), 60) as client:
            return client.makefile().read()

    snapfs.run("ws", "psql -c 'create table users as select generate_series(1, 1000)'")
    snapfs.snapshot("ws", "good")
    assert users() == "1000\n"
    snapfs.run("ws", "psql -c 'truncate users'")
    assert users() == "0\n"
    database, server = snapfs.json("restore", "ws", "ws@good", "--restart")["restarted"]
    await_output(snapfs, database["run"], "ready to accept")
    await_output(snapfs, server["run"], "listening")
    assert users() == "1000\n"


@pytest.mark.parametrize("how, reason", [("kill_daemon", "lost"), ("stop", "killed")])
def test_the_daemons_end_leaves_no_process_and_no_throwaway_fork(snapfs, how, reason):
    sleepers = [new_sleeper() for _ in range(3)]
    service = detach(snapfs, f"echo up; {sleepers[0]}", until="up")
    snapfs.run("ws", f"setsid {sleepers[1]} &", "--linger")
    detach(snapfs, sleepers[2], "--discard")
    wait_until(lambda: all(map(is_alive, sleepers)), "all run")
    snapfs("daemon", "stop") if how == "stop" else snapfs.kill_daemon()
    wait_until(lambda: not processes_naming(snapfs.store), "the keepers are gone")
    assert not any(map(is_alive, sleepers))
    shown = snapfs.json("show", service)
    assert (shown["reason"], shown["stdout"]) == (reason, "up\n")
    assert snapfs.names() == ["ws"] and live_runs(snapfs) == []


def test_a_killed_keeper_loses_its_runs_and_the_next_run_works(snapfs):
    run = detach(snapfs, "sleep 600")
    for pid in processes_naming(f"{snapfs.store}/sandbox"):
        os.kill(pid, 9)
    assert snapfs.json("wait", run, status=125)["reason"] == "lost"
    assert output(snapfs, "cat file") == "old\n"


def test_many_sandboxes_run_at_once(snapfs, long):
    count = 200 if long else 20
    names = snapfs.json("fork", "ws", "f", "--count", str(count))["workspaces"]
    runs = [detach(snapfs, "sleep 600", name=name) for name in names]
    assert live_runs(snapfs) == runs
    snapfs("rm", "--force", *names)
    assert live_runs(snapfs) == []


def test_a_pid_file_from_an_earlier_sandbox_names_no_process_of_the_next(snapfs):
    assert len({output(snapfs, "echo $$") for _ in range(4)}) > 2


def test_undo_chooses_its_step_before_it_stops_anything(snapfs):
    service = detach(snapfs, "sleep 600")
    snapfs("undo", "ws", "--stop", status=2)
    snapfs.run("ws", "echo work > work")
    migration = snapfs.run("ws", "echo bad > file")["run"]
    snapfs("put", "ws", "file", input="later")
    snapfs("undo", "ws", "--restart", status=2)
    assert live_runs(snapfs) == [service]
    undone = snapfs.json("undo", "ws", "--restart", "--force")
    assert undone["undone"] == migration and len(undone["restarted"]) == 1
    assert output(snapfs, "cat file work") == "old\nwork\n"


def test_undo_does_not_stop_a_later_run_and_take_back_an_earlier_one(snapfs):
    snapfs.run("ws", "echo work > work")
    rogue = detach(snapfs, "rm file; echo gone; sleep 600", until="gone")
    error = snapfs.error("undo", "ws", "--stop")
    assert error["code"] == "conflict" and rogue in error["message"]
    assert live_runs(snapfs) == [rogue]
    snapfs("kill", rogue)
    assert snapfs.json("undo", "ws")["undone"] == rogue
    assert output(snapfs, "cat file work") == "old\nwork\n"
    detach(snapfs, "sleep 600")
    assert snapfs.json("undo", "ws", "--stop")["undone"] == "r1"


def test_a_service_whose_program_is_gone_is_not_said_to_have_started_again(snapfs):
    snapfs.run("ws", "cp /bin/sleep service")
    service = snapfs.json("run", "ws", "--detach", "--", "./service", "600")["run"]
    (row,) = snapfs.json("restore", "ws", "ws@base", "--restart", status=1)["restarted"]
    assert row["run"] is None and "cannot be executed" in row["error"]["message"]
    assert "cannot be executed" in snapfs.error("restart", service)["message"]


def test_a_live_restore_leaves_a_run_what_it_was_shown(snapfs):
    (snapfs.home / "tools").mkdir()
    (snapfs.home / "tools/tool").write_text("still here")
    script = "until test -e go; do sleep 0.01; done; cat ~/tools/tool"
    run = detach(snapfs, script, "--ro", snapfs.home / "tools")
    snapfs("restore", "ws", "ws@base", "--live")
    snapfs("put", "ws", "go")
    assert snapfs.json("wait", run)["stdout"] == "still here"


def test_restart_with_a_new_secret_repeats_the_same_command(snapfs):
    script = "echo ${#PW}; sleep 600"
    first = detach(snapfs, script, "--secret", "PW", until="5", env={"PW": "sleep"})
    second = snapfs.json("restart", first, env={"PW": "hunter2"})
    assert second["command"][-1] == script
    await_output(snapfs, second["run"], "7")


def test_a_restart_that_cannot_be_done_stops_nothing(snapfs):
    (snapfs.top / "data").mkdir()
    run = detach(snapfs, "sleep 600", "--ro", "data")
    (snapfs.top / "data").rename(snapfs.top / "moved")
    assert "--ro" in snapfs.error("restart", run)["message"] and live_runs(snapfs) == [run]


def test_a_limit_that_ends_what_lingers_is_on_record(snapfs):
    script = "(until test -e go; do sleep 0.01; done; cat /dev/zero > big) &"
    snapfs.run("ws", script, "--linger", "--disk", "1M")
    snapfs("put", "ws", "go")
    wait_until(lambda: not live_runs(snapfs), "nothing lingers")
    assert snapfs.json("show", "r1")["linger_limit"] == "disk"


def test_a_flag_from_config_can_be_switched_off_for_one_run_or_for_good(snapfs):
    snapfs("fork", "ws", "set")
    snapfs("config", "set", "--detach", "--discard")
    assert snapfs.run("set", "echo 1 > kept", "--no-detach", "--no-discard")["exit"] == 0
    assert snapfs.text("cat", "set", "kept") == "1\n"
    shown = snapfs.text("config", "set", "--no-detach")
    assert sorted(shown.split()) == ["--discard", "--no-detach"]
    assert snapfs.run("set", "rm kept")["exit"] == 0 and snapfs.text("cat", "set", "kept") == "1\n"
    assert "no option" in snapfs.error("run", "set", "--no-timeout", "true", status=125)["message"]


def test_no_record_also_drops_a_seed_from_config(snapfs):
    snapfs("config", "ws", "--seed", "5")
    assert snapfs.run("ws", "true", "--no-record")["recording"] is None


@pytest.mark.parametrize("options", [[], ["--discard"]])
def test_a_detached_command_that_cannot_be_executed_fails_at_once(snapfs, options):
    snapfs.run("ws", "echo '#!/no/interpreter' > script; chmod +x script")
    for program, status in ("nosuch", 127), ("./file", 126), ("./script", 127):
        done = snapfs("run", "ws", "--detach", *options, "--", program, status=status)
        assert program.encode() in done.stderr and done.stdout == b""
    assert live_runs(snapfs) == [] and snapfs.names() == ["ws"]
    assert snapfs.run("ws", "exit 127", "--detach", *options)["reason"] == "running"


@pytest.mark.threads
def test_ps_and_stop_of_a_workspace_take_in_its_runs_with_discard(snapfs, sleeper):
    snapfs("fork", "ws", "other")
    ours = [detach(snapfs, sleeper), detach(snapfs, sleeper, "--discard")]
    theirs = detach(snapfs, "sleep 600", "--discard", name="other")
    assert live_runs(snapfs, "ws") == ours and live_runs(snapfs, "other") == [theirs]
    assert snapfs.json("stop", "ws") == {"workspace": "ws", "stopped": ours}
    assert live_runs(snapfs) == [theirs] and not is_alive(sleeper)
