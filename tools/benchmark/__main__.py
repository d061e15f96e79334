"""The command line."""

import argparse
import os
import pwd
import sys
from pathlib import Path

from . import chart, isolation, machine, privilege, report, rows
from .command import Failure
from .lab import FULL, QUICK, Lab
from .results import Comparison


def account(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise argparse.ArgumentTypeError(f'no user "{name}"') from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description="Measure snapfs beside its peers. "
        "Under root, an ordinary user takes the figures. Without root, btrfs is left out.",
        epilog="rows:\n" + "\n".join(f"  {name:18}{rows.summary(name)}" for name in rows.ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="what to measure (default: everything)")
    add("--quick", action="store_true", help="few repetitions and small trees, as a check")
    add("--rounds", type=int, metavar="N", help="repeat every measurement N times")
    add("--json", action="store_true", help="print JSON, with every sample, instead of Markdown")
    add("--chart", type=Path, metavar="FILE", help="also draw the ratios that have goals, as SVG")
    add("--save", type=Path, metavar="FILE", help="also write the JSON to a file")
    add("--tree", type=Path, metavar="DIR", help="a git repository, only read (default: Go's)")
    add("--scratch", type=Path, metavar="DIR", default=Path("/var/tmp"),
        help="where to make the throwaway directory (default: %(default)s)")
    add("--user", type=account, metavar="NAME", default=os.environ.get("SUDO_USER", "nobody"),
        help="under root, who takes the figures (default: %(default)s)")
    arguments = parser.parse_intermixed_args()
    for name in arguments.rows:
        if name not in rows.ROWS:
            parser.error(f'no row "{name}"; choose from {", ".join(rows.ROWS)}')
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.tree and not (arguments.tree / ".git").is_dir():
        parser.error(f"{arguments.tree} has no .git directory; give the top of a git repository")
    if arguments.tree and arguments.scratch.resolve().is_relative_to(arguments.tree.resolve()):
        parser.error(f"{arguments.scratch} is inside the tree; choose another with --scratch")
    return arguments


def measure(arguments: argparse.Namespace, scratch: Path) -> None:
    plan = QUICK if arguments.quick else FULL
    if rounds := arguments.rounds:
        plan = plan._replace(rounds=rounds, slow_rounds=rounds, slowest_rounds=rounds)
    if privilege.PRIVILEGED:
        privilege.become(arguments.user, scratch)
    setting = machine.describe(scratch)
    print("bench: preparing the tree", file=sys.stderr)
    lab = Lab(scratch, plan, arguments.tree)
    results: dict[str, list[Comparison]] = {}
    failed = []
    for name in dict.fromkeys(arguments.rows or rows.ROWS):
        print(f"bench: {name}", file=sys.stderr)
        try:
            results[name] = list(rows.ROWS[name](lab))
        except Failure as failure:  # the other rows took too long to lose
            print(f"bench: {name} failed: {failure}", file=sys.stderr)
            failed.append(name)
    setting["tree"] = lab.tree.describe()
    print((report.as_json if arguments.json else report.as_markdown)(results, setting))
    if arguments.save:
        privilege.as_root(Path.write_text, arguments.save, report.as_json(results, setting))
    if arguments.chart:
        privilege.as_root(Path.write_text, arguments.chart, chart.as_svg(results))
    if failed:
        raise Failure(f"these rows failed: {', '.join(failed)}")


def main() -> int:
    arguments = parse_arguments()
    try:
        return isolation.run(arguments.scratch, lambda scratch: measure(arguments, scratch))
    except (Failure, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
