"""A store: where workspaces are made and found."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ._link import Content, Link, default_store
from ._values import Duration, PathLike, Paths, Size
from ._values import amount, checked_variables, host_path, host_paths, optional, settings
from ._values import word, words
from ._waiting import Asyncio, Blocking, Waiting, blocking, blocking_as
from ._wire import Json
from .results import Pruning, Replay, Run, Transfer
from .runs import AsyncProcess, Process, process_of
from .workspace import ORIGIN_SUFFIX, AsyncWorkspace, Ref, Workspace
from .workspace import fork_of, link_for, push


def _run_id(run: Run | str) -> str:
    return run.id if isinstance(run, Run) else run


class AsyncStore:
    """The store at `path`, or the one that the snapfs program would use.

    `environment` stands in for `os.environ`. This holds no connection, so there is nothing to
    close. The first call starts the daemon if need be.
    """

    _waiting: Waiting = Asyncio()

    def __init__(
        self, path: PathLike | None = None, *, environment: Mapping[str, str] | None = None
    ) -> None:
        usual = default_store(os.environ if environment is None else environment)
        self.path = (Path(host_path(path)) if path else usual).absolute()
        self._link = Link(self.path, self._waiting, environment)

    def __repr__(self) -> str:
        return f"AsyncStore({str(self.path)!r})"

    async def _ask(self, verb: str, fields: Json, stdin: Content = b"") -> Json:
        """A request that carries the caller's variables."""
        request = {"environment": self._link.variables(), **fields}
        return await self._link.request(verb, request, stdin)

    async def init(
        self,
        directory: PathLike | None = None,
        name: str | None = None,
        *,
        exclude: Iterable[str] = (),
        home: Paths = (),
        image: PathLike | None = None,
        dockerfile: PathLike | None = None,
        context: PathLike | None = None,
        build_args: Mapping[str, str] | None = None,
        target: str | None = None,
        no_cache: bool = False,
        no_image: bool = False,
        project: PathLike | None = None,
        max_size: Size | None = None,
        track: bool = False,
    ) -> AsyncWorkspace:
        """Imports a directory, an image or both. They are only read.

        `image` may be `docker://NAME`. `dockerfile` builds one instead, from `context` or else
        from its own directory. Without either, the directory's snapfs.yaml or devcontainer.json
        may name one, unless `no_image`.

        With `track`, the daemon checkpoints the directory as it changes.
        """
        request = {
            "path": optional(host_path, directory),
            "name": name,
            "exclude": words(exclude),
            "home": host_paths(home),
            "image": optional(host_path, image),
            "dockerfile": optional(host_path, dockerfile),
            "context": optional(host_path, context),
            "build_arg": settings(build_args or {}) or None,
            "target": target,
            "no_cache": no_cache or None,
            "no_image": no_image or None,
            "project": optional(word, project),
            "max_size": amount(max_size),
            "track": track or None,
        }
        result = await self._ask("init", request)
        for notice in result.get("notices", []):
            warnings.warn(notice)
        return AsyncWorkspace(self._link, result["workspace"], made=True)

    async def workspace(self, name: str) -> AsyncWorkspace:
        """One that exists, or `WS.origin`.

        `.` is the workspace of the current directory together with that directory, as on the
        command line. It stays that pair if the program changes directory.
        """
        verb = "locate" if name == "." or name.endswith(ORIGIN_SUFFIX) else "config"
        found = await self._link.request(verb, {"workspace": name})
        dot = found["workspace"] if found.get("with_origin") else None
        return AsyncWorkspace(replace(self._link, dot=dot), found["workspace"])

    async def workspaces(self) -> list[AsyncWorkspace]:
        rows = (await self._link.request("ls", {}))["workspaces"]
        return [AsyncWorkspace(self._link, row["name"]) for row in rows]

    async def prune(
        self, *, dry_run: bool = False, older_than: Duration | None = None, force: bool = False
    ) -> Pruning:
        """Removes the forks that hold no work. `force` gives up ignored files and homes."""
        request = {"dry_run": dry_run, "older_than": amount(older_than), "force": force}
        return Pruning._of(await self._ask("prune", request))

    async def trust(
        self, directory: PathLike = ".", *, dry_run: bool = False, revoke: bool = False
    ) -> list[str]:
        """Grants what a directory's snapfs.yaml asks for outside the sandbox, and lists that."""
        request = {"path": host_path(directory), "dry_run": dry_run, "revoke": revoke}
        return [row["grant"] for row in (await self._ask("trust", request))["grants"]]

    async def fork(self, ref: Ref, name: str | None = None) -> AsyncWorkspace:
        """A new workspace from any ref, such as `app@good`, or a run's `after`."""
        return await fork_of(link_for(ref, self._link), str(ref), name)

    async def process(self, run: Run | str) -> AsyncProcess:
        """A run by its id, live or not."""
        return process_of(self._link, await self._link.request("show", {"run": _run_id(run)}))

    async def replay(
        self,
        run: Run | str,
        *,
        on: Ref | None = None,
        attempts: int | None = None,
        secret: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Replay:
        """Repeats a run on a throwaway fork of its start, or of `on`, and compares.

        With `on`, a recorded failure is then tried up to `attempts` times there and on the old
        files, for the `verdict`. `env` supplies the variables that a push left out.
        """
        request = {"run": _run_id(run), "on": optional(str, on), "capture": True}
        supplied = settings(env or {})
        environment = self._link.variables(checked_variables(secret or {}))
        result = await link_for(on, self._link).request(
            "replay", {**request, "attempts": attempts, "env": supplied, "environment": environment}
        )
        return Replay._of(result)

    async def push(
        self,
        what: Ref | Run,
        remote: PathLike,
        name: str,
        *,
        with_home: bool = False,
        with_secrets: bool = False,
    ) -> Transfer:
        """Sends a ref, or a run with its recording, to a directory, a bundle or S3."""
        ref = what.id if isinstance(what, Run) else str(what)
        link = link_for(what, self._link)
        return await push(link, ref, remote, name, with_home=with_home, with_secrets=with_secrets)

    async def pull(
        self, remote: PathLike, name: str | None = None, workspace: str | None = None
    ) -> tuple[AsyncWorkspace, Transfer]:
        """Makes a workspace of what was pushed as `name`, or of the only thing that was."""
        request = {"remote": host_path(remote), "name": name, "workspace": workspace}
        result = await self._ask("pull", request)
        return AsyncWorkspace(self._link, result["workspace"], made=True), Transfer._of(result)

    async def request(self, verb: str, /, *, stdin: Content = b"", **fields: Any) -> Json:
        """Any verb of the protocol, with its fields and its result as they are there."""
        return await self._ask(verb, fields, stdin)


class _NeverSuspending(AsyncStore):
    _waiting = Blocking()


def _blocking_pull(pulled: tuple[AsyncWorkspace, Transfer]) -> tuple[Workspace, Transfer]:
    return Workspace(pulled[0]), pulled[1]


class Store:
    """AsyncStore for blocking code. It, and all that it gives, may be shared between threads."""

    def __init__(
        self, path: PathLike | None = None, *, environment: Mapping[str, str] | None = None
    ) -> None:
        self._inner = _NeverSuspending(path, environment=environment)
        self.path = self._inner.path

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    init = blocking_as(AsyncStore.init, Workspace)
    workspace = blocking_as(AsyncStore.workspace, Workspace)
    workspaces = blocking_as(AsyncStore.workspaces, lambda found: [*map(Workspace, found)])
    trust = blocking(AsyncStore.trust)
    prune = blocking(AsyncStore.prune)
    fork = blocking_as(AsyncStore.fork, Workspace)
    process = blocking_as(AsyncStore.process, Process)
    replay = blocking(AsyncStore.replay)
    push = blocking(AsyncStore.push)
    pull = blocking_as(AsyncStore.pull, _blocking_pull)
    request = blocking(AsyncStore.request)
