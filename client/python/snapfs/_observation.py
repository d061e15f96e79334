"""What a model is told of a command."""

from .results import Run


def observation_of(run: Run) -> str:
    """The output of a run with merged errors, and its reason for ending unless it exited."""
    ending = "" if run.reason == "exit" else f"\nThe command was ended by: {run.reason}"
    return run.stdout + ending
