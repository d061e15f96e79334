"""Installing packages in an image."""

from collections.abc import Iterator

from ..container import Containers
from ..lab import Lab
from ..results import Comparison
from ..sampling import compare
from ..store import BASE

_PACKAGE = "g++"
_INSTALL = [
    *["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "--yes", "--no-download"],
    "--no-install-recommends",
]


def apt_get(lab: Lab) -> Iterator[Comparison]:
    """apt-get install of g++ in an image, beside a container"""
    containers = Containers(lab.new_path(), _PACKAGE)

    def in_snapfs() -> float:
        with lab.temporary_store() as store:
            store("init", "--image", containers.image, "--name", BASE)
            lab.settle()
            return store("run", BASE, "--", *_INSTALL, _PACKAGE).seconds

    def in_container() -> float:
        lab.settle()
        return containers.run(*_INSTALL, _PACKAGE).seconds

    work = f"`apt-get install {_PACKAGE}` in an image, from downloaded packages"
    yield compare(work, in_snapfs, {containers.name: in_container}, rounds=1).aiming(1.5)
