"""run --record, --seed and --until-fail. test_flaky.py has the programs that they are for."""

import os
import platform
import resource
import signal

import pytest

from harness import wait_until
from sandboxes import detach, is_alive, live_runs, python

pytestmark = [
    pytest.mark.privileges,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded"),
]

DRAW = "od -An -N8 -tx8 /dev/urandom"


@pytest.fixture
def ws(snapfs):
    snapfs.init()
    return snapfs


@pytest.fixture(params=["--record", "--parallel"])
def how(request):
    return request.param


def assert_repeats(snapfs, run):
    replay = snapfs.json("replay", run["run"], status=None)
    assert replay["divergence"] is None
    assert replay["stdout"] == run["stdout"] != ""


def test_each_recording_draws_a_seed_and_a_given_one_repeats_its_numbers(ws):
    script = f"{DRAW}; {DRAW}; mktemp -u; python3 -c 'print(hash(\"a\"))'"
    first, second = (ws.run("ws", script, "--record") for _ in range(2))
    assert len({*first["stdout"].split(), *second["stdout"].split()}) == 8
    again = ws.run("ws", script, "--seed", str(first["recording"]["seed"]))["stdout"].split()
    del again[2]  # mktemp also reads the clock
    assert set(again) < set(first["stdout"].split())


def test_racing_processes_get_their_ids_and_their_files_numbers_times_and_order_again(ws, how):
    ws.run("ws", "touch gone; rm gone")
    script = """
        for i in 1 2 3 4 5 6; do (sh -c 'echo $$' > $i; sh -c 'echo $$' >> $i) & done; wait
        cat ?; ls -f; stat -c '%i %y %z' ?; tar c ? | cksum"""
    with ws.running("ws", "echo; sleep 600"):
        run = ws.run("ws", script, how)
    for _ in range(3):
        assert_repeats(ws, run)


def test_the_directories_around_the_workspace_look_the_same_on_another_mount(ws):
    run = ws.run("ws", "ls -lai --full-time / /var /tmp; stat / /bin", "--record")
    ws("daemon", "stop")
    assert_repeats(ws, run)


def test_what_the_kernel_says_of_the_machine_is_given_again_on_fewer_processors(ws, how):
    script = "nproc; getconf _NPROCESSORS_ONLN; uname -n; cd /proc; cat uptime sys/*/random/uuid"
    run = ws.run("ws", script, how)
    ws("daemon", "stop")
    ws.start_daemon_through("taskset", "-c", str(min(os.sched_getaffinity(0))))
    assert_repeats(ws, run)


@pytest.mark.root
def test_the_processors_in_sys_are_given_again_on_another_machine(ws):
    run = ws.run("ws", "getconf _NPROCESSORS_ONLN; cat /sys/devices/system/cpu/online", "--record")
    ws("daemon", "stop")
    script = 'echo 0-776 > online; mount --bind online /sys/devices/system/cpu/online; exec "$@"'
    ws.start_daemon_through("unshare", "--mount", "sh", "-ec", script, "sh")
    assert ws.run("ws", "getconf _NPROCESSORS_ONLN")["stdout"] == "777\n"
    assert_repeats(ws, run)


def test_device_numbers_are_given_again_so_that_gits_index_repeats(ws, how):
    script = """
        git init -q; touch file; git add file; find . /dev -maxdepth 0 -printf '%D '
        stat -c %d . ~ /tmp / /proc /dev /dev/pts /dev/shm /run /usr - < file"""
    run = ws.run("ws", script, how)
    assert len(set(run["stdout"].split())) == 6
    assert_repeats(ws, run)


def test_addresses_repeat_under_a_daemon_with_another_limit_on_the_stack(ws):
    if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
        pytest.skip("the limit cannot be raised")
    run = ws.run("ws", "grep libc /proc/self/maps", "--record")
    ws("daemon", "stop")
    ws.start_daemon_through("prlimit", f"--stack={1 << 30}:")
    assert_repeats(ws, run)


def test_a_replay_is_told_of_the_same_proxy(ws):
    assert_repeats(ws, ws.run("ws", "printenv http_proxy", "--allow", "127.0.0.1:1", "--record"))


def test_a_slow_replay_is_not_held_to_a_timeout_that_its_recording_met(ws):
    run = ws.run("ws", "true", "--record", "--timeout", "50s")
    replay = ws.json("replay", run["run"])
    assert replay["limits"]["timeout_ms"] == 20 * run["wall_ms"] + 60_000
    assert ws.json("replay", run["run"], "--on", "ws")["limits"]["timeout_ms"] == 50_000


def test_sleeps_and_timeouts_take_their_time_in_a_parallel_replay_too(ws):
    """Time is told before the thread starts: a wait for Python's lock reads the same clock."""
    program = """
        import select, threading, time
        began = time.monotonic()
        time.sleep(0.1)
        print(threading.Event().wait(0.1), select.select([], [], [], 0.1))
        print(time.monotonic() - began >= 0.3)
        done = threading.Event()
        threading.Timer(0.1, done.set).start()
        print(done.wait(600))
    """
    run = python(ws, program, "--parallel")
    assert run["stdout"] == "False ([], [], [])\nTrue\nTrue\n"
    replay = ws.json("replay", run["run"], status=None)
    assert replay["divergence"] is None
    assert replay["wall_ms"] >= 300


def test_a_thread_can_exec_and_a_stopped_process_can_be_continued(ws, how):
    program = f"""
        import os, signal, threading
        if not (child := os.fork()):
            os.kill(os.getpid(), signal.SIGSTOP)
            os._exit(7)
        assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
        os.kill(child, signal.SIGCONT)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        threading.Thread(target=os.execvp, args=("od", "{DRAW}".split())).start()
    """
    run = python(ws, program, how)
    assert run["stdout"].startswith("7\n ")
    assert_repeats(ws, run)


def test_a_program_that_cannot_map_the_tape_is_recorded_all_the_same(ws):
    assert_repeats(ws, ws.run("ws", "ulimit -v 100000; date +%s.%N; " + DRAW, "--parallel"))


def test_a_run_that_crashes_or_times_out_keeps_its_recording(ws, sleeper):
    assert_repeats(ws, ws.run("ws", f"{DRAW}; kill -SEGV $$", "--record", status=139))
    run = ws.run("ws", f"{DRAW}; {sleeper}", "--record", "--timeout", "1s", status=124)
    assert not is_alive(sleeper)
    assert ws.json("replay", run["run"], status=None)["reason"] == "timeout"


def test_a_fix_is_tried_against_the_very_failure_even_after_a_rebuild(ws):
    check = f"n=$({DRAW}); echo $n; case $n in *[0-7]) exit 1;; esac"
    ws("put", "ws", "check", input=check)
    caught = ws.json("run", "ws", "--until-fail", "60", "--", "sh", "check", status=1)
    ws("put", "ws", "check", input="mktemp -u > /dev/null; " + check.replace("exit 1", "exit 0"))
    cured = ws.json("replay", caught["run"], "--on", "ws", status=1)
    assert (cured["exit"], cured["stdout"]) == (0, caught["stdout"])
    assert cured["divergence"]["kind"] == "exit"
    assert (cured["verdict"], cured["failures"], cured["baseline_failures"]) == ("fixed", 0, 7)
    unsure = ws.json("replay", caught["run"], "--on", "ws", "--attempts", "2", status=1)
    assert (unsure["verdict"], unsure["attempts"], unsure["baseline_attempts"]) == ("unsure", 2, 2)
    ws("put", "ws", "check", input=check + " # no fix")
    same = ws.json("replay", caught["run"], "--on", "ws", status=None)
    assert same["verdict"] == "still_fails" and ws.json("replay", same["failed_run"])["exit"] == 1


def test_the_process_whose_calls_went_another_way_is_named(ws):
    ws("put", "ws", "count", input="1")
    run = ws.run("ws", "exec dd if=/dev/urandom bs=4 count=$(cat count) status=none", "--record")
    ws("put", "ws", "count", input="3")
    process = ws.json("replay", run["run"], "--on", "ws", status=1)["divergence"]["process"]
    assert (process["program"], process["calls"]) == ("dd", "random")
    assert process["replayed"] - process["recorded"] == 2
    assert "(dd) made" in ws.text("replay", run["run"], "--on", "ws", status=1)


def test_no_process_is_blamed_for_reading_the_clock_as_it_had(ws):
    ws("put", "ws", "word", input="old")
    run = ws.run("ws", "date > /dev/null; cat word", "--record")
    ws("put", "ws", "word", input="new")
    assert ws.json("replay", run["run"], "--on", "ws", status=1)["divergence"]["process"] is None


def test_a_process_that_started_more_threads_is_named(ws):
    ws("put", "ws", "count", input="1")
    script = "import threading\nfor _ in range(int(open('count').read())):"
    script += " threading.Thread(target=print).start()"
    run = ws.json("run", "ws", "--record", "--", "python3", "-c", script)
    ws("put", "ws", "count", input="3")
    shown = ws.text("replay", run["run"], "--on", "ws", status=1)
    assert "(python3) started 3 threads, where it had started 1" in shown


@pytest.mark.threads
def test_attempts_share_a_snapshot_and_input_and_only_the_failure_stays(ws):
    script = f"test ! -e mark; cat > mark; cat mark; {DRAW} | grep -v '[0-3]$'"
    arguments = ["run", "ws", "--until-fail", "200", "--seed", "5", "--", "sh", "-ec", script]
    caught = ws.json(*arguments, input="given\n", status=1)
    assert caught["stdout"] == "given\n" and caught["seed"] >= 5
    assert sorted(ws.names()) == ["ws", caught["workspace"]] and live_runs(ws) == []
    assert ws.error("cat", "ws", "mark")["code"] == "not_found"
    ws("gc")
    assert_repeats(ws, caught)
    shown = ws(*arguments, input="given\n", status=1)
    assert shown.stdout == b"given\n" and b"with seed" in shown.stderr


def test_attempts_that_all_pass_leave_nothing(ws):
    result = ws.run("ws", "touch file", "--until-fail", "5")
    assert (result["failed"], result["attempts"], ws.names()) == (False, 5, ["ws"])


def test_an_interrupt_ends_the_attempts(ws, sleeper):
    with ws.start("run", "ws", "--until-fail", "9", "--", *sleeper.split()) as client:
        wait_until(lambda: live_runs(ws), "an attempt has started")
        client.send_signal(signal.SIGINT)
        assert b"interrupted" in client.communicate()[1]
    assert ws.names() == ["ws"] and not is_alive(sleeper)


@pytest.mark.parametrize(
    "options", ["--until-fail 0", "--until-fail 2 --detach", "--seed -1", f"--seed {2**53}"]
)
def test_options_that_make_no_sense_are_refused(ws, options):
    error = ws.error("run", "ws", *options.split(), "--", "true", status=125)
    assert options.split()[0] in error["message"]


def test_a_recorded_run_is_confined_like_any_other_and_stands_alone(ws, sleeper):
    detach(ws, f"echo up; exec {sleeper}", until="up")
    script = f"""
        ls /proc/$$/fd; grep -E '^(CapEff|NoNewPrivs)' /proc/self/status
        for forbidden in 'unshare -U true' 'ls {ws.store}' 'touch /usr/x' 'ls /proc/1/root/'; do
            $forbidden 2> /dev/null || echo refused
        done"""
    assert ws.run("ws", script, "--record")["stdout"] == ws.run("ws", script)["stdout"]
    assert ws.run("ws", script, "--record")["stdout"].count("refused") == 4
    look = "cat /proc/[0-9]*/comm 2> /dev/null | grep -c '^sleep' || true"
    assert [ws.run("ws", look, *how)["stdout"] for how in ([], ["--record"])] == ["1\n", "0\n"]


def test_a_secret_reaches_no_recording(ws):
    program = """
        import os
        line = next(line for line in open("/proc/self/maps") if "tape" in line and "rw-s" in line)
        with open("/proc/self/mem", "rb") as memory:
            memory.seek(int(line.split("-")[0], 16))
            tape = memory.read(1 << 20)
        print(b"python3" in tape, os.environb[b"TOKEN"] in tape)
    """
    env = {"TOKEN": "hunter2-hunter2"}
    run = python(ws, program + "# hunter2-hunter2", "--parallel", "--secret", "TOKEN", env=env)
    assert run["stdout"] == "True False\n"
    assert not any(b"hunter2" in path.read_bytes() for path in (ws.store / "logs").iterdir())


@pytest.mark.parametrize("start", [0, 16, 1400])
def test_a_run_that_scribbles_on_its_tape_harms_nothing_else(ws, start):
    program = f"""
        import ctypes, os, random
        line = next(line for line in open("/proc/self/maps") if "tape" in line and "rw-s" in line)
        words = random.choices([0, 0x2000, 0x2800, 0x3000, 0xffffff8, 0xffffffff], k=8192)
        junk = (ctypes.c_uint32 * len(words))(*words)
        ctypes.memmove(int(line.split("-")[0], 16) + {start}, junk, ctypes.sizeof(junk))
        os._exit(0)
    """
    daemon = ws.daemon_pid()
    run = python(ws, program, "--parallel", "--seed", "1", "--timeout", "20s")
    assert ws("replay", run["run"], status=None).returncode in (0, 1, 2)
    assert ws.daemon_pid() == daemon and ws.names() == ["ws"] and ws.json("fsck")["ok"]


def test_a_damaged_recording_is_refused_and_repeated_numbers_are_not_given_twice(ws):
    run = ws.run("ws", "touch a b c; stat -c %i a b c", "--record")["run"]
    stamps, tape = (ws.store / f"logs/{run}.{part}" for part in ("stamps", "tape"))
    log = stamps.read_bytes()
    number = (1000).to_bytes(8, "little")
    stamps.write_bytes(b"".join(log[at:at + 8] + number for at in range(0, len(log), 16)))
    assert len(set(ws.json("replay", run, status=1)["stdout"].split())) == 3
    for content in tape.read_bytes()[:-9], b"", b"not a tape":
        tape.write_bytes(content)
        assert "damaged" in ws.error("replay", run)["message"]
    tape.unlink()
    assert "missing" in ws.error("replay", run)["message"] and ws.names() == ["ws"]
