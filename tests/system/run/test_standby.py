"""A workspace in use has its next sandbox built ahead. A run must not be able to tell."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from harness import wait_until, write_files


def descendants(pid):
    children = []
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                children += map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


def standing_by(snapfs):
    """The processes that wait for a command, inside a finished sandbox."""
    found = []
    for pid in descendants(snapfs.daemon_pid()):
        try:
            words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
        except OSError:
            continue
        if words[1:2] == [b"enter"]:
            found.append(pid)
    return found


def use(snapfs, script="true", **options):
    snapfs("stop", "ws")
    for _ in range(2):
        snapfs("run", "ws", "--", "sh", "-c", script, **options)
    found = []
    wait_until(lambda: found.extend(standing_by(snapfs)) or found, "a sandbox stands by")
    return found[0]


@pytest.fixture
def tool(snapfs):
    """A program in the home, and an environment that has it on PATH."""
    snapfs.init()
    home = snapfs.top / "home"
    write_files(home, {"tools/bin/tool": "#!/bin/sh\necho first\n"})
    (home / "tools/bin/tool").chmod(0o755)
    return home / "tools/bin", {"HOME": str(home), "PATH": f"{home}/tools/bin:{os.environ['PATH']}"}


@pytest.mark.threads
def test_the_next_run_takes_it_and_finds_nothing_of_the_last(snapfs):
    snapfs.init()
    waiting = use(snapfs, "touch /run/left /dev/shm/left; sleep 1000 &")
    namespace = os.readlink(f"/proc/{waiting}/ns/mnt")
    script = "readlink /proc/self/ns/mnt; ls /run/* /dev/shm/*; pgrep sleep; echo $A; pwd"
    seen = snapfs.text("run", "ws", "--env", "A=new", "--cwd", "/tmp", "--", "sh", "-c", script)
    assert seen.split() == [namespace, "new", "/tmp"]


def test_its_time_and_its_lingering_are_the_new_runs(snapfs):
    snapfs.init()
    use(snapfs)
    snapfs("run", "ws", "--timeout", "2s", "--", "sleep", "1000", status=124)
    use(snapfs)
    snapfs("run", "ws", "--linger", "--", "sh", "-c", "sleep 1000 >/dev/null 2>&1 &")
    assert len(snapfs.json("ps")["runs"]) == 1
    assert not standing_by(snapfs)


def test_a_run_with_another_network_does_not_get_it(snapfs):
    snapfs.init()
    use(snapfs)
    seen = snapfs.text("run", "ws", "--net", "host", "--", "readlink", "/proc/self/ns/net")
    assert seen.strip() == os.readlink("/proc/self/ns/net")


def test_a_toolchain_that_was_replaced_is_seen_as_it_is_now(snapfs, tool):
    directory, env = tool
    use(snapfs, "tool", env=env)
    directory.rename(directory.with_name("old"))
    write_files(directory, {"tool": "#!/bin/sh\necho second\n"})
    (directory / "tool").chmod(0o755)
    assert snapfs.text("run", "ws", "--", "tool", env=env).strip() == "second"


def test_a_restore_that_removed_a_mount_point_costs_no_toolchain(snapfs, tool):
    _, env = tool
    use(snapfs, "tool", env=env)
    snapfs("restore", "ws", "ws@base")
    assert snapfs.text("run", "ws", "--", "tool", env=env).strip() == "first"


def test_one_that_was_killed_is_done_without(snapfs):
    snapfs.init()
    os.kill(use(snapfs), signal.SIGKILL)
    wait_until(lambda: not standing_by(snapfs), "it is gone")
    assert snapfs.text("run", "ws", "--", "echo", "ran").strip() == "ran"


@pytest.mark.parametrize("verb", ["stop", "unmount", "rm"])
def test_it_goes_when_its_workspace_is_put_away(snapfs, verb):
    snapfs.init()
    waiting = use(snapfs)
    snapfs(verb, "ws")
    assert waiting not in standing_by(snapfs)


@pytest.mark.root
def test_what_the_host_mounts_in_a_toolchain_is_seen_by_later_runs_and_written_by_none(snapfs):
    sharing = 'mount --make-rshared / && exec "$@"'
    snapfs.start_daemon_through("unshare", "--mount", "sh", "-c", sharing, "sh")
    snapfs.init()
    tools, data = snapfs.top / "my tools", snapfs.top / "data"
    write_files(snapfs.top, {"my tools/sub/below": "", "data/above": ""})
    env = {"PATH": f"{tools}:{os.environ['PATH']}"}
    host = f"nsenter --mount --target {snapfs.daemon_pid()}"
    look = f"ls '{tools}/sub'; ! touch '{tools}/sub/written'"

    use(snapfs, env=env)
    snapfs.sh(f"{host} mount --bind {data} '{tools}/sub'")
    assert snapfs.run("ws", look, env=env)["stdout"] == "above\n"
    use(snapfs, env=env)
    snapfs.sh(f"{host} umount '{tools}/sub'")
    live = snapfs.run("ws", f"until [ -e go ]; do sleep 0.05; done; {look}", "--detach", env=env)
    snapfs.sh(f"{host} mount --bind {data} '{tools}/sub'")
    snapfs("put", "ws", "go")
    snapfs("wait", live["run"])
    assert snapfs.text("logs", live["run"]) == "below\n"
    assert os.listdir(data) == ["above"]


def test_a_changed_git_identity_reaches_the_very_next_run(snapfs):
    snapfs.init()
    own, included = snapfs.top / "gitconfig", snapfs.top / "more"

    def name():
        command = ("run", "ws", "--", "git", "config", "user.name")
        return snapfs.text(*command, env={"GIT_CONFIG_GLOBAL": str(own)}).strip()

    for value in "aa", "bb", "bb", "aa":
        own.write_text(f"[user]\nname = {value}\n")
        assert name() == value
    own.write_text(f"[Include]\npath = {included}\n")
    for value in "cc", "dd":
        included.write_text(f"[user]\nname = {value}\n")
        assert name() == value
