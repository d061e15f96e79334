"""Push and pull, by way of directories and bundles."""

import os
import re
import shutil
import threading

import pytest

from examples import SOURCE, example
from harness import TIMEOUT, manifest, wait_until, write_files
from remotes import (
    FLAKY,
    MIB,
    Proxy,
    Stranger,
    another_store,
    exported,
    from_directory,
    noise,
    record_in_image,
)
from remotes import bundle_header, read_name, size_of
from sandboxes import detach, output

OLD_BUNDLE = SOURCE / "tests/fixtures/bundle-1.snapfs"

both_kinds = pytest.mark.parametrize("kind", ["remote", "remote.snapfs"])


@both_kinds
def test_a_pulled_snapshot_has_every_file_as_it_was_and_no_origin(snapfs, other, kind):
    files = {"a": "1", "d/é \n\udcff": "2", "big": noise(300_000), "empty": ""}
    origin = snapfs.init(files=files)
    snapfs.run("ws", "ln a hard; ln -s d link; truncate -s 1M hole; mkfifo fifo; chmod 750 d")
    remote = snapfs.top / kind
    pushed = snapfs.json("push", "ws", remote, "--name", "v1.0")
    pulled = other.json("pull", remote, "v1.0")
    assert (pulled["workspace"], pulled["run"]) == ("v1.0", None)
    assert pulled["objects"] == pushed["objects"] > 5
    assert exported(other, "v1.0") == exported(snapfs, "ws")
    assert other.json("ls")["workspaces"][0]["origin"] is None
    assert "no origin" in other.error("apply", "v1.0")["message"]
    other("fork", "v1.0", "fork")
    assert output(other, "pwd; echo 3 >>a; cat hard", name="fork") == f"{origin}\n13\n"
    other("gc")
    assert other.json("fsck")["ok"]


@both_kinds
def test_a_second_push_sends_only_what_changed(snapfs, other, kind, long):
    count = 2000 if long else 200
    files = {f"d{n % 40}/{n}": noise(100_000, n) for n in range(count)}
    snapfs.init(files={**files, "main.c": "int line;\n" * 2000})
    remote = snapfs.top / kind
    assert snapfs.json("push", "ws", remote, "--name", "one")["bytes"] > count * 100_000
    assert snapfs.json("push", "ws", remote, "--name", "one")["objects"] == 0
    other("pull", remote, "one")
    before = size_of(remote)
    snapfs.run("ws", "sed -i '7s/line/changed/' main.c")
    snapfs("push", "ws", remote, "--name", "two")
    print(f"the second push added {size_of(remote) - before} bytes")
    assert size_of(remote) - before < 50_000
    assert other.json("pull", remote, "two")["bytes"] < 50_000
    assert other.text("diff", "one", "two", "--name-status").split() == ["M", "main.c"]


def test_a_recorded_failure_replays_in_another_store(snapfs, other):
    snapfs.init()
    script = f"echo x >/tmp/x; echo y >~/y; touch new; stat -c %i new; {FLAKY}"
    snapfs("run", "ws", "--record", "--", "sh", "-c", script, input="typed\n", status=7)
    done = snapfs("push", "r1", "run.snapfs", "--name", "r1")
    assert (done.stdout, done.stderr) == (b"r1\n", b"")
    other.init()
    other.run("ws", "true")
    assert other.text("pull", snapfs.top / "run.snapfs") == "r1_\nr2\n"
    recorded, shown = snapfs.json("show", "r1"), other.json("show", "r2")
    for field in "stdout", "stderr", "exit", "command", "changes", "recording", "started":
        assert shown[field] == recorded[field]
    other("gc")
    other("daemon", "stop")
    replayed = other.json("replay", "r2")
    assert replayed["identical"] and replayed["stdout"] == recorded["stdout"]
    assert "typed" in replayed["stdout"]
    assert other.json("push", replayed["run"], "again", "--name", "x")["run"] == "r2"
    assert snapfs.json("replay", snapfs.json("pull", other.top / "again")["run"])["identical"]
    other("undo", "r1_")
    assert other.error("cat", "r1_", "drawn")["code"] == "not_found"


def test_a_pulled_run_has_the_git_identity_that_it_had(snapfs, other):
    snapfs.init()
    write_files(snapfs.home, {".gitconfig": "[user]\nname = Pusher\n[core]\neditor = private\n"})
    write_files(other.home, {".gitconfig": "[user]\nname = Puller\n"})
    assert output(snapfs, "git config user.name") == "Pusher\n"
    snapfs("push", "r1", "remote", "--name", "x")
    other("pull", snapfs.top / "remote")
    assert other.json("replay", "r1")["identical"]
    assert "private" not in str(other.json("show", "r1"))
    assert output(other, "git config user.name", name="x") == "Puller\n"
    other("push", "r1", snapfs.top / "remote", "--name", "y")
    assert snapfs.json("replay", snapfs.json("pull", "remote", "y")["run"])["identical"]


@pytest.mark.root
def test_a_failure_in_an_image_replays_for_another_user_from_a_bundle(snapfs):
    recorded = record_in_image(snapfs)
    bundle = snapfs.top / "failure.snapfs"
    assert not snapfs.json("push", "r1", bundle, "--name", "ci", umask=0o022)["needs_home"]
    with another_store(snapfs, "stranger", Stranger) as stranger:
        replayed = stranger.json("replay", stranger.json("pull", bundle, "ci")["run"])
    assert replayed["identical"] and replayed["stdout"] == recorded["stdout"]


def test_a_pulled_image_gets_its_own_home_back(snapfs, other):
    record_in_image(snapfs)
    snapfs.run("ws", "echo token >~/.netrc")
    snapfs.run("ws", "cat /etc/copy", "--record")
    assert snapfs.json("push", "r3", "remote", "--name", "x")["needs_home"]
    other("pull", snapfs.top / "remote")
    assert other.json("replay", "r1")["identical"]
    assert output(other, "ls -A ~ /tmp", name="x") == "/root:\n.profile\n\n/tmp:\n"


@pytest.mark.parametrize("place", ["~", "/tmp"])
def test_home_and_tmp_stay_behind_and_a_run_that_had_files_there_says_so(snapfs, other, place):
    snapfs.init()
    snapfs.run("ws", f"echo my-own-token >{place}/kept")
    snapfs.run("ws", f"test -s {place}/kept")
    assert b"--with-home" in snapfs("push", "r2", "a.snapfs", "--name", "a").stderr
    assert b"my-own-token" not in (snapfs.top / "a.snapfs").read_bytes()
    assert other.json("pull", snapfs.top / "a.snapfs")["needs_home"]
    assert other.json("replay", "r1", status=1)["divergence"]["kind"] == "exit"
    assert snapfs("push", "r2", "b.snapfs", "--name", "b", "--with-home").stderr == b""
    assert b"my-own-token" in (snapfs.top / "b.snapfs").read_bytes()
    assert other.json("replay", other.json("pull", snapfs.top / "b.snapfs")["run"])["identical"]


def test_output_that_was_kept_in_part_travels_as_it_is(snapfs, other):
    snapfs.init()
    snapfs("run", "ws", "--keep-output", "64K", "--", "seq", "500000")
    assert snapfs.json("push", "r1", "remote", "--name", "x")["bytes"] < 200_000
    other("pull", snapfs.top / "remote")
    assert other("logs", "r1").stdout == snapfs("logs", "r1").stdout
    assert other.json("replay", "r1")["identical"]


def test_the_manuals_failure_is_debugged_elsewhere(snapfs, other):
    snapfs.init("app", {"Makefile": "test:\n\t@date +%N; false\n"})
    failed = snapfs.sh(example("docs/remote.md", "--name ci-412"))
    shutil.move(snapfs.top / "failure.snapfs", other.top)
    said = other.sh(example("docs/remote.md", "the same failure"))
    assert said.split()[:3] == ["ci-412", "r1", "identical"]
    assert other.json("show", "r2")["stdout"] + "ci-412\n" == failed


@pytest.mark.parametrize("kind", ["remote", pytest.param("b.snapfs", marks=pytest.mark.threads)])
def test_two_stores_push_at_once_while_one_collects(snapfs, other, kind):
    remote, pushers = snapfs.top / kind, []
    contents = {"mine": noise(17 * MIB, 1), "theirs": noise(MIB, 2)}
    for store, own in zip([snapfs, other], contents.values()):
        store.init(files={"shared": noise(MIB), "own": own})
    for store, own in zip([snapfs, other], contents):
        pushers += [store.start("push", "ws", remote, "--name", name) for name in (own, "both")]
    snapfs("gc")
    for pusher in pushers:
        errors = pusher.communicate(timeout=TIMEOUT)[1]
        assert pusher.returncode == 0, errors
    for name in "theirs", "both":
        snapfs("pull", remote, name)
    other("pull", remote, "mine")
    assert snapfs("cat", "theirs", "own").stdout == contents["theirs"]
    assert other("cat", "mine", "own").stdout == contents["mine"]


@pytest.mark.threads
def test_a_collection_during_a_pull_loses_nothing(snapfs, other):
    snapfs.init(files={f"f{n}": noise(5000, n) for n in range(300)})
    snapfs("push", "ws", "remote", "--name", "x")
    asked, freed = [], []

    def collect_before_the_data(request):
        asked.extend([request.path] * request.path.endswith(".pack"))
        if len(asked) >= 3 and not freed:
            freed.append(other.json("gc")["freed"])

    with Proxy(from_directory(snapfs.top / "remote")) as proxy:
        proxy.interfere = collect_before_the_data
        other("pull", "s3://bucket", "x", env=proxy.env)
    assert freed[0] > 0 and other.json("fsck")["ok"]
    assert exported(other, "x") == exported(snapfs, "ws")


def test_a_pull_whose_client_is_killed_makes_nothing_and_is_resumed(snapfs, other):
    snapfs.init(files={"big": noise(20 * MIB)})
    snapfs("push", "ws", "remote", "--name", "x")
    last_pack = min((snapfs.top / "remote/packs").glob("*.pack"), key=size_of).name
    release = threading.Event()

    def stall(request):
        return "drop" if request.path.endswith(last_pack) and release.wait(TIMEOUT) else None

    with Proxy(from_directory(snapfs.top / "remote")) as proxy:
        proxy.interfere = stall
        with other.start("pull", "s3://bucket", "x", env=proxy.env) as client:
            wait_until(lambda: other.json("stats")["stored"] > 15 * MIB, "most has come")
            client.kill()
        wait_until(lambda: "pull" in other.json("stats")["requests"], "the daemon gives up")
        release.set()
    assert other.names() == []
    assert other.json("pull", snapfs.top / "remote", "x")["bytes"] < 6 * MIB
    assert other("cat", "x", "big").stdout == noise(20 * MIB)


def test_a_terminal_is_shown_how_far_a_pull_has_come(snapfs, other):
    snapfs.init(files={"big": noise(3 * MIB)})
    snapfs("push", "ws", "remote", "--name", "x")
    refused = set()

    def refuse_the_data_twice(request):
        if re.search(r"-\d{7}$", request.headers["Range"]) and ".pack" in request.path:
            refused.add(len(refused))
            return (503, b"") if len(refused) < 3 else None

    with Proxy(from_directory(snapfs.top / "remote")) as proxy:
        proxy.interfere = refuse_the_data_twice
        other.env.update(proxy.env)
        shown = other.on_terminal("pull", "s3://bucket", "x")
    assert re.search(r" of 3\.\d Mi?B.*received \d+ objects", shown), shown


def test_a_bundle_that_was_cut_short_says_so_and_a_push_completes_it(snapfs, other):
    snapfs.init(files={"big": noise(20 * MIB)})
    bundle = snapfs.top / "b.snapfs"
    snapfs("push", "ws", bundle, "--name", "x")
    os.truncate(bundle, size_of(bundle) - 10)
    for name in ["x"], []:
        assert "truncated" in other.error("pull", bundle, *name)["message"]
    assert snapfs.json("push", "ws", bundle, "--name", "x")["objects"] == 0
    whole = bundle.read_bytes()
    header = whole.rindex(b"names/x") - 16
    bundle.write_bytes(whole[:header] + bytes(160) + whole[header + 160:] + b"more")
    assert "truncated" in other.error("pull", bundle, "x")["message"]
    snapfs("push", "ws", bundle, "--name", "x")
    assert size_of(bundle) == len(whole)
    os.truncate(bundle, MIB)
    snapfs("push", "ws", bundle, "--name", "x")
    other("pull", bundle.rename(snapfs.top / "renamed (1).bin"), "x")
    assert other("cat", "x", "big").stdout == noise(20 * MIB)


@pytest.mark.parametrize("split", [3, 12, 20])
@pytest.mark.parametrize("lost", ["first", "second"])
def test_a_header_torn_by_a_power_cut_costs_a_bundle_only_that_entry(snapfs, split, lost):
    """A header may lie in two sectors, of which only one reached the disk."""
    bundle, old = snapfs.top / "b.snapfs", OLD_BUNDLE.read_bytes()
    padding = -(len(old) + 160 + split) % 512
    old += bundle_header(len(old), b"other", padding) + bytes(padding)
    header = bundle_header(len(old), b"names/new", 300)
    torn = bytes(split) + header[split:] if lost == "first" else header[:split].ljust(160, b"\0")
    bundle.write_bytes(old + torn + noise(300))
    snapfs("pull", bundle, "old")
    snapfs("push", "old", bundle, "--name", "new")
    assert bundle.read_bytes().startswith(old)
    snapfs("pull", bundle, "new")


def test_a_tilde_that_no_shell_has_expanded_is_the_home(snapfs):
    snapfs.init()
    (snapfs.top / "mine").mkdir()
    env = {"HOME": str(snapfs.top / "mine")}
    snapfs("push", "ws", "~/b.snapfs", "--name", "x", env=env)
    assert os.listdir(snapfs.top / "mine") == ["b.snapfs"]
    assert snapfs.text("pull", "~/b.snapfs", env=env) == "x\n"
    assert "holds other files" in snapfs.error("push", "ws", "~", "--name", "x", env=env)["message"]


@pytest.mark.parametrize("stored", [True, False])
def test_what_was_cut_off_a_file_or_erased_from_a_small_one_does_not_travel(snapfs, other, stored):
    token, sizes = noise(40, 1), {"cut": 100, "large": 200_000, "erased": 100, "punched": 100}
    snapfs.init()
    mount = snapfs.mount()
    for name, size in sizes.items():
        (mount / name).write_bytes(noise(size) + token + b"end")
    if stored:
        snapfs.snapshot()
    script = """truncate -s 100 cut; truncate -s 200000 large; fallocate -po 100 -l 40 punched
        dd if=/dev/zero of=erased bs=1 seek=100 count=40 conv=notrunc"""
    snapfs.sh(script, mount)
    snapfs("push", "ws", "b.snapfs", "--name", "x")
    assert token not in (snapfs.top / "b.snapfs").read_bytes()
    other("pull", snapfs.top / "b.snapfs")
    assert other("cat", "x", "large").stdout == noise(200_000)
    assert other("cat", "x", "erased").stdout == noise(100) + bytes(40) + b"end"


@both_kinds
def test_a_full_disk_at_the_remote_is_named_and_the_old_name_stands(snapfs, kind):
    snapfs.init(files={"a": "old"})
    remote = snapfs.top / kind
    snapfs("push", "ws", remote, "--name", "x")
    snapfs("put", "ws", "a", input=noise(MIB))
    snapfs("daemon", "stop")
    (snapfs.top / "small").mkdir()
    script = f'mount -t tmpfs -o size=500k none small; cp -a {kind} small; exec "$@"'
    snapfs.start_daemon_through("unshare", "-rm", "sh", "-ec", script, "sh")
    error = snapfs.error("push", "ws", f"small/{kind}", "--name", "x")
    assert error["code"] == "no_space" and "remote's disk" in error["hint"]
    snapfs("pull", f"small/{kind}", "x")
    assert snapfs.text("cat", "x", "a") == "old"


@pytest.mark.parametrize("mask, modes", [(0o002, {0o775, 0o664}), (0o077, {0o700, 0o600})])
def test_a_remote_gets_the_callers_umask(snapfs, mask, modes):
    snapfs.init()
    for remote in "my remote/", "b.snapfs":
        snapfs("push", "ws", remote, "--name", "x", umask=mask)
    made = [snapfs.top / "b.snapfs", snapfs.top / "my remote", *snapfs.top.glob("my remote/**/*")]
    assert {path.stat().st_mode & 0o777 for path in made} == modes


def test_mistakes_are_named_and_change_nothing(snapfs, sleeper):
    origin = snapfs.init(files={"a": "1"})
    write_files(snapfs.top, {"notes.snapfs": "my notes, at some length", "source/format/a": ""})
    for name in "ws", "b":
        snapfs("push", "ws", "remote", "--name", name)
    running, kept = detach(snapfs, sleeper), read_name(snapfs.top / "remote", "b")
    for arguments, code, words in [
        (["push", "ws", "remote"], "invalid", "needs --name"),
        (["push", "ws", "remote", "--name", "../x"], "invalid", "cannot be a name"),
        (["push", "ws", "remote", "--name", "x" * 129], "invalid", "longer than 128"),
        (["push", "nope", "fresh", "--name", "b"], "not_found", "no workspace"),
        (["push", running, "remote", "--name", "b"], "busy", "still running"),
        (["push", "ws", origin, "--name", "b"], "exists", "holds other files"),
        (["push", "ws", snapfs.store / "x", "--name", "b"], "invalid", "in the store"),
        (["push", "ws", "notes.snapfs", "--name", "b"], "invalid", "not a bundle"),
        (["push", "ws", "source", "--name", "b"], "exists", "holds other files"),
        (["push", "ws", "fresh:dir", "--name", "b"], "invalid", "cannot start with fresh:"),
        (["pull", "s3:/bucket", "b"], "invalid", "cannot start with s3:"),
        (["push", "ws", "gs://bucket", "--name", "b"], "invalid", "cannot start with gs://"),
        (["pull", "remote", "c"], "not_found", "it has b, ws"),
        (["pull", "remote"], "invalid", "several names"),
        (["pull", "remote", "ws"], "exists", "--name"),
        (["pull", "remote", "b", "--name", "r5"], "invalid", "a run id"),
        (["pull", "fresh", "b"], "not_found", "cannot open the remote"),
        (["pull", "fresh.snapfs", "b"], "not_found", "cannot open the bundle"),
    ]:
        error = snapfs.error(*arguments)
        assert error["code"] == code and words in error["message"] + error["hint"], error
    assert os.listdir(origin) == ["a"] and not list(snapfs.top.glob("fresh*"))
    assert (snapfs.top / "notes.snapfs").read_text() == "my notes, at some length"
    assert snapfs.names() == ["ws"] and read_name(snapfs.top / "remote", "b") == kept


def test_a_path_with_a_colon_is_a_remote_once_it_has_a_slash_before_that(snapfs):
    snapfs.init()
    snapfs("push", "ws", "./at-12:30", "--name", "x")
    assert snapfs.text("pull", snapfs.top / "at-12:30") == "x\n"


@pytest.mark.parametrize("remote", ["later", "later/b.snapfs"])
def test_a_remote_of_a_later_version_is_refused_untouched(snapfs, remote):
    snapfs.init()
    files = {"format": "snapfs remote 2\n", "b.snapfs": b"snapfs bundle 2\n" + bytes(500)}
    write_files(snapfs.top / "later", files)
    before = manifest(snapfs.top / "later")
    for arguments in ["push", "ws", remote, "--name", "x"], ["pull", remote, "x"]:
        error = snapfs.error(*arguments)
        assert error["code"] == "unavailable" and "newer snapfs" in error["hint"]
    assert manifest(snapfs.top / "later") == before


def test_a_bundle_of_version_1_is_still_read(snapfs):
    """The bundle is never made again. `old` is the run `sh -c 'cat a -; echo new >b; exit 3'`."""
    snapfs("pull", OLD_BUNDLE, "old")
    assert [snapfs.text("cat", "old", name) for name in "ab"] == ["text\n" * 100, "new\n"]
    replayed = snapfs.json("replay", "r1")
    assert replayed["identical"] and replayed["stdout"] == "text\n" * 100 + "typed\n"


def test_a_bundle_of_version_1_keeps_its_defaults_home_and_recording(snapfs):
    assert snapfs.json("pull", OLD_BUNDLE, "recorded")["dropped"] == ["--allow example.org"]
    assert snapfs.json("config", "recorded")["config"] == {"env": ["MODE=fast"], "timeout": "2h"}
    assert snapfs.text("cat", "recorded", "home:note") == "note\n"
    run = snapfs.json("show", "r1")
    assert (run["stdout"], run["stderr"], run["exit"]) == ("out\nout\n", "err\n", 0)
    assert (run["cwd"], run["changes"][0]["path"]) == ("/srv/project", "when")
    assert run["recording"]["seed"] == 7 and "Tester" in run["options"]["git_config"]
    kept = {path.suffix for path in snapfs.store.glob("logs/r1.*")}
    assert kept >= {".order", ".tape", ".stamps"}


def test_the_command_does_not_load_libcurl(snapfs):
    libraries = snapfs.sh('ldd "$(command -v snapfs)"')
    assert "libc.so" in libraries and "curl" not in libraries
