"""What the verbs give back. `raw` has every field that docs/protocol.md lists."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

from ._wire import Json, to_bytes
from .errors import CommandError, ServiceError

_COMPLAINT_LIMIT = 2000
_STREAMS = ("stdout", "stderr")


@dataclass(frozen=True)
class Result:
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _of(cls, raw: Json, **given: Any) -> Self:
        named: Json = {item.name: raw.get(item.name) for item in dataclasses.fields(cls)}
        return cls(**{**named, **cls._derived(raw), **given, "raw": raw})

    @staticmethod
    def _derived(raw: Json) -> Json:
        """The fields that are not simply the protocol's of the same name."""
        return {}


def _exit_code(raw: Json) -> int | None:
    """The protocol has a status only for a command that exited. This is that of `snapfs run`."""
    if raw["reason"] in ("exit", "running"):
        return None if raw["exit"] is None else int(raw["exit"])
    if raw["reason"] == "signal":
        return 128 + int(raw["signal"])
    return {"timeout": 124, "lost": 125}.get(raw["reason"], 137)


def _readable(text: str | None) -> str:
    return to_bytes(text or "").decode(errors="replace")


def _output(raw: Json) -> Json:
    return {name: _readable(raw.get(name)) for name in _STREAMS}


@dataclass(frozen=True)
class Run(Result):
    """A command's result. Its text has U+FFFD for bytes that are not UTF-8."""

    id: str
    workspace: str
    command: list[str]
    exit_code: int | None  # None while it runs
    reason: str
    stdout: str
    stderr: str
    truncated: bool
    before: str
    after: str | None
    changed: int | None
    wall_ms: int

    @staticmethod
    def _derived(raw: Json) -> Json:
        return {"id": raw["run"], "exit_code": _exit_code(raw), **_output(raw)}

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def could_not_start(self) -> bool:
        """For `until_fail`: its command or a service did not start, so no test has failed."""
        return bool(self.raw.get("could_not_start"))

    @property
    def stdout_bytes(self) -> bytes:
        return to_bytes(self.raw["stdout"])

    @property
    def stderr_bytes(self) -> bytes:
        return to_bytes(self.raw["stderr"])

    def check(self) -> "Run":
        """Raises CommandError unless it exited with 0."""
        if self.ok:
            return self
        cause = "" if self.reason == "exit" else f" ({self.reason})"
        last_words = (self.stderr.strip() or self.stdout.strip())[-_COMPLAINT_LIMIT:]
        message = f"{self.id} ended with status {self.exit_code}{cause}"
        raise CommandError(f"{message}: {last_words}" if last_words else message, result=self)


@dataclass(frozen=True)
class LeftOut(Result):
    """A secret that a push did not send. `kind` is `variable`, `file` or `tokens`."""

    kind: str
    name: str


@dataclass(frozen=True)
class Replay(Result):
    identical: bool
    divergence: Json | None
    run: Run
    missing: list[LeftOut]  # what the run's push left out, and this replay was not given
    verdict: str | None  # of a fix: "fixed", "still_fails" or "unsure"
    attempts: int | None
    failures: int | None
    baseline_attempts: int | None
    baseline_failures: int | None
    doubt: str | None  # why the counts cannot show a fix

    @staticmethod
    def _derived(raw: Json) -> Json:
        return {"run": Run._of(raw), "missing": [LeftOut._of(each) for each in raw["missing"]]}


@dataclass(frozen=True)
class Change(Result):
    """A changed file, or a conflict."""

    path: str
    kind: str


def _changes(raw: Json, *lists: str) -> Json:
    return {name: [Change._of(row) for row in raw.get(name) or []] for name in lists}


@dataclass(frozen=True)
class Diff(Result):
    changed: int
    changes: list[Change]
    patch: str  # with surrogate escapes for bytes that are not UTF-8, so that it still applies

    @staticmethod
    def _derived(raw: Json) -> Json:
        return _changes(raw, "changes")


@dataclass(frozen=True)
class Landing(Result):
    """The result of a merge, an apply, an update or a patch."""

    changed: int
    skipped: int
    changes: list[Change]
    conflicts: list[Change]
    passed_over: list[str]  # new files that are ignored

    @staticmethod
    def _derived(raw: Json) -> Json:
        return {**_changes(raw, "changes", "conflicts"), "passed_over": raw.get("passed_over", [])}


@dataclass(frozen=True)
class Status(Result):
    """Where a workspace stands. The counts are of paths."""

    workspace: str
    unapplied: int
    behind: int
    changes: list[Change]  # what an apply would write
    conflicts: list[Change]
    incoming: list[Change]  # what an update would bring
    runs: list[str]  # the ids of those that are live
    services: list[Json]
    tracking: Json | None  # of its directory: the `state`, and a `reason` if that is not well

    @staticmethod
    def _derived(raw: Json) -> Json:
        runs = [run["run"] for run in raw["runs"]]
        return {**_changes(raw, "changes", "conflicts", "incoming"), "runs": runs}


@dataclass(frozen=True)
class Service(Result):
    """A service of snapfs.yaml or of a Procfile."""

    name: str
    state: str
    run: str | None  # its latest
    ports: dict[int, int]  # from the inner port to the host's

    @staticmethod
    def _derived(raw: Json) -> Json:
        return {"ports": {int(inner): outer for inner, outer in raw["ports"].items()}}


def check_started(raw: Json, result: Any = None) -> None:
    """Raises ServiceError, with the end of the log, if a setup or a service failed."""
    if failure := raw.get("failure"):
        problem = ServiceError(failure["message"], failure["hint"], result)
        problem.add_note(failure["log"].rstrip())
        raise problem


@dataclass(frozen=True)
class Pruning(Result):
    removed: dict[str, str]  # by name: a ref for its last state
    kept: dict[str, str]  # by name: the reason

    @staticmethod
    def _derived(raw: Json) -> Json:
        return {
            "removed": {row["workspace"]: row["snapshot"] for row in raw["removed"]},
            "kept": {row["workspace"]: row["reason"] for row in raw["kept"]},
        }


@dataclass(frozen=True)
class Rewind(Result):
    """Where a restore or an undo led, and the snapshot that it replaced."""

    snapshot: str
    previous: str
    unsaved: bool  # a full disk may have kept the latest writes out of `previous`
    undone: str | None  # for an undo: the run's id, or the kind of another step


@dataclass(frozen=True)
class Candidate(Result):
    """How one candidate of an exploration fared. Of its output, this has the end."""

    workspace: str
    state: str
    passed: bool
    score: float | None
    reason: str | None
    run: str | None
    insertions: int | None  # lines
    deletions: int | None
    snapshot: str | None  # its change, before any test; it outlasts a fork that is removed
    stdout: str
    stderr: str

    @staticmethod
    def _derived(raw: Json) -> Json:
        return _output(raw)


@dataclass(frozen=True)
class Exploration(Result):
    winner: Candidate | None
    candidates: list[Candidate]  # in the order given

    @staticmethod
    def _derived(raw: Json) -> Json:
        candidates = [Candidate._of(row) for row in raw["candidates"]]
        winner = next((each for each in candidates if each.workspace == raw["winner"]), None)
        return {"winner": winner, "candidates": candidates}


@dataclass(frozen=True)
class Bisection(Result):
    """The snapshot that broke a test. If `first_bad` is None, `verdict` says why."""

    verdict: str
    first_bad: str | None
    last_good: str | None
    tests: int
    skipped: list[str]  # snapshots between the two that could not be tested
    paths: list[str]  # that differ between the two
    patch: str  # leaves out ignored files, or is empty, if the whole is too long

    @staticmethod
    def _derived(raw: Json) -> Json:
        patch = _readable(raw.get("patch"))
        return {"paths": [change["path"] for change in raw.get("changes", [])], "patch": patch}


@dataclass(frozen=True)
class Transfer(Result):
    """A push or a pull. `run` is the local id of the run that travelled, if one did."""

    name: str  # in the remote
    snapshot: str
    run: str | None
    objects: int
    bytes: int
    needs_home: bool
    dropped: list[str]  # the options that a pull leaves out
    left_out: list[LeftOut]

    @staticmethod
    def _derived(raw: Json) -> Json:
        return {"left_out": [LeftOut._of(each) for each in raw["left_out"]]}


@dataclass(frozen=True)
class Entry(Result):
    """A file. `kind` is `file`, `directory`, `symlink` or `other`."""

    name: str
    path: str  # from the top of its area
    kind: str
    size: int
    mode: int
    target: str | None

    @staticmethod
    def _derived(raw: Json) -> Json:
        return {"name": raw["path"].rpartition("/")[2]}
