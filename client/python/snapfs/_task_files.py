"""Reading a task's text files, and refusing what they ask for."""

from pathlib import Path
from typing import NoReturn

from . import errors
from ._wire import Json


def refuse(task: Path, reason: str, hint: str = "") -> NoReturn:
    raise errors.UnavailableError(f"{task} cannot run on snapfs: {reason}", hint)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise errors.NotFoundError(f"no file {path}") from None
    except (OSError, UnicodeError) as problem:
        raise errors.InvalidError(f"cannot read {path}: {problem}") from None


def read_yaml(path: Path) -> Json:
    try:
        import yaml
    except ImportError:
        raise errors.UnavailableError(f"{path} needs PyYAML", "pip install pyyaml") from None
    try:
        found = yaml.safe_load(read_text(path))
    except yaml.YAMLError as problem:
        raise errors.InvalidError(f"{path} is not YAML: {problem}") from None
    if not isinstance(found, dict):
        raise errors.InvalidError(f"{path} holds no mapping")
    return found
