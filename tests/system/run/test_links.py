"""Hard links and renames between the project, the home and /tmp, which a run has on one mount."""

import os
import random
from pathlib import Path

import pytest
from harness import mounts_below, wait_until, write_files

# mv would fall back to copying.
RENAME = """ren() { perl -e 'rename $ARGV[0], $ARGV[1] or die "$!\\n"' "$@"; }; """
STORE = "mkdir -p ~/store && echo one > ~/store/file"
LINKED = f"{STORE} && ln ~/store/file file"


def run(snapfs, script, *arguments, name="ws", **options):
    return snapfs.run(name, RENAME + script, *arguments, **options)["stdout"].split()


@pytest.fixture(params=["in the home", "beside the home"])
def origin(snapfs, request):
    path = snapfs.home / "src/ws" if request.param == "in the home" else snapfs.top / "ws"
    write_files(path, {"old": "old\n"})
    snapfs("init", path)
    return path


def test_a_file_linked_across_areas_is_one_file_also_in_a_fork(snapfs, origin):
    run(snapfs, f"{LINKED}; ln file /tmp/file; echo two >> /tmp/file; chmod 600 file")
    look = "for f in file ~/store/file /tmp/file; do stat -c %d:%i:%h:%a $f; cat $f; done"
    seen = run(snapfs, look)
    assert seen[0].endswith(":3:600") and seen == [seen[0], "one", "two"] * 3
    snapfs("fork", "ws", "fork")
    forked = run(snapfs, f"echo three >> ~/store/file; {look}", name="fork")
    assert forked == [forked[0], "one", "two", "three"] * 3
    assert forked[0].split(":")[1:] == seen[0].split(":")[1:]
    assert snapfs.text("cat", "fork", "file") == "one\ntwo\nthree\n"
    script = "exec 3< ~/store/file; rm ~/store/file; echo four > file; cat <&3; stat -c %h file"
    assert run(snapfs, script) == ["four", "2"]
    snapfs("gc")
    snapfs("fsck")


def test_a_renamed_directory_keeps_its_inodes_open_files_and_working_directories(snapfs, origin):
    script = f"""mkdir -p /tmp/new/sub; cd /tmp/new/sub; echo one > file; ln file ~/outside
        exec 3>> file; stat -c %i . file; ren /tmp/new {origin}/new
        echo two >&3; touch later; pwd -P; test ! -e /tmp/new"""
    directory, file, where = run(snapfs, script)
    assert where == f"{origin}/new/sub"
    snapfs("fork", "ws", "fork")
    look = "stat -c %i new/sub new/sub/file ~/outside; cat ~/outside"
    assert run(snapfs, look, name="fork") == [directory, file, file, "one", "two"]
    snapfs("apply", "ws")
    assert (origin / "new/sub/file").read_text() == "one\ntwo\n"
    assert (origin / "new/sub/later").exists()
    snapfs("fsck")


def test_undo_takes_back_what_crossed_and_leaves_what_another_run_wrote(snapfs):
    snapfs.init(files={"dir/kept": "kept\n"})
    run(snapfs, LINKED)
    script = "echo ready; until test -e /run/go; do sleep 0.01; done; echo other > ~/other"
    with snapfs.running("ws", script + "; echo done; sleep 100") as other:
        done = snapfs.run("ws", RENAME + "echo two >> file; ren dir ~/dir; touch /run/go")
        assert other.stdout.readline() == b"done\n"
        snapfs("undo", "ws", "--step", done["run"], "--live")
    look = "cat file ~/store/file dir/kept ~/other; test ! -e ~/dir; test file -ef ~/store/file"
    assert run(snapfs, look) == ["one", "one", "kept", "other"]
    snapfs("fsck")


def test_a_restore_by_path_and_a_merge_replace_one_name_and_leave_the_store(snapfs):
    snapfs.init()
    run(snapfs, f"{LINKED}; ln file second")
    before = snapfs.snapshot()
    snapfs("fork", "ws", "fork")
    run(snapfs, "rm second; echo merged > second", name="fork")
    snapfs("merge", "ws", "fork")
    assert run(snapfs, "cat second ~/store/file; echo two > file") == ["merged", "one"]
    snapfs("restore", "ws", before, "--", "file")
    assert run(snapfs, "cat file ~/store/file") == ["one", "two"]
    snapfs("restore", "ws", before)
    assert run(snapfs, "stat -c %h file; cat ~/store/file") == ["3", "one"]
    snapfs("put", "ws", "file", input="put\n")
    assert run(snapfs, "cat ~/store/file second") == ["put", "put"]
    snapfs("fsck")


def test_a_file_that_a_restore_moves_back_stays_open(snapfs):
    snapfs.init()
    run(snapfs, "echo before > /tmp/file")
    before = snapfs.snapshot()
    script = """ren /tmp/file file; echo after > file; exec 3< file; echo ready
        until test -e /tmp/file; do sleep 0.01; done; while test -e file; do sleep 0.01; done
        echo again >> /tmp/file; cat <&3"""
    with snapfs.running("ws", RENAME + script) as live:
        snapfs("restore", "ws", before, "--live")
        assert live.stdout.read() == b"before\nagain\n"


def test_a_project_that_is_pushed_without_the_home_is_whole(snapfs, other):
    snapfs.init()
    run(snapfs, LINKED)
    snapfs("push", "ws", snapfs.top / "remote", "--name", "linked")
    other("pull", snapfs.top / "remote", "linked")
    script = "echo two >> file; cat file; stat -c %h file; ln file ~/again; stat -c %h file"
    assert run(other, script, name="linked") == ["one", "two", "1", "2"]
    other("fsck")


def test_what_lies_around_the_areas_cannot_be_changed_nor_they_be_moved(snapfs, origin):
    attempts = ["touch /new", "chmod 777 /", "rm /var/tmp", "ln /var/tmp link", "mkdir /var/x"]
    attempts += ["ren /var /tmp/var", "ren old /old", f"ren {origin} /tmp/x", "rmdir /tmp"]
    attempts += [f"ren /tmp/x {origin}", "ren ~ /tmp/z", "test -w /"]
    script = "; ".join(f"if {each} 2> /dev/null; then echo '{each}'; fi" for each in attempts)
    assert run(snapfs, "mkdir /tmp/x; " + script) == []


def test_no_capability_lets_a_run_change_what_lies_around_the_areas(snapfs):
    snapfs.init()
    attempts = ["mkdir /new", "chmod 777 /", "rm /var/tmp", "mv /var /old", "touch /var"]
    attempts += ["setfattr -n user.a /var", "mv /var/tmp /tmp/link"]
    script = "; ".join(f"{each} 2>&1 | grep -c Read-only" for each in attempts)
    done = snapfs.json("run", "ws", "--nested", "--", "unshare", "-r", "sh", "-c", script)
    assert done["stdout"].split() == ["1"] * len(attempts)


def test_the_project_goes_along_when_a_directory_above_it_is_renamed(snapfs):
    write_files(snapfs.home / "src/ws", {"file": "text"})
    snapfs("init", snapfs.home / "src/ws")
    script = "ren ~/src ~/moved; echo ready; until test -e go; do sleep 0.01; done; pwd -P"
    with snapfs.running("ws", RENAME + script) as live:
        snapfs("put", "ws", "other", input="put")
        assert run(snapfs, "cat file other; touch go") == ["textput"]
        assert live.stdout.read() == f"{snapfs.home}/moved/ws\n".encode()
    assert run(snapfs, "ln file ~/link; ls ~/moved/ws; pwd -P") == [f"{snapfs.home}/src/ws"]


def test_the_mount_points_of_one_run_are_gone_in_the_next(snapfs):
    snapfs.init()
    if not os.path.isdir("/var/lib"):
        pytest.skip("needs a directory outside /usr, the home and /tmp")
    look = "test -d /var/lib && echo shown || echo missing"
    assert run(snapfs, look) == ["missing"]
    assert run(snapfs, f"{look}; {LINKED}", "--ro", "/var/lib") == ["shown"]
    assert run(snapfs, look) == ["missing"]


def test_runs_with_different_homes_work_at_once_and_in_turn(snapfs, origin):
    elsewhere = {"HOME": str(snapfs.top / "elsewhere")}
    with snapfs.running("ws", f"{LINKED}; echo ready; sleep 100"):
        assert run(snapfs, "cat ~/store/file old", env=elsewhere) == ["one", "old"]
    wait_until(lambda: not snapfs.json("ps")["runs"], "the run has ended")
    assert run(snapfs, "ln ~/store/file again; cat again", env=elsewhere) == ["one"]


def test_a_workspace_can_be_mounted_while_a_run_lives(snapfs, origin):
    before = snapfs.snapshot()
    script = f"{LINKED}; echo ready; until test -e go; do sleep 0.01; done; cat ~/store/file"
    with snapfs.running("ws", script) as live:
        printed = snapfs.json("mount", "ws")["path"]
        mount = Path(printed)
        assert mount == snapfs.store / "mnt/ws"
        assert snapfs.sh(f"find {printed} -name old -printf %P") == "old"
        assert snapfs.text("cat", ".", "old", cwd=mount) == "old\n"
        (mount / "file").write_text("edited\n")
        (mount / "go").touch()
        assert live.stdout.read() == b"edited\n"
    snapfs("restore", "ws", before)
    assert os.listdir(mount) == ["old"]
    snapfs.kill_daemon()
    assert snapfs.mount() == mount and os.path.ismount(mount) and (mount / "old").exists()
    snapfs("unmount", "ws")
    assert not os.listdir(snapfs.store / "mnt") and not mounts_below(snapfs.top)


def test_a_symlink_that_is_put_above_the_project_leads_nobody_out(snapfs):
    origin, decoy = snapfs.home / "src/ws", snapfs.top / "decoy"
    write_files(origin, {"file": "project"})
    write_files(decoy, {"ws/file": "decoy"})
    snapfs("init", origin)
    elsewhere = {"HOME": str(snapfs.top / "elsewhere")}
    run(snapfs, f"rm -r ~/src; ln -s {decoy} ~/src", env=elsewhere)
    hostile = snapfs.snapshot()
    run(snapfs, "rm ~/src", env=elsewhere)
    with snapfs.running("ws", "echo ready; sleep 100"):
        mount = snapfs.mount()
        assert run(snapfs, "ren ~/src ~/moved 2>&1 || true") == "Device or resource busy".split()
        snapfs("restore", "ws", hostile, "--live")
        assert (mount / "file").read_text() == "project"
        assert run(snapfs, "cat file", env=elsewhere) == ["project"]


def random_steps(rng, count):
    def path():
        names = [rng.choice("abc") for _ in range(rng.choice([1, 1, 2, 3]))]
        return "/".join([rng.choice(["$P", "$H", "$T"]), *names])

    forms = ["mkdir {}", "echo $n >> {}", "ln -T {} {}", "ren {} {}", "ren {} {}", "ln -T {} {}"]
    forms += ["rm {}", "truncate -s 70000 {}", "truncate -s 2 {}", "chmod 7$((n % 8))0 {}"]
    forms += ["setfattr -n user.a -v $n {}", "mkdir -p {}", "swap {} {}"]
    return [f"n={n}; {rng.choice(forms).format(path(), path())} 2> /dev/null" for n in range(count)]


SWAP = """swap() { perl -e 'require "syscall.ph"; exit !!syscall(&SYS_renameat2, -100, $ARGV[0],
    -100, $ARGV[1], 2)' "$@"; }; """
SURVEY = """for top in $P $H $T; do (cd $top; find . -mindepth 1 | sort | while read -r f; do
    stat -c '%n %a %F' $f; getfattr -d $f; test -d $f || { stat -c %h $f; cksum < $f; }; done); done
    find $P $H $T -type f -printf '%i\\n' | sort -u | wc -l"""


def test_random_changes_across_areas_end_as_on_one_disk(snapfs, long):
    snapfs.init()
    plain = snapfs.top / "plain"
    inside = f"{RENAME}{SWAP} P=$PWD/p H=~/h T=/tmp/t; mkdir -p $P $H $T; set +e; "
    outside = f"{RENAME}{SWAP} P={plain}/p H={plain}/h T={plain}/t; mkdir -p $P $H $T; set +e; "
    for seed in range(20 if long else 1):
        script = "; echo $?; ".join([*random_steps(random.Random(seed), 150), "true"])
        expected = snapfs.sh(f"umask 022; {outside}{script}; {SURVEY}")
        assert snapfs.run("ws", f"{inside}{script}; {SURVEY}")["stdout"] == expected
        snapfs("fork", "ws", f"cold{seed}")
        assert snapfs.run(f"cold{seed}", inside + SURVEY)["stdout"] == snapfs.sh(outside + SURVEY)
    snapfs("fsck")
