"""The options of a run, as a request carries them."""

import os
from collections.abc import Mapping

from ._run_options import ENCODERS, RunOptions as RunOptions
from ._values import checked_variables, words
from ._wire import Json


def fields(options: RunOptions) -> Json:
    for name in options.keys() - ENCODERS.keys():
        raise TypeError(f"no option {name!r}; there are {', '.join(ENCODERS)}")
    return {name: ENCODERS[name](value) for name, value in options.items() if value is not None}


def _by_name(options: RunOptions) -> dict[str, str]:
    """A secret that is only named is the variable of this process."""
    given = options.get("secret") or ()
    return dict(secrets(options)) or {name: os.environ[name] for name in words(given)}


def overlaid(options: RunOptions, more: RunOptions) -> RunOptions:
    """The variables and secrets of both. Of any other option, that of `more`."""
    both = options | more
    both["env"] = {**(options.get("env") or {}), **(more.get("env") or {})}
    if options.get("secret") and more.get("secret"):
        both["secret"] = _by_name(options) | _by_name(more)
    else:
        both["secret"] = options.get("secret") or more.get("secret") or None
    return both


def secrets(options: RunOptions) -> Mapping[str, str]:
    """The values that must be added to the caller's environment."""
    given = options.get("secret")
    return checked_variables(given) if isinstance(given, Mapping) else {}
