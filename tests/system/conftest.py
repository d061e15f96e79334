import os
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "sandboxes")

from harness import Snapfs, write_files  # noqa: E402
from remotes import another_store  # noqa: E402
from sandboxes import new_sleeper  # noqa: E402

# Tests in these directories depend on the host's filesystem. Others are quicker on a tmpfs.
ON_DISK = {"database", "directory", "files", "install", "landing", "store"}


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the long forms of tests")


def pytest_collection_modifyitems(config, items):
    if "SNAPFS_TEST_CONDA" not in os.environ:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("conda")])
        items[:] = [item for item in items if not item.get_closest_marker("conda")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("only root can act as a second user")


@pytest.fixture(scope="session")
def conda():
    """Where conda-forge's programs are installed, for the tests that are marked conda."""
    return Path(os.environ["SNAPFS_TEST_CONDA"])


@pytest.fixture
def long(request):
    return request.config.getoption("--long", False)


@pytest.fixture
def snapfs(request):
    """The command line, with a fresh store in a directory that is removed afterwards."""
    place = None if request.path.parent.name in ON_DISK else os.environ.get("SNAPFS_TEST_TMPFS")
    top = Path(tempfile.mkdtemp(prefix="snapfs-test-", dir=place)).resolve()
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
def other(snapfs):
    """A second store, with a home of its own."""
    with another_store(snapfs, "other") as driver:
        yield driver


@pytest.fixture
def mounted(snapfs):
    """The mount of an empty workspace called ws."""
    snapfs.init()
    return snapfs.mount()


@pytest.fixture
def repository(snapfs, long):
    """A git repository called repo, not yet imported: a C program, its test, and much data."""
    origin = snapfs.top / "repo"
    count = 12_000 if long else 600
    write_files(
        origin,
        {
            ".gitignore": "*.o\nanswer\n",
            "Makefile": "answer: main.o value.o\n\t$(CC) -o $@ $^\n"
            "check: answer\n\ttest $$(./answer) = 42\n",
            "main.c": '#include <stdio.h>\nextern int value;\n'
            'int main(void) { printf("%d", value); }\n',
            "value.c": "int value = 0;\n",
            **{f"data/{n % 7}/{n % 31}/{n}.txt": f"{n}\n" * (n % 500) for n in range(count)},
        },
    )
    snapfs.sh("git init -q; git add .; git -c gc.auto=0 commit -qm first; git repack -qad", origin)
    return origin


@pytest.fixture
def sleeper():
    return new_sleeper()
