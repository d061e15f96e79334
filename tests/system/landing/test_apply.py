"""apply: what a workspace writes into the user's own directory."""

import os
import random
import signal
import threading
from pathlib import Path

import pytest

from harness import manifest, wait_until, write_files
from projects import FILES, conflicts, contents, kinds, lines, project, put, saved

pytestmark = pytest.mark.privileges


@pytest.fixture
def origin(snapfs):
    return project(snapfs, FILES)


def staged(origin):
    return [name for name in os.listdir(origin) if name.startswith(".snapfs-staged")]


def test_every_kind_of_change_arrives_and_a_revert_takes_it_back(snapfs):
    origin = project(snapfs, {**FILES, **saved(), "same": "same"})
    before, git, same = contents(origin), manifest(origin / ".git"), (origin / "same").stat()
    snapfs.run(
        "ws",
        """mv f 'new f'; chmod +x g; rm -r d; echo x > d; mkdir -p e/empty; ln -s g e/link
        printf '\\0' > e/bin; git add -A; git commit -qm work""",
    )
    put(snapfs, "ws", saved("two"))
    planned = snapfs.json("apply", "ws", "--dry-run")
    assert contents(origin) == before
    assert snapfs.json("apply", "ws") == planned and kinds(planned)["new f"] == "renamed"
    assert contents(origin) == contents(snapfs.mount()) and (origin / "e/empty").is_dir()
    assert manifest(origin / ".git") == git and (origin / "same").stat() == same
    assert snapfs.json("apply", "ws")["changed"] == 0
    snapfs("gc", "--older-than", "0")
    snapfs("apply", "--revert", "ws")
    assert contents(origin) == before and not (origin / "e").exists()
    assert "no apply" in snapfs.error("apply", "--revert", "ws")["message"]
    assert snapfs.json("apply", "ws") == planned


def test_the_users_edits_survive_an_apply_and_its_revert(snapfs, origin):
    put(snapfs, "ws", {"f": lines("f", l2="fix"), "g": lines("g", l2="fix")})
    write_files(origin, {"f": lines("f", l9="mine")})
    (origin / "g").rename(origin / "moved")
    snapfs("apply", "ws")
    assert (origin / "f").read_text() == lines("f", l2="fix", l9="mine")
    assert (origin / "moved").read_text() == lines("g", l2="fix")
    write_files(origin, {"f": lines("f", l2="fix", l9="mine", l15="more")})
    snapfs("apply", "--revert", "ws")
    assert (origin / "f").read_text() == lines("f", l9="mine", l15="more")


def test_an_apply_remembers_a_ref_of_any_length(snapfs, origin):
    put(snapfs, "ws", {"f": "fix"})
    snapfs("snapshot", "ws")
    ref = "ws@{" + "0" * 600 + "s}"
    snapfs("apply", ref)
    assert snapfs.json("apply", "--revert", "ws")["reverted"] == ref


def test_an_apply_of_dot_is_remembered_by_the_workspaces_name(snapfs, origin):
    put(snapfs, "ws", {"f": "fix"})
    snapfs("apply", ".", cwd=origin)
    assert snapfs.json("apply", "--revert", ".", cwd=origin)["reverted"] == "ws"


def test_a_conflict_leaves_the_origin_alone_unless_markers_are_asked_for(snapfs, origin):
    put(snapfs, "ws", {"f": lines("f", l2="fix"), "g": "new"})
    write_files(origin, {"f": lines("f", l2="mine")})
    before = manifest(origin)
    assert b"conflict in f" in snapfs("apply", "ws", status=1).stderr
    assert conflicts(snapfs.json("update", "ws", status=1)) == {"f": "content"}
    assert manifest(origin) == before
    assert kinds(snapfs.json("apply", "ws", "--", "g")) == {"g": "modified"}
    snapfs("apply", "ws", "--markers", status=1)
    assert "<<<<<<< origin\nmine\n=======\nfix\n>>>>>>> ws\n" in (origin / "f").read_text()


def test_an_edit_that_keeps_a_files_size_and_time_is_noticed(snapfs, origin):
    put(snapfs, "ws", {"f": lines("f", l2="fix")})
    status = (origin / "f").stat()
    write_files(origin, {"f": lines("f", l9="F 9")})
    os.utime(origin / "f", ns=(status.st_atime_ns, status.st_mtime_ns))
    snapfs("apply", "ws")
    assert (origin / "f").read_text() == lines("f", l2="fix", l9="F 9")


def test_nothing_outside_the_origin_is_written_through_a_link(snapfs, origin):
    outside = snapfs.top / "outside"
    write_files(outside, {"h": lines("h"), "linked": lines("g")})
    snapfs.sh("rm -r d g; ln -s ../outside d; ln ../outside/linked g", origin)
    snapfs.run("ws", f"echo x | tee -a g d/h d/new; ln -s {outside} out")
    before = contents(outside)
    assert conflicts(snapfs.json("apply", "ws", status=1))["d"] == "file/directory"
    review = snapfs.json("apply", "ws", "--markers", status=1)["review"]
    assert [item["path"] for item in review] == ["out"]
    snapfs.run("ws", "rm out; mkdir out; echo x > out/new")
    snapfs("apply", "ws")
    assert contents(outside) == before and not (origin / "out").is_symlink()


def test_git_data_the_store_and_excluded_files_are_never_written(snapfs):
    write_files(snapfs.top, {"secret.env": "mine", "f": "old"})
    snapfs.sh("git init -q --separate-git-dir data .")
    snapfs("init", ".", "--name", "ws", "--exclude", "*.env")
    barred = ["secret.env", "store/new", "data/hooks/pre-commit", "a/.git/config", "b/.GIT/config"]
    put(snapfs, "ws", dict.fromkeys([*barred, "f"], "new"))
    assert kinds(snapfs.json("apply", "ws")) == {"f": "modified"}
    assert snapfs.json("apply", "ws", "--", *barred[:3])["changed"] == 0
    assert snapfs.error("apply", "ws", "--", barred[3])["code"] == "invalid"
    assert (snapfs.top / "secret.env").read_text() == "mine"
    assert not any((snapfs.top / name).exists() for name in barred[1:])


def test_what_the_host_may_execute_is_pointed_out_and_never_setuid(snapfs, origin):
    snapfs.run("ws", "mkdir .vscode; touch .envrc .vscode/tasks.json tool note; chmod 6755 tool")
    said = snapfs("apply", "ws").stderr.decode()
    assert [line.split()[2] for line in said.splitlines()] == [
        ".envrc", ".vscode/tasks.json", "tool"
    ]
    assert (origin / "tool").stat().st_mode == 0o100755


def test_a_replaced_file_keeps_its_permissions_and_gets_the_present_time(snapfs, origin):
    snapfs.run("ws", "echo x >> f; touch -d 2001-01-01 f")
    (origin / "f").chmod(0o600)
    built = (origin / "f").stat().st_ctime_ns
    snapfs("apply", "ws")
    status = (origin / "f").stat()
    assert status.st_mode == 0o100600 and status.st_mtime_ns >= built


def test_another_umask_does_not_stand_against_a_deletion(snapfs, origin):
    snapfs.run("ws", "rm f; chmod 660 g")
    snapfs.sh("rm g; chmod 660 f", origin)
    assert kinds(snapfs.json("apply", "ws")) == {"f": "deleted"}


def test_a_full_disk_changes_nothing_and_the_apply_can_be_repeated(snapfs):
    (snapfs.top / "ws").mkdir()
    small = "mount -t tmpfs -o size=1m none ws; echo old > ws/a; head -c 700k /dev/zero > ws/pad"
    snapfs.start_daemon_through("unshare", "-rm", "sh", "-ec", small + '; "$@"', "sh")
    origin = f"/proc/{snapfs.daemon_pid()}/root{snapfs.top}/ws"
    snapfs("init", "ws")
    put(snapfs, "ws", {"a": "new", "z": random.Random(0).randbytes(600 << 10)})
    before = contents(origin)
    assert snapfs.error("apply", "ws")["code"] == "no_space"
    assert contents(origin) == before
    os.unlink(f"{origin}/pad")
    assert snapfs.json("apply", "ws")["changed"] == 2


COUNT = 300


@pytest.fixture
def many(snapfs):
    """An origin with many files, all changed in ws."""
    origin = snapfs.init(files={f"{n:04}": "old\n" for n in range(COUNT)})
    snapfs.run("ws", "for f in *; do echo new > $f; done")
    return origin


def freeze_apply(snapfs, when):
    """Starts an apply, and stops the daemon as soon as a condition holds."""
    daemon, process = snapfs.daemon_pid(), snapfs.start("apply", "ws")
    while not when() and process.poll() is None:
        pass
    os.kill(daemon, signal.SIGSTOP)
    tasks = Path(f"/proc/{daemon}/task")

    def frozen():
        try:
            return all(") T " in (task / "stat").read_text() for task in tasks.iterdir())
        except (FileNotFoundError, ProcessLookupError):  # a thread has ended meanwhile
            return False

    wait_until(frozen, "the daemon stands still")
    return daemon, process


def freeze_in_the_middle(snapfs, origin):
    """The same, once the first file is written and while the last is not."""
    for _ in range(20):
        daemon, process = freeze_apply(snapfs, lambda: (origin / "0000").read_text() == "new\n")
        if (origin / f"{COUNT - 2:04}").read_text() == "old\n":
            return daemon, process
        os.kill(daemon, signal.SIGCONT)
        process.communicate()
        snapfs("apply", "--revert", "ws")
    raise AssertionError("the apply was never caught in the middle")


def texts(origin):
    return {path.read_text() for path in origin.iterdir()}


@pytest.mark.parametrize("ending, text", [(["ws"], "new\n"), (["--revert", "ws"], "old\n")])
def test_an_apply_that_is_killed_can_be_finished_or_reverted(snapfs, many, ending, text):
    snapfs("fork", "ws@base", "other")
    daemon, process = freeze_in_the_middle(snapfs, many)
    os.kill(daemon, signal.SIGKILL)
    process.communicate()
    assert process.returncode == 3 and texts(many) == {"old\n", "new\n"}
    for command in (["update", "ws"], ["apply", "other"]):
        assert "snapfs apply ws" in snapfs.error(*command)["hint"]
    snapfs("gc", "--older-than", "0")
    snapfs("apply", *ending)
    assert texts(many) == {text} and len(os.listdir(many)) == COUNT
    assert snapfs.json("apply", "ws", "--dry-run")["changed"] == (text == "old\n") * COUNT


def test_files_staged_by_a_killed_apply_are_never_imported_and_are_cleared(snapfs, many):
    daemon, process = freeze_apply(snapfs, lambda: staged(many))
    os.kill(daemon, signal.SIGKILL)
    process.communicate()
    snapfs("apply", "ws")
    assert texts(many) == {"new\n"} and not staged(many)
    assert snapfs.json("update", "ws")["changed"] == 0


def test_a_file_saved_in_the_middle_of_an_apply_stops_it_and_is_kept(snapfs, many):
    daemon, process = freeze_in_the_middle(snapfs, many)
    last = many / f"{COUNT - 1:04}"
    last.write_text("mine\n")
    os.kill(daemon, signal.SIGCONT)
    assert b"part-way" in process.communicate()[1] and process.returncode == 3
    assert last.read_text() == "mine\n" and not staged(many)
    assert conflicts(snapfs.json("apply", "ws", status=1)) == {last.name: "content"}
    snapfs("apply", "--revert", "ws")
    assert texts(many) == {"old\n", "mine\n"}


def test_a_stopped_apply_still_brings_a_file_that_replaces_a_directory(snapfs, many):
    write_files(many, {"z/old": "old\n"})
    snapfs("update", "ws")
    snapfs.run("ws", "rm -r z; echo new > z")
    daemon, process = freeze_in_the_middle(snapfs, many)
    last = many / f"{COUNT - 1:04}"
    last.write_text("mine\n")
    os.kill(daemon, signal.SIGCONT)
    process.communicate()
    assert process.returncode == 3
    last.write_text("old\n")
    snapfs("apply", "ws")
    assert (many / "z").read_text() == "new\n"


@pytest.mark.parametrize("excluded", ["d/x.env", "d/e/x.env"])
def test_no_file_replaces_a_directory_that_holds_an_excluded_one(snapfs, excluded):
    origin = snapfs.top / "ws"
    write_files(origin, {"d/h": "old", excluded: "mine"})
    snapfs("init", origin, "--exclude", "*.env")
    snapfs.run("ws", "rm -r d; echo new > d")
    before = contents(origin)
    assert "not empty" in snapfs.error("apply", "ws")["message"]
    assert contents(origin) == before
    (origin / excluded).unlink()
    snapfs("apply", "ws")
    assert (origin / "d").read_text() == "new\n"


def test_a_directory_of_ignored_files_that_the_user_removed_stays_away(snapfs):
    origin = project(snapfs, {".gitignore": "*.o\n", "f": "old", "t/1/a.o": "built"})
    snapfs.sh("rm -r t", origin)
    snapfs("update", "ws")
    put(snapfs, "ws", {"f": "new"})
    snapfs("apply", "ws")
    assert (origin / "f").read_text() == "new"
    assert not (origin / "t").exists()
    snapfs.run("ws", "test ! -e t")


def test_files_that_come_and_go_in_the_origin_do_not_disturb_it(snapfs, origin):
    done = threading.Event()

    def churn():
        while not done.is_set():
            snapfs.sh("for n in $(seq 9); do mkdir -p t/$n; seq 9999 > t/$n/a.o; done", origin)
            snapfs.sh("rm -r t", origin)

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for number in range(5):
            put(snapfs, "ws", {"f": str(number)})
            snapfs("apply", "ws")
            snapfs("update", "ws")
            assert (origin / "f").read_text() == str(number)
    finally:
        done.set()
        thread.join()


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads and writes whatever the modes say")
def test_a_closed_directory_is_passed_over_and_a_read_only_one_changes_nothing(snapfs, origin):
    snapfs.sh("mkdir -m 0 closed; chmod 555 d", origin)
    assert snapfs.json("update", "ws")["unreadable"] == 1
    snapfs.run("ws", "rm d/h; echo x > f")
    assert snapfs.error("apply", "ws")["code"] == "permission"
    assert (origin / "f").read_text() == lines("f") and not staged(origin)
    snapfs.sh("chmod 755 d; chmod 0 f", origin)
    error = snapfs.error("apply", "ws")
    assert error["code"] == "permission" and "/f:" in error["message"]


@pytest.mark.root
def test_root_leaves_the_files_with_their_owner(snapfs, origin):
    snapfs.sh("chown -R nobody .", origin)
    snapfs.run("ws", "echo x > f; mkdir new; touch new/file; ln -s nowhere link")
    snapfs("apply", "ws")
    owners = {(origin / name).lstat().st_uid for name in ("f", "new", "new/file", "link")}
    assert owners == {origin.stat().st_uid} != {0}


@pytest.mark.root
def test_an_ordinary_users_apply_keeps_a_replaced_files_group(snapfs):
    write_files(snapfs.top, {"ws/f": "old\n"})
    snapfs.sh("chown -R nobody .; chgrp 4242 ws/f")
    member = "setpriv --reuid nobody --regid nogroup --groups 4242 snapfs"
    try:
        snapfs.sh(f"{member} init ws; echo new | {member} put ws f; {member} apply ws")
    finally:
        snapfs.sh(f"{member} daemon stop")
    replaced = snapfs.top / "ws/f"
    assert (replaced.read_text(), replaced.stat().st_gid) == ("new\n", 4242)


def test_work_gets_out_after_the_origin_has_moved(snapfs, origin):
    put(snapfs, "ws", {"f": "new\n"})
    moved = origin.rename(snapfs.top / "elsewhere")
    for verb in ("apply", "update"):
        error = snapfs.error(verb, "ws")
        assert f"{origin}, has been moved or removed" in error["message"]
        assert "snapfs export" in error["hint"] and "snapfs diff ws --patch" in error["hint"]
    assert not origin.exists()
    snapfs("export", "ws", "copy")
    snapfs.sh("snapfs diff ws --patch | git apply", moved)
    assert contents(moved) == contents(snapfs.top / "copy") and (moved / "f").read_text() == "new\n"
    origin.symlink_to(moved)
    put(snapfs, "ws", {"g": "later\n"})
    assert kinds(snapfs.json("apply", "ws")) == {"g": "modified"}
