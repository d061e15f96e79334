"""What it takes for a workspace to stand in for a container."""

import hashlib
import re
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import errors
from ._archives import walk
from ._link import Link
from ._values import Command
from .options import RunOptions, fields, overlaid
from .store import AsyncStore
from .workspace import AsyncWorkspace

_IN_FILES = ("oci:", "oci-archive:", "docker-archive:", "rootfs:")
_IDLE = ["sh", "-c", "sleep infinity"]

# An entrypoint has done its work when it reaches the command. One that never does gets 5 seconds.
_MARK = "/dev/shm/.snapfs-started"
_MARKING = ["sh", "-c", f': > {_MARK}; exec "$@"', "sh"]
_AWAIT_MARK = f"n=0; until [ -e {_MARK} ] || [ $((n += 1)) -gt 250 ]; do sleep 0.02; done"


@dataclass(frozen=True)
class Container:
    """How one is made and started. What is None is as in its image."""

    image: str | None = None  # or else the Dockerfile is built
    dockerfile: Path | None = None
    context: Path | None = None
    build_args: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    entrypoint: list[str] | None = None
    command: list[str] | None = None
    options: RunOptions = field(default_factory=lambda: RunOptions())

    def digest(self) -> str:
        """Of all that goes into its image."""
        found = hashlib.sha256(repr((self.image, self.build_args, self.target)).encode())
        if not self.image and self.dockerfile and self.context:
            found.update(self.dockerfile.read_bytes())
            for name, (mode, content) in walk(self.context):
                found.update(repr((name, mode, len(content))).encode() + content)
        return found.hexdigest()[:12]


def without_git(link: Link) -> Link:
    """Runs get none of the user's git configuration, which would make results differ by user."""
    kept = {name: value for name, value in link.environment.items() if name[:4] != "GIT_"}
    unread = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    return replace(link, chosen_environment=kept | unread)


def in_place_of_network(chosen: RunOptions) -> RunOptions:
    """The user's options, checked. Their `net` replaces what a task allows."""
    fields(chosen)
    return RunOptions(allow=[]) | chosen if chosen.get("net") else chosen


def _name_for(words: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", words).strip("-")[-60:].lstrip("-") or "image"


async def _import(store: AsyncStore, container: Container, name: str) -> AsyncWorkspace:
    if image := container.image:
        is_whole = image.startswith(("docker://", *_IN_FILES))
        return await store.init(name=name, image=image if is_whole else f"docker://{image}")
    return await store.init(
        name=name,
        dockerfile=container.dockerfile,
        context=container.context,
        build_args=container.build_args,
        target=container.target,
    )


async def _keep(store: AsyncStore, imported: AsyncWorkspace, name: str, anew: bool) -> None:
    if anew:
        with suppress(errors.NotFoundError):
            await (await store.workspace(name)).remove(discard=True)
    with suppress(errors.ExistsError):  # another process was quicker
        await imported.fork(name)


async def create(
    store: AsyncStore, container: Container, label: str, rebuild: bool = False
) -> AsyncWorkspace:
    """A new workspace of its image. What is pulled or built is kept, under a name of its own.

    An image in a file of the host may have changed, so that is read each time.
    """
    kept = f"image-{_name_for(label)}-{container.digest()}"
    name, made = f"{_name_for(label)}-{uuid.uuid4().hex[:8]}", None
    with suppress(errors.NotFoundError):
        made = None if rebuild else await store.fork(f"{kept}@base", name)
    if not made:
        async with await _import(store, container, f"new-{name}") as imported:
            if not (container.image or "").startswith(_IN_FILES):
                await _keep(store, imported, kept, rebuild)
            made = await imported.fork(name)
    return AsyncWorkspace(without_git(made._link), made.name, made=True)


@dataclass(frozen=True)
class Startup:
    start: Command | None
    ready: str | None
    options: RunOptions  # of every command


async def startup_of(workspace: AsyncWorkspace, container: Container) -> Startup:
    """As in Compose, the entrypoint is given the container's command, which by default idles."""
    image = await workspace._link.request("image", {"ref": workspace.name})
    options = RunOptions(cwd=image["workdir"] or "/") | container.options
    entrypoint = image["entrypoint"] if container.entrypoint is None else container.entrypoint
    command = _IDLE if container.command is None else container.command
    if entrypoint and command == _IDLE:
        return Startup([*entrypoint, *_MARKING, *command], _AWAIT_MARK, options)
    return Startup(None if command == _IDLE else [*entrypoint, *command], None, options)


async def start_and_await(
    workspace: AsyncWorkspace, start: Command | None, ready: Command | None, options: RunOptions
) -> None:
    """Leaves `start` in the background, and runs `ready`, which must succeed."""
    unrecorded = overlaid(options, {"record": None, "parallel": None, "seed": None})
    if start:
        await workspace.start(start, **overlaid(unrecorded, {"timeout": 0, "linger": True}))
    if ready and not (run := await workspace.run(ready, merge_errors=True, **unrecorded)).ok:
        last_words = run.stdout.strip()[-2000:] or f"its check ended with {run.exit_code}"
        raise errors.ServiceError(f"{workspace} did not become ready: {last_words}")
