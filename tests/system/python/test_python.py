"""The Python package's blocking interface, against a real daemon."""

import io
import json
import os
import pickle
import random
import signal
import socket
import struct
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from harness import wait_until, write_files
from images import build_rootfs
from pythons import PACKAGE, api, store_of, workspace_of
from remotes import another_store

LATIN = os.fsdecode(b"caf\xe9")


@pytest.fixture
def ws(snapfs):
    return workspace_of(snapfs, {"a": "one\n", "dir/b": "two\n"})


def test_first_calls_start_one_daemon_for_a_store_with_a_long_path(snapfs):
    snapfs.env["SNAPFS_HOME"] = str(snapfs.top / ("long name " * 15))
    store = store_of(snapfs)
    with ThreadPoolExecutor(4) as pool:
        pids = set(pool.map(lambda _: store.request("status")["pid"], range(4)))
    assert pids == {snapfs.daemon_pid()}


@pytest.mark.parametrize("data", ["", "relative", "{top}/data"])
def test_the_default_store_is_the_command_lines(snapfs, data):
    snapfs.env.update(SNAPFS_HOME="", XDG_DATA_HOME=data.format(top=snapfs.top))
    assert str(store_of(snapfs).path) == snapfs.json("daemon", "start")["store"]


def test_a_missing_program_and_an_unusable_store_are_named(snapfs):
    with pytest.raises(api.UnavailableError, match="not on PATH"):
        api.Store(environment={**snapfs.env, "PATH": str(snapfs.top)}).workspaces()
    (snapfs.top / "file").touch()
    with pytest.raises(api.InvalidError, match="cannot reach the store.*SNAPFS_HOME"):
        api.Store(snapfs.top / "file", environment=snapfs.env).workspaces()


@pytest.mark.root
def test_another_users_daemon_is_not_spoken_to(snapfs):
    snapfs.top.chmod(0o755)
    snapfs.sh("mkdir -m 700 store; chown nobody store")
    nobody = "setpriv --reuid nobody --regid nogroup --clear-groups"
    snapfs.sh(f"{nobody} snapfs daemon start")
    try:
        with pytest.raises(api.PermissionDeniedError, match="belongs to another user"):
            store_of(snapfs).workspaces()
    finally:
        snapfs.sh(f"{nobody} snapfs daemon stop")


def test_a_with_block_removes_only_what_it_made(snapfs, ws):
    with pytest.raises(KeyError), ws, ws.fork() as fork, fork.fork("kept") as kept:
        fork.start("sleep 600")
        kept.keep()
        assert fork.name.startswith("ws.fork-")
        raise KeyError
    with store_of(snapfs).init(snapfs.top / "ws", "passing") as passing:
        passing.remove()
        snapfs("fork", "ws", "passing")
    assert sorted(snapfs.names()) == ["kept", "passing", "ws"]


def test_a_pickled_copy_removes_nothing(ws):
    with ws.fork() as fork:
        with pickle.loads(pickle.dumps(fork)) as copy:
            copy.files.write("a", "work")
        assert fork.files.read("a") == "work"


@pytest.mark.parametrize("cause", [api.StoppedError("half"), KeyboardInterrupt()])
def test_a_workspace_whose_apply_is_cut_short_stays_to_finish_it(snapfs, ws, monkeypatch, cause):
    """The answer is stood in for, as a real apply can only be caught half done by a race."""
    request = api._link.Link.request

    def cut_short(link, verb, *rest):
        if verb == "apply":
            raise cause
        return request(link, verb, *rest)

    with monkeypatch.context() as patched, pytest.raises(type(cause)), ws.fork("fix") as fork:
        fork.files.write("a", "work")
        patched.setattr(api._link.Link, "request", cut_short)
        fork.apply()
    assert "fix is kept" in cause.__notes__[0]
    assert fork.apply().changed == 1 and (snapfs.top / "ws/a").read_text() == "work"


def test_an_older_daemon_gets_a_warning_and_stays(snapfs, ws, monkeypatch):
    daemon = snapfs.daemon_pid()
    monkeypatch.setattr(api._wire, "RELEASE", "999.0")
    with pytest.warns(UserWarning, match="older than this client"):
        assert ws.files.read("a") == "one\n"
    assert snapfs.daemon_pid() == daemon


def test_forks_in_threads_keep_their_own_writes(ws):
    def work(number):
        with ws.fork() as fork:
            fork.run(f"echo {number} >> a", check=True)
            return fork.files.read("a")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [f"one\n{n}\n" for n in range(6)]


def test_a_fork_has_what_a_live_run_wrote_and_nothing_later(ws):
    with ws.start("echo early > new; echo done; sleep 600") as process:
        wait_until(lambda: process.status().stdout, "it has written")
        with ws.fork() as fork:
            ws.files.write("new", "late")
            assert fork.files.read("new") == "early\n"


def test_a_run_gives_its_result_and_checks_it_on_request(ws):
    run = ws.run("cat; echo \"$A\" >&2; touch c; exit 3", stdin="in", env={"A": "x=y z"}, cwd="dir")
    assert (run.exit_code, run.ok, run.reason, run.changed) == (3, False, "exit", 1)
    assert (run.stdout, run.stderr) == ("in", "x=y z\n")
    assert ws.run(["echo", "$A; *", Path("p")]).stdout == "$A; * p\n"
    with pytest.raises(api.CommandError, match="status 3: oh") as caught:
        ws.run("echo oh >&2; exit 3", check=True)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.result, str(copy)) == (caught.value.result, str(caught.value))


def test_bytes_paths_and_numbers_are_passed_as_their_text(ws):
    env = {"A": b"caf\xe9", "B": Path("/p"), "C": 3}
    run = ws.run(b"echo $A $B $C ${#S}; cat b", env=env, secret={"S": b"12345678"}, cwd=b"dir")
    assert run.stdout_bytes == b"caf\xe9 /p 3 8\ntwo\n"
    assert ws.run(["echo", 0.5], stdin=None).stdout == "0.5\n"
    assert ws.fork().files.read("a", ref=ws) == "one\n"
    assert ws.explore("echo 7 > 'b c'", test=["cat", "b c"], score=["cat", "b c"]).winner.score == 7


def test_a_value_that_has_no_text_is_refused(ws):
    with pytest.raises(TypeError, match="A is None"):
        ws.run("true", env={"A": None})
    with pytest.raises(api.InvalidError, match="A=B"):
        ws.run("true", env={"A=B": "c"})
    with pytest.raises(api.InvalidError, match="NUL"):
        ws.explore("echo \0", test="true")
    with pytest.raises(TypeError, match="Patch.read"):
        api.Patch(Path("fix.patch"))


@pytest.mark.parametrize("timeout", [90, 90.0, "90", timedelta(minutes=1.5)])
def test_a_timeout_is_written_as_python_would(ws, timeout):
    assert ws.run("true", timeout=timeout).raw["options"]["timeout"] == "90"


def test_a_run_that_is_ended_has_the_command_lines_status(ws):
    assert ws.run("kill -TERM $$").exit_code == 143
    run = ws.start("sleep 600", timeout=2).wait()
    assert (run.reason, run.exit_code) == ("timeout", 124)


def test_options_become_defaults_and_mistakes_in_them_are_named(ws):
    config = ws.configure(timeout=100.0, disk=10**9, allow="example.org", env={"A": "1"}, cpus=None)
    assert config == dict(timeout="100", disk="1000000000", allow=["example.org"], env=["A=1"])
    assert ws.configure(reset=True) == {}
    with pytest.raises(TypeError, match="no option 'timeot'"):
        ws.run("true", timeot=1)
    with pytest.raises(api.InvalidError, match="-1"):
        ws.run("true", timeout=-1)
    with pytest.raises(api.InvalidError, match="NUL"):
        ws.run("echo \0")
    with pytest.raises(api.LimitError, match="8 MiB"):
        ws.run("#" * 9_000_000)
    with pytest.raises(api.InvalidError, match="never stored"):
        ws.configure(secret={"TOKEN": "value"})


def test_a_secret_is_given_by_value_and_not_kept(snapfs, ws):
    secret = {"TOKEN": "hunter2-hunter2"}
    run = ws.run('echo "$TOKEN" ${#TOKEN}', secret=secret)
    assert run.stdout == "[secret:TOKEN] 15\n"
    assert store_of(snapfs).replay(run, secret=secret).identical
    assert ws.explore("true", test="test ${#TOKEN} = 15", secret=secret).winner


def test_output_streams_while_the_command_runs_and_characters_stay_whole(ws):
    pieces, errors = [], []

    def listen(text):
        pieces.append(text)
        ws.files.write("heard", "")

    script = r"printf 'a\303'; until [ -e heard ]; do sleep 0.01; done; printf '\251\303'; ls a >&2"
    run = ws.run(script, on_stdout=listen, on_stderr=errors.append)
    assert pieces[0] == "a" and "".join(pieces) == run.stdout == "aé\ufffd"
    assert run.stdout_bytes == b"a\xc3\xa9\xc3"
    assert "".join(errors) == run.stderr == "a\n"


def test_a_run_outlives_its_thread_and_returns_though_a_child_holds_its_output(ws):
    with ThreadPoolExecutor() as pool:
        process = pool.submit(ws.start, "until [ -e go ]; do sleep 0.01; done; echo on").result()
    assert ws.run("touch go; sleep 600 &").ok
    assert process.wait().stdout == "on\n"


def test_a_listener_that_raises_ends_the_run(ws):
    with pytest.raises(ZeroDivisionError):
        ws.run("echo x; sleep 600", on_stdout=lambda text: 1 / 0)
    wait_until(lambda: not ws.processes(), "the run has ended")


def test_large_binary_data_passes_whole_in_both_directions(ws):
    data, output = random.Random(1).randbytes(5_000_001), io.BytesIO()
    run = ws.run("cat", stdin=io.BytesIO(data), output=output)
    assert output.getvalue() == data and run.truncated
    ws.files.write("tmp:big", data)
    assert ws.files.read_bytes("tmp:big") == data
    assert ws.run("exit 0", stdin=data).ok


def test_a_background_server_is_reached_followed_restarted_and_signalled(snapfs, ws):
    process = ws.start("exec python3 -u -m http.server -b 127.0.0.1 80", publish="0:80")
    wait_until(lambda: "Serving" in process.status().stdout, "it listens")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert opener.open(f"http://127.0.0.1:{process.ports[80]}/a").read() == b"one\n"
    with pytest.raises(api.BusyError, match=process.id):
        ws.restore("ws@base")
    again = process.restart()
    assert [each.id for each in ws.processes()] == [again.id] != [process.id]

    def kill_at_the_lines_end(text):  # which may come in two pieces
        if "\n" in text:
            again.kill(signal.SIGKILL)

    run = store_of(snapfs).process(again.id).wait(on_stdout=kill_at_the_lines_end)
    assert run.exit_code == 137 and "Serving" in run.stdout
    again.kill(signal.SIGTERM)
    assert again.status().exit_code == 137


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbfa\r\nb\r\n", b"caf\xe9\0"])
def test_text_is_written_back_as_it_was_read(ws, content):
    ws.files.write(f"new/{LATIN}", content)
    ws.files.write(Path("copy"), ws.files.read(f"new/{LATIN}"))
    assert ws.run("cat copy").stdout_bytes == content


def test_a_write_whose_source_fails_changes_nothing(ws):
    class Failing(io.BytesIO):
        def read(self, size):
            return super().read(size) or 1 / 0

    with pytest.raises(ZeroDivisionError):
        ws.files.write("a", Failing(b"half"))
    with pytest.raises(TypeError, match="binary file"):
        ws.files.write("a", io.StringIO("text"))
    assert ws.files.read("a") == "one\n"


def test_files_with_awkward_names_are_listed_moved_and_removed(ws):
    ws.configure(cwd="dir")
    names = sorted(["-rf", ".hidden", "..dots", "*", "two\nlines", "$(touch x)", LATIN])
    for name in names:
        ws.files.write(f"odd/{name}", "")
    assert [entry.name for entry in ws.files.list("odd/")] == names
    ws.files.rename("odd/-rf", "-n")
    ws.files.remove("odd/*")
    assert len(ws.files.list("odd")) == len(names) - 2
    ws.run("ln -s dir link; mkfifo pipe", cwd=".")
    types = {entry.name: entry.kind for entry in ws.files.list()}
    assert [types[name] for name in ("-n", "dir", "link", "pipe")] == [
        "file", "directory", "symlink", "other"
    ]
    ws.files.remove("link/")
    assert ws.files.exists("dir/b") and not ws.files.exists("link")
    ws.files.make_dir("home:x/y")
    assert [entry.path for entry in ws.files.list("home:x", depth=2)] == ["x/y"]


def test_what_holds_the_project_is_not_removed_with_it(snapfs):
    write_files(snapfs.home / "src/app", {"a": "one\n"})
    ws = store_of(snapfs).init(snapfs.home / "src/app")
    for path in "home:", "home:src/", "home:src/app", "tmp:", "root:", ".", "src/..":
        with pytest.raises(api.InvalidError, match="holds the project"):
            ws.files.remove(path)
    with pytest.raises(api.InvalidError, match="holds the project"):
        ws.files.rename("home:src", "tmp:moved")
    ws.files.make_dir("home:sr")
    ws.files.remove("home:sr")
    assert ws.files.read("a") == "one\n" and not ws.files.exists("home:sr")


def test_undo_takes_back_a_write_and_then_a_removal(ws):
    ws.files.remove("dir")
    ws.files.write("a", "new")
    ws.undo()
    assert ws.files.read("a") == "one\n" and not ws.files.exists("dir")
    ws.undo()
    assert ws.files.exists("dir/b") and not ws.files.exists("a/b")


def test_undo_of_a_write_keeps_what_was_done_in_the_mount_before_it(ws):
    (ws.mount() / "mine").write_text("kept")
    ws.files.write("a", "new")
    ws.undo()
    assert (ws.files.read("a"), ws.files.read("mine")) == ("one\n", "kept")


def test_undo_takes_back_the_step_that_is_named(ws):
    first = ws.run("printf first > a")
    ws.run("printf second > later")
    assert ws.undo(step=first.id).undone == first.id
    assert (ws.files.read("a"), ws.files.read("later")) == ("one\n", "second")


def test_no_directory_called_tilde_is_made_by_accident(ws):
    for call, *arguments in [
        (ws.files.write, "~/x", ""), (ws.files.make_dir, "~/x"), (ws.files.rename, "a", "~")
    ]:
        with pytest.raises(api.InvalidError, match="home:PATH"):
            call(*arguments)
    assert ws.diff().changes == []


def test_an_image_is_a_workspace(snapfs):
    image, project = Path(f"rootfs:{build_rootfs(snapfs.top / 'image')}"), Path("/testbed")
    with pytest.raises(api.InvalidError, match="a rootfs: image has none"):
        store_of(snapfs).init(image=image, name="box", project=project, max_size=1e9)
    with store_of(snapfs).init(image=image, name="box", project=project) as box:
        box.files.rename("root:etc/release", "release")
        assert box.run("id -un; cat release", user="app").stdout == "app\nsmall\n"


def test_file_errors_have_their_classes(ws):
    for call, arguments, kind in [
        (ws.files.read, ["none"], api.NotFoundError),
        (ws.files.list, ["none"], api.NotFoundError),
        (ws.files.remove, ["none"], api.NotFoundError),
        (ws.files.remove, [""], api.InvalidError),
        (ws.files.remove, ["dir/b/.."], api.InvalidError),
        (ws.files.read, ["dir"], api.InvalidError),
        (ws.files.rename, ["a", "dir"], api.ExistsError),
        (ws.files.make_dir, ["a/b"], api.InvalidError),
    ]:
        with pytest.raises(kind, match=arguments[-1][:1] or "empty"):
            call(*arguments)


def test_a_restore_by_mistake_is_undone(snapfs, ws):
    good = ws.snapshot("good")
    run = ws.run("echo later > a; rm -r dir")
    with pytest.raises(api.InvalidError, match="empty"):
        ws.restore(good, [])
    ws.restore(good, "dir")
    assert (ws.files.read("a"), ws.files.read("dir/b")) == ("later\n", "two\n")
    ws.start("sleep 600")
    assert ws.restore("ws@good", runs="stop").snapshot == good
    ws.undo()
    assert (ws.files.read("a"), ws.files.read("a", ref=good)) == ("later\n", "one\n")
    assert ws.log()[0]["kind"] == "undo"
    assert store_of(snapfs).fork(run.before).files.read("a") == "one\n"


def test_a_diff_applies_elsewhere_and_lands_in_the_origin(snapfs, ws):
    fork = ws.fork()
    fork.files.write(LATIN, b"caf\xe9\n")
    diff = fork.diff()
    assert [(each.path, each.kind) for each in diff.changes] == [(LATIN, "added")]
    assert fork.diff(patch=False).patch == ""
    assert ws.patch(diff.patch).changed == 1 and fork.diff(ws).changes == []
    (snapfs.top / "ws/a").write_text("mine\n")
    assert ws.update().changed == 1 and ws.apply().changed == 1
    assert (snapfs.top / "ws" / LATIN).read_bytes() == b"caf\xe9\n"
    assert (ws.mount() / "a").read_text() == "mine\n"
    ws.unmount()
    assert (ws.export(snapfs.top / "out") / "a").read_text() == "mine\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_patch_works_as_windows_saves_it(ws, encoding):
    patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+won\n".replace("\n", "\r\n").encode(encoding)
    assert ws.explore(api.Patch(patch), test="grep -x won a").winner
    assert ws.patch(patch).changed == 1 and ws.files.read("a") == "won\n"


def test_a_conflict_raises_unless_markers_are_wanted(ws):
    fork = ws.fork()
    fork.files.write("a", "theirs\n")
    ws.files.write("a", "ours\n")
    with pytest.raises(api.ConflictError, match="a conflict in a") as caught:
        ws.merge(fork)
    assert [each.kind for each in caught.value.result.conflicts] == ["content"]
    assert ws.files.read("a") == "ours\n"
    assert ws.merge(fork, markers=True).conflicts and "<<<<<<<" in ws.files.read("a")


def test_explore_ranks_protects_and_merges(snapfs, ws):
    candidates = ["echo 1 > n", "-x", api.Patch("no diff"), "echo 7 > n; rm a", "true"]
    found = ws.explore(candidates, test="cat a n", protect="a", score="cat n", merge=True, jobs=2)
    assert [each.score for each in found.candidates] == [1, None, None, 7, None]
    assert found.winner is found.candidates[3]
    assert (ws.files.read("n"), ws.files.read("a")) == ("7\n", "one\n")
    with pytest.warns(UserWarning, match="'tests' matches nothing"):
        assert ws.explore(["true"], test="false", protect="tests", record=False).winner is None
    assert ws.explore("true", test="true", until_fail=2).winner
    with pytest.raises(api.InvalidError, match="no candidate"):
        ws.explore([], test="true")
    with pytest.raises(api.LimitError):
        ws.explore(["#" * 10_000_000], test="true")


def test_a_hunted_failure_replays_and_diverges_after_a_fix(snapfs, ws):
    store = store_of(snapfs)
    failure = ws.run("od -An -N8 -tx8 /dev/urandom; grep two a", until_fail=2)
    replay = store.replay(failure)
    assert replay.identical and replay.run.stdout == failure.stdout and not replay.run.ok
    ws.files.write("a", "two\n")
    fixed = store.replay(failure.id, on=ws)
    assert fixed.run.ok and fixed.divergence["kind"] == "output"


def test_every_error_code_in_the_manual_has_a_class():
    from snapfs import errors

    manual = (PACKAGE / "../../docs/commands.md").read_text()
    rows = manual.partition("| code | meaning |")[2].partition("\n\n")[0].splitlines()[2:]
    codes = [code for row in rows for code in row.split("|")[1].split("`")[1::2]]
    assert len(codes) > 10
    for code in codes:
        assert type(errors.from_json({"code": code, "message": "m"})).code == code
    assert errors.from_json({"code": "newer", "message": "m"}).code == "newer"


def test_work_that_stopped_part_way_raises_with_what_was_done(snapfs):
    """The daemon is stood in for, as a real apply can only be caught half done by a race."""
    result = {"changed": 7, "error": {"code": "stopped", "message": "a was saved", "hint": "again"}}
    answer = json.dumps({"result": result}).encode()
    (snapfs.top / "mock").mkdir()
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(snapfs.top / "mock/daemon.sock"))
        listener.listen()
        call = pool.submit(api.Store(snapfs.top / "mock", environment={}).request, "apply")
        with listener.accept()[0] as daemon:
            daemon.recv(65536)  # a request that is left unread would be sent again
            daemon.sendall(struct.pack("<IB", len(answer), 0) + answer)
        with pytest.raises(api.StoppedError, match="a was saved; again") as caught:
            call.result()
    assert caught.value.result == {"changed": 7}


def test_the_daemons_death_raises_and_the_next_call_recovers(snapfs, ws):
    with pytest.raises(api.DisconnectedError, match="daemon.log"):
        ws.run("echo x; sleep 600", on_stdout=lambda _: snapfs.kill_daemon())
    assert pickle.loads(pickle.dumps(ws)).run("cat a").stdout == "one\n"
    with pytest.raises(api.NotFoundError, match="nothing"):
        store_of(snapfs).workspace("nothing")


def test_a_run_is_pushed_and_replayed_from_another_store(snapfs, ws):
    run = ws.run("od -An -N8 -tx8 /dev/urandom | tee a; false", record=True)
    bundle = snapfs.top / "failure.snapfs"
    assert store_of(snapfs).push(run, bundle, "failure").bytes > 0
    with another_store(snapfs, "other") as other:
        workspace, pulled = store_of(other).pull(bundle)
        assert (pulled.name, pulled.dropped) == ("failure", [])
        assert workspace.files.read("a") == run.stdout
        assert store_of(other).replay(pulled.run).identical


def test_files_explore_and_bisect_need_no_program(snapfs, ws):
    ws = api.Store(environment={**snapfs.env, "PATH": "/usr/bin:/bin"}).workspace(ws.name)
    ws.files.make_dir("x/y")
    ws.files.rename("x", "home:z")
    ws.files.remove("a")
    assert ws.files.exists("home:z/y") and not ws.files.exists("x")
    assert not snapfs.json("stats")["requests"].get("run")
    patch = api.Patch("--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+x\n")
    found = ws.explore(["true", patch, api.Patch("")], test="test -e a")
    assert [each.passed for each in found.candidates] == [False, True, False]
    assert ws.bisect("test -e a").first_bad
