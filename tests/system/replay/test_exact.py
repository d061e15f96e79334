"""An exact recording keeps the order of threads, and never breaks a correct program."""

import platform
import select
import shutil
from pathlib import Path

import pytest

from examples import SOURCE
from harness import TIMEOUT
from sandboxes import python

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")


@pytest.fixture
def ws(snapfs):
    snapfs.init()
    return snapfs


@pytest.fixture
def turns(snapfs):
    snapfs.sh(f"mkdir ws; cc -O1 -pthread -o ws/turns '{SOURCE}/tests/flaky/turns.c'")
    snapfs.init()
    return snapfs


def assert_exact(snapfs, run, times=1):
    assert run["recording"]["exact"] and run["stdout"]
    for _ in range(times):
        replay = snapfs.json("replay", run["run"], status=None)
        assert replay["recording"].get("stray") is None
        assert replay["identical"] and replay["recording"]["exact"]
    return replay


@pytest.mark.parametrize("mode", ["spin", "timers", "counter", "undumpable"])
def test_what_makes_no_call_is_stopped_at_the_same_instruction(turns, mode, long):
    for _ in range(20 if long else 1):
        assert_exact(turns, turns.run("ws", f"./turns {mode}", "--record"), 2)


@pytest.mark.parametrize("how", ["--record", "--parallel"])
def test_a_program_that_cannot_be_read_runs_and_is_not_called_exact(turns, how):
    run = turns.run("ws", "cp turns closed; chmod 111 closed; ./closed undumpable; echo $?", how)
    assert run["stdout"].endswith("\n0\n")
    assert "memory" in run["recording"]["uncontrolled"] and not run["recording"]["exact"]


def test_what_cannot_be_controlled_is_told_while_the_run_goes_on(turns):
    script = "cp turns closed; chmod 111 closed; ./closed undumpable; sleep 1000"
    with turns.running("ws", script, "--record") as client:
        assert select.select([client.stderr], [], [], TIMEOUT)[0]
        assert b"not controlled: a process that closed its memory" in client.stderr.readline()
        assert client.poll() is None


def test_a_race_between_python_threads_is_caught_and_its_switches_are_shown(ws, long):
    program = """if 1:
        import sys, threading
        sys.setswitchinterval(0.0005)
        order = []
        def work(name):
            for _ in range(600):
                order.append(name * bool(sum(n * n for n in range(1000))))
        threads = [threading.Thread(target=work, args=name) for name in "ab"]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        print("".join(order))
        sys.exit(order != sorted(order))
    """
    caught = ws.json("run", "ws", "--until-fail", "30", "--", "python3", "-c", program, status=1)
    assert_exact(ws, caught, 20 if long else 2)
    assert {switch["program"] for switch in caught["recording"]["switches"]} == {"python3"}
    assert "(python3): " in ws.text("show", caught["run"])


def test_a_thread_may_unmap_its_own_stack(snapfs):
    snapfs.sh(f"mkdir ws; cc -static -pthread -o ws/turns '{SOURCE}/tests/flaky/turns.c'")
    snapfs.init()
    assert_exact(snapfs, snapfs.run("ws", "./turns unmap", "--record"))


def test_a_race_between_two_free_locks_is_caught(turns, long):
    caught = turns.json("run", "ws", "--until-fail", "300", "--", "./turns", "locks", status=1)
    assert_exact(turns, caught, 20 if long else 2)
    assert "(turns): at a lock or channel" in turns.text("show", caught["run"])


@pytest.mark.skipif(" rdrand " not in Path("/proc/cpuinfo").read_text(), reason="needs rdrand")
def test_rdrand_follows_the_seed_and_is_named_only_where_it_is_free(snapfs):
    snapfs.sh(f"mkdir ws; cc -O1 -mrdrnd -o ws/draw '{SOURCE}/tests/flaky/draw.c'")
    snapfs.init()
    one, other = (snapfs.run("ws", "./draw", "--seed", seed) for seed in "12")
    assert_exact(snapfs, one)
    assert len(set(one["stdout"].split() + other["stdout"].split())) == 6
    free = snapfs.json("replay", snapfs.run("ws", "./draw", "--parallel")["run"], status=1)
    assert free["recording"]["uncontrolled"] == ["rdrand"]
    plain = snapfs.json("replay", snapfs.run("ws", "date", "--parallel")["run"])
    assert plain["recording"]["uncontrolled"] == []


def test_a_replay_skips_waits(ws):
    run = ws.run("ws", "date +%s.%N; timeout 1 sleep 60 || echo $?; date +%s.%N", "--record")
    began, status, ended = run["stdout"].split()
    assert status == "124" and float(ended) - float(began) >= 1
    assert assert_exact(ws, run)["wall_ms"] < run["wall_ms"] - 500


def test_ports_pipes_fifos_locks_and_input_repeat(ws):
    script = """
        mkfifo fifo; for i in 1 2 3; do flock lock sh -c "echo $i \\$\\$" & done > fifo &
        cat fifo; wait; head -c 300000 /dev/urandom | cksum; dd bs=70000 status=none | cksum
        python3 -c 'if 1:
            import socket
            server = socket.create_server(("127.0.0.1", 0))
            client = socket.create_connection(server.getsockname())
            print(server.accept()[1], client.getpeername())'"""
    run = ws.json("run", "ws", "--record", "--", "sh", "-ec", script, input="line\n" * 50000)
    assert_exact(ws, run, 2)


def test_calls_on_plain_files_take_no_turns_and_repeat_beside_a_preempted_thread(ws):
    program = """if 1:
        import os, threading
        seen = []
        def work():
            for n in range(1000):
                with open(f"file{n % 9}", "a+b") as file:
                    seen.append((file.write(b"x"), os.stat("/proc"), os.fstat(file.fileno())))
            seen.append(sum(range(3_000_000)))
        thread = threading.Thread(target=work)
        thread.start(), thread.join(0.001), print(len(seen)), thread.join()
        print(hash(tuple(seen)), os.stat("file0").st_size)
        os._exit(1)
    """
    run = ws.json("run", "ws", "--record", "--", "python3", "-uc", program, status=1)
    assert run["stdout"].endswith(" 112\n")
    assert run["recording"]["switches"][-1]["step"] < 5000  # it makes 9000 calls
    assert_exact(ws, run, 2)


def test_a_fifo_that_was_there_before_and_ps_repeat(ws):
    ws.run("ws", "mkfifo fifo")
    script = "for i in 1 2 3; do echo $i > fifo & cat fifo; done; sleep 9 & ps -eLF"
    assert_exact(ws, ws.run("ws", script, "--record"), 2)


def test_tcp_is_read_in_the_recorded_amounts(ws):
    program = """
        import itertools, os, socket
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname())
        served, data, got = server.accept()[0], bytes(range(251)) * 8000, []
        served.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20), served.setblocking(False)
        def readv(size):
            parts = [bytearray(9), bytearray(size)]
            length = os.readv(client.fileno(), parts)
            return b"".join(parts)[:length]
        def recvmsg(size):
            part, control, flags, address = client.recvmsg(size)
            assert (control, flags, address) == ([], 0, None)
            return part
        ways = itertools.cycle([client.recv, readv, recvmsg, lambda n: client.recvfrom(n)[0]])
        while (done := sum(map(len, got))) < len(data):
            left = served.send(data[done:])
            while left:
                got.append(next(ways)(200000))
                left -= len(got[-1])
        print(b"".join(got) == data, [len(part) for part in got])
    """
    run = python(ws, program, "--record")
    assert run["stdout"].startswith("True")
    assert_exact(ws, run, 3)


def test_the_output_takes_the_recorded_amounts_of_writes_that_may_not_wait(ws):
    program = """
        import os, select, sys
        os.set_blocking(1, False)
        rest, amounts = memoryview(b"0123456789" * 300000), []
        while rest:
            try:
                amounts.append(os.write(1, rest))
                rest = rest[amounts[-1]:]
            except BlockingIOError:
                amounts.append(0), select.select([], [1], [])
        print(amounts, file=sys.stderr)
    """
    run = python(ws, program, "--record")
    assert run["stdout"] == "0123456789" * 300000
    assert_exact(ws, run, 2)


def test_processes_that_fill_the_output_together_write_in_the_recorded_order(ws):
    script = "for c in a b; do yes $c | dd bs=300k count=3 iflag=fullblock status=none & done; wait"
    assert_exact(ws, ws.run("ws", script, "--record"), 3)


def test_a_timerfd_is_the_same_timer_by_every_descriptor(ws):
    program = """
        import ctypes, os, select, struct
        libc = ctypes.CDLL(None)
        def set_timer(fd, milliseconds):
            libc.timerfd_settime(fd, 0, struct.pack("4q", 0, 0, 0, milliseconds * 10**6), None)
            return fd
        copy = os.dup(first := set_timer(libc.timerfd_create(1, 0), 20))
        os.close(first)
        print(os.read(copy, 8)[0], flush=True)
        set_timer(os.dup(set_timer(copy, 100)), 0)
        print(select.select([copy], [], [], 0.15)[0], flush=True)
        set_timer(copy, 20)
        if not os.fork():
            print(os.read(copy, 8)[0], flush=True), os._exit(0)
        os.closerange(3, 99), os.wait()
    """
    run = python(ws, program, "--record", "--timeout", "30s")
    assert run["stdout"] == "1\n[]\n1\n"
    assert_exact(ws, run)


def test_a_timed_wait_for_a_queue_or_a_lock_ends_as_it_did_when_its_deadline_is_long_past(turns):
    run = turns.run("ws", "./turns deadlines; sleep 0.5", "--record")
    assert_exact(turns, run)


def test_a_timer_whose_signal_is_blocked_queues_only_one(turns):
    assert int(turns.run("ws", "./turns overruns", "--record")["stdout"]) <= 1


def test_a_signal_from_a_timer_of_cpu_time_is_not_called_exact(turns):
    recording = turns.run("ws", "./turns cpu_timer", "--record")["recording"]
    assert (recording["exact"], recording["uncontrolled"]) == (False, ["signal"])


def test_how_much_waits_in_a_socket_repeats(ws):
    program = """
        import fcntl, select, socket, termios
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname())
        served = server.accept()[0]
        for _ in range(4):  # TCP holds the second byte back until the first is acknowledged
            client.send(b"a"), client.send(b"b"), served.recv(1), select.select([served], [], [])
            print(fcntl.ioctl(served, termios.FIONREAD, bytes(4)))
            served.recv(1), served.send(b"c"), client.recv(1)
    """
    assert_exact(ws, python(ws, program, "--record"))


def test_a_program_with_address_sanitizer_passes_and_its_leak_check_never_hangs(ws):
    ws.run("ws", "echo 'int main(){}' | cc -fsanitize=address -o checked -xc -")
    assert_exact(ws, ws.run("ws", "./checked && echo passed", "--record"))
    forced = ws.run("ws", "LSAN_OPTIONS= ./checked", "--record", "--timeout", "30s", status=1)
    assert "LeakSanitizer does not work under ptrace" in forced["stderr"]


def test_the_port_that_sendmsg_binds_repeats(ws):
    program = """
        from socket import *
        server, client = socket(AF_INET, SOCK_DGRAM), socket(AF_INET, SOCK_DGRAM)
        server.bind(("127.0.0.1", 0))
        client.sendmsg([b"x"], [], 0, server.getsockname())
        print(server.recvfrom(1))
    """
    assert_exact(ws, python(ws, program, "--record"))


def test_tcp_takes_the_recorded_amounts_of_large_writes(ws):
    program = """
        import os, select, socket
        server = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(server.getsockname())
        served, data = server.accept()[0], bytes(range(251)) * 60000
        served.setblocking(False)
        ways = [served.send, lambda rest: os.write(served.fileno(), rest),
                lambda rest: served.sendmsg([rest[:9], rest[9:]])]
        sent, got = [], bytearray()
        while len(got) < len(data):
            rest = memoryview(data)[sum(sent):]
            readable, writable, _ = select.select([client], [served] * bool(rest), [])
            if writable:
                sent.append(ways[len(sent) % 3](rest))
            if writable and sent[-1] == len(rest):
                served.shutdown(socket.SHUT_WR)
            if readable:
                got += client.recv(1 << 20)
        print(got == data and not client.recv(1), sent)
    """
    run = python(ws, program, "--record")
    assert run["stdout"].startswith("True")
    assert_exact(ws, run, 3)


def test_a_clock_never_runs_backwards_between_threads(ws):
    program = """
        import threading, time
        lock, seen = threading.Lock(), []
        def work():
            for _ in range(200):
                with lock:
                    seen.append(time.monotonic_ns())
                time.sleep(0)
        threads = [threading.Thread(target=work) for _ in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        print(seen == sorted(seen), sum(seen))
    """
    run = python(ws, program, "--record")
    assert run["stdout"].startswith("True")
    assert_exact(ws, run)


def test_a_replay_that_goes_another_way_names_the_first_event_and_runs_to_its_end(ws, tmp_path):
    shutil.copy("/bin/true", tmp_path / "tool")
    run = ws.run("ws", f"{tmp_path}/tool a; sleep 0.01; echo end", "--record", "--ro", tmp_path)
    shutil.copy("/bin/echo", tmp_path / "tool")
    replay = ws.json("replay", run["run"], status=1)
    assert replay["stdout"] == "a\nend\n" and not replay["recording"]["exact"]
    first = replay["divergence"]["process"]
    assert first["program"] == "tool" and first["event"] != first["expected"]
    assert f"(tool): {first['event']}; recorded: " in ws.text("replay", run["run"], status=1)


def test_an_attempt_that_could_not_start_is_not_called_a_failure_to_repeat(ws):
    said = ws("run", "ws", "--until-fail", "5", "--", "no-such-program", status=127).stderr
    assert b"could not be started" in said and b"repeat it" not in said


def test_a_parallel_recording_is_not_called_exact(ws):
    run = ws.run("ws", "date +%N", "--parallel")
    assert not run["recording"]["exact"] and ws.json("replay", run["run"])["identical"]
