"""A workspace, and the verbs that act on one."""

import io
import re
import uuid
import warnings
from asyncio import CancelledError
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal, Self, Unpack

from . import _explore, _wire, errors
from ._explore import Patch
from ._link import Content, Link, sink_into
from ._values import Command, Duration, PathLike, Paths
from ._values import amount, arguments, host_path, optional, script, some_paths, words
from ._waiting import blocking, blocking_as, finish
from ._wire import Json
from .files import AsyncFiles, Files
from .options import RunOptions, fields, secrets
from .results import Bisection, Diff, Exploration, Landing, Rewind, Run, Status, Transfer
from .results import Service, check_started
from .runs import AsyncProcess, Listener, Process
from .runs import follow, process_of, sinks_for, started

LiveRuns = Literal["refuse", "stop", "restart", "live"]

ORIGIN_SUFFIX = ".origin"

# After these, part of the work may be done.
_CUT_SHORT = (errors.StoppedError, errors.DisconnectedError, KeyboardInterrupt, CancelledError)


def _live_runs(choice: LiveRuns) -> Json:
    if choice not in ("refuse", "stop", "restart", "live"):
        raise errors.InvalidError(f"runs={choice!r} is none of refuse, stop, restart and live")
    return {} if choice == "refuse" else {choice: True}


def _testing(test: Command | None, services: bool) -> Json:
    return {"test": optional(script, test), "services": None if services else False}


def _landed(result: Json, conflicts_expected: bool = False) -> Landing:
    landing = Landing._of(result)
    if landing.conflicts and not conflicts_expected:
        first, *others = landing.conflicts
        raise errors.ConflictError(
            f"a conflict in {first.path}" + (f", and {len(others)} more" if others else ""),
            "nothing was written, and markers=True would write both sides",
            landing,
        )
    return landing


def _services_up(result: Json) -> dict[str, Service]:
    services = {row["name"]: Service._of(row) for row in result["services"]}
    check_started(result, services)
    return services


def _name_for_fork(ref: str) -> str:
    """Like `app.fork-1f3a9c27b0d4`, however many forks lie between it and `app`."""
    stem = re.match(r"\w[\w.-]{0,99}", ref.partition(".fork-")[0], re.ASCII)
    return f"{stem[0] if stem else 'snapshot'}.fork-{uuid.uuid4().hex[:12]}"


def link_for(ref: object, link: Link) -> Link:
    """A workspace that was got by "." stays up to date where it is given as a ref."""
    inner = ref._inner if isinstance(ref, Workspace) else ref
    dot = inner._link.dot if isinstance(inner, AsyncWorkspace) else None
    return replace(link, dot=dot) if dot and not link.dot else link


async def fork_of(link: Link, ref: str, name: str | None) -> "AsyncWorkspace":
    async def make() -> AsyncWorkspace:
        chosen = _name_for_fork(ref) if name is None else name
        result = await link.request("fork", {"ref": ref, "names": [chosen]})
        return AsyncWorkspace(link, result["workspaces"][0], made=True)

    return await link.waiting.create(make(), AsyncWorkspace.remove)


async def push(link: Link, ref: str, remote: PathLike, name: str, **flags: bool) -> Transfer:
    request: Json = {"ref": ref, "remote": host_path(remote), "name": name, **flags}
    return Transfer._of(await link.request("push", {**request, "environment": link.variables()}))


class AsyncWorkspace:
    """A `with` block removes the workspace at its end, if this object made it."""

    def __init__(self, link: Link, name: str, made: bool = False) -> None:
        self._link = link
        self._temporary = made
        self.name = name
        self.files = AsyncFiles(link, name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"AsyncWorkspace({self.name!r})"

    def __getstate__(self) -> Json:
        """A copy, as one that is sent to another process, did not make the workspace."""
        return {**vars(self), "_temporary": False}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *problem: object) -> None:
        if self._temporary:
            with suppress(errors.NotFoundError):
                await self.remove()

    def keep(self) -> None:
        """Lets it outlive its `with` block."""
        self._temporary = False

    @property
    def origin(self) -> "AsyncWorkspace":
        """The directory that it was imported from, with a history of its own.

        Its `restore` and `undo` write to that directory. It cannot be edited, or run in.
        """
        return AsyncWorkspace(self._link, self.name.removesuffix(ORIGIN_SUFFIX) + ORIGIN_SUFFIX)

    async def _ask(self, verb: str, **request: object) -> Json:
        return await self._link.request(verb, {"workspace": self.name, **request})

    async def remove(self, *, discard: bool = False) -> str:
        """Ends its runs, removes it, and gives a ref for its last state. Forking that brings it
        back, for as long as automatic snapshots last; with `discard`, for an hour at most."""
        request = {"targets": [self.name], "force": True, "discard": discard or None}
        result = await self._link.request("rm", request)
        self._temporary = False  # the name may be given out again
        if not result["removed"]:
            raise errors.NotFoundError(f"{self.name} was removed meanwhile")
        return str(result["removed"][0]["snapshot"])

    async def fork(self, name: str | None = None) -> "AsyncWorkspace":
        """A copy of it as it is now, which shares all its data."""
        return await fork_of(self._link, self.name, name)

    async def configure(
        self,
        *,
        checkpoint: Duration | None = None,
        reset: bool = False,
        track: bool | None = None,
        origin: PathLike | None = None,
        **options: Unpack[RunOptions],
    ) -> Json:
        """Sets defaults, which forks inherit, and gives all that are set.

        `track` switches the checkpoints of its directory, and `origin` says where that has moved.
        """
        if secrets(options):
            raise errors.InvalidError("a secret's value is never stored", "give its name alone")
        chosen = {"checkpoint": amount(checkpoint), "reset": reset, **fields(options)}
        chosen.update(track=track, origin=optional(host_path, origin))
        config: Json = (await self._ask("config", **chosen))["config"]
        return config

    def _run_request(self, command: Command, options: RunOptions) -> Json:
        return {
            "workspace": self.name,
            "command": arguments(command),
            "environment": self._link.variables(secrets(options)),
            **fields(options),
        }

    async def run(
        self,
        command: Command,
        *,
        stdin: Content | None = None,
        on_stdout: Listener | None = None,
        on_stderr: Listener | None = None,
        output: IO[bytes] | None = None,
        merge_errors: bool = False,
        check: bool = False,
        discard: bool | None = None,
        until_fail: int | None = None,
        services: bool = True,
        **options: Unpack[RunOptions],
    ) -> Run:
        """Runs a command in the sandbox. Its failure is a result, unless `check`.

        The listeners get text as it comes, and `output` every byte of standard output. Each attempt
        of `until_fail` gets the project's services, unless `services` is false.
        """
        request = self._run_request(command, options)
        request.update(
            detach=False, merge_errors=merge_errors, discard=discard, until_fail=until_fail
        )
        request.update(services=None if services else False)
        sinks = sinks_for(on_stdout, on_stderr, output)
        run = await follow(self._link, "run", request, sinks, b"" if stdin is None else stdin)
        return run.check() if check else run

    async def start(self, command: Command, **options: Unpack[RunOptions]) -> AsyncProcess:
        """Starts a command in the background."""
        request = {**self._run_request(command, options), "detach": True}
        return await started(self._link, "run", request)

    async def up(
        self, *services: str, setup: bool = False, **options: Unpack[RunOptions]
    ) -> dict[str, Service]:
        """Runs the setup if it is due or `setup`, and starts the services, or the named ones.

        Returns when they are ready, and raises ServiceError if one fails to start.
        """
        request = {"environment": self._link.variables(secrets(options)), **fields(options)}
        result = await self._ask("up", services=words(services), setup=setup, **request)
        for notice in result["notices"]:
            warnings.warn(notice)
        return _services_up(result)

    async def _up_quietly(self, **request: object) -> None:
        """Starts its services, if it has any."""
        _services_up(await self._ask("up", environment=self._link.variables(), **request))

    async def down(self, *services: str) -> None:
        """Stops its services, or the named ones."""
        await self._ask("down", services=words(services))

    async def service(self, name: str) -> AsyncProcess:
        """The latest run of a service, live or not."""
        result = await self._link.request("show", {"run": f"{self.name}/{name}"})
        return process_of(self._link, result)

    async def agent(
        self,
        agent: str | None,
        /,
        *arguments: str,
        name: str | None = None,
        no_prompts: bool = False,
        services: bool = True,
        **options: Unpack[RunOptions],
    ) -> "tuple[AsyncWorkspace, AsyncProcess]":
        """Starts a coding agent on a new fork, with that fork's services up, and gives both.

        Without an agent's name, the arguments are the whole command.
        """
        request: Json = {"ref": self.name, "agent": agent, "arguments": list(arguments)}
        request.update(fields(options), name=name, no_prompts=no_prompts)
        request.update(environment=self._link.variables(secrets(options)))
        made = await self._link.request("agent_forks", request)
        fork = AsyncWorkspace(self._link, made["workspaces"][0], made=True)
        try:
            if services:
                await fork._up_quietly(optional=True)
            run: Json = {"profile": agent, **fork._run_request(made["command"], options)}
            run.update(detach=True, attachable=True, discard=False)
            return fork, await started(self._link, "run", run)
        except errors.SnapfsError:
            await fork.remove()
            raise

    async def processes(self) -> list[AsyncProcess]:
        """Its live runs."""
        return [process_of(self._link, run) for run in (await self._ask("ps"))["runs"]]

    async def stop(self) -> None:
        """Ends its runs, and whatever they left running."""
        await self._ask("stop")

    async def snapshot(
        self, label: str | None = None, *, message: str | None = None, force: bool = False
    ) -> str:
        """Keeps its present state, and gives a ref for that."""
        result = await self._ask("snapshot", label=label, message=message, force=force)
        return str(result["snapshot"])

    async def restore(
        self, ref: "Ref", paths: Paths | None = None, *, runs: LiveRuns = "refuse"
    ) -> Rewind:
        """Makes it, or those paths, what they are in `ref`."""
        request = {"ref": str(ref), "paths": some_paths(paths), **_live_runs(runs)}
        return Rewind._of(await self._ask("restore", **request))

    async def undo(
        self, *, step: str | None = None, force: bool = False, runs: LiveRuns = "refuse"
    ) -> Rewind:
        """Takes back the latest run, restore, merge, patch or update that changed something.

        `step` names another: a run's id, or the snapshot that `log` gives for the step.
        """
        return Rewind._of(await self._ask("undo", step=step, force=force, **_live_runs(runs)))

    async def status(self) -> Status:
        """What is unapplied, how far it is behind its directory, and what is running."""
        return Status._of(await self._ask("standing", environment=self._link.variables()))

    async def log(self, paths: Paths | None = None, *, limit: int | None = None) -> list[Json]:
        """Its steps, newest first."""
        return list((await self._ask("log", paths=some_paths(paths), limit=limit))["entries"])

    async def diff(
        self,
        since: "Ref | None" = None,
        paths: Paths | None = None,
        *,
        all: bool = False,
        patch: bool = True,
    ) -> Diff:
        """What `apply` would write, or what has changed since a ref. `all` adds ignored files."""
        sides = {"ref": self.name} if since is None else {"ref": str(since), "other": self.name}
        request: Json = {**sides, "paths": some_paths(paths), "all": all, "name_status": not patch}
        request["environment"] = self._link.variables()
        text = io.BytesIO()
        link = link_for(since, self._link)
        result = await link.request("diff", request, sinks={_wire.OUTPUT: sink_into(text)})
        return Diff._of(result, patch=_wire.to_text(text.getvalue()))

    async def patch(self, diff: Content | Patch) -> Landing:
        """Applies all of a unified diff, or none of it."""
        text = diff.text if isinstance(diff, Patch) else diff
        return _landed(await self._link.request("patch", {"workspace": self.name}, text))

    async def merge(
        self, ref: "Ref", paths: Paths | None = None, *, markers: bool = False, force: bool = False
    ) -> Landing:
        """Brings the changes of `ref` in."""
        request: Json = {"ref": str(ref), "paths": some_paths(paths), "markers": markers}
        request.update(workspace=self.name, force=force, environment=self._link.variables())
        return _landed(await link_for(ref, self._link).request("merge", request), markers)

    async def update(self, *, markers: bool = False, force: bool = False) -> Landing:
        """Brings the origin's later changes in."""
        result = await self._ask(
            "update", markers=markers, force=force, environment=self._link.variables()
        )
        return _landed(result, markers)

    async def apply(
        self,
        paths: Paths | None = None,
        *,
        dry_run: bool = False,
        markers: bool = False,
        branch: str | None = None,
        revert: bool = False,
        force: bool = False,
    ) -> Landing:
        """Brings its changes to the origin."""
        request: Json = {"ref": self.name, "environment": self._link.variables(), "force": force}
        request.update(
            paths=some_paths(paths), dry_run=dry_run, markers=markers, branch=branch, revert=revert
        )
        try:
            result = await self._link.request("apply", request)
        except _CUT_SHORT as problem:
            if self._temporary and not dry_run:
                self.keep()
                problem.add_note(f"{self.name} is kept, so that the apply can be finished.")
            raise
        return _landed(result, markers or dry_run)

    async def explore(
        self,
        candidates: Iterable[str | Patch],
        *,
        test: Command | None = None,
        services: bool = True,
        protect: Iterable[str] = (),
        score: Command | None = None,
        jobs: int | None = None,
        first: bool = False,
        merge: bool = False,
        keep: bool = False,
        name: str | None = None,
        until_fail: int | None = None,
        **options: Unpack[RunOptions],
    ) -> Exploration:
        """Tries each candidate in a fork of its own. The winner's stays, or with `keep` all.

        `test` and `protect` default to those of snapfs.yaml, whose services each fork gets.
        """
        settings: Json = {**_testing(test, services), "protect": words(protect), "jobs": jobs}
        settings.update(score=optional(script, score), until_fail=until_fail)
        settings.update(first=first or None, merge=merge or None, keep=keep or None, name=name)
        if self.name == self._link.dot:
            await self.files.list(depth=0)  # like any request, this brings it up to date
        result = await _explore.explore(self._link, self.name, candidates, settings, options)
        exploration = Exploration._of(result)
        _explore.warn_of_unmatched(result.get("unmatched_protect") or [])
        try:
            merged = result.get("merge") or {}
            if "error" in merged:
                raise errors.from_json(merged["error"])
            _landed(merged)
        except errors.SnapfsError as problem:
            problem.add_note(f"The winner is {result['winner']}, and was not merged.")
            raise
        return exploration

    async def bisect(
        self,
        test: Command | None = None,
        *,
        services: bool = True,
        good: "Ref | None" = None,
        origin: bool = False,
        jobs: int | None = None,
        until_fail: int | None = None,
        **options: Unpack[RunOptions],
    ) -> Bisection:
        """Finds the snapshot that broke a test; with `origin`, among those of the directory."""
        settings: Json = {**_testing(test, services), "jobs": jobs, "until_fail": until_fail}
        settings.update(good=optional(str, good))
        name = self.origin.name if origin or self.name == self._link.dot else self.name
        if settings["good"] and settings["good"].startswith(".@") and self._link.dot:
            settings["good"] = self.origin.name + settings["good"][1:]
        return Bisection._of(await _explore.bisect(self._link, name, settings, options))

    async def mount(self, directory: PathLike | None = None) -> Path:
        """Shows its project on the host."""
        return Path((await self._ask("mount", path=optional(host_path, directory)))["path"])

    async def unmount(self, *, force: bool = False) -> None:
        await self._ask("unmount", force=force)

    async def export(self, destination: PathLike) -> Path:
        """Copies its project to a new directory, a `.tar` or a `.tar.zst`."""
        request = {"ref": self.name, "path": host_path(destination)}
        return Path((await self._link.request("export", request))["path"])

    async def push(
        self, remote: PathLike, name: str, *, with_home: bool = False, with_secrets: bool = False
    ) -> Transfer:
        """Sends it to a directory, a `.snapfs` bundle or `s3://BUCKET/PREFIX`."""
        return await push(
            self._link, self.name, remote, name, with_home=with_home, with_secrets=with_secrets
        )


def _blocking_workspace(inner: AsyncWorkspace) -> "Workspace":
    return Workspace(inner)


def _blocking_agent(made: tuple[AsyncWorkspace, AsyncProcess]) -> "tuple[Workspace, Process]":
    return Workspace(made[0]), Process(made[1])


class Workspace:
    """A `with` block removes the workspace at its end, if this object made it."""

    def __init__(self, inner: AsyncWorkspace) -> None:
        self._inner = inner
        self.name = inner.name
        self.files = Files(inner.files)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Workspace({self.name!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        finish(self._inner.__aexit__())

    def keep(self) -> None:
        """Lets it outlive its `with` block."""
        self._inner.keep()

    @property
    def origin(self) -> "Workspace":
        """The directory that it was imported from, as for AsyncWorkspace."""
        return Workspace(self._inner.origin)

    remove = blocking(AsyncWorkspace.remove)
    fork = blocking_as(AsyncWorkspace.fork, _blocking_workspace)
    configure = blocking(AsyncWorkspace.configure)
    run = blocking(AsyncWorkspace.run)
    start = blocking_as(AsyncWorkspace.start, Process)
    agent = blocking_as(AsyncWorkspace.agent, _blocking_agent)
    processes = blocking_as(AsyncWorkspace.processes, lambda runs: [*map(Process, runs)])
    up = blocking(AsyncWorkspace.up)
    down = blocking(AsyncWorkspace.down)
    service = blocking_as(AsyncWorkspace.service, Process)
    stop = blocking(AsyncWorkspace.stop)
    snapshot = blocking(AsyncWorkspace.snapshot)
    restore = blocking(AsyncWorkspace.restore)
    undo = blocking(AsyncWorkspace.undo)
    status = blocking(AsyncWorkspace.status)
    log = blocking(AsyncWorkspace.log)
    diff = blocking(AsyncWorkspace.diff)
    patch = blocking(AsyncWorkspace.patch)
    merge = blocking(AsyncWorkspace.merge)
    update = blocking(AsyncWorkspace.update)
    apply = blocking(AsyncWorkspace.apply)
    explore = blocking(AsyncWorkspace.explore)
    bisect = blocking(AsyncWorkspace.bisect)
    mount = blocking(AsyncWorkspace.mount)
    unmount = blocking(AsyncWorkspace.unmount)
    export = blocking(AsyncWorkspace.export)
    push = blocking(AsyncWorkspace.push)


Ref = str | Workspace | AsyncWorkspace
