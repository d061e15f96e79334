"""An environment for mini-swe-agent: `environment_class: snapfs.minisweagent.SnapfsEnvironment`."""

import os
import platform
import weakref
from contextlib import suppress
from typing import Any

from minisweagent.exceptions import Submitted
from minisweagent.utils.serialize import recursive_merge
from pydantic import BaseModel

from . import _containers, errors
from ._values import as_argument
from ._waiting import finish
from ._wire import NOT_AN_ARGUMENT, is_argument
from .options import RunOptions, fields, overlaid
from .store import Store
from .workspace import AsyncWorkspace, Workspace

_SUBMISSION = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


class SnapfsEnvironmentConfig(BaseModel):  # type: ignore[misc]
    """The settings that its Docker environment has too mean the same here."""

    image: str = ""  # a name in a registry, or what `snapfs init --image` takes
    workspace: str = ""  # or else a ref, such as app or app@good, which is forked
    cwd: str = ""
    env: dict[str, str] = {}
    forward_env: list[str] = []
    timeout: int = 30
    interpreter: list[str] = ["bash", "-lc"]
    store: str | None = None
    keep: bool = False  # whether the workspace outlives the agent
    options: dict[str, Any] = {}  # run options, such as allow


def _remove(workspace: AsyncWorkspace) -> None:
    with suppress(errors.NotFoundError):
        finish(workspace.remove())


class SnapfsEnvironment:
    """Each action is a run in a workspace of this object's own. What it leaves running stays."""

    def __init__(self, *, config_class: type = SnapfsEnvironmentConfig, **settings: Any) -> None:
        self.config = config = config_class(**settings)
        fields(config.options)
        if bool(config.image) == bool(config.workspace):
            raise errors.InvalidError("the environment needs either an image or a workspace")
        store = Store(config.store)
        if config.workspace:
            self.workspace = store.fork(config.workspace)
        else:
            container = _containers.Container(config.image)
            self.workspace = Workspace(
                finish(_containers.create(store._inner, container, config.image))
            )
        self._removal = weakref.finalize(self, _remove, self.workspace._inner)
        if config.keep:
            self._removal.detach()

    def _run_options(self, cwd: str, timeout: int | None) -> RunOptions:
        config = self.config
        forwarded = [name for name in config.forward_env if name in os.environ]
        own = RunOptions(env=config.env, secret=set(forwarded) - set(config.env), linger=True)
        own.update({"cwd": cwd or config.cwd or None, "timeout": timeout or config.timeout})
        return overlaid(config.options, own)

    def _run(self, command: str, options: RunOptions, output: list[str]) -> int:
        if not is_argument(command):
            raise errors.InvalidError(NOT_AN_ARGUMENT)
        script, stdin = as_argument(command)
        streams: Any = {"stdin": stdin, "on_stdout": output.append, "merge_errors": True}
        run = self.workspace.run([*self.config.interpreter, script], **streams, **options)
        if run.reason == "timeout":
            raise errors.TimedOutError(f"the command timed out after {options['timeout']} seconds")
        return run.exit_code or 0

    def execute(
        self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None
    ) -> dict[str, Any]:
        output = list[str]()
        try:
            code = self._run(action.get("command", ""), self._run_options(cwd, timeout), output)
        except (errors.InvalidError, errors.TimedOutError) as problem:
            extra = {"exception_type": type(problem).__name__, "exception": str(problem)}
            failure = {"returncode": -1, "exception_info": str(problem), "extra": extra}
            return {"output": "".join(output), **failure}
        first, _, rest = "".join(output).lstrip().partition("\n")
        if code == 0 and first.strip() == _SUBMISSION:
            ending = {"exit_status": "Submitted", "submission": rest}
            raise Submitted({"role": "exit", "content": rest, "extra": ending})
        return {"output": "".join(output), "returncode": code, "exception_info": ""}

    def get_template_vars(self, **more: Any) -> Any:
        return recursive_merge(self.config.model_dump(), platform.uname()._asdict(), more)

    def serialize(self) -> dict[str, Any]:
        kind = f"{type(self).__module__}.{type(self).__name__}"
        config = {"environment": self.config.model_dump(mode="json"), "environment_type": kind}
        return {"info": {"config": config, "snapfs_workspace": self.workspace.name}}

    def cleanup(self) -> None:
        """Ends what is running, and removes the workspace unless it is to be kept."""
        if self.config.keep:
            self.workspace.stop()
        self._removal()
