"""Finding what has changed, in a workspace."""

from collections.abc import Iterator

from .. import trees
from ..lab import Imported, Lab
from ..results import Comparison
from ..sampling import Trial, compare
from ..store import BASE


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
