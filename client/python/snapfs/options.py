"""The options of a run, as a request carries them."""

from collections.abc import Mapping

from ._run_options import ENCODERS, RunOptions as RunOptions
from ._values import checked_variables
from ._wire import Json


def fields(options: RunOptions) -> Json:
    for name in options.keys() - ENCODERS.keys():
        raise TypeError(f"no option {name!r}; there are {', '.join(ENCODERS)}")
    return {name: ENCODERS[name](value) for name, value in options.items() if value is not None}


def secrets(options: RunOptions) -> Mapping[str, str]:
    """The values that must be added to the caller's environment."""
    given = options.get("secret")
    return checked_variables(given) if isinstance(given, Mapping) else {}
