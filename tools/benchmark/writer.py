"""A process that keeps writing, and remembers how long each write took."""

import multiprocessing
import os
import time
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path

from .command import TIMEOUT, Failure

BLOCK = 4096
_FILE_BLOCKS = 4096
_WRITES_BETWEEN_POLLS = 256

Window = tuple[float, float]


def _longest_step(times: Sequence[float], window: Window) -> float:
    overlapping = range(bisect_right(times, window[0]), bisect_left(times, window[1]) + 1)
    return max(times[i] - times[i - 1] for i in overlapping)


class Writer:
    """Overwrites a file of 16 MiB round and round, with blocks that never repeat."""

    def __init__(self, path: Path, rest: float) -> None:
        self._path = path
        self._rest = rest
        self._ours, self._theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(target=self._write)
        self._process.start()
        self._theirs.close()
        self._receive()

    def _write(self) -> None:
        noise = [os.urandom(BLOCK - 8) for _ in range(_FILE_BLOCKS)]
        with open(self._path, "wb", buffering=0) as file:
            # One write's end is the next one's start, so no pause can fall between them.
            times = array("d", [time.monotonic()])
            self._theirs.send([])
            while (count := len(times)) % _WRITES_BETWEEN_POLLS or not self._theirs.poll():
                place = count % _FILE_BLOCKS
                os.pwrite(file.fileno(), count.to_bytes(8, "little") + noise[place], place * BLOCK)
                if self._rest:
                    time.sleep(self._rest)
                times.append(time.monotonic())
            times.append(time.monotonic())
        self._theirs.send([_longest_step(times, window) for window in self._theirs.recv()])

    def _receive(self) -> list[float]:
        if not self._ours.poll(TIMEOUT):
            raise Failure(f"the writer of {self._path} hangs")
        try:
            return list(self._ours.recv())
        except EOFError:
            raise Failure(f"the writer of {self._path} died") from None

    def finish(self, windows: Sequence[Window]) -> list[float]:
        """Stops, and gives the time of the slowest write that overlapped each window."""
        self._ours.send(windows)
        slowest = self._receive()
        self._process.join()
        return slowest
