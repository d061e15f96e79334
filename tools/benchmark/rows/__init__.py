"""The rows, by name. To add one, write a generator of comparisons and list it here."""

from collections.abc import Callable, Iterator

from ..lab import Lab
from ..results import Comparison
from . import exploring, forking, importing, landing, pausing, reading, recording
from . import rewinding, running, writing

ROWS: dict[str, Callable[[Lab], Iterator[Comparison]]] = {
    "fork": forking.fork,
    "fork-scale": forking.fork_scale,
    "snapshot": rewinding.snapshot,
    "restore": rewinding.restore,
    "restore-scale": rewinding.restore_scale,
    "pause": pausing.pause,
    "run": running.run_true,
    "sandboxes": running.sandboxes,
    "record": recording.record,
    "init": importing.init,
    "size": importing.size,
    "git-status": reading.git_status,
    "first-git-status": reading.first_git_status,
    "first-grep": reading.first_grep,
    "untar": writing.untar,
    "diff-scale": landing.diff_scale,
    "update": landing.update,
    "explore": exploring.explore,
    "explore-small": exploring.explore_small,
}


def summary(name: str) -> str:
    return (ROWS[name].__doc__ or "").partition("\n")[0]
