"""One large file that does not compress."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import privilege
from ..btrfs import Btrfs
from ..command import Failure, run
from ..lab import Lab
from ..results import Comparison, NotMeasured
from ..sampling import interleave


@contextmanager
def _noise(lab: Lab) -> Iterator[tuple[Path, str]]:
    """Gives the file, and its size in words."""
    size = lab.plan.large_file_mib
    with lab.in_memory() as top:
        run("dd", "if=/dev/urandom", f"of={top}/noise", "bs=1M", f"count={size}", "iflag=fullblock")
        yield top / "noise", f"{size // 1024} GiB" if size >= 1024 else f"{size} MiB"


def _copy(source: Path, target: Path, *options: str) -> float:
    return run("dd", f"if={source}", f"of={target}", "bs=1M", *options).seconds


def _drop_from_cache(*files: Path) -> None:
    for path in files:
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_and_read(lab: Lab) -> Iterator[Comparison]:
    """writing a large file with fsync, and an uncached read, beside the disk's filesystem"""
    with _noise(lab) as (noise, size):

        def on_snapfs() -> tuple[float, float]:
            with lab.mounted_import(lab.empty) as (store, name, path):
                lab.settle()
                written = _copy(noise, path / "file", "conv=fsync")
                with store.mounted_fork(name) as (_, fork):
                    _drop_from_cache(path / "file", *store.path.glob("packs/*"))
                    return written, _copy(fork / "file", Path(os.devnull))

        def on_disk() -> tuple[float, float]:
            with lab.temporary_path() as path:
                lab.settle()
                written = _copy(noise, path, "conv=fsync")
                _drop_from_cache(path)
                return written, _copy(path, Path(os.devnull))

        samples = interleave({"snapfs": on_snapfs, "disk": on_disk}, lab.plan.slow_rounds)
    writing = f"writing {size}, with `fsync`"
    works = [(writing, "", 2.5), ("reading it in a fork", ", uncached", 1.5)]
    for step, (work, manner, goal) in enumerate(works):
        ours, theirs = ([pair[step] for pair in samples[name]] for name in ("snapfs", "disk"))
        yield Comparison(work, ours, {lab.filesystem + manner: theirs}).aiming(goal)


def snapshot_after(lab: Lab) -> Iterator[Comparison]:
    """snapshot straight after writing a large file, alone and with the writing, beside btrfs"""
    with _noise(lab) as (noise, size), lab.temporary_path() as place:

        def ours() -> tuple[float, float]:
            with lab.mounted_import(lab.empty) as (store, name, path):
                lab.settle()
                return _copy(noise, path / "file"), store("snapshot", name).seconds

        def theirs() -> tuple[float, float]:
            lab.settle()
            times = _copy(noise, btrfs.base / "file"), btrfs.snapshot()
            (btrfs.base / "file").unlink()
            btrfs.forget_snapshots()
            return times

        trials = {"snapfs": ours}
        if privilege.PRIVILEGED:
            btrfs = Btrfs(place, lab.empty, room_mib=lab.plan.large_file_mib)
            trials["btrfs"] = theirs
        samples = interleave(trials, lab.plan.slowest_rounds)
        if privilege.PRIVILEGED:
            btrfs.unmount()

    def row(work: str, first_step: int) -> Comparison:
        times = {name: [sum(pair[first_step:]) for pair in each] for name, each in samples.items()}
        peers = {"btrfs": times.get("btrfs") or NotMeasured("needs root")}
        return Comparison(work, times["snapfs"], peers)

    yield row(f"`snapshot` straight after writing {size}", 1).aiming(1)
    yield row("the same, with the writing", 0)


def snapshot_beside(lab: Lab) -> Iterator[Comparison]:
    """snapshots of one workspace while another takes in a large file, beside quiet ones"""
    with _noise(lab) as (noise, size), lab.mounted_import(lab.tree.path) as (store, name, path):

        def snapshot() -> float:
            lab.tree.change(path)
            return store("snapshot", name).seconds

        with store.mounted_fork() as (_, other):
            lab.settle()
            quiet = [snapshot() for _ in range(lab.plan.rounds)]
            command = ["dd", f"if={noise}", f"of={other}/file", "bs=1M", "conv=fsync"]
            with subprocess.Popen([*command, "status=none"]) as writer:
                beside = [snapshot()]
                while writer.poll() is None:
                    beside.append(snapshot())
            if writer.returncode:
                raise Failure(f"dd ended with status {writer.returncode}")
    work, peers = f"`snapshot` while another workspace writes {size}", {"with no writer": quiet}
    yield Comparison(f"{work}, median", beside, peers).aiming(2)
    yield Comparison(f"{work}, worst", beside, peers, statistic=max)
