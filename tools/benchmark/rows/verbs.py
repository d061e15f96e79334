"""The verbs that are slowest when much has changed or the history is long, and each way in."""

import os
from collections.abc import Callable, Iterator
from functools import partial

from .. import mcp, trees
from ..connection import Connection
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare, interleave, seconds_of
from ..store import BASE, Store

_APPEND_TO_ALL = "for file in */*/*.txt; do echo more >> $file; done"
_SMALL_PROJECT = 100


def _with_all_changed(lab: Lab, files: int) -> dict[str, float]:
    with lab.temporary_path() as project, lab.temporary_store() as store:
        trees.generate(project, files)
        store.init(project)
        store("fork", BASE, "changed", "merged", "updated")
        store("run", "changed", "--", "sh", "-c", _APPEND_TO_ALL)
        lab.settle()
        commands = {
            "`diff`": ("diff", "changed"),
            "`status`": ("status", "changed"),
            "`merge`": ("merge", "merged", "changed"),
            "`apply`": ("apply", "changed"),
            "`update`": ("update", "updated"),
            "`prune`": ("prune", "--dry-run"),
            "`gc`": ("gc",),
        }
        return {work: store(*command).seconds for work, command in commands.items()}


def all_changed(lab: Lab) -> Iterator[Comparison]:
    """diff, merge, apply and others when every file has changed, beside a tenth of the files"""
    files = 3 * lab.plan.crowd
    few, many = _with_all_changed(lab, files // 10), _with_all_changed(lab, files)
    for work, seconds in many.items():
        peers = {"a tenth of them": [few[work]]}
        yield Comparison(f"{work}, with {files:,} changed files", [seconds], peers).aiming(11)


def _grow_old(store: Store, snapshots: int, forks: int) -> None:
    with Connection(store) as daemon:
        for number in range(snapshots):
            daemon.request("put", b"%d" % number, workspace=BASE, path="counter")
            daemon.request("snapshot", workspace=BASE)
        daemon.request("fork", ref=BASE, names=[f"idle-{number}" for number in range(forks)])
    store("fork", BASE, "ours", "theirs")


def long_history(lab: Lab) -> Iterator[Comparison]:
    """verbs that read the history, among many snapshots and forks, beside the same among few"""
    snapshots, forks = lab.plan.crowd // 2, lab.plan.crowd // 10
    commands = {
        "`diff`": ("diff", "theirs"),
        "`status`": ("status", "theirs"),
        "`merge`": ("merge", "ours", "theirs"),
        "`update`": ("update", "theirs"),
        "`ls`": ("ls",),
        "`log`": ("log", BASE),
        "`df`": ("df",),
    }

    def after_a_change(store: Store, command: tuple[str, ...]) -> float:
        with Connection(store) as daemon:
            daemon.request("put", os.urandom(8).hex().encode(), workspace="theirs", path="change")
        return store(*command).seconds

    with (lab.temporary_path() as project, lab.temporary_store() as old,
          lab.temporary_store() as young):
        trees.generate(project, _SMALL_PROJECT)
        old.init(project)
        young.init(project)
        _grow_old(old, snapshots, forks)
        _grow_old(young, 1, 1)
        for work, command in commands.items():
            yield compare(
                f"{work}, among {snapshots:,} snapshots and {forks:,} forks",
                partial(after_a_change, old, command),
                {"in a new store": partial(after_a_change, young, command)},
                lab.plan.slow_rounds,
            )


def ways_in(lab: Lab) -> Iterator[Comparison]:
    """an agent's usual calls through Python and MCP, beside the command line"""
    tree, store = lab.usual
    file, name = str(tree.some_file), store.new_name()
    store("fork", BASE, name)
    ours = store.client(toolchains=True).workspace(name)
    with mcp.serving(store) as tool:
        calls: dict[str, tuple[Callable[[], object], ...]] = {
            "reading a file": (
                lambda: store("cat", name, file),
                lambda: ours.files.read_bytes(file),
                lambda: tool("read", ref=name, path=file),
            ),
            "`run`": (
                lambda: store("run", name, "--", "sh", "-c", "echo >> notes"),
                lambda: ours.run("echo >> notes"),
                lambda: tool("run", workspace=name, command="echo >> notes"),
            ),
            "`diff`": (lambda: store("diff", name), ours.diff, lambda: tool("diff", ref=name)),
            "`status`": (
                lambda: store("status", name), ours.status, lambda: tool("status", workspace=name)
            ),
            "`log`": (lambda: store("log", name), ours.log, lambda: tool("log", workspace=name)),
        }
        for work, ways in calls.items():
            trials = dict(zip(("", "Python", "MCP"), (partial(seconds_of, call) for call in ways)))
            samples = interleave(trials, lab.plan.rounds)
            peers = {"the command line": samples.pop("")}
            for way, times in samples.items():
                yield Comparison(f"{work}, through {way}", times, peers)
    store("rm", name)
