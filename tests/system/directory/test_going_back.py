"""restore and undo of the directory that the user works in."""

import contextlib
import os
import signal
import sqlite3
import subprocess

import pytest
from directories import PROJECT, Directory
from harness import manifest, wait_until

DAMAGE = """
    echo edited >src/a; rm src/b; mkdir src/b; echo new >src/b/inner; rm -r empty; echo >empty
    chmod 644 .env; git commit -qam second; sqlite3 app.db 'insert into t values (2)'
    rm -rf node_modules build/twin build/pipe; echo more >>build/out; ln -sf src dangling
    chmod 755 cache/sealed; echo added >cache/sealed/other; chmod 555 cache/sealed; chmod 700 .
"""


@pytest.mark.privileges
def test_a_directory_comes_back_from_rm_rf_though_the_daemon_is_killed_in_the_middle(snapfs):
    app = Directory(snapfs, PROJECT)
    app.sh("echo an hour later >src/a; mkdir many; cd many; seq 3000 | xargs touch")
    app("snapshot", ".", "good")
    good = manifest(app.path)
    snapfs.sh("chmod -R u+w app; rm -rf app")

    daemon = snapfs.daemon_pid()
    with snapfs.start("restore", "app.origin", "app.origin@good") as restore:
        while not (app / "many").exists() and restore.poll() is None:
            continue
        os.kill(daemon, signal.SIGKILL)
        assert restore.wait() == 3
    assert manifest(app.path) != good
    error = app.error("run", ".", "--", "true", status=125)
    assert "stopped part-way" in error["message"]
    snapfs.sh(error["hint"].removeprefix("finish it with "))

    assert manifest(app.path) == good
    assert app.seen("cat src/a; git status --short -uno") == "an hour later\n M src/a\n"
    assert app.sh("git fsck 2>&1; sqlite3 app.db 'select * from t'") == "1\n"
    app("undo", "app.origin")
    assert list(app.path.iterdir()) == []


def test_undo_takes_back_a_restore_that_was_cut_short(snapfs):
    app = Directory(snapfs, "mkdir many; cd many; seq 3000 | xargs touch")
    app.sh("rm -r many; echo mine >mine")
    daemon = snapfs.daemon_pid()
    with snapfs.start("restore", "app.origin", "app.origin@base") as restore:
        while not (app / "many").exists() and restore.poll() is None:
            continue
        os.kill(daemon, signal.SIGKILL)
    app.sh("echo later >later")
    app("undo", ".")
    assert app.seen("ls -A; cat mine") == app.sh("ls -A; cat mine") == "later\nmine\nmine\n"


@pytest.mark.parametrize("options", [(), ("--no-track",)])
def test_a_restore_writes_only_what_differs_and_undo_brings_back_what_it_replaced(snapfs, options):
    app = Directory(snapfs, PROJECT, *options)
    app.seen("echo then >~/note")
    app("snapshot", ".", "good")
    good, untouched = manifest(app.path), (app / "build/sparse").stat()
    app.sh(DAMAGE)
    app.seen("echo now >~/note")
    damaged = manifest(app.path)

    assert app.json("restore", ".", ".@good")["origin"]["path"] == str(app.path)
    assert manifest(app.path) == good
    assert (app / "build/sparse").stat().st_ctime_ns == untouched.st_ctime_ns
    assert snapfs.text("cat", "app", "home:note") == "then\n"
    assert snapfs.text("cat", "app", "src/a") == "one\n"

    app("undo", ".")
    assert manifest(app.path) == damaged
    assert app.seen("cat ~/note src/a") == "now\nedited\n"


def test_what_git_clean_removed_comes_back_from_a_checkpoint_that_nobody_asked_for(snapfs):
    app = Directory(snapfs, "git init -q; echo build >.gitignore; git add .; git commit -qm first")
    app.sh("mkdir build; echo output >build/out; echo draft >notes")
    app.await_checkpoint("notes", b"draft\n")
    then = manifest(app.path)
    app.sh("git clean -qfdx")
    assert snapfs.text("cat", ".@{0s}", "notes", cwd=app.path) == "draft\n"
    app("restore", ".", ".@{0s}")
    assert manifest(app.path) == then
    assert app.seen("cat notes build/out") == "draft\noutput\n"


def test_paths_come_back_alone_with_the_present_time(snapfs):
    app = Directory(snapfs, "mkdir src; echo 1 | tee src/a src/b other; touch -d 2001-01-01 src/*")
    good = app.json("snapshot", ".")["snapshot"]
    app.sh("rm -r src; echo two >other")
    app("restore", ".", good, "--", "src/a")
    assert app.sh("ls src; cat other") == app.seen("ls src; cat other") == "a\ntwo\n"
    assert (app / "src/a").stat().st_mtime >= (app / "other").stat().st_mtime
    assert "neither in" in app.error("restore", "app.origin", "app@base", "--", "x")["message"]


def test_one_mistyped_path_stops_the_whole_restore(snapfs):
    app = Directory(snapfs)
    app("snapshot", ".", "good")
    app.sh("echo two >src/a")
    for typo in "scr", "home:typo":
        assert typo in app.error("restore", ".", ".@good", "--", "src", typo)["message"]
    assert app.sh("cat src/a") == "two\n" and "restore" not in app.steps()


def test_only_states_of_the_directory_itself_are_written_to_it(snapfs):
    app = Directory(snapfs)
    snapfs.init("other", {"foreign": ""})
    app.seen("echo mine >src/a")
    snapfs.snapshot("app", "work")
    before = manifest(app.path)
    for ref in "app", "app@work", "r1@after", "other.origin":
        assert "snapfs apply" in app.error("restore", "app.origin", ref)["hint"]
    for ref in ".@base", ".@work", "r1@before":
        assert "origin" not in app.json("restore", ".", ref)
    assert manifest(app.path) == before
    assert "directory itself" in app.error("put", "app.origin", "file")["message"]
    assert "would name the directory" in app.error("fork", "app", "app.origin")["message"]


def test_a_restore_names_the_process_that_has_a_database_open(snapfs):
    app = Directory(snapfs, PROJECT)
    app("snapshot", ".", "good")
    app.sh("echo edited >src/a")
    connection = sqlite3.connect(app / "app.db")
    connection.execute("select * from t").fetchall()
    message = app.error("restore", ".", ".@good")["message"]
    assert f"(process {os.getpid()})" in message and "app.db" in message
    assert (app / "src/a").read_text() == "edited\n"
    app("restore", ".", ".@good", "--", "src")
    connection.executescript("insert into t values (2)")
    assert "app.db" in app.error("restore", ".", ".@good", "--", "app.db")["message"]
    connection.close()
    app("restore", ".", ".@good")
    assert app.sh("cat src/a; sqlite3 app.db 'select * from t'") == "one\n1\n"


def test_an_undo_after_a_refused_restore_names_the_restore_that_it_reverts(snapfs):
    app = Directory(snapfs)
    app("snapshot", ".", "good")
    app.sh("echo edited >src/a")
    app("restore", "app.origin", "app.origin@good")
    app.error("restore", ".", ".@missing")
    shown = snapfs.on_terminal("undo", "app.origin")
    assert "undid restore from app.origin@good, made at 20" in shown
    assert (app / "src/a").read_text() == "edited\n"


def test_a_restore_that_only_the_workspace_refuses_says_that_the_directory_changed(snapfs):
    app = Directory(snapfs)
    app("snapshot", ".", "good")
    app.sh("echo edited >src/a")
    with contextlib.closing(sqlite3.connect(snapfs.mount("app") / "app.db")) as connection:
        connection.executescript("pragma journal_mode=wal; create table t(x)")
        message = app.error("restore", ".", ".@good")["message"]
    assert f"the restore has changed {app.path}, but" in message and "app.db open" in message
    assert (app / "src/a").read_text() == "one\n"


def test_a_restore_changes_nothing_outside_through_a_link(snapfs):
    app = Directory(snapfs, "mkdir src; echo one >src/a; echo one >file")
    snapfs.sh("mkdir outside; echo decoy | tee outside/a outside/file")
    app.sh("rm -r src file; ln -s ../outside src; ln ../outside/file file")
    before = manifest(snapfs.top / "outside")
    before["file"]["links"] = 1
    app("restore", "app.origin", "app.origin@base")
    assert manifest(snapfs.top / "outside") == before
    assert app.sh("cat src/a file; test ! -L src") == "one\none\n"


def test_what_is_excluded_stays_and_make_sees_that_its_sources_changed(snapfs):
    script = "printf 'out: in\\n\\tcp in out\\n' >Makefile; echo one >in; touch -d 2001-01-01 in"
    app = Directory(snapfs, script, "--exclude", "out")
    app.sh("echo two >in; make -s; touch -d '1 second ago' out")
    app("restore", "app.origin", "app.origin@base")
    assert app.sh("cat out; make -s; cat out") == "two\none\n"


def test_a_linked_worktree_gets_its_link_back_and_the_repository_is_left_alone(snapfs):
    snapfs.sh("git init -q main; cd main; echo one >a; git add .; git commit -qm first")
    app = Directory(snapfs, "git -C ../main worktree add -q ../app")
    app("snapshot", ".", "good")
    good = manifest(app.path)
    app.sh("echo two >a; git commit -qam second")
    assert app.seen("git log -1 --format=%s") == "second\n"
    repository = manifest(snapfs.top / "main")
    app("restore", ".", ".@good")
    assert manifest(app.path) == good
    snapfs.sh("rm -rf app")
    snapfs("restore", "app.origin", "app.origin@good")
    assert manifest(app.path) == good and manifest(snapfs.top / "main") == repository


def test_undo_takes_back_the_later_of_a_run_and_a_restore_and_never_the_users_edits(snapfs):
    app = Directory(snapfs)
    app.sh("echo two >src/a")
    app("restore", "app.origin", "app.origin@base")
    app.seen("echo ran >ran")
    app.sh("echo by hand >hand")
    assert app.json("undo", ".")["undone"] == "r1"
    assert app.json("undo", ".")["undone"] == "restore"
    assert "nothing to undo" in app.error("undo", ".")["message"]
    assert app.seen("ls; cat src/a") == app.sh("ls; cat src/a") == "hand\nsrc\ntwo\n"


def test_undo_refuses_to_lose_a_later_edit_of_the_same_file(snapfs):
    app = Directory(snapfs)
    app.sh("echo two >src/a")
    app("restore", "app.origin", "app.origin@base")
    app.sh("echo three >src/a")
    assert "src/a has changed since" in app.error("undo", ".", status=None)["message"]
    assert (app / "src/a").read_text() == "three\n"


def test_work_that_a_restore_took_out_of_the_directory_can_be_applied_again(snapfs):
    app = Directory(snapfs, "git init -q; echo one >a; git add .; git commit -qm first")
    app("snapshot", ".", "good")
    app("fork", ".", "fix")
    snapfs.run("fix", "echo fixed >a")
    app("apply", "fix")
    app("restore", ".", ".@good")
    assert app.seen("cat a") == "one\n"
    app("apply", "fix")
    assert app.seen("cat a") == app.sh("cat a") == "fixed\n"
    assert app.steps() == ["init", "snapshot", "apply", "restore", "apply"]


def test_live_runs_are_settled_before_the_directory_is_written(snapfs):
    app = Directory(snapfs)
    app("snapshot", ".", "good")
    app.sh("echo two >src/a")
    app("run", ".", "-d", "--", "sleep", "1000")
    assert "--restart" in app.error("restore", ".", ".@good")["hint"]
    assert (app / "src/a").read_text() == "two\n"
    assert len(app.json("restore", ".", ".@good", "--restart")["restarted"]) == 1
    app.sh("echo three >src/a")
    wait_until(lambda: snapfs.text("cat", "app", "src/a") == "three\n", "the new run follows")


@pytest.mark.privileges
def test_what_was_made_unreadable_comes_back_and_can_be_undone(snapfs):
    app = Directory(snapfs, "mkdir -p src/deep lib; echo one | tee src/deep/a lib/b c")
    good = manifest(app.path)
    app.sh("echo two | tee src/deep/a lib/b c; chmod 0 src/deep/a src/deep src c; chmod 644 lib")
    assert app.json("restore", ".", "app.origin@base")["origin"]["unreadable"] == 0
    assert manifest(app.path) == good
    app("undo", ".")
    assert app.sh("cat src/deep/a lib/b c") == "two\n" * 3


@pytest.mark.privileges
def test_snapshot_and_restore_say_what_they_could_not_read(snapfs):
    app = Directory(snapfs)
    app.sh("mkdir private; echo key >private/key; chmod 0 private")
    unreadable = not os.access(app / "private", os.R_OK)
    assert (b"1 path of the directory" in app("snapshot", ".", "good").stderr) == unreadable
    assert (b"1 path of the directory" in app("restore", ".", ".@good").stderr) == unreadable
    assert app.sh("stat -c %a private; chmod 700 private; cat private/key") == "0\nkey\n"


def test_a_restore_does_not_follow_a_link_that_has_replaced_the_directory(snapfs):
    Directory(snapfs)
    snapfs.sh("rm -r app; mkdir other; echo kept >other/file; ln -s other app")
    assert "symbolic link" in snapfs.error("restore", "app.origin", "app.origin@base")["message"]
    assert snapfs.sh("ls other") == "file\n"


def test_a_lock_that_git_held_at_a_checkpoint_does_not_come_back(snapfs):
    app = Directory(snapfs, "git init -q; touch Cargo.lock")
    app.sh("touch .git/index.lock")
    app("snapshot", ".", "committing")
    app.sh("rm -rf .git Cargo.lock")
    app("restore", ".", ".@committing")
    app.sh("git add Cargo.lock")


def test_files_that_a_killed_daemon_had_staged_are_removed_by_the_next(snapfs):
    app = Directory(snapfs, "mkdir many; cd many; seq 3000 | xargs touch")
    app.sh("rm -r many; touch .snapfs-staged-notes")
    daemon = snapfs.daemon_pid()
    with snapfs.start("restore", "app.origin", "app.origin@base") as restore:
        while len(os.listdir(app.path)) < 2 and restore.poll() is None:
            continue
        os.kill(daemon, signal.SIGKILL)
    snapfs("status", "app")
    assert os.listdir(app.path) == [".snapfs-staged-notes"]


def applied_after_good(snapfs):
    """The workspace has a change of its own at `good`, and has since been updated and applied."""
    app = Directory(snapfs, "git init -q; echo 0 | tee a b c; git add .; git commit -qm first")
    app.seen("echo own >c")
    app("snapshot", ".", "good")
    app.sh("echo 1 >a")
    app.seen("echo applied >b")
    app("apply", ".")
    return app


def test_a_restore_of_both_to_before_an_apply_leaves_them_as_they_were(snapfs):
    app = applied_after_good(snapfs)
    app("restore", ".", ".@good")
    app.sh("echo edited | tee a b")
    assert app.seen("cat a b c") == "edited\nedited\nown\n"
    assert [change["path"] for change in app.json("apply", ".")["changes"]] == ["c"]


def test_undo_of_such_a_restore_leaves_nothing_to_conflict(snapfs):
    app = applied_after_good(snapfs)
    app("restore", ".", ".@good")
    app("undo", ".")
    app.sh("echo edited | tee a b")
    assert app.seen("cat a b c") == "edited\nedited\nown\n"


def test_dropping_the_workspaces_changes_takes_back_no_apply(snapfs):
    app = applied_after_good(snapfs)
    app.seen("echo unwanted >b")
    app("restore", ".", ".@base")
    assert app.seen("cat a b c") == "1\napplied\nown\n"
    assert app.json("apply", ".")["changed"] == 0


def test_a_restore_does_not_empty_what_has_been_mounted_in_the_directory(snapfs):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("unshare may not make a user namespace here")
    app = Directory(snapfs, "mkdir data", "--no-track")
    app("daemon", "stop")
    script = 'mount -t tmpfs none app/data; echo remote >app/data/file; exec "$@"'
    snapfs.start_daemon_through("unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh")
    assert "is mounted at" in app.error("restore", "app.origin", "app.origin@base")["message"]
    assert snapfs.text("cat", "app.origin", "data/file") == "remote\n"
