"""Every command of each guide is run, and must print what the guide shows."""

import platform
import re
import textwrap

import pytest

from examples import example
from programs import need, postgresql_programs
from transcripts import Terminal, sessions


def follow(snapfs, page):
    terminal = Terminal(snapfs)
    for block in sessions(page):
        terminal.follow(block)


def test_the_developers_guide(snapfs):
    snapfs.env["PATH"] += ":" + postgresql_programs()
    follow(snapfs, "docs/guides/developer.md")


def test_the_guide_for_agents(snapfs):
    follow(snapfs, "docs/guides/agents.md")
    assert "max(periods" in (snapfs.home / "bookings/bookings.py").read_text()
    assert "fix-2" in (snapfs.home / "report.html").read_text()


def run_workflow(snapfs):
    """In a store of its own, on the commit that has the race. Installing is left out."""
    workflow = example("docs/guides/flaky-tests.md", "runs-on")
    test, save = re.findall(r"^ {8}run: (?:\|\n)?((?:.*\n)(?: {10}.*\n)*)", workflow, re.MULTILINE)
    runner = f"export RUNNER_TEMP=$HOME SNAPFS_HOME={snapfs.top}/ci; trap 'snapfs daemon stop' EXIT"
    checkout = "git clone -q ~/tickets runner; cd runner"
    snapfs.sh(f"{runner}\n{checkout}\nuntil ! {test}do :; done\n{textwrap.dedent(save)}")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")
def test_the_guide_for_flaky_tests(snapfs):
    need("jq")
    terminal = Terminal(snapfs)
    *local, download = sessions("docs/guides/flaky-tests.md")
    for block in local:
        terminal.follow(block)
    run_workflow(snapfs)
    terminal.follow(download)
