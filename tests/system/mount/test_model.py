"""
Random file operations, mixed with snapshot, fork and restore, are applied through a mount and to a
plain directory. Each must give the same result in both, and leave the same tree.

The plain side snapshots with `cp -a`. SNAPFS_SEED picks one seed, to repeat a failure.
"""

import errno
import mmap
import os
import random
import shutil
import stat
import subprocess

import pytest

from workloads import (
    KEEP_SIZE, KIB, PUNCH_HOLE, RENAME_EXCHANGE, RENAME_NOREPLACE, describe, fallocate, opened,
    rename2,
)

# Few, so that operations meet, and so that the kernel has cached most of them, missing or not.
NAMES = ["a", "b", "c", "\udcff d"]
EDGES = [0, 4 * KIB, 64 * KIB, 128 * KIB]
MAX_WORKSPACES = 4


def write(path, offset, data):
    with opened(path) as fd:
        return os.pwrite(fd, data, offset)


def append(path, data):
    with opened(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND) as fd:
        return os.write(fd, data), os.lseek(fd, 0, os.SEEK_CUR)


def overwrite(path, data):
    return path.write_bytes(data)


def write_mapped(path, offset, data):
    with opened(path) as fd:
        os.ftruncate(fd, max(os.fstat(fd).st_size, offset + len(data)))
        with mmap.mmap(fd, 0) as pages:
            pages[offset:offset + len(data)] = data


def write_unlinked(path, offset, data):
    with opened(path, os.O_RDWR) as fd:
        path.unlink()
        os.pwrite(fd, data, offset)
        return os.pread(fd, 1024 * KIB, 0), os.fstat(fd).st_nlink


def allocate(path, mode, offset, length):
    with opened(path, os.O_RDWR) as fd:
        fallocate(fd, mode, offset, length)


def copy_range(source, target, start, offset, length):
    with opened(source, os.O_RDONLY) as reader, opened(target) as writer:
        if not os.path.sameopenfile(reader, writer):
            return os.copy_file_range(reader, writer, length, start, offset)


def sync(path):
    with opened(path, os.O_RDONLY) as fd:
        os.fsync(fd)


def symlink(path, number):
    """It dangles, so that it can lead out of neither tree."""
    path.symlink_to(f"nowhere/{number}")


def link(source, target):
    os.link(source, target, follow_symlinks=False)


def look(path):
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode, sorted(os.listdir(path))
    content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else path.read_bytes()
    return status.st_mode, status.st_nlink, status.st_size, content


def outcome(call, top, paths, arguments):
    try:
        return call(*(top / path for path in paths), *arguments)
    except OSError as error:
        return errno.errorcode[error.errno]


def remove(path):
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def is_free(path):
    return not os.path.lexists(path)


def is_writable(path):
    return is_free(path) or path.is_file()


def copy(source, target):
    subprocess.run(["cp", "-a", source, target], check=True)


class Model:
    def __init__(self, snapfs, seed):
        self.snapfs, self.chance = snapfs, random.Random(seed)
        self.plain = snapfs.top / "plain"
        (self.plain / "ws").mkdir(parents=True)
        snapfs.init()
        self.mounts, self.snapshots, self.forks = {"ws": snapfs.mount()}, [], 0
        self.name = "ws"
        self.snapshot()

    def path(self):
        """Mostly in a directory that exists."""
        path = self.chance.choice(NAMES)
        while self.chance.random() < (0.7 if (self.plain / self.name / path).is_dir() else 0.02):
            path += "/" + self.chance.choice(NAMES)
        return path

    def path_for(self, call, index):
        """Operations that fail are compared too, but most should not."""
        if call in (os.mkdir, symlink) or (call, index) == (link, 1):
            fits = is_free
        elif call in (write, append, overwrite, write_mapped) or (call, index) == (copy_range, 1):
            fits = is_writable
        elif call in (rename2, remove, look, os.chmod, os.setxattr, os.removexattr):
            fits = os.path.lexists if index == 0 else bool
        else:
            fits = os.path.isdir if call is os.rmdir else os.path.isfile
        for _ in range(self.chance.choice([1, 20, 20, 20])):
            path = self.path()
            if fits(self.plain / self.name / path):
                break
        return path

    def size(self):
        spread = self.chance.choice([1, 100, 20 * KIB])
        return max(1, self.chance.choice(EDGES) + self.chance.randint(-spread, spread))

    def operate(self):
        pick, size = self.chance.choice, self.size
        data = self.chance.randbytes(size()) if pick([0, 1]) else pick([b"\0", b"x"]) * size()
        key = pick(["user.a", "user.b"])
        operations = [  # weight, call, count of paths, other arguments
            (4, write, 1, size() - 1, data),
            (2, append, 1, data),
            (2, overwrite, 1, data),
            (2, write_mapped, 1, size() - 1, data),
            (1, write_unlinked, 1, size() - 1, data),
            (2, os.truncate, 1, size() - 1),
            (2, allocate, 1, pick([0, KEEP_SIZE, PUNCH_HOLE | KEEP_SIZE]), size() - 1, size()),
            (3, copy_range, 2, size() - 1, size() - 1, size()),
            (0.2, sync, 1),
            (3, os.mkdir, 1),
            (2, os.rmdir, 1),
            (3, os.unlink, 1),
            (0.3, remove, 1),
            (1, symlink, 1, size()),
            (3, link, 2),
            (6, rename2, 2, pick([0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE])),
            (1, os.chmod, 1, 0o700 | self.chance.randrange(0o100)),
            (2, os.setxattr, 1, key, data[:100]),
            (1, os.removexattr, 1, key),
            (8, look, 1),
        ]
        _, call, count, *arguments = self.chance.choices(operations, [o[0] for o in operations])[0]
        paths = [self.path_for(call, index) for index in range(count)]
        print(self.name, call.__name__, ascii(paths), [a for a in arguments if a is not data][:3])
        expected = outcome(call, self.plain / self.name, paths, arguments)
        assert outcome(call, self.mounts[self.name], paths, arguments) == expected

    def compare(self, name):
        """First name by name, since a listing would refresh what the kernel has cached."""
        mount, plain = self.mounts[name], self.plain / name
        expected = describe(plain)
        directories = [".", *(path for path in expected if expected[path]["mode"][0] == "d")]
        paths = [f"{directory}/{child}" for directory in directories for child in NAMES]
        for path in reversed(paths):
            assert outcome(look, mount, [path], []) == outcome(look, plain, [path], []), path
        assert describe(mount) == expected

    def keep(self, ref):
        if ref not in self.snapshots:
            copy(self.plain / self.name, self.plain / ref)
            self.snapshots.append(ref)

    def snapshot(self):
        self.keep(self.snapfs.snapshot(self.name))

    def fork(self):
        ref = self.chance.choice([self.name, self.chance.choice(self.snapshots)])
        self.forks += 1
        name = f"fork-{self.forks}"
        self.snapfs("fork", ref, name)
        copy(self.plain / ref, self.plain / name)
        self.mounts[name] = self.snapfs.mount(name)
        if len(self.mounts) > MAX_WORKSPACES:
            oldest = next(iter(self.mounts))
            self.compare(oldest)
            self.snapfs("rm", oldest)
            del self.mounts[oldest]
        self.name = name

    def switch(self):
        self.name = self.chance.choice(list(self.mounts))

    def restore(self):
        ref = self.chance.choice(self.snapshots + [n for n in self.mounts if n != self.name])
        self.keep(self.snapfs.json("restore", self.name, ref)["previous"])
        remove(self.plain / self.name)
        copy(self.plain / ref, self.plain / self.name)

    def restore_path(self):
        """Hard links are passed over, as a copy of a part cannot say what becomes of them."""
        ref, path = self.chance.choice(self.snapshots), self.chance.choice(NAMES)
        source, target = self.plain / ref / path, self.plain / self.name / path
        both = [
            facts
            for top in (source.parent, target.parent)
            for name, facts in describe(top).items()
            if name.split("/")[0] == path
        ]
        if not both or any(facts.get("links", 1) > 1 for facts in both):
            return
        self.keep(self.snapfs.json("restore", self.name, ref, "--", path)["previous"])
        remove(target)
        if os.path.lexists(source):
            copy(source, target)

    def remount(self):
        """So that what follows is read from the store, and not from a cache."""
        self.snapfs("daemon", "stop")
        self.mounts = {name: self.snapfs.mount(name) for name in self.mounts}

    def run(self, rounds):
        verbs = {
            self.snapshot: 4, self.fork: 2, self.switch: 2, self.restore: 4, self.restore_path: 4,
            self.remount: 0.5,
        }
        for _ in range(rounds):
            for _ in range(self.chance.randrange(60)):
                self.operate()
            (verb,) = self.chance.choices(list(verbs), verbs.values())
            print(self.name, verb.__name__)
            verb()
            self.compare(self.name)
        for name in self.mounts:
            self.compare(name)
        for ref in self.chance.sample(self.snapshots, min(10, len(self.snapshots))):
            self.snapfs("export", ref, self.snapfs.top / ref)
            assert describe(self.snapfs.top / ref) == describe(self.plain / ref)


SEEDS = [pytest.param(1, marks=pytest.mark.threads), 2]


@pytest.mark.parametrize(
    "seed", [int(os.environ["SNAPFS_SEED"])] if "SNAPFS_SEED" in os.environ else SEEDS
)
def test_a_workspace_behaves_as_a_plain_directory_does(snapfs, seed, long):
    Model(snapfs, seed).run(1500 if long else 40)
