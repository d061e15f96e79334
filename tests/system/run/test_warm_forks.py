"""A run takes over the mount of an idle relative. It must be faster, and not be able to tell."""

import json
import os
import random
import socket

import pytest

from daemons import exchange, frame
from harness import mounts_below, wait_until

FILES = {f"src/{n % 5}/{n}.txt": f"file {n}\n" for n in range(100)}


def device(snapfs, name, *options, script="true"):
    """Runs a script, and gives the number of the mount that it ran on."""
    return snapfs.run(name, f"{script}; stat -c %d .", *options)["stdout"].split()[-1]


def requests(snapfs, *kinds):
    counts = snapfs.json("stats")["fuse_requests"]
    return sum(counts.get(kind, 0) for kind in kinds)


def python(snapfs, name, program, *arguments):
    return snapfs.text("run", name, "--", "/usr/bin/python3", "-SIc", program, *arguments)


@pytest.fixture
def forks(snapfs):
    snapfs.init(files=FILES)
    for name in "ab":
        snapfs("fork", "ws", name)


@pytest.mark.threads
def test_forks_of_every_kind_read_nothing_that_a_relative_has_read(snapfs, forks):
    search = ("--", "grep", "-r", "file 42", "src")
    snapfs("run", "ws", *search)
    snapfs("put", "b", "src/0/0.txt", input="file 42, too\n")
    before = requests(snapfs, "read")
    assert before >= len(FILES)
    assert len(snapfs.text("run", "a", *search).splitlines()) == 1
    snapfs("rm", "a")
    for _ in range(2):
        snapfs("run", "ws", "--discard", *search)
    recorded = snapfs.json("run", "ws", "--record", *search)["run"]
    snapfs("replay", recorded)
    assert len(snapfs.text("run", "b", *search).splitlines()) == 2
    assert requests(snapfs, "read") - before < 10
    assert len(mounts_below(snapfs.top)) == 1


def test_a_fork_takes_the_mount_that_has_most_of_its_files(snapfs, forks):
    with snapfs.running("a", "mkdir own; cd own; seq 200 | xargs touch; echo; sleep 1000"):
        other = device(snapfs, "b")
    wait_until(lambda: not snapfs.json("ps")["runs"], "the run has ended")
    closest = device(snapfs, "a")
    assert device(snapfs, "b") == other != closest
    snapfs("fork", "a", "child")
    assert device(snapfs, "child") == closest


def test_two_imports_of_one_directory_share_no_mount(snapfs):
    snapfs("init", snapfs.init(files=FILES), "--name", "again", "--no-track")
    assert device(snapfs, "ws") != device(snapfs, "again")


def test_a_run_that_leaves_no_record_passes_its_mount_on(snapfs, forks):
    used = device(snapfs, "a")
    request = {"protocol": 1, "verb": "run", "workspace": "a", "command": ["true"],
               "environment": [f"{name}={value}" for name, value in snapfs.env.items()]}
    _, answer = exchange(snapfs, frame({**request, "fleeting": True}), 2)  # first it wants input
    assert (answer["result"]["run"], answer["result"]["exit"]) == (None, 0)
    assert device(snapfs, "b") == used


def test_only_the_16_idle_mounts_that_were_used_last_are_kept(snapfs):
    origin = snapfs.init(files={"file": "text\n"})
    names = [f"import{number}" for number in range(18)]
    devices = []
    for name in names:
        snapfs("init", origin, "--name", name, "--no-track")
        devices.append(int(device(snapfs, name)))
    wait_until(lambda: len(mounts_below(snapfs.top)) <= 16, "the surplus has gone")
    assert {os.stat(mount).st_dev for mount in mounts_below(snapfs.top)} == set(devices[2:])
    assert snapfs.text("run", names[0], "--", "cat", "file") == "text\n"


def test_a_mount_that_the_user_asked_for_stays_with_its_workspace(snapfs, forks):
    with snapfs.running("a", "echo; sleep 1000"):
        mount = snapfs.mount("a")
    wait_until(lambda: not snapfs.json("ps")["runs"], "the run has ended")
    assert device(snapfs, "b", script="touch new") != str(os.stat(mount).st_dev)
    assert os.listdir(mount) == ["src"]


def test_a_descriptor_that_a_run_has_sent_away_never_shows_another_fork(snapfs, forks):
    shown = snapfs.top / "shown"
    shown.mkdir()
    send = f"""import os, socket
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as s:
    s.connect("{shown}/socket")
    socket.send_fds(s, [b"x"], [os.open(".", os.O_RDONLY)])"""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(str(shown / "socket"))
        snapfs("run", "a", "--ro", shown, "--", "/usr/bin/python3", "-SIc", send)
        snapfs("run", "b", "--", "touch", "secret")  # while no process has the descriptor
        held = socket.recv_fds(receiver, 1, 1)[1][0]
    try:
        assert os.listdir(held) == ["src"]
        os.mkdir("late", dir_fd=held)
    finally:
        os.close(held)
    assert snapfs.text("run", "a", "--", "ls").split() == ["late", "src"]
    assert snapfs.text("run", "b", "--", "ls").split() == ["secret", "src"]


def test_the_host_cannot_enter_an_idle_mount_and_keeps_one_that_it_has_entered(snapfs, forks):
    snapfs("run", "a", "--", "true")
    (mount,) = mounts_below(snapfs.top)
    project = f"{mount}/frame/tmp{str(snapfs.top).removeprefix('/tmp')}/ws"
    with pytest.raises(PermissionError):
        os.listdir(project)
    with snapfs.running("a", "echo; sleep 1000"):
        held = os.open(project, os.O_RDONLY)
    try:
        wait_until(lambda: not snapfs.json("ps")["runs"], "the run has ended")
        snapfs("run", "b", "--", "touch", "secret")
        assert os.listdir(held) == ["src"]
    finally:
        os.close(held)


@pytest.mark.parametrize("option", ["--nested", "--net=host"])
def test_a_mount_stays_after_a_run_that_could_have_left_a_hold_on_it(snapfs, forks, option):
    assert device(snapfs, "a", option) != device(snapfs, "b")


def test_gc_and_unmount_close_idle_mounts_and_a_dead_one_is_done_without(snapfs, forks):
    for verb in ["gc"], ["unmount", "a"]:
        snapfs("run", "a", "--", "true")
        snapfs(*verb)
        assert not mounts_below(snapfs.top) and not os.listdir(snapfs.store / "mnt")
    snapfs("run", "a", "--", "true")
    snapfs.sh(f"fusermount3 -uz '{mounts_below(snapfs.top)[0]}'")
    assert snapfs.text("run", "b", "--", "ls") == "src\n"


@pytest.mark.root
def test_idle_mounts_go_when_memory_is_short(snapfs):
    snapfs.start_daemon_through("unshare", "--mount")
    snapfs.init(files=FILES)
    snapfs("run", "ws", "--", "true")
    assert snapfs.json("stats")["mounts"] == 1
    scarce = snapfs.top / "meminfo"
    scarce.write_text("MemTotal: 1000000 kB\nMemAvailable: 50000 kB\n")
    snapfs.sh(f"nsenter --mount --target {snapfs.daemon_pid()} mount --bind {scarce} /proc/meminfo")
    wait_until(lambda: snapfs.json("stats")["mounts"] == 0, "the mount has gone")


def test_the_project_stays_at_its_path_in_a_fork_that_moved_the_directory_above_it(snapfs):
    snapfs.init(files=FILES)
    snapfs("run", "ws", "--", "true")
    for name in "ab":
        snapfs("fork", "ws", name)
    snapfs("run", "a", "--", "mv", snapfs.top, "/tmp/moved")
    snapfs("fork", "a", "c")
    for name in "bcbc":
        seen = snapfs.run(name, "ls; ls /tmp/moved/ws 2>/dev/null || echo none")["stdout"]
        assert seen.split() == (["src", "none"] if name == "b" else ["src"])


DECOYS = """import fcntl, mmap, os, sys
word = sys.argv[1]
os.mkdir("made"); os.mkdir(word); os.symlink(word, "link"); os.mkfifo("made/pipe")
for name in "made/same", "empty", "src/0/0.txt":
    with open(name, "w") as file:
        file.write(word * (name != "empty"))
    os.setxattr(name, "user." + word, word.encode())
    os.chmod(name, 0o600 + len(word))
    os.utime(name, (1, 1))
os.link("made/same", os.path.expanduser("~/twin"))
with open("src/1/1.txt", "r+") as file, mmap.mmap(file.fileno(), 0) as pages:
    pages[:1] = word[:1].encode()
    fcntl.flock(file, fcntl.LOCK_EX); fcntl.lockf(file, fcntl.LOCK_EX)
"""

LOOK = """import fcntl, os, subprocess
print([os.path.lexists(name) for name in ("one", "other", "made/same", "made/none")], flush=True)
with open("src/1/1.txt", "r+") as file:
    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
for top in ".", os.path.expanduser("~"):
    for directory, names, files in os.walk(top):
        for path in (f"{directory}/{name}" for name in names + files):
            if os.path.isfile(path):
                print(path, open(path).read(), [os.getxattr(path, x) for x in os.listxattr(path)])
print(subprocess.getoutput("find . ~ -exec stat -c '%N %i %A %h %s %y %z %w' {} +"))
"""


def test_a_run_on_a_used_mount_sees_exactly_what_one_on_a_new_mount_sees(snapfs, forks):
    """The two forks give the same inode numbers, sizes and times to different files."""
    python(snapfs, "a", DECOYS, "one")
    python(snapfs, "b", DECOYS, "other")
    fresh = {}
    for name in "ws", "a", "b":
        fresh[name] = python(snapfs, name, LOOK)
        snapfs("unmount", name)
    for name in "a", "b", "ws", "b", "a", "ws":
        assert python(snapfs, name, LOOK) == fresh[name]
    assert len(mounts_below(snapfs.top)) == 1


def test_what_was_mapped_past_the_end_of_a_file_does_not_reach_a_fork(snapfs, forks):
    past_end = """import ctypes, mmap, sys
with open("src/0/0.txt", "r+") as file:
    pages = mmap.mmap(file.fileno(), 0)
    at = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + 100
    ctypes.memmove(at, b"decoy", 5) if sys.argv[1:] else print(ctypes.string_at(at, 5).hex())"""
    python(snapfs, "a", past_end, "write")
    snapfs("fork", "a", "child")
    assert python(snapfs, "child", past_end).strip() == "00" * 5


# Describes the project and the home, changes them at random, and describes them again.
STEP = """import json, mmap, os, random, shutil, stat, sys
chance = random.Random(sys.argv[1])
tops = {"project": ".", "home": os.path.expanduser("~")}
names = [a + b for a in "xyz" for b in ("", "", "", "/x", "/x", "/y", "/x/x")]

def describe(path):
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        content = sorted(name for name in os.listdir(path) if name in "xyz")
    elif stat.S_ISLNK(status.st_mode):
        content = os.readlink(path)
    else:
        content = open(path).read()
        assert len(content) == status.st_size
    return [status.st_mode & 0o777, status.st_mtime_ns, content,
            status.st_ino, status.st_nlink, status.st_ctime_ns]

def walk(top, below):
    for path in (below + name for name in "xyz" if os.path.lexists(f"{top}/{below}{name}")):
        yield path
        yield from walk(top, path + "/")

def look():
    return {f"{area}/{path}": describe(f"{top}/{path}")
            for area, top in tops.items() for path in walk(top, "")}

def write(path, mode):
    with open(path, mode) as file:
        file.write(chance.choice("abc") * chance.choice([0, 1, 1, 5000]))

def write_mapped(path):
    with open(path, "r+") as file, mmap.mmap(file.fileno(), 0) as pages:
        pages[0] = chance.choice(b"ABC")

def anywhere():
    return f"{chance.choice(['.', '.', tops['home']])}/{chance.choice(names)}"

before = look()
for _ in range(chance.choice([0, 3, 30])):
    path = anywhere()
    try:
        chance.choice([
            lambda: os.makedirs(path), lambda: os.mkdir(path), lambda: write(path, "w"),
            lambda: write(path, "a"), lambda: write_mapped(path), lambda: os.unlink(path),
            lambda: shutil.rmtree(path), lambda: os.rename(path, anywhere()),
            lambda: os.rename(anywhere(), path), lambda: os.link(anywhere(), path),
            lambda: os.symlink(f"/none/{chance.randrange(9)}", path),
            lambda: os.chmod(path, chance.choice([0o700, 0o755])), lambda: os.utime(path, (7, 7)),
        ])()
    except (OSError, ValueError):
        pass
print(json.dumps([before, look(), os.stat(".").st_dev]))
"""


def stored_project(snapfs, name, copy):
    """As STEP describes it, but read from the tree with no mount."""
    snapfs("export", name, copy)
    return {
        f"project/{path.relative_to(copy)}": [
            path.lstat().st_mode & 0o777,
            path.lstat().st_mtime_ns,
            os.readlink(path) if path.is_symlink()
            else sorted(os.listdir(path)) if path.is_dir() else path.read_text(),
        ]
        for path in copy.rglob("*")
    }


@pytest.mark.parametrize("seed", range(2))
def test_mounts_move_between_diverged_forks_at_random(snapfs, long, seed):
    chance = random.Random(seed)
    snapfs.init()
    model, devices = {"ws": {}}, []
    for step in range(600 if long else 40):
        name = chance.choice(sorted(model))
        if chance.random() < 0.25:
            snapfs("fork", name, f"fork{step}")
            model[f"fork{step}"] = model[name]
            name = f"fork{step}"
        if len(model) > 5:
            removed = chance.choice(sorted(set(model) - {name, "ws"}))
            snapfs("rm", removed)
            del model[removed]
        before, after, mount = json.loads(python(snapfs, name, STEP, f"{seed} {step}"))
        assert before == model[name], (step, name)
        seen = {path: each[:3] for path, each in after.items() if path.startswith("project/")}
        assert seen == stored_project(snapfs, name, snapfs.top / f"copy{step}"), (step, name)
        model[name] = after
        devices.append(mount)
    assert len(set(devices)) < 4
