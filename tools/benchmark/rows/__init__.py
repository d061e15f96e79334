"""The rows, by name. To add one, write a generator of comparisons and list it here."""

from collections.abc import Callable, Iterator

from ..lab import Lab
from ..results import Comparison
from . import crowding, e2b, episodes, exploring, forking, images, importing, installing, landing
from . import large_files, memory, pausing, reading, recording, rewinding, running, scaling, serving
from . import tracking, verbs, warming, working, writing

ROWS: dict[str, Callable[[Lab], Iterator[Comparison]]] = {
    "fork": forking.fork,
    "snapshot": rewinding.snapshot,
    "restore": rewinding.restore,
    "fork-scale": forking.fork_scale,
    "snapshot-scale": rewinding.snapshot_scale,
    "restore-scale": rewinding.restore_scale,
    "diff-scale": landing.diff_scale,
    "generations": forking.generations,
    "snapshot-large": large_files.snapshot_after,
    "run": running.run_true,
    "fork-and-run": running.fork_and_run,
    "run-toolchains": warming.with_toolchains,
    "run-in-turn": warming.in_turn,
    "fork-pytest": warming.pytest,
    "fork-vitest": warming.vitest,
    "fork-grep": warming.warm_grep,
    "fork-grep-cold": warming.cold_grep,
    "init": importing.init,
    "make": working.make,
    "pytest": working.pytest,
    "git-status": reading.git_status,
    "find": reading.find,
    "grep": reading.grep,
    "first-git-status": reading.first_git_status,
    "first-grep": reading.first_grep,
    "untar": writing.untar,
    "npm-ci": writing.npm_ci,
    "large-file": large_files.write_and_read,
    "sqlite": working.sqlite,
    "pgbench": working.pgbench,
    "up": serving.fork_and_up,
    "size": importing.size,
    "idle-forks": crowding.idle_forks,
    "busy-writers": crowding.busy_writers,
    "snapshot-beside": large_files.snapshot_beside,
    "tenfold": importing.tenfold,
    "all-changed": verbs.all_changed,
    "long-history": verbs.long_history,
    "ways-in": verbs.ways_in,
    "memory": memory.memory,
    "pause": pausing.pause,
    "sandboxes": running.sandboxes,
    "image-forks": images.image_forks,
    "image-reset": images.image_reset,
    "apt-get": installing.apt_get,
    "task-reset": episodes.task_reset,
    "task-episodes": episodes.task_episodes,
    "node": scaling.node,
    "directory": tracking.directory,
    "agent": tracking.agent,
    "tracking-idle": tracking.idle,
    "tracking-overhead": tracking.overhead,
    "explore": exploring.explore,
    "explore-small": exploring.explore_small,
    "serve": e2b.cycle,
    "serve-command": e2b.command,
    "serve-files": e2b.transfer,
    "serve-crowd": e2b.crowd,
    "record-pytest": recording.pytest,
    "record-node": recording.node,
    "record-go": recording.go,
    "record-make": recording.make,
    "record-clock": recording.clock,
}


def summary(name: str) -> str:
    return (ROWS[name].__doc__ or "").partition("\n")[0]
