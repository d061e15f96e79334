"""One exception for each of the protocol's error codes."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .results import Run


class SnapfsError(Exception):
    """`result` is what the verb had to say beside the error, if anything."""

    code = "io"
    detail: str | None = None  # narrows some codes down; docs/protocol.md lists the values

    def __init__(self, message: str, hint: str = "", result: Any = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.result = result

    def __str__(self) -> str:
        return f"{self.message}; {self.hint}" if self.hint else self.message


class NotFoundError(SnapfsError):
    code = "not_found"


class ExistsError(SnapfsError):
    code = "exists"


class BusyError(SnapfsError):
    code = "busy"


class ConflictError(SnapfsError):
    """After a merge, an apply or an update, `result.conflicts` lists them."""

    code = "conflict"


class InvalidError(SnapfsError, ValueError):
    code = "invalid"


class LimitError(SnapfsError):
    code = "limit"


class PermissionDeniedError(SnapfsError):
    code = "permission"


class NoSpaceError(SnapfsError):
    code = "no_space"


class DamagedError(SnapfsError):
    code = "damaged"


class UnavailableError(SnapfsError):
    code = "unavailable"


class ProtocolError(SnapfsError):
    code = "protocol"


class DisconnectedError(SnapfsError):
    """The daemon went away or does not answer, perhaps with the work half done."""

    code = "disconnected"


class UnreachableError(SnapfsError):
    """A remote did not answer. The same call goes on from where this one stopped."""

    code = "unreachable"


class TimedOutError(SnapfsError):
    """The timeout passed before the command had started. One that passes later raises nothing."""

    code = "timeout"


class StoppedError(SnapfsError):
    """The work stopped part-way. Nothing is lost, and the same call finishes it."""

    code = "stopped"


class BuildError(SnapfsError):
    """A Dockerfile did not build. The message names the step, and ends with what it printed."""

    code = "build"


class UntrustedError(SnapfsError):
    """snapfs.yaml asks for something outside the sandbox that the user has not trusted."""

    code = "untrusted"


class ServiceError(SnapfsError):
    """A setup or a service failed to start. After `up`, `result` has the services by name."""

    code = "service"


class CommandError(SnapfsError):
    """A run that was checked did not exit with 0."""

    code = "command"
    result: "Run"


_BY_CODE = {kind.code: kind for kind in SnapfsError.__subclasses__()}


def from_json(error: dict[str, Any], result: Any = None) -> SnapfsError:
    """A code that is newer than this package gives the base class."""
    made = _BY_CODE.get(error["code"], SnapfsError)(
        error["message"], error.get("hint") or "", result
    )
    made.code, made.detail = error["code"], error.get("detail")
    return made
