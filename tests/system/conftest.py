import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Snapfs  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long forms of tests")


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture
def snapfs():
    """The command line, with a fresh store in a directory that is removed afterwards."""
    top = Path(tempfile.mkdtemp(prefix="snapfs-test-")).resolve()
    driver = Snapfs(top)
    try:
        yield driver
    finally:
        try:
            driver.close()
        finally:
            subprocess.run(["chmod", "-R", "u+rwX", top])
            subprocess.run(["rm", "-rf", "--one-file-system", top], check=True)


@pytest.fixture
def mounted(snapfs):
    """The mount of an empty workspace called ws."""
    snapfs.init()
    return snapfs.mount()
