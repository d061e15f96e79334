"""Copy-on-write workspaces with sandboxed runs.

    with snapfs.Store().workspace("app").fork() as fork:
        print(fork.run("pytest").stdout)

Each class that waits has a twin for asyncio, whose name starts with Async. The modules `rl`, `ray`,
`tasks`, `deepagents`, `harbor` and `minisweagent` are imported by name. The other modules are not
part of the interface.
"""

from . import _wire
from ._explore import Patch
from .errors import (
    BuildError,
    BusyError,
    CommandError,
    ConflictError,
    DamagedError,
    DisconnectedError,
    ExistsError,
    InvalidError,
    LimitError,
    NoSpaceError,
    NotFoundError,
    PermissionDeniedError,
    ProtocolError,
    ServiceError,
    SnapfsError,
    StoppedError,
    TimedOutError,
    UnavailableError,
    UnreachableError,
    UntrustedError,
)
from .files import AsyncFiles, Files
from .options import RunOptions
from .results import (
    Bisection,
    Candidate,
    Change,
    Diff,
    Entry,
    Exploration,
    Landing,
    LeftOut,
    Pruning,
    Replay,
    Rewind,
    Run,
    Service,
    Status,
    Transfer,
)
from .runs import AsyncProcess, Process
from .store import AsyncStore, Store
from .workspace import AsyncWorkspace, Workspace

__version__ = _wire.RELEASE

__all__ = [
    "AsyncFiles",
    "AsyncProcess",
    "AsyncStore",
    "AsyncWorkspace",
    "Bisection",
    "BuildError",
    "BusyError",
    "Candidate",
    "Change",
    "CommandError",
    "ConflictError",
    "DamagedError",
    "Diff",
    "DisconnectedError",
    "Entry",
    "ExistsError",
    "Exploration",
    "Files",
    "InvalidError",
    "Landing",
    "LeftOut",
    "LimitError",
    "NoSpaceError",
    "NotFoundError",
    "Patch",
    "PermissionDeniedError",
    "Process",
    "ProtocolError",
    "Pruning",
    "Replay",
    "Rewind",
    "Run",
    "RunOptions",
    "Service",
    "ServiceError",
    "SnapfsError",
    "Status",
    "StoppedError",
    "Store",
    "TimedOutError",
    "Transfer",
    "UnavailableError",
    "UnreachableError",
    "UntrustedError",
    "Workspace",
]
