"""An environment for Harbor: `--environment-import-path snapfs.harbor:SnapfsEnvironment`.

Harbor uploads a task's tests, runs them, and downloads the verifier's directory. From that upload
to that download, both directories are held here, and exist only in the runs that Harbor starts
meanwhile. So what the agent left in the workspace can neither read the tests nor write the reward.
"""

import asyncio
import posixpath
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.utils.env import is_sensitive_env_key
from harbor.utils.path_filter import filter_paths_by_patterns

from . import _containers, errors
from ._archives import Tree, below, member_at, tree_of, unpack, walk, write_out
from ._compose import container_in
from ._container_files import copy_in, copy_out, make_directories, tree_at
from ._private import run_privately
from ._rewards import DIRECTORY as VERIFIER
from ._run_options import ENCODERS
from ._shell import in_bash
from ._task_folder import TESTS, network
from .options import RunOptions, overlaid
from .results import Run
from .store import AsyncStore
from .workspace import AsyncWorkspace

# Trials of one task wait for its one build.
_building: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)


class SnapfsEnvironment(BaseEnvironment):  # type: ignore[misc]
    """Its keywords, Harbor's `--ek`, are `store` and the run options, which replace the task's."""

    def __init__(self, *arguments: Any, store: str | None = None, **keywords: Any) -> None:
        chosen: Any = {key: keywords.pop(key) for key in ENCODERS.keys() & keywords.keys()}
        self._chosen = _containers.in_place_of_network(chosen)
        self._store = AsyncStore(store)
        self._workspace: AsyncWorkspace | None = None
        self._options = RunOptions()
        self._tests_in_image: Tree = {}
        self._held: dict[str, Tree] = {}  # while the verifier works
        super().__init__(*arguments, **keywords)

    @staticmethod
    def type() -> str:
        return "snapfs"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        """Those that the installed Harbor does not know are ignored."""
        return EnvironmentCapabilities(
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
        )

    @property
    def workspace(self) -> AsyncWorkspace:
        """The trial's, to fork, diff or restore."""
        if not self._workspace:
            raise errors.InvalidError("the environment has not been started")
        return self._workspace

    def _container(self, prefer_build: bool) -> _containers.Container:
        return container_in(self.environment_dir, self.task_env_config.docker_image, prefer_build)

    def _validate_definition(self) -> None:
        self._container(False)

    def _task_options(self) -> RunOptions:
        policy, options = self.network_policy, RunOptions()
        if "allow" not in self._chosen:
            options = network(self.environment_dir, policy.network_mode.value, policy.allowed_hosts)
        if self._effective_memory_mb:
            options["memory"] = f"{self._effective_memory_mb}M"
        if self._effective_storage_mb:
            options["disk"] = f"{self._effective_storage_mb}M"
        if self.task_env_config.workdir:
            options["cwd"] = self.task_env_config.workdir
        return overlaid(options, self._chosen)

    async def start(self, force_build: bool) -> None:
        container, options = self._container(force_build), self._task_options()
        async with _building[self.environment_dir]:
            label = self.environment_name
            self._workspace = await _containers.create(self._store, container, label, force_build)
        startup = await _containers.startup_of(self.workspace, container)
        self._options = overlaid(startup.options, options)
        self._tests_in_image = await tree_at(self.workspace, TESTS)
        await make_directories(self.workspace, self._mount_targets(writable_only=True))
        await _containers.start_and_await(
            self.workspace, startup.start, startup.ready, self._with_variables(None)
        )
        await self._upload_environment_dir_after_start()

    async def stop(self, delete: bool) -> None:
        """Without `delete`, the workspace stays, with every command of the trial in its log."""
        workspace, self._workspace = self._workspace, None
        if workspace and delete:
            await workspace.remove(discard=True)
        elif workspace:
            await workspace.stop()
            self.logger.info(f"Kept the snapfs workspace {workspace}")

    def _with_variables(self, env: dict[str, str] | None) -> RunOptions:
        """What Harbor takes for a credential is kept out of the store."""
        merged = self._merge_env(env) or {}
        secret = {name: value for name, value in merged.items() if is_sensitive_env_key(name)}
        plain = {name: value for name, value in merged.items() if name not in secret}
        return overlaid(self._options, {"env": plain, "secret": secret})

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        options = overlaid(self._with_variables(env), {"timeout": timeout_sec or 0, "linger": True})
        if cwd:
            options["cwd"] = cwd
        if (user := self._resolve_user(user)) is not None:
            options["user"] = str(user)
        argv, stdin = in_bash(command)
        stdout, stderr = list[str](), list[str]()
        run: Run
        if self._held:
            run = await run_privately(self.workspace, argv, self._held, self._held, **options)
            self._held = {top: below(top, run.collected) for top in self._held}
            stdout.append(run.stdout)
        else:
            streams: Any = {"stdin": stdin, "on_stdout": stdout.append, "on_stderr": stderr.append}
            run = await self.workspace.run(argv, **streams, **options)
        if run.reason == "timeout":
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        return ExecResult(stdout="".join(stdout), stderr="".join(stderr), return_code=run.exit_code)

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(str(self._options["cwd"]), path))

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        source, target = Path(source_path), self._absolute(target_path)
        if target_path.endswith("/") or await self.is_dir(target, user="0"):
            target = posixpath.join(target, source.name)
        directory, name = posixpath.split(target)
        await copy_in(self.workspace, [(name, member_at(source.resolve()))], directory)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        if (target := self._absolute(target_dir)) != TESTS:
            await copy_in(self.workspace, walk(Path(source_dir)), target)
        else:
            tests = self._held.get(TESTS, self._tests_in_image)
            self._held = {TESTS: {**tests, **tree_of(source_dir)}, VERIFIER: {}}

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        with tempfile.TemporaryFile() as content:
            await self.workspace.files.download(self._absolute(source_path), content)
            content.seek(0)
            Path(target_path).parent.mkdir(parents=True, exist_ok=True)
            with open(target_path, "wb") as target:
                shutil.copyfileobj(content, target)

    def _release(self, source_dir: str) -> Tree | None:
        """What the verifier wrote, if that is what Harbor asks for. Its work is then over."""
        if not self._held or self._absolute(source_dir) != VERIFIER:
            return None
        held, self._held = self._held, {}
        return held[VERIFIER]

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        if (verdict := self._release(source_dir)) is not None:
            return write_out(verdict.items(), Path(target_dir))
        with tempfile.TemporaryFile() as archive:
            source = self._absolute(source_dir)
            await copy_out(self.workspace, source, archive)
            write_out(unpack(archive), Path(target_dir))

    async def download_dir_filtered(
        self,
        *,
        source_dir: str,
        target_dir: Path | str,
        protect: Sequence[str] | None = None,
        **patterns: Sequence[str] | None,
    ) -> None:
        if (verdict := self._release(source_dir)) is None:
            places = {"source_dir": source_dir, "target_dir": target_dir, "protect": protect}
            await super().download_dir_filtered(**places, **patterns)
        else:
            wanted = {*filter_paths_by_patterns(list(verdict), **patterns), *(protect or ())}
            write_out([each for each in verdict.items() if each[0] in wanted], Path(target_dir))

    async def empty_dirs(self, dirs: Iterable[Any], **keywords: Any) -> Any:
        """Harbor does this before each step of a task, also after a verifier that was cut short."""
        self._held = {}
        return await super().empty_dirs(dirs, **keywords)
