"""Checkpoints of the directory that the user works in, and what "." sees of it."""

import contextlib
import mmap
import os
import random
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from directories import Directory
from harness import manifest, wait_until


def tracking(app):
    return app.snapfs.json("status", "app")["tracking"]


def recorded(app):
    """What a snapshot of the directory holds now."""
    copy = app.snapfs.top / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    app("export", "app.origin", copy)
    return manifest(copy)


def change_at_random(top, chance):
    paths = sorted(top.rglob("*"))
    directories = [top, *(path for path in paths if path.is_dir() and not path.is_symlink())]
    files = [path for path in paths if path.is_file() and not path.is_symlink()]
    new = chance.choice(directories) / chance.choice("abcde")
    old, file = chance.choice(paths or [new]), chance.choice(files or [top / "f"])
    text = str(chance.randrange(10))
    actions = [
        lambda: new.write_text(text),
        lambda: file.write_text(text),
        lambda: (new / "deep/er").mkdir(parents=True) or (new / "deep/er/f").write_text(text),
        lambda: old.rename(new),
        lambda: old.rename(top.parent / "outside"),
        lambda: (top.parent / "outside").rename(new),
        lambda: shutil.rmtree(old) if old in directories else old.unlink(),
        lambda: new.symlink_to("nowhere/at/all"),
        lambda: os.link(file, new),
        lambda: chance.choice([file, *directories]).chmod(chance.choice([0o700, 0o755])),
        lambda: os.utime(file, (1, chance.randrange(1000))),
    ]
    try:
        chance.choice(actions)()
    except OSError:  # the name is taken, and so on
        pass


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(2))
def test_a_scan_of_what_was_heard_gives_what_a_copy_would(snapfs, seed, pytestconfig):
    app, chance = Directory(snapfs), random.Random(seed)
    for _ in range(400 if pytestconfig.getoption("long") else 40):
        for _ in range(chance.randrange(1, 8)):
            change_at_random(app.path, chance)
        shutil.rmtree(snapfs.top / "mirror", ignore_errors=True)
        snapfs.sh("cp -a app mirror")  # which counts only the links within
        assert recorded(app) == manifest(snapfs.top / "mirror")
    assert tracking(app)["state"] == "watching"


def test_changes_are_checkpointed_unasked_less_what_is_excluded(snapfs):
    app = Directory(snapfs, "git init -q; echo deps >.gitignore", "--exclude", "big")
    untracked = snapfs.top / "untracked"
    untracked.mkdir()
    snapfs("init", untracked, "--no-track")
    (untracked / "file").touch()
    app.sh("mkdir -p deps/x big; echo 1 | tee big/data deps/x/lib; git add .; git commit -qm first")
    app.await_checkpoint("deps/x/lib", b"1\n")
    assert b"first" in app("cat", "app.origin@{0s}", ".git/logs/HEAD").stdout
    app("cat", "app.origin@{0s}", "big/data", status=2)
    app("cat", "untracked.origin@{0s}", "file", status=2)
    app("cat", "app", "deps/x/lib", status=2)
    assert app.steps() == ["init", "checkpoint"]


def test_config_switches_tracking_and_that_outlasts_the_daemon(snapfs):
    app = Directory(snapfs, "echo one >a", "--no-track")
    assert tracking(app)["state"] == "off"
    app("config", "app", "--track")
    app("daemon", "stop")
    app.sh("echo unheard >a")
    app("daemon", "start")
    app.await_checkpoint("a", b"unheard\n")
    app("config", ".", "--no-track")
    app("daemon", "stop")
    assert tracking(app)["state"] == "off"


def test_a_save_made_an_instant_ago_is_seen_from_the_matching_subdirectory(snapfs):
    app = Directory(snapfs)
    for number in range(10):
        (app / "src/a").write_text(str(number))
        assert snapfs.text("run", ".", "--", "cat", "a", cwd=app / "src") == str(number)
    (app / "src/a").write_text("x")
    app("fork", ".", "fork")
    assert snapfs.text("cat", "fork", "src/a") == "x"


def test_writes_that_inotify_does_not_report_are_seen(snapfs):
    app = Directory(snapfs, "echo old | tee mapped linked; ln linked ../elsewhere")
    assert app.seen("cat mapped linked") == "old\nold\n"
    (snapfs.top / "elsewhere").write_text("new\n")
    with open(app / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        for text in "one", "two":
            pages[:3] = text.encode()
            assert app.seen("cat mapped linked") == f"{text}\nnew\n"


def test_nothing_is_lost_when_the_queue_of_events_overflows(snapfs):
    app = Directory(snapfs)
    app.seen("true")
    daemon = snapfs.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    try:
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1):
            os.utime(app / "src")
            os.utime(app / "src/a")
        app.sh("mkdir late; echo one >late/file")
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert app.seen("cat late/file") == "one\n"
    app.sh("echo two >late/file")
    assert app.seen("cat late/file") == "two\n"


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [
        ("echo 1 >/proc/sys/user/max_inotify_watches", "max_user_watches"),
        ("mount -t ramfs none app/src", "filesystem"),
    ],
)
def test_a_directory_that_cannot_be_watched_is_scanned(snapfs, obstacle, reason):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("unshare may not make a user namespace here")
    app = Directory(snapfs)
    app("daemon", "stop")
    script = f'{obstacle}; exec "$@"'
    snapfs.start_daemon_through("unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh")
    app("snapshot", "app.origin")
    Path(f"/proc/{snapfs.daemon_pid()}/root{app / 'src/a'}").write_text("polled\n")
    app.await_checkpoint("src/a", b"polled\n")
    assert tracking(app)["state"] == "scanning" and reason in tracking(app)["reason"]


def test_a_filesystem_that_is_mounted_in_the_directory_is_seen(snapfs):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("unshare may not make a user namespace here")
    snapfs.start_daemon_through("unshare", "--map-root-user", "--mount")
    app = Directory(snapfs)
    app("snapshot", "app.origin")
    enter = f"nsenter --preserve-credentials -U -m -t {snapfs.daemon_pid()}"
    for word in "mount -t tmpfs none", "test -d":
        app.sh(f"{enter} sh -ec '{word} {app / 'src'}; echo {word} >{app / 'src/b'}'")
        assert app("cat", "app.origin", "src/b").stdout == f"{word}\n".encode()


def test_status_says_that_a_directory_has_moved_and_config_points_to_it_again(snapfs):
    app = Directory(snapfs)
    app("snapshot", ".", "good")
    app("fork", ".", "fix")
    snapfs.run("fix", "echo fixed >fixed")
    app.path = app.path.rename(snapfs.top / "moved")
    wait_until(lambda: tracking(app)["state"] == "stopped", "tracking stops")
    assert "moved or removed" in tracking(app)["reason"]
    assert "--origin" in app.snapfs.text("status", "app")
    assert "No such file" in app.error("config", "app", "--origin", "typo")["message"]
    app("config", "app", "--origin", ".")
    app("apply", "fix")
    assert app.seen("pwd; cat fixed") == f"{app.path}\nfixed\n"
    assert tracking(app)["state"] == "watching"
    app("restore", ".", ".@good")
    assert app.sh("ls") == "src\n"


def test_a_conflict_with_the_workspace_is_an_error_that_stops_no_snapshot(snapfs):
    app = Directory(snapfs)
    app.seen("echo theirs >src/a")
    app.sh("echo mine >src/a")
    for words, status in (("run", ".", "--", "true"), 125), (("fork", ".", "x"), 2):
        error = app.error(*words, status=status)
        assert error["code"] == "conflict" and "src/a" in error["message"]
    assert "src/a" in app.json("snapshot", ".", "both")["not_updated"]
    assert snapfs.text("cat", "app.origin@both", "src/a") == "mine\n"
    assert snapfs.text("cat", "app@both", "src/a") == "theirs\n"
    app("restore", "app", "app.origin", "--", "src/a")
    assert app.seen("cat src/a") == "mine\n"


def test_df_shows_what_checkpoints_cost_and_gc_takes_them_without_harm_to_merges(snapfs):
    app = Directory(snapfs)
    app("fork", ".", "fix")
    snapfs.run("fix", "echo fixed >fixed")
    for number in range(6):
        app.sh(f"head -c 1000000 /dev/urandom >data; echo {number} >src/a")
        app("log", "app.origin")
    app.sh("rm data")
    app.seen("true")
    [row] = [row for row in app.json("df")["workspaces"] if row["name"] == "app"]
    assert row["checkpoints"] == pytest.approx(6_000_000, rel=0.02)
    for number in range(6):
        app.sh(f"echo {number} >other")
        app("cat", ".", "other")
    assert app.json("gc", "--older-than", "0s")["freed"] > 5_900_000
    assert len(app.json("log", "app", "--graph")["snapshots"]) < 8
    app.sh("rm other")
    app("apply", "fix")
    assert app.seen("ls; cat src/a") == "fixed\nsrc\n5\n"
    app("fsck")


def test_the_history_of_an_emptied_directory_does_not_expire(snapfs):
    app = Directory(snapfs)
    app.sh("echo last >src/a")
    last = app.json("log", "app.origin")["entries"][0]["snapshot"]
    app.sh("rm -r src")
    for number in range(3):
        app.sh(f"echo {number} >.editor-state")
        app("log", "app.origin")
    app("gc", "--older-than", "0s")
    app("restore", "app.origin", last)
    assert app.sh("ls -A; cat src/a") == "src\nlast\n"


def test_the_history_goes_with_its_workspace(snapfs):
    app = Directory(snapfs)
    app.sh("head -c 1000000 /dev/urandom >data")
    app("snapshot", "app.origin", "kept")
    app("rm", "app")
    assert app.json("gc")["stored"] < 500_000
    app("init", ".")
    assert app.steps() == ["init"]


def test_a_run_sees_the_directorys_build_though_an_earlier_run_built_too(snapfs):
    app = Directory(snapfs, "mkdir dist; echo dist >.gitignore; echo 0 | tee dist/a dist/gone")
    app.seen("echo run | tee dist/a dist/b dist/gone dist/own")
    app.sh("echo host | tee dist/a dist/b; rm dist/gone")
    assert app.seen("cd dist; grep . *") == "a:host\nb:host\nown:run\n"
    assert snapfs("cat", "r1@after", "dist/a").stdout == b"run\n"


def test_log_shows_a_label_of_both_once(snapfs):
    app = Directory(snapfs)
    app("snapshot", ".", "good")
    assert {tuple(step["labels"]) for step in app.json("log", ".")["entries"]} == {("good",)}


def test_a_run_sees_the_directorys_ignored_database_whole(snapfs):
    app = Directory(snapfs, "echo '*.db*' >.gitignore")
    with contextlib.closing(sqlite3.connect(app / "dev.db", isolation_level=None)) as host:
        host.executescript("pragma journal_mode=wal; create table t(x)")
        app.seen("sqlite3 dev.db 'create table u(x); insert into t values (1)'")
        host.execute("insert into t values (2)")
        assert app.seen("sqlite3 dev.db 'select * from t' .tables") == "2\nt\n"


def test_of_several_imports_dot_is_the_one_that_is_tracked(snapfs):
    app = Directory(snapfs)
    for name in "a", "z":
        app("init", ".", "--name", name, "--no-track")
    assert app.json("status")["workspace"] == "app"
    app("config", "z", "--track")
    assert "several workspaces" in app.error("status", ".")["message"]


def test_a_run_follows_the_directory_when_applied_work_is_stashed_there(snapfs):
    app = Directory(snapfs, "git init -q; echo broken >a; git add .; git commit -qm first")
    app.seen("echo fixed >a")
    app("apply", ".")
    app.sh("git stash -q")
    assert app.seen("cat a") == "broken\n"
    app.sh("git stash pop -q")
    assert app.seen("cat a") == "fixed\n"


@pytest.mark.threads
def test_the_threads_of_directories_end_once_their_workspaces_are_collected(snapfs):
    names = [f"ws{number}" for number in range(12)]
    snapfs.sh(f"for name in {' '.join(names)}; do mkdir $name; snapfs init $name; done")
    for name in names:
        snapfs("config", name, "--track")
    threads = Path(f"/proc/{snapfs.daemon_pid()}/task")
    before = set(os.listdir(threads))
    snapfs("rm", *names)
    snapfs("gc")
    wait_until(lambda: len(before - set(os.listdir(threads))) >= len(names), "they have ended")
    wait_until(lambda: not os.listdir(snapfs.store / "tracked"), "none is listed as tracked")
