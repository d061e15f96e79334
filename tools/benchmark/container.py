"""Fresh rootless containers of a Debian image: podman's where that starts, or else buildah's."""

import os
from pathlib import Path

from .command import Failure, Finished, run

_IMAGE = "localhost/bench"


class Containers:
    """Makes the image in a new directory, with `downloaded` packages waiting in apt's cache."""

    def __init__(self, top: Path, *downloaded: str) -> None:
        top.mkdir()
        self._top = top
        # Left to itself, an old buildah copies the whole image for each container.
        self._env = {"HOME": str(top), "XDG_RUNTIME_DIR": str(top), "STORAGE_DRIVER": "overlay"}
        self.image = f"oci:{top}/layout"  # for snapfs
        self._build(self._bootstrap(downloaded))
        self._has_podman = self._podman_starts()
        self.name = "podman" if self._has_podman else "buildah, in a chroot"

    def _bootstrap(self, downloaded: tuple[str, ...]) -> Path:
        """dpkg does not flush, as in Docker's own images of Debian."""
        archive = self._top / "debian.tar"
        options = ["--quiet", "--variant=apt", "--dpkgopt=force-unsafe-io"]
        if downloaded:
            fetch = f'chroot "$1" apt-get install -qq --download-only {" ".join(downloaded)}'
            options += ["--skip=cleanup/apt", f"--customize-hook={fetch}"]
        mirror = os.environ.get("SNAPFS_TEST_MIRROR", "").split()
        run("mmdebstrap", *options, "bookworm", archive, *mirror, env=self._env)
        return archive

    def _buildah(self, *words: str | Path) -> Finished:
        return run("buildah", *words, env=self._env)

    def _build(self, archive: Path) -> None:
        container = self._buildah("from", "scratch").output.strip()
        self._buildah("add", container, archive, "/")
        self._buildah("commit", "--rm", container, _IMAGE)
        self._buildah("push", "--disable-compression", _IMAGE, self.image)
        archive.unlink()

    def _podman(self, *command: str) -> Finished:
        return run("podman", "run", "--rm", "--network", "none", _IMAGE, *command, env=self._env)

    def _podman_starts(self) -> bool:
        try:
            self._podman("true")
        except Failure:
            return False
        return True

    def run(self, *command: str) -> Finished:
        """Makes a container, runs the command in it, and removes it."""
        if self._has_podman:
            return self._podman(*command)
        made = self._buildah("from", _IMAGE)
        container = made.output.strip()
        ran = self._buildah("run", "--isolation", "chroot", container, "--", *command)
        return Finished(made.start, self._buildah("rm", container).end, ran.output)
