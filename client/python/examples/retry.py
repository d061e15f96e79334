"""Execute, debug, retry: asks a model for a fix until the tests pass, and rolls each miss back.

    python3 retry.py DIR --test 'pytest -q' --protect tests --model 'COMMAND'

COMMAND is any program that reads a prompt and prints a unified diff. The fix is printed as a patch.
DIR is only read, unless --apply is given.
"""

import argparse
import subprocess
import sys
import uuid
from collections.abc import Callable, Sequence

import snapfs
from snapfs.rl import Environment, Task

Model = Callable[[str], str]

OUTPUT_SHOWN = 4000


def ending(run: snapfs.Run) -> str:
    return (run.stdout + run.stderr)[-OUTPUT_SHOWN:]


def repair(
    project: snapfs.Workspace, model: Model, task: Task, attempts: int, show: Sequence[str] = ()
) -> bool:
    """Gives whether the tests pass in the end. `project` gets the fix, and none of the misses."""
    with Environment(project, task) as environment:
        environment.reset()
        first = environment.test()
        if first.ok:
            return True
        prompt = f"Answer with a unified diff that makes `{task.test}` pass.\n"
        prompt += "".join(f"\n{path} holds:\n{project.files.read(path)}" for path in show)
        prompt += f"\nThe test printed:\n{ending(first)}"
        for attempt in range(1, attempts + 1):
            patch = model(prompt)
            step = environment.step(snapfs.Patch(patch))
            verdict = "passed" if step.terminated else "failed"
            print(f"attempt {attempt} {verdict}", file=sys.stderr)
            if step.terminated:
                with environment.judge() as fixed:  # without any change to what is protected
                    project.merge(fixed)
                return True
            why = step.observation or ending(step.info["test"])
            prompt += f"\nThis was tried, and taken back:\n{patch}\nIt led to:\n{why}"
            environment.reset()
    return False


def command_as_model(command: str) -> Model:
    def ask(prompt: str) -> str:
        return subprocess.check_output(
            command, shell=True, input=prompt.encode(errors="replace")
        ).decode(errors="surrogateescape")

    return ask


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("directory", metavar="DIR")
    parser.add_argument("--test", required=True, help="passes if it exits with 0")
    parser.add_argument("--model", required=True, help="reads a prompt, and prints a diff")
    parser.add_argument("--protect", action="append", default=[], help="what no fix may change")
    parser.add_argument("--show", action="append", default=[], help="a file for the prompt")
    parser.add_argument("--attempts", type=int, default=5)
    parser.add_argument("--apply", action="store_true", help="also write the fix to DIR")
    given = parser.parse_args()

    task = Task(test=given.test, protect=given.protect)
    with snapfs.Store().init(given.directory, f"retry-{uuid.uuid4().hex[:8]}") as project:
        if not repair(project, command_as_model(given.model), task, given.attempts, given.show):
            return 1
        sys.stdout.buffer.write(project.diff().patch.encode(errors="surrogateescape"))
        if given.apply:
            project.apply()
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (snapfs.SnapfsError, subprocess.CalledProcessError) as problem:
        print(f"retry: {problem}", file=sys.stderr)
        sys.exit(2)
