"""One large file that does not compress."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import isolation
from ..btrfs import Btrfs
from ..command import Finished, run
from ..lab import Lab
from ..results import Comparison, NotMeasured
from ..sampling import Trial, compare, interleave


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
                    _drop_from_cache(*store.path.glob("packs/*"))
                    return written, _copy(fork / "file", Path(os.devnull))

        def on_disk() -> tuple[float, float]:
            with lab.temporary_path() as path:
                lab.settle()
                written = _copy(noise, path, "conv=fsync")
                _drop_from_cache(path)
                return written, _copy(path, Path(os.devnull))

        samples = interleave({"snapfs": on_snapfs, "disk": on_disk}, lab.plan.slow_rounds)
    works = {f"writing {size}, with `fsync`": "", "reading it in a fork": ", uncached"}
    for step, (work, manner) in enumerate(works.items()):
        ours, theirs = ([pair[step] for pair in samples[name]] for name in ("snapfs", "disk"))
        yield Comparison(work, ours, {lab.filesystem + manner: theirs}).aiming(2.5)


@contextmanager
def _btrfs_snapshot_after(lab: Lab, noise: Path) -> Iterator[Trial | NotMeasured]:
    if not isolation.PRIVILEGED:
        yield NotMeasured("needs root")
        return
    with lab.temporary_path() as path:
        btrfs = Btrfs(path, lab.empty, room_mib=lab.plan.large_file_mib)

        def trial() -> float:
            lab.settle()
            _copy(noise, btrfs.base / "file")
            seconds = btrfs.snapshot()
            (btrfs.base / "file").unlink()
            btrfs.forget_snapshots()
            return seconds

        yield trial
        btrfs.unmount()


def snapshot_after(lab: Lab) -> Iterator[Comparison]:
    """snapshot straight after writing a large file, beside btrfs"""
    with _noise(lab) as (noise, size), _btrfs_snapshot_after(lab, noise) as theirs:

        def ours() -> float:
            with lab.mounted_import(lab.empty) as (store, name, path):
                lab.settle()
                _copy(noise, path / "file")
                return store("snapshot", name).seconds

        work = f"`snapshot` straight after writing {size}"
        yield compare(work, ours, {"a btrfs snapshot": theirs}, lab.plan.slowest_rounds).aiming(1)


def snapshot_beside(lab: Lab) -> Iterator[Comparison]:
    """snapshots of one workspace while another takes in a large file, beside that writing"""
    with _noise(lab) as (noise, size), lab.mounted_import(lab.tree.path) as (store, name, path):
        with store.mounted_fork() as (_, other):
            lab.settle()
            command = ["dd", f"if={noise}", f"of={other}/file", "bs=1M", "conv=fsync"]
            snapshots: list[Finished] = []
            with subprocess.Popen([*command, "status=none"]) as writer:
                while not snapshots or writer.poll() is None:
                    lab.tree.change(path)
                    snapshots.append(store("snapshot", name))
    work = f"`snapshot` while another workspace writes {size}"
    times = [each.seconds for each in snapshots]
    peers = {"that writing": [snapshots[-1].end - snapshots[0].start]}
    yield Comparison(f"{work}, median", times, peers)
    yield Comparison(f"{work}, worst", times, peers, statistic=max)
