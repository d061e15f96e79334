"""snapfs hook, given the events that Claude Code's reference describes."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from examples import example
from harness import TIMEOUT, manifest, wait_until, write_files


class Claude:
    """Runs the hooks of the manual's settings."""

    def __init__(self, snapfs):
        self.snapfs = snapfs
        self.hooks = json.loads(example("docs/agents.md", '"WorktreeCreate"'))["hooks"]
        self.project = snapfs.top / "app"
        write_files(self.project, {"src/a": "one\n", ".gitignore": "built\n", "built": "old"})
        snapfs.sh("git init -q; git add .; git commit -qm first", self.project)

    def fire(self, event, cwd, status=0, **fields):
        (matcher,) = self.hooks[event]
        (hook,) = matcher["hooks"]
        text = json.dumps({"session_id": "s", "cwd": str(cwd), "hook_event_name": event, **fields})
        done = subprocess.run(
            hook["command"], shell=True, input=text, text=True, capture_output=True,
            cwd=cwd if Path(cwd).exists() else "/", env=self.snapfs.env, timeout=TIMEOUT,
        )
        assert done.returncode == status, done.stderr
        return done

    def create(self, name, cwd=None):
        (line,) = self.fire("WorktreeCreate", cwd or self.project, name=name).stdout.splitlines()
        return Path(line)

    def remove(self, path, **options):
        return self.fire("WorktreeRemove", path, worktree_path=str(path), **options)

    def bash(self, cwd, command, **fields):
        if "PreToolUse" in self.hooks:
            done = self.fire("PreToolUse", cwd, tool_name="Bash", tool_input={"command": command})
            assert done.stdout + done.stderr == ""
        failed = subprocess.run(command, shell=True, cwd=cwd, env=self.snapfs.env).returncode
        event = "PostToolUseFailure" if failed else "PostToolUse"
        done = self.fire(event, cwd, tool_name="Bash", tool_input={"command": command}, **fields)
        assert done.stdout + done.stderr == ""


@pytest.fixture
def claude(snapfs):
    return Claude(snapfs)


def messages(snapfs, name):
    entries = snapfs.json("log", name)["entries"]
    return [entry["message"] for entry in entries if entry["kind"] == "edit"]


def test_the_documented_session_is_rewound_and_landed(claude, snapfs):
    before = manifest(claude.project)
    tree = claude.create("login")
    claude.bash(tree, "echo two >>src/a")
    claude.bash(tree, "cat src/a >/dev/null")
    claude.bash(tree / "src", "rm -rf ../.git ../src; false")
    assert messages(snapfs, "app-login") == [
        "Bash (failed): rm -rf ../.git ../src; false",
        "Bash: echo two >>src/a",
    ]
    assert manifest(claude.project) == before
    snapfs.sh(example("docs/agents.md", "snapfs undo app-login"))
    assert snapfs.sh("git status --short", tree) == " M src/a\n"
    assert (claude.project / "src/a").read_text() == "one\ntwo\n"
    claude.remove(tree)
    assert not tree.exists() and "app-login" not in snapfs.names()


def test_a_worktree_starts_as_the_directory_is_now(claude, snapfs):
    snapfs("init", claude.project, "--name", "mine")
    snapfs("put", "mine", "scratch", input="not in the directory")
    first = claude.create("first")
    write_files(claude.project, {"src/a": "later\n", "built": "new"})
    snapfs.sh("git commit -qam second; echo draft >untracked", claude.project)
    second = claude.create("second", claude.project / "src")
    look = "git log --oneline; git status --short; cat built src/a; ls"
    assert snapfs.sh(look, second) == snapfs.sh(look, claude.project)
    assert (first / "src/a").read_text() == "one\n"
    assert snapfs.json("diff", "mine-second")["changed"] == 0


def test_an_edit_of_the_projects_workspace_reaches_no_worktree(claude, snapfs):
    claude.create("first")
    snapfs("put", "app", "stray", input="")
    assert not (claude.create("second") / "stray").exists()


def test_later_worktrees_follow_an_apply_and_its_revert(claude, snapfs):
    claude.bash(claude.create("first"), "echo two >src/a")
    snapfs("apply", "app-first")
    assert (claude.create("second") / "src/a").read_text() == "two\n"
    snapfs("apply", "--revert", "app")
    assert (claude.create("third") / "src/a").read_text() == "one\n"


def test_a_subagents_worktree_is_a_fork_of_its_parents(claude, snapfs):
    outer = claude.create("outer")
    (outer / "new").write_text("unsaved")
    assert (claude.create("inner", outer / "src") / "new").read_text() == "unsaved"


def test_thirteen_worktrees_are_made_and_commit_at_once(claude, snapfs):
    def work(number):
        tree = claude.create(f"agent-{number}")
        claude.bash(tree, f"echo {number} >src/a && git commit -qam {number}")
        return snapfs.sh("git log --format=%s", tree).split()

    with ThreadPoolExecutor(13) as pool:
        assert list(pool.map(work, range(13))) == [[str(n), "first"] for n in range(13)]
    assert len(snapfs.names()) == 14


def test_git_works_in_the_worktree_of_a_linked_worktree(claude, snapfs):
    snapfs.sh("git worktree add -q ../linked", claude.project)
    tree = claude.create("x", snapfs.top / "linked")
    assert snapfs.sh("git commit -q --allow-empty -m b; git log --format=%s", tree) == "b\nfirst\n"
    assert snapfs.sh("git log --all --format=%s", claude.project) == "first\n"


def test_any_name_gives_a_worktree_of_its_own_and_the_same_one_again(claude, snapfs):
    names = ["a-b", "a/b", "a b", "../..", "é", "origin", "x" * 300, "x" * 301]
    trees = [claude.create(name) for name in names]
    assert len(set(trees)) == len(names) and {tree.parent for tree in trees} == {trees[0].parent}
    assert claude.create("a/b") == trees[1]
    snapfs("fork", "app", "app-taken")
    refused = claude.fire("WorktreeCreate", claude.project, status=1, name="taken")
    assert refused.stdout == "" and "app-taken exists" in refused.stderr


@pytest.mark.parametrize(
    "command, kept",
    [
        ("git status; echo new >built", False),
        ("echo new >src/b", True),
        ("git switch -qc side; touch b; git add b; git commit -qm b; git switch -q -", True),
        ("echo new >src/a; git stash -q", True),
        ("git switch -qc b; touch b; git add b; git commit -qm b; git switch -q -; git gc", True),
        ("git switch -q --detach; touch b; git add b; git commit -qm b; rm b", True),
        ("mkdir .git/reftable; echo table >.git/reftable/tables.list", True),
        ("touch b; snapfs snapshot app-x good; rm b", True),
    ],
)
def test_removal_loses_no_work_that_has_not_landed(claude, snapfs, command, kept):
    snapfs.sh("git pack-refs --all", claude.project)
    tree = claude.create("x")
    claude.bash(tree, command)
    state = manifest(tree)
    assert ("is unmounted, and kept" in claude.remove(tree).stderr) == kept
    assert not tree.exists() and ("app-x" in snapfs.names()) == kept
    claude.remove(tree)
    if kept:
        assert manifest(claude.create("x")) == state


def test_a_worktree_that_was_removed_comes_back(claude, snapfs):
    tree = claude.create("x")
    snapfs("put", "app-x", "home:notes", input="notes")
    snapfs.sh(claude.remove(tree).stderr.rpartition(": ")[2])
    assert claude.create("x") == tree and snapfs.text("cat", "app-x", "home:notes") == "notes"


def test_a_directory_without_git_has_worktrees_too(claude, snapfs):
    write_files(snapfs.top, {"plain/a": ""})
    claude.remove(claude.create("x", snapfs.top / "plain"))
    assert snapfs.names() == ["plain"]


def test_what_is_not_a_worktree_is_never_removed(claude, snapfs):
    tree = claude.create("x")
    for path in (claude.project, tree / "src"):
        assert "no workspace is mounted" in claude.remove(path, status=1).stderr
        assert path.exists()


def test_a_snapshot_in_the_middle_of_a_tool_call_does_not_split_its_step(claude, snapfs):
    tree = claude.create("x")
    (tree / "early").touch()
    snapfs("fork", "app-x", "bystander")
    claude.bash(tree, "touch late")
    snapfs("undo", "app-x")
    assert snapfs.sh("git status --short", tree) == ""


def test_the_snapshots_of_tool_calls_expire(claude, snapfs):
    tree = claude.create("x")
    snapfs("config", "app-x", "--keep", "1")
    for number in range(3):
        claude.bash(tree, f"echo {number} >a")
    snapfs("gc")
    assert messages(snapfs, "app-x") == ["Bash: echo 2 >a"]


def test_a_tool_call_is_noted_whatever_its_event_holds(claude, snapfs):
    tree = claude.create("x")
    claude.bash(tree, "touch b # " + "€" * 5000, tool_response=["cut \ud83d", "\0", 10**30])
    (tree / "c").touch()
    edit = {"file_path": str(tree / "c")}
    claude.fire("PostToolUse", claude.project, tool_name="Write", tool_input=edit)
    snapfs.kill_daemon()
    claude.fire("PostToolUse", "/", tool_name="Write", tool_input=edit)
    assert (tree / "c").exists()
    written, touched = messages(snapfs, "app-x")
    assert written == f"Write: {tree}/c" and touched.endswith("€…")


def test_outside_a_workspace_nothing_is_started(claude, snapfs):
    claude.bash(claude.project, "touch b")
    assert snapfs.text("hook", input='\ufeff{"hook_event_name": "Stop"}\r\n') == ""
    assert not snapfs.store.exists()


def test_each_tool_call_in_a_tracked_directory_is_undone_without_the_users_edits(claude, snapfs):
    snapfs("init", claude.project)
    write_files(claude.project, {"mine": "before the first call"})
    claude.bash(claude.project, "echo two >>src/a")
    claude.bash(claude.project, "cat src/a >/dev/null")
    write_files(claude.project, {"more": "between calls"})
    claude.bash(claude.project / "src", "rm -rf ../.git ../built ../src")
    assert messages(snapfs, "app.origin") == [
        "Bash: rm -rf ../.git ../built ../src",
        "Bash: echo two >>src/a",
    ]
    snapfs.sh(example("docs/agents.md", "snapfs log app.origin"), claude.project)
    look = "git status --short; cat built"
    assert snapfs.sh(look, claude.project) == " M src/a\n?? mine\n?? more\nold"
    snapfs("undo", ".", cwd=claude.project)
    assert snapfs.sh(look, claude.project) == "?? mine\n?? more\nold"


def test_undo_passes_over_a_call_in_which_git_only_refreshed_its_index(claude, snapfs):
    snapfs("init", claude.project)
    claude.bash(claude.project, "touch new; touch -d yesterday src/a")
    claude.bash(claude.project, "git status >/dev/null")
    snapfs("undo", ".", cwd=claude.project)
    assert not (claude.project / "new").exists()


def test_calls_that_overlap_take_in_no_earlier_edit_of_the_users(claude, snapfs):
    snapfs("init", claude.project)
    write_files(claude.project, {"mine": ""})
    for event in ("PreToolUse", "PreToolUse", "PostToolUse", "PostToolUse"):
        claude.fire(event, claude.project, tool_name="Read")
    assert messages(snapfs, "app.origin") == []


def test_tool_calls_are_steps_without_the_event_before_them(claude, snapfs):
    del claude.hooks["PreToolUse"]
    snapfs("init", claude.project)
    claude.bash(claude.project, "touch first")
    write_files(claude.project, {"mine": ""})
    snapfs("snapshot", ".", cwd=claude.project)
    claude.bash(claude.project, "touch second")
    for left in ("?? first\n?? mine\n", "?? mine\n"):
        snapfs("undo", ".", cwd=claude.project)
        assert snapfs.sh("git status --short", claude.project) == left


def test_a_call_that_removes_the_directory_is_undone_though_no_daemon_ran(claude, snapfs):
    snapfs("init", claude.project)
    snapfs("daemon", "stop")
    write_files(claude.project, {"mine": "unsaved"})
    (snapfs.top / "link").symlink_to(snapfs.top)
    claude.bash(snapfs.top / "link/app", f"rm -rf {claude.project}")
    assert not claude.project.exists()
    snapfs("undo", "app.origin")
    assert snapfs.sh("git status --short; cat mine", claude.project) == "?? mine\nunsaved"


def test_no_daemon_starts_for_a_directory_that_is_not_tracked(claude, snapfs):
    tracked, stopped, removed = (snapfs.init(name) for name in ("ap", "stopped", "removed"))
    snapfs("config", "stopped", "--no-track")
    snapfs("rm", "removed")
    claude.bash(removed, "touch a")
    snapfs("daemon", "stop")
    snapfs("daemon", "start")
    wait_until(lambda: len(list((snapfs.store / "tracked").iterdir())) == 1, "one is tracked")
    snapfs("daemon", "stop")
    for directory in (claude.project, stopped, removed):
        claude.bash(directory, "touch b")
    assert not snapfs.json("daemon", "status", status=None)["running"]
    (tracked / "a").touch()
    edit = {"notebook_path": str(tracked / "a")}
    claude.fire("PostToolUse", claude.project, tool_name="NotebookEdit", tool_input=edit)
    assert messages(snapfs, "ap.origin") == [f"NotebookEdit: {tracked}/a"]


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "not JSON"),
        ("[]", "hook_event_name"),
        ('{"hook_event_name": "WorktreeCreate"}', '"name"'),
        ('{"hook_event_name": "WorktreeCreate", "name": "x", "cwd": "gone"}', "cannot find gone"),
        ('{"hook_event_name": "WorktreeCreate", "name": "x", "cwd": "home"}', "your home"),
        ('{"hook_event_name": "WorktreeRemove"}', "worktree_path"),
    ],
)
def test_a_failure_is_never_the_status_that_blocks_claude(snapfs, text, words):
    done = snapfs("hook", input=text, status=1)
    assert done.stdout == b"" and words in done.stderr.decode()
