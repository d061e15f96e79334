"""A sandbox backend for LangChain's deepagents.

Its BaseSandbox builds ls, read, write, edit, grep and glob on the three operations here, and needs
`python3` in the sandbox for that. Its paths are absolute, as a run sees them, so files also travel
through runs.
"""

import io
from dataclasses import replace
from typing import Any, Unpack

from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from ._observation import observation_of
from ._shell import in_bash
from ._values import words
from ._waiting import Asyncio, Blocking, finish
from ._wire import NOT_AN_ARGUMENT, is_argument
from .options import RunOptions
from .results import Run
from .workspace import AsyncWorkspace, Workspace

# Where deepagents puts what does not fit a model's context. Models read it with commands too.
_ARTIFACTS = ["/large_tool_results", "/conversation_history"]

_REFUSALS = {44: "file_not_found", 45: "is_directory", 46: "permission_denied"}
_DOWNLOAD = """
[ -e "$1" ] || exit 44; [ ! -d "$1" ] || exit 45; [ -r "$1" ] || exit 46
[ -f "$1" ] || { echo "$1 is not a regular file" >&2; exit 1; }
exec cat "$1"
"""
_UPLOAD = """
[ ! -d "$1" ] || exit 45
mkdir -p "${1%/*}/" && command exec >"$1" || exit 46
exec cat
"""


def _problem(run: Run) -> str | None:
    return None if run.ok else _REFUSALS.get(run.exit_code or 0, run.stderr.strip() or run.reason)


class SnapfsSandbox(BaseSandbox):  # type: ignore[misc]
    """Lets an agent work in `workspace`. What a command leaves running stays, as in a terminal."""

    def __init__(
        self, workspace: Workspace | AsyncWorkspace, **options: Unpack[RunOptions]
    ) -> None:
        self.workspace = workspace
        link = (workspace._inner if isinstance(workspace, Workspace) else workspace)._link
        self._blocking = AsyncWorkspace(replace(link, waiting=Blocking()), workspace.name)
        self._awaiting = AsyncWorkspace(replace(link, waiting=Asyncio()), workspace.name)
        self._options: dict[str, Any] = {"linger": True, "discard": False, **options}
        self._options["scratch"] = [*_ARTIFACTS, *words(options.get("scratch") or ())]

    @property
    def id(self) -> str:
        return self.workspace.name

    async def _execute(
        self, workspace: AsyncWorkspace, command: str, timeout: int | None
    ) -> ExecuteResponse:
        if not is_argument(command):
            return ExecuteResponse(output=NOT_AN_ARGUMENT, exit_code=2)
        options = self._options if timeout is None else {**self._options, "timeout": timeout}
        argv, stdin = in_bash(command)
        run = await workspace.run(argv, stdin=stdin, merge_errors=True, **options)
        return ExecuteResponse(
            output=observation_of(run), exit_code=run.exit_code, truncated=run.truncated
        )

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return finish(self._execute(self._blocking, command, timeout))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """Unlike the inherited one, which uses a thread, it ends the command if it is cancelled."""
        return await self._execute(self._awaiting, command, timeout)

    def _transfer(self, script: str, path: str, **streams: Any) -> str | None:
        if not (path.startswith("/") and is_argument(path)):
            return "invalid_path"
        command = ["sh", "-c", script, "sh", path]
        return _problem(finish(self._blocking.run(command, **streams, **self._options)))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [
            FileUploadResponse(path=path, error=self._transfer(_UPLOAD, path, stdin=content))
            for path, content in files
        ]

    def _download(self, path: str) -> FileDownloadResponse:
        content = io.BytesIO()
        error = self._transfer(_DOWNLOAD, path, output=content)
        return FileDownloadResponse(
            path=path, content=None if error else content.getvalue(), error=error
        )

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]
