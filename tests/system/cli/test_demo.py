"""tools/demo, with the programs under test."""

import os
import re
import subprocess

import pytest

from examples import SOURCE
from harness import TIMEOUT, manifest, mounts_below, processes_naming
from programs import postgresql_programs

DEMO = SOURCE / "tools/demo"


@pytest.fixture
def demo(snapfs):
    """Starts the demo, and afterwards checks that it left nothing and used no store but its own."""
    scratch = snapfs.top / "scratch"
    scratch.mkdir()
    env = {**snapfs.env, "SNAPFS_INSTALLED": "1", "TMPDIR": str(scratch)}
    streams = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    yield lambda *arguments: subprocess.Popen([DEMO, *arguments], env=env, text=True, **streams)
    assert not mounts_below(scratch) and not processes_naming(scratch)
    assert os.listdir(scratch) == [] and not snapfs.store.exists()


def finish(process, status=0):
    said = process.communicate(timeout=TIMEOUT)[0]
    assert process.returncode == status, said
    return said


def test_the_demo_finds_the_one_fix_that_works_applies_it_and_rolls_back(demo):
    postgresql_programs()
    said = finish(demo())
    assert "winner: migration-2" in said and said.count('"name": "Ada"') == 3
    states = re.findall(r"^fix-\d +(\w+)", said, re.MULTILINE)
    assert "snapfs apply tidy" in said
    assert states == ["failed", "passed", "failed", "failed"]
    for words in ("winner is fix-2", "# Reviewed on Tuesday.", "unittest\nOK", "is back"):
        assert words in said


def test_the_demo_only_reads_the_users_project(demo, repository):
    before = manifest(repository)
    said = finish(demo(repository))
    assert f"I am try-3, in {repository}" in said and "is back" in said
    assert manifest(repository) == before


def test_the_demo_refuses_what_is_not_a_directory(demo, snapfs):
    assert "not a directory" in finish(demo(snapfs.top / "missing"), 2)


def test_an_interrupted_demo_cleans_up(demo):
    process = demo()
    assert any("Try three" in line for line in process.stdout)
    process.terminate()
    assert "Done" not in finish(process, 130)
