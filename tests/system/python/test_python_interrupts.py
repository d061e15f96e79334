"""A blocking call of the Python package that is interrupted leaves nothing behind."""

import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import TIMEOUT, wait_until
from pythons import PACKAGE, api, store_of


@pytest.fixture(autouse=True)
def ws(snapfs):
    snapfs.init()
    snapfs.env["PYTHONPATH"] = str(PACKAGE)


def python(script, sigint="default"):
    return ["env", f"--{sigint}-signal=INT", sys.executable, "-Bc", script]


def is_tidy(snapfs):
    return snapfs.names() == ["ws"] and snapfs.json("ps")["runs"] == []


def test_an_interrupt_without_a_signal_ends_a_blocking_call(snapfs):
    script = """import _thread, snapfs, threading
wake = threading.Timer(0.1, _thread.interrupt_main)
try: snapfs.Store().workspace("ws").run("echo; sleep 600", on_stdout=lambda _: wake.start())
except KeyboardInterrupt: print("interrupted")"""
    assert snapfs.sh(shlex.join(python(script))) == "interrupted\n"


@pytest.mark.parametrize("call", ["run('sleep 600')", "explore('sleep 600', test='true')"])
@pytest.mark.parametrize("sigint, sent", [("default", signal.SIGINT), ("ignore", signal.SIGTERM)])
def test_a_signal_that_raises_leaves_no_run_and_no_fork(snapfs, call, sigint, sent):
    script = f"""import signal, snapfs
signal.signal(signal.SIGTERM, signal.default_int_handler)
with snapfs.Store().fork('ws') as fork: fork.{call}"""
    with subprocess.Popen(python(script, sigint), env=snapfs.env, stderr=subprocess.PIPE) as child:
        wait_until(lambda: snapfs.json("ps")["runs"], "it runs")
        child.send_signal(sent)
        assert b"KeyboardInterrupt" in child.communicate(timeout=TIMEOUT)[1]
    assert is_tidy(snapfs)


@pytest.mark.parametrize("call, verb", [("fork()", "fork"), ("start('sleep 600')", "run")])
def test_ctrl_c_while_the_answer_is_awaited_leaves_nothing_behind(snapfs, call, verb):
    script = f"""import signal, snapfs
ws, waiting = snapfs.Store().workspace("ws"), snapfs._waiting.Blocking
def interrupt(*arguments, receive=waiting.receive):
    waiting.receive = receive
    signal.raise_signal(signal.SIGINT)
    return receive(*arguments)
waiting.receive = interrupt
try: ws.{call}
except KeyboardInterrupt: print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)"""
    assert snapfs.sh(shlex.join(python(script))) == "True\n"
    wait_until(lambda: verb in snapfs.json("stats")["requests"], "the daemon has done it")
    assert is_tidy(snapfs)


def test_ctrl_c_as_an_exploration_is_started_ends_it(snapfs):
    script = """import signal, snapfs
ws, waiting = snapfs.Store().workspace("ws"), snapfs._waiting.Blocking
def interrupt(*arguments, receive=waiting.receive):
    waiting.receive = receive
    signal.raise_signal(signal.SIGINT)
waiting.receive = interrupt
try: ws.explore("sleep 600", test="true")
except KeyboardInterrupt: print("interrupted")"""
    assert snapfs.sh(shlex.join(python(script))) == "interrupted\n"
    assert is_tidy(snapfs)


@pytest.mark.parametrize("verb", ["explore", "bisect"])
def test_a_search_that_the_daemons_stop_cuts_short_is_an_error(snapfs, verb):
    ws = store_of(snapfs).workspace("ws")
    ws.files.write("a", "one")
    candidates = [["true"]] if verb == "explore" else []
    with ThreadPoolExecutor() as pool:
        search = pool.submit(getattr(ws, verb), *candidates, test="sleep 1000")
        wait_until(lambda: "sleep" in snapfs.text("ps"), "the test runs")
        snapfs("daemon", "stop")
        with pytest.raises(api.DisconnectedError, match="daemon is stopping"):
            search.result()
