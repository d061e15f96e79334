"""Making and removing many files."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .. import overlay
from ..command import Failure, run
from ..lab import Lab
from ..results import Comparison
from ..sampling import interleave

_NPM = ("npm", "--offline", "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts")


def _in_empty_places(
    lab: Lab, works: Sequence[str], steps: Callable[[Path], Sequence[float]]
) -> list[Comparison]:
    def on_snapfs() -> Sequence[float]:
        with lab.mounted_import(lab.empty) as (_, _, path):
            return steps(path)

    def on_overlay() -> Sequence[float]:
        with overlay.mounted(lab.empty, lab.new_path()) as layer:
            return steps(layer.path)

    def on_disk() -> Sequence[float]:
        with lab.temporary_path() as path:
            path.mkdir()
            return steps(path)

    trials = {"snapfs": on_snapfs, lab.filesystem: on_disk, overlay.PROGRAM: on_overlay}
    samples = interleave(trials, lab.plan.slow_rounds)
    comparisons = []
    for step, work in enumerate(works):
        times = {name: [each[step] for each in rounds] for name, rounds in samples.items()}
        comparisons.append(Comparison(work, times.pop("snapfs"), times))
    return comparisons


def untar(lab: Lab) -> Iterator[Comparison]:
    """untar of the tree and rm -rf of it, beside the disk's filesystem and fuse-overlayfs"""
    archive = lab.new_path()
    run("tar", "-cf", archive, "--exclude=.git", "-C", lab.tree.path, ".")

    def unpack_and_remove(top: Path) -> list[float]:
        target = top / "unpacked"
        target.mkdir()
        lab.settle()
        unpacked = run("tar", "-xf", archive, "--no-same-owner", "-C", target)
        lab.tree.check_unchanged(target)
        # No sync in between: a disk mounted with discard would then spend seconds on rm.
        return [unpacked.seconds, run("rm", "-rf", target).seconds]

    works = [f"untar {lab.tree.files:,} files", "`rm -rf` of them"]
    unpacking, removing = _in_empty_places(lab, works, unpack_and_remove)
    yield unpacking.aiming(2.3, 0.7)
    yield removing.aiming(1.2)


def _pack_npm_libraries(target: Path) -> dict[str, str]:
    """npm's own libraries are real packages that need no registry. Each is made to stand alone."""
    top = Path(run("sh", "-c", 'realpath "$(command -v npm)"').output.strip()).parent.parent
    libraries = top / "node_modules" if (top / "node_modules/semver").is_dir() else top.parent
    archives = {}
    for manifest in sorted(libraries.glob("*/package.json")):
        name = manifest.parent.name
        (target / name).mkdir(parents=True)
        run("cp", "-rL", manifest.parent, target / name / "package")
        (target / name / "package/package.json").write_text(
            json.dumps({"name": name, "version": "1.0.0"})
        )
        run("tar", "-czf", target / f"{name}.tgz", "-C", target / name,
            "--exclude=node_modules", "package")
        archives[name] = f"file:{target / name}.tgz"
    if not archives:
        raise Failure(f"{libraries} holds no packages; install npm")
    return archives


@contextmanager
def npm_installer(lab: Lab) -> Iterator[tuple[str, Callable[[Path], float]]]:
    """Gives a title, and a function that times npm ci in a directory."""
    with lab.temporary_path() as top:
        archives = _pack_npm_libraries(top / "packages")
        manifest = json.dumps({"name": "bench", "dependencies": archives})
        npm = (*_NPM, f"--cache={top / 'cache'}")

        def install(place: Path) -> float:
            (place / "package.json").write_text(manifest)
            run(*npm, "--prefix", place, "install", "--package-lock-only")
            lab.settle()
            installed = run(*npm, "--prefix", place, "ci")
            if not all((place / "node_modules" / name).is_dir() for name in archives):
                raise Failure(f"npm ci left packages out in {place}")
            return installed.seconds

        install(top)
        yield f"`npm ci` of {len(archives)} packages", install


def npm_ci(lab: Lab) -> Iterator[Comparison]:
    """npm ci from a local cache, beside the disk's filesystem and fuse-overlayfs"""
    with npm_installer(lab) as (title, install):
        (installing,) = _in_empty_places(lab, [title], lambda place: [install(place)])
    yield installing.aiming(2.5, 0.7)
