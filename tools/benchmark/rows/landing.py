"""Finding what has changed, in a workspace and in its origin."""

from collections.abc import Iterator

from .. import trees
from ..command import run
from ..lab import Imported, Lab
from ..results import Comparison
from ..sampling import Trial, compare
from ..store import BASE


def update(lab: Lab) -> Iterator[Comparison]:
    """update from an origin of many files, and diff against it, beside git there"""
    with lab.temporary_path() as path, lab.temporary_store() as store:
        tree = trees.generate(path, min(lab.plan.many_files, 100_000))
        run("sh", "-ec", 'cd "$0"; git init -q; git add .; git commit -qm Import; git gc -q', path)
        lab.settle()
        run("git", "-C", path, "status")
        store.init(path)
        yield compare(
            f"`update` with {tree.files:,} unchanged files",
            lambda: store("update", BASE).seconds,
            {"`git status`": lambda: run("git", "-C", path, "status").seconds},
            lab.plan.slow_rounds * 2 + 1,
        )
        with store.mounted_fork() as (changed, mount):
            tree.change(mount)
            yield compare(
                f"`diff` against an origin of {tree.files:,} files",
                lambda: store("diff", changed).seconds,
                {"`git status`": lambda: run("git", "-C", path, "status").seconds},
                lab.plan.slow_rounds * 2 + 1,
            )


def _diffing(imported: Imported) -> Trial:
    tree, store = imported
    name = store.new_name()
    store("fork", BASE, name)
    with store.mounted_fork() as (changed, mount):
        tree.change(mount)
        store("merge", name, changed)
    return lambda: store("diff", f"{name}@base", name).seconds


def diff_scale(lab: Lab) -> Iterator[Comparison]:
    """diff of a few changed files among many, beside the same among few"""
    yield compare(
        f"`diff` of two refs, {trees.CHANGED_FILES} files among {lab.many.tree.files:,}",
        _diffing(lab.many),
        {f"the same among {lab.few.tree.files:,}": _diffing(lab.few)},
        lab.plan.rounds,
    ).aiming(1.3)
