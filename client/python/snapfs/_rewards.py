"""What a task's tests scored. Each reader raises ValueError if they gave no score."""

import json
import math
import re

from ._private import Grading

DIRECTORY = "/logs/verifier"

_SUMMARY = re.compile(r"=+ *short test summary info *=+")
_VERDICT = re.compile(r"^(PASSED|SKIPPED|XFAIL|FAILED|ERROR|XPASS) ", re.MULTILINE)
_COLOR = re.compile(r"\x1b\[[0-9;]*m")


def _check_ended(test: Grading) -> None:
    if test.reason != "exit":
        raise ValueError(f"the tests were ended by: {test.reason}")


def from_files(test: Grading) -> dict[str, float]:
    """Harbor's: reward.json names its scores, and reward.txt holds the one called `reward`."""
    _check_ended(test)
    named, plain = (test.files.get(f"{DIRECTORY}/reward.{kind}") for kind in ("json", "txt"))
    if named is None and plain is None:
        raise ValueError(f"the tests wrote no {DIRECTORY}/reward.txt")
    try:
        found = {} if named is None else json.loads(named)
        scores = {name: float(it) for name, it in found.items() if isinstance(it, (int, float))}
        if "reward" not in scores and plain is not None:
            scores["reward"] = float(plain.decode("utf-8-sig"))
    except (AttributeError, OverflowError, RecursionError, ValueError):
        scores = {}
    if not scores or not all(map(math.isfinite, scores.values())):
        raise ValueError(f"the reward in {DIRECTORY} is not a number")
    return scores


def from_pytest(test: Grading) -> dict[str, float]:
    """Terminal-Bench's first: 1 if the summary of `pytest -rA` has tests, and none that failed."""
    _check_ended(test)
    _, *summaries = _SUMMARY.split(_COLOR.sub("", test.stdout))
    if not (verdicts := set(_VERDICT.findall("".join(summaries)))):
        raise ValueError("the tests printed no pytest summary")
    return {"reward": float(not verdicts & {"FAILED", "ERROR", "XPASS"})}
