"""Processes that keep a mount busy, and ways to look at the result."""

import contextlib
import ctypes
import hashlib
import mmap
import multiprocessing
import os
import select
import stat
import subprocess
import time

import pytest

from harness import TIMEOUT, wait_until

KIB, MIB = 1 << 10, 1 << 20
PAGE = mmap.PAGESIZE
RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 0x01, 0x02, 0x10
AT_FDCWD = -100

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def rename2(old, new, flags):
    checked(libc.renameat2(AT_FDCWD, os.fsencode(old), AT_FDCWD, os.fsencode(new), flags))


def fallocate(fd, mode, offset, length):
    checked(libc.fallocate64(fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length)))


@contextlib.contextmanager
def fails_with(*numbers):
    with pytest.raises(OSError) as caught:
        yield
    assert caught.value.errno in numbers, caught.value


@contextlib.contextmanager
def opened(path, flags=os.O_RDWR | os.O_CREAT, **options):
    fd = os.open(path, flags, 0o644, **options)
    try:
        yield fd
    finally:
        os.close(fd)


def workspace(snapfs, files, name="ws"):
    """Imports `files`, and gives the mount."""
    snapfs.init(name, files)
    return snapfs.mount(name)


def mounted_fork(snapfs, ref="ws", name="fork"):
    snapfs("fork", ref, name)
    return snapfs.mount(name)


def stored_bytes(snapfs):
    """The size of the store's files, without its mounts and the zeroes that end its log."""
    size = int(snapfs.sh("du -sxB1 .", snapfs.store).split()[0])
    last = max((snapfs.store / "packs").iterdir())
    with last.open("rb") as pack:
        pack.seek(max(0, last.stat().st_size - (1 << 20)))
        end = pack.read()
    return size - (len(end) - len(end.rstrip(b"\0")))


def describe(top, times=False):
    """All that a faithful copy of a tree keeps, by path. A hard link gives its first name."""
    found, first_names = {}, {}

    def visit(path, name):
        status = os.lstat(path)
        facts = found[name] = {"mode": stat.filemode(status.st_mode)}
        if times:
            facts["mtime"] = status.st_mtime_ns
        if stat.S_ISLNK(status.st_mode):
            facts["target"] = os.readlink(path)
        else:
            keys = [key for key in os.listxattr(path) if key.startswith("user.")]
            facts["attributes"] = {key: os.getxattr(path, key) for key in keys}
        if stat.S_ISDIR(status.st_mode):
            for child in sorted(os.listdir(path)):
                visit(os.path.join(path, child), os.path.join(name, child))
            return
        facts["size"], facts["links"] = status.st_size, status.st_nlink
        facts["first name"] = first_names.setdefault(status.st_ino, name)
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                facts["content"] = hashlib.sha256(file.read()).hexdigest()

    visit(os.fspath(top), "")
    del found[""]
    return found


class Worker:
    """
    Drives a generator in a process of its own, until it ends or the `with` block does.

    Mappings that must stay dirty belong here. In the test's own process, each command that it
    starts would inherit the descriptor, and closing that writes the pages back.
    """

    def __init__(self, generator, *arguments):
        self._shared = memoryview(mmap.mmap(-1, 16)).cast("Q")
        self._process = multiprocessing.get_context("fork").Process(
            target=self._drive, args=(generator(*arguments),)
        )

    def _drive(self, generator):
        for _ in generator:
            self._shared[0] += 1
            if self._shared[1]:
                break

    @property
    def steps(self):
        """How often the generator has yielded."""
        return self._shared[0]

    def advance(self, count=1):
        """Waits for so many more steps, and gives the total."""
        goal = self.steps + count
        wait_until(lambda: self.steps >= goal or not self._process.is_alive(), "a worker gets on")
        assert self.steps >= goal, "a worker ended early: see its standard error"
        return self.steps

    def finish(self):
        """Waits for the generator's own end."""
        self._process.join(TIMEOUT)
        assert self._process.exitcode == 0, "a worker failed: see its standard error"

    def __enter__(self):
        self._process.start()
        return self

    def __exit__(self, failure, *_):
        self._shared[1] = 1
        try:
            if not failure:
                self.finish()
        finally:
            self._process.kill()
            self._process.join(TIMEOUT)


@contextlib.contextmanager
def workers(generator, argument_lists):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Worker(generator, *each)) for each in argument_lists]


def idle():
    """For a worker that has only to keep what it holds."""
    while True:
        yield
        time.sleep(0.005)


def read_line(process):
    """The next line of a process that was started with bufsize=0."""
    assert select.select([process.stdout], [], [], TIMEOUT)[0], "no output came"
    return process.stdout.readline().decode()


@contextlib.contextmanager
def live_run(snapfs, script, name="ws"):
    """Gives a run once its script has printed "ready". Leaving the block ends its input."""
    command = ("run", name, "--", "sh", "-ec", script)
    with snapfs.start(*command, stdin=subprocess.PIPE, stderr=None, bufsize=0) as process:
        try:
            assert read_line(process) == "ready\n"
            yield process
            process.stdin.close()
            process.wait(TIMEOUT)
        finally:
            process.kill()
