"""The programs that tests need besides snapfs."""

import glob
import importlib.util
import os
import shutil

import pytest


def missing(name):
    """Ends a test that lacks a program. It is skipped, but under tools/test it fails.

    tools/test installs what the tests need, and lists in this variable what it cannot install.
    """
    unavailable = os.environ.get("SNAPFS_TEST_UNAVAILABLE")
    end = pytest.skip if unavailable is None or name in unavailable.split() else pytest.fail
    end(f"{name} is not installed")


def need(*names):
    for name in names:
        if not shutil.which(name):
            missing(name)


def need_module(name):
    if not importlib.util.find_spec(name):
        missing(f"Python's {name}")


def postgresql_programs():
    """The directory of the newest PostgreSQL's programs."""
    installed = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
    if not installed:
        missing("PostgreSQL")
    return os.path.dirname(installed[-1])
