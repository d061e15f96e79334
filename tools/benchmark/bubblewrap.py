"""The peer bubblewrap, with nothing in it."""

import time
from pathlib import Path

from .command import run
from .lab import Lab
from .results import Comparison
from .sampling import Trial, compare

PAUSE = 0.1  # before each sample, so that none pays for what another left to the background


def bare_bubblewrap() -> list[str]:
    """Every namespace, and just enough of the host to start a program."""
    words = ["bwrap", "--unshare-all", "--unshare-user", "--proc", "/proc", "--dev", "/dev"]
    for path in map(Path, ("/usr", "/bin", "/lib", "/lib64")):
        if path.is_symlink():
            words += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            words += ["--ro-bind", str(path), str(path)]
    return words


def beside_bubblewrap(lab: Lab, work: str, trial: Trial) -> Comparison:
    bubblewrap = bare_bubblewrap()

    def rested(timed: Trial) -> float:
        time.sleep(PAUSE)
        return timed()

    peers = {"bare bubblewrap": lambda: rested(lambda: run(*bubblewrap, "--", "true").seconds)}
    lab.settle()
    return compare(work, lambda: rested(trial), peers, lab.plan.rounds)
