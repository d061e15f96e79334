"""apply --branch: a workspace's commits arrive in the user's repository."""

import pytest

from harness import manifest, write_files
from projects import FILES, contents, kinds, project, put


@pytest.fixture
def origin(snapfs):
    return project(snapfs, FILES)


def test_a_branch_brings_commits_and_runs_nothing_from_the_workspace(snapfs, origin):
    trap = f"#!/bin/sh\ntouch {snapfs.top}/ran\n"
    snapfs.run("ws", "echo 1 > f; git commit -qam one; git gc -q; echo 2 > f; git commit -qam two")
    put(snapfs, "ws", {"hooks/reference-transaction": trap, ".git/hooks/post-checkout": trap})
    snapfs.run(
        "ws",
        """chmod +x hooks/*; for key in core.fsmonitor uploadpack.packObjectsHook \
        core.alternateRefsCommand; do git config $key $PWD/hooks/reference-transaction; done""",
    )
    snapfs.sh("git config core.hooksPath hooks", origin)
    snapfs("apply", "ws", "--", "hooks")
    before, config = contents(origin), (origin / ".git/config").read_text()
    commit = snapfs.json("apply", "ws", "--branch", "fix/it")["commit"]
    assert not (snapfs.top / "ran").exists() and not (origin / ".git/hooks/post-checkout").exists()
    assert contents(origin) == before and (origin / ".git/config").read_text() == config
    shown = snapfs.sh("git fsck --strict; git log --format=%s fix/it; git rev-parse fix/it", origin)
    assert shown.split() == ["two", "one", "first", commit]
    assert not list(snapfs.store.glob("branch-*"))


def test_a_dry_run_of_a_branch_writes_nothing(snapfs, origin):
    snapfs.run("ws", "echo new > f; git commit -qam work")
    before = manifest(origin)
    assert snapfs.json("apply", "ws", "--branch", "new", "--dry-run")["branch"] == "new"
    assert manifest(origin) == before and not list(snapfs.store.glob("branch-*"))


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_a_branch_is_refused_if_it_would_lose_commits_or_holds_a_bad_object(snapfs, origin, dry):
    snapfs.sh("git switch -qc taken; git commit -qm user --allow-empty; git switch -q -", origin)
    snapfs.run("ws", "git commit -qm work --allow-empty")
    refs = snapfs.sh("git show-ref", origin)
    for name in ("taken", "main", "a:b", "-f"):
        assert name in snapfs.error("apply", "ws", f"--branch={name}", *dry)["message"]
    snapfs.run(
        "ws",
        """tree=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:f) | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)""",
    )
    assert "git rejected" in snapfs.error("apply", "ws", "--branch", "bad", *dry)["message"]
    assert snapfs.sh("git show-ref", origin) == refs


@pytest.mark.parametrize(
    "making", ["git -C main worktree add -q ../ws", "git clone -q --depth 1 file://$PWD/main ws"]
)
def test_a_linked_worktree_or_shallow_clone_is_updated_and_takes_files_and_branches(snapfs, making):
    write_files(snapfs.top / "main", FILES)
    snapfs.sh("git init -q; git add .; git commit -qm 0; git commit -qm 1 --allow-empty",
              snapfs.top / "main")
    snapfs.sh(f"{making}; snapfs init ws; cd ws; echo user > g; git commit -qam user")
    snapfs("update", "ws")
    done = snapfs.run("ws", "git status -s; echo fix > f; git commit -qam fix; git fsck")
    assert done["stdout"] == ""
    assert kinds(snapfs.json("apply", "ws")) == {"f": "modified"}
    snapfs("apply", "ws", "--branch", "fix")
    assert snapfs.sh("git -C ws log -2 --format=%s fix; git -C ws diff fix") == "fix\nuser\n"


LFS = "git lfs install --skip-repo; git lfs track '*.bin'; git add .; git commit -qm lfs"


def test_a_branch_says_how_many_commits_lack_the_signature_that_the_origin_demands(snapfs, origin):
    snapfs.run("ws", "git commit -qm 'a\n\ngpgsig' --allow-empty")
    assert snapfs.json("apply", "ws", "--branch", "fix")["unsigned"] == 0
    snapfs.sh("git config commit.gpgSign true; snapfs update ws", origin)
    snapfs.run(
        "ws",
        """git commit -qm b --allow-empty; ssh='gpgsig -----BEGIN SSH SIGNATURE-----'
        git cat-file commit $(git commit-tree -p HEAD -m c HEAD:) | sed "/^committer/a$ssh" > /tmp/c
        git reset -q $(git hash-object -wt commit /tmp/c)""",
    )
    assert snapfs.json("apply", "ws", "--branch", "fix", "--dry-run")["unsigned"] == 2
    assert b"2 commits are unsigned" in snapfs("apply", "ws", "--branch", "fix").stderr


@pytest.mark.parametrize("storage", ["own", "$HOME/all"])
def test_a_branch_brings_the_lfs_objects_of_each_commit(snapfs, storage):
    origin = project(snapfs, FILES, f"git config lfs.storage {storage}; {LFS}")
    snapfs.run(
        "ws",
        """for text in one two; do echo $text > a.bin; git add .; git commit -qm $text; done
        echo uncommitted > b.bin; git add b.bin""",
    )
    before = manifest(origin)
    assert snapfs.json("apply", "ws", "--branch", "fix", "--dry-run")["lfs_objects"] == 2
    assert manifest(origin) == before
    assert snapfs.json("apply", "ws", "--branch", "fix")["lfs_objects"] == 2
    script = "for at in fix~ fix; do git checkout -q $at; cat a.bin; done"
    assert snapfs.sh(script, origin) == "one\ntwo\n"


def test_a_damaged_lfs_object_is_refused_and_a_missing_one_is_counted(snapfs):
    origin = project(snapfs, FILES, LFS)
    kept = "$(find .git/lfs/objects -type f)"
    snapfs.run("ws", f"echo one > a.bin; git add .; git commit -qm one; echo two > {kept}")
    before = manifest(origin)
    assert "is damaged" in snapfs.error("apply", "ws", "--branch", "fix")["message"]
    assert manifest(origin) == before
    snapfs.run("ws", f"rm {kept}")
    assert b"1 LFS object that neither" in snapfs("apply", "ws", "--branch", "fix").stderr


@pytest.fixture
def nested(snapfs):
    """A project with the submodule lib, which has the submodule deep."""
    snapfs.sh(
        """git config --global protocol.file.allow always
        for name in deep lib; do git init -qb main $name; echo old > $name/f; done
        git -C deep add .; git -C deep commit -qm first; cd lib; git submodule -q add ../deep
        git add .; git commit -qm first"""
    )
    script = "git submodule -q add ../lib; git submodule -q update --init --recursive"
    return project(snapfs, FILES, f"{script}; git commit -qm lib")


COMMIT_ALL = "for top in lib/deep lib .; do git -C $top add .; git -C $top commit -qm work; done"
CHECK_OUT = "git checkout -q fix; git submodule -q update --init --recursive --no-fetch"


def test_a_branch_brings_the_commits_of_submodules_and_their_lfs_objects(snapfs, nested):
    snapfs.sh("git lfs install --skip-repo")
    snapfs.run("ws", f"(cd lib/deep; {LFS}; echo new > a.bin); {COMMIT_ALL}")
    before = manifest(nested)
    planned = snapfs.json("apply", "ws", "--branch", "fix", "--dry-run")
    assert manifest(nested) == before
    done = snapfs.json("apply", "ws", "--branch", "fix")
    assert done == planned and snapfs.sh("git status -s", nested) == ""
    refs = [(each["path"], each["ref"]) for each in done["submodules"]]
    assert refs == [("lib", "refs/heads/fix"), ("lib/deep", "refs/heads/fix")]
    assert snapfs.sh(f"{CHECK_OUT}; cat lib/deep/a.bin", nested) == "new\n"


def test_a_submodules_commits_are_kept_where_its_branch_cannot_hold_them(snapfs, nested):
    snapfs.sh("git -C lib switch -qc fix; git -C lib commit -qm user --allow-empty", nested)
    users = snapfs.sh("git -C lib rev-parse fix", nested)
    script = "git -C lib commit -qam $text --amend; git commit -qam $text"
    snapfs.run("ws", f"for text in one two; do echo $text > lib/f; {script}; done")
    assert len(snapfs.json("apply", "ws", "--branch", "fix")["submodules"]) == 2
    assert snapfs.sh("git -C lib gc -q --prune=now; git -C lib rev-parse fix", nested) == users
    script = "git checkout -q $at; git submodule -q update --no-fetch; cat lib/f"
    assert snapfs.sh(f"for at in fix~ fix; do {script}; done", nested) == "one\ntwo\n"


def test_a_branch_brings_a_submodule_that_the_origin_lacks_or_has_not_checked_out(snapfs, nested):
    snapfs.run(
        "ws",
        f"""git init -q /tmp/new; cd /tmp/new; echo new > f; git add f; git commit -qm first; cd -
        git submodule -q add /tmp/new third/new; echo deep > lib/deep/f; {COMMIT_ALL}""",
    )
    snapfs.sh("git submodule -q deinit lib", nested)
    snapfs("apply", "ws", "--branch", "fix")
    shown = snapfs.sh(f"{CHECK_OUT}; cat third/new/f lib/deep/f; git status -s", nested)
    assert shown == "new\ndeep\n"


@pytest.mark.parametrize("name", ["lib/hooks", "../../outside", "fine"])
def test_a_submodule_cannot_lead_to_another_repository_of_the_host(snapfs, nested, name):
    (nested / "new").symlink_to(snapfs.top / "deep")
    snapfs.run(
        "ws",
        f"""git init -q new; git -C new commit -qm first --allow-empty; git add new
        git config -f .gitmodules submodule.{name}.path new; git commit -qam new""",
    )
    before = manifest(snapfs.top / "deep"), manifest(nested / ".git/modules/lib")
    snapfs("apply", "ws", "--branch", "fix", status=0 if name == "fine" else 2)
    assert (manifest(snapfs.top / "deep"), manifest(nested / ".git/modules/lib")) == before
    assert not (nested / "outside").exists()


def test_a_branch_runs_nothing_that_an_applied_file_of_the_configuration_names(snapfs):
    script = "git config include.path ../shared; git config --global include.path $PWD/shared"
    origin = project(snapfs, FILES, script)
    trap = f"touch {snapfs.top}/ran; false"
    snapfs.run(
        "ws",
        f"""{LFS}; echo one > a.bin; git add .; git commit -qm one
        for key in core.alternateRefsCommand uploadpack.packObjectsHook core.fsmonitor \
            hook.x.command; do git config -f shared $key '{trap}'; done
        git config -f shared hook.x.event reference-transaction
        git config -f shared lfs.storage {snapfs.top}/ran""",
    )
    snapfs("apply", "ws", "--", "shared")
    (origin / ".git/objects/info/alternates").write_text(f"{snapfs.top}/lender/objects\n")
    snapfs.sh("git init -q --bare lender")
    snapfs("apply", "ws", "--branch", "fix")
    assert not (snapfs.top / "ran").exists()
