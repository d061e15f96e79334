"""Watchers hear of each change that does not come through the mount."""

import contextlib
import os
import struct
import subprocess

import pytest

from harness import write_files
from programs import need
from workloads import checked, describe, libc, live_run, read_line, workspace

EVENTS = {
    0x002: "modify",
    0x004: "attrib",
    0x008: "close_write",
    0x040: "moved_from",
    0x080: "moved_to",
    0x100: "create",
    0x200: "delete",
    0x400: "delete_self",
}
FILES = {"a": "old", "same": "same", "d/b": "old", "d/deep/c": "old"}

# What is done after the snapshot, and what must then be heard when it is taken back.
CHANGES = {
    "content": ("printf new > a", {"modify a", "close_write a"}),
    "size": ("echo more >> d/deep/c", {"modify d/deep/c"}),
    "content alone": ("touch -r a x; printf new > a; touch -r x a; rm x", {"modify a"}),
    "mode of a file": ("chmod 600 a", {"attrib a"}),
    "mode of a directory": ("chmod 700 d", {"attrib d"}),
    "added file": ("touch d/new", {"delete d/new"}),
    "added symlink": ("ln -s a new", {"delete new"}),
    "added tree": ("mkdir -p e/f; touch e/f/g", {"delete e", "delete e/f", "delete e/f/g"}),
    "removed file": ("rm d/b", {"create d/b"}),
    "removed tree": ("rm -r d", {"create d"}),
    "renamed file": ("mv a d/z", {"create a", "delete d/z"}),
    "renamed directory": ("mv d e", {"create d", "delete e"}),
    "replaced file": ("echo new > x; mv x a", {"close_write a"}),
    "file to directory": ("rm a; mkdir a", {"delete a", "create a"}),
    "remade directory": ("rm -r d; mkdir d; touch d/new", {"delete d/new", "create d/b"}),
}


class Inotify:
    def __init__(self, top):
        self.top, self.names = top, {}
        self.fd = checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def watch(self, name):
        path = os.fsencode(self.top / name)
        self.names[checked(libc.inotify_add_watch(self.fd, path, sum(EVENTS)))] = name

    def watch_directories(self):
        for directory, _, _ in os.walk(self.top):
            self.watch(os.path.relpath(directory, self.top))

    def heard(self):
        """Needs no wait: the events are queued before the verb returns."""
        data, found = b"", set()
        with contextlib.suppress(BlockingIOError):
            while True:
                data += os.read(self.fd, 1 << 20)
        while data:
            watch, mask, _, length = struct.unpack_from("iIII", data)
            name = os.fsdecode(data[16:16 + length].rstrip(b"\0"))
            path = os.path.normpath(os.path.join(self.names[watch], name))
            found |= {f"{event} {path}" for bit, event in EVENTS.items() if mask & bit}
            data = data[16 + length:]
        return found


@pytest.fixture
def top(snapfs):
    return workspace(snapfs, FILES)


@pytest.fixture
def inotify(top):
    watcher = Inotify(top)
    yield watcher
    os.close(watcher.fd)


@pytest.mark.parametrize("paths", [[], ["--", "."]], ids=["whole", "partial"])
@pytest.mark.parametrize("change", CHANGES)
def test_inotify_hears_of_each_change_and_of_no_other_file(snapfs, top, inotify, change, paths):
    script, expected = CHANGES[change]
    before = describe(top)
    snapfs.sh(script, top)
    inotify.watch_directories()
    restored = snapfs.json("restore", "ws", "ws@base", *paths)["snapshot"]
    heard = inotify.heard()
    assert heard >= expected
    assert not [event for event in heard if event.endswith(" same")]
    assert describe(top) == before
    assert snapfs.snapshot() == restored, "telling the watchers changed something"


def test_a_watch_on_a_file_hears_of_its_change_and_of_its_end(snapfs, top, inotify):
    write_files(top, {"a": "new", "added": ""})
    inotify.watch("a")
    inotify.watch("added")
    snapfs("restore", "ws", "ws@base")
    assert inotify.heard() >= {"modify a", "delete_self added"}


def test_a_watch_goes_on_working_after_its_directory_was_restored(snapfs, top, inotify):
    snapfs.sh("rm -r d; mkdir d", top)
    inotify.watch("d")
    snapfs("restore", "ws", "ws@base")
    inotify.heard()
    (top / "d/later").touch()
    assert "create d/later" in inotify.heard()


def test_inotify_hears_of_symlinks_fifos_and_odd_names_that_come_back(snapfs, top, inotify):
    odd = "\udcff" * 255
    snapfs.sh("ln -s a link; mkfifo pipe", top)
    (top / odd).touch()
    snapfs("restore", "ws", "ws@base")
    inotify.watch(".")
    snapfs("undo", "ws")
    assert inotify.heard() >= {"create link", "create pipe", f"create {odd}"}
    assert os.readlink(top / "link") == "a"


def test_inotify_hears_of_changes_to_read_only_files_and_directories(snapfs, top, inotify):
    snapfs.sh("chmod 444 d/b; chmod 555 d", top)
    ref = snapfs.snapshot()
    snapfs.sh("chmod u+w d d/b; echo new > d/b; touch d/new; rm -r d/deep; chmod u-w d d/b", top)
    inotify.watch("d")
    snapfs("restore", "ws", ref)
    # Only root may repeat a change of names in a directory that cannot be written.
    names = {"delete d/new", "create d/deep"} if os.geteuid() == 0 else set()
    assert inotify.heard() >= {"modify d/b", *names}


def test_inotify_hears_of_every_one_of_many_changes(snapfs, top, inotify):
    names = [f"d/{number}" for number in range(1000)]
    write_files(top, dict.fromkeys(names, ""))
    inotify.watch("d")
    snapfs("restore", "ws", "ws@base")
    assert inotify.heard() == {f"delete {name}" for name in names}


def test_inotify_hears_of_put_and_of_a_run(snapfs, inotify):
    inotify.watch(".")
    snapfs("put", "ws", "a", input="new")
    snapfs("put", "ws", "new")
    snapfs.run("ws", "rm same")
    assert inotify.heard() >= {"modify a", "create new", "delete same"}


def test_inotify_hears_nothing_of_a_snapshot_a_fork_or_an_empty_restore(snapfs, top, inotify):
    (top / "a").write_text("new")
    inotify.watch_directories()
    snapfs("restore", "ws", snapfs.snapshot())
    snapfs("fork", "ws", "fork")
    snapfs("restore", "fork", "ws@base")
    assert inotify.heard() == set()


NODE_WATCHER = """
const fs = require("fs");
function content(name) {
    try { return fs.readFileSync(name, "utf8"); } catch (error) { return error.code; }
}
fs.watch(".", (kind, name) => console.log(name, content(name)));
console.log("ready");
process.stdin.on("end", process.exit).resume();
"""


@pytest.mark.parametrize("where", ["on the host", "in a run"])
def test_node_hears_of_each_change_and_reads_the_restored_state(snapfs, top, where):
    need("node")
    snapfs.sh("printf new > a; rm same; touch added; mv d moved", top)
    with contextlib.ExitStack() as stack:
        if where == "in a run":
            node = stack.enter_context(live_run(snapfs, f"exec node -e '{NODE_WATCHER}'"))
        else:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            node = subprocess.Popen(["node", "-e", NODE_WATCHER], cwd=top, **pipes)
            assert read_line(stack.enter_context(node)) == "ready\n"
        snapfs("restore", "ws", "ws@base", "--live")
        (top / "end").mkdir()
        seen = {}
        while "end" not in seen:
            name, seen[name] = read_line(node).split()
    del seen["end"]
    assert seen == {"a": "old", "same": "same", "added": "ENOENT", "moved": "ENOENT", "d": "EISDIR"}
