"""The Python package as users get it: installed, type-checked, and used as its manual shows."""

import re
import shlex
import sys
import zipfile

import pytest
from examples import SOURCE, example
from pythons import PACKAGE, SAMPLE_TEST, api, copy_sample

MANUAL = "\n".join(
    [
        example("docs/python.md", "store = snapfs.Store()"),
        example("docs/python.md", "on_stdout=print"),
        example("docs/python.md", "notes/todo.txt"),
        example("docs/python.md", "store.replay(failure)"),
        example("docs/python.md", "app.origin.snapshot"),
        example("docs/python.md", "import asyncio"),
        example("docs/python.md", "from snapfs.rl import"),
    ]
)
MAIN_JOB = example("docs/python.md", "store = snapfs.Store()")
FIXED_LINE = "+            periods[-1] = (periods[-1][0], max(periods[-1][1], end))"

# pip takes "no" to mean that there is no isolation, and so builds with the distribution's tools.
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "no", "PIP_CONFIG_FILE": "/dev/null"}


@pytest.fixture
def sample(snapfs):
    copy_sample(snapfs)
    snapfs.env["PYTHONDONTWRITEBYTECODE"] = "1"


@pytest.fixture
def venv(snapfs, sample):
    """An active virtual environment, and a copy of the source in `source`."""
    snapfs.sh(
        f"""{sys.executable} -m venv --without-pip --system-site-packages venv
        printf '#!/bin/sh\\nexec python3 -m pip "$@"\\n' > venv/bin/pip; chmod +x venv/bin/pip
        mkdir -p source/client; cp -R '{PACKAGE}' source/client; chmod -R u+w source"""
    )
    snapfs.env.update(OFFLINE, PATH=f"{snapfs.top}/venv/bin:{snapfs.env['PATH']}")


def python(snapfs, script):
    return snapfs.sh(f"python3 -c {shlex.quote(script)}")


def check_installed(snapfs, script=MAIN_JOB):
    snapfs.sh("rm -rf source")
    printed = python(snapfs, f"{script}\nprint(snapfs.__file__)")
    assert FIXED_LINE in printed and f"\n{snapfs.top}/venv/lib/" in printed


def test_the_manual_works_as_it_is_written(snapfs, venv):
    snapfs.sh(example("docs/python.md", "pip install"), snapfs.top / "source")
    check_installed(snapfs, MANUAL)


def test_a_wheel_does_the_main_job(snapfs, venv):
    snapfs.sh("pip wheel ./source/client/python")
    wheel = snapfs.top / f"snapfs-{api.__version__}-py3-none-any.whl"
    assert "snapfs/py.typed" in zipfile.ZipFile(wheel).namelist()
    snapfs.sh(f"pip install {wheel}")
    check_installed(snapfs)


def test_an_install_from_a_git_url_does_the_main_job(snapfs, venv):
    snapfs.sh("git init -q; git add .; git commit -qm all", snapfs.top / "source")
    snapfs.sh(f"pip install 'git+file://{snapfs.top}/source#subdirectory=client/python'")
    check_installed(snapfs)


def test_the_package_has_the_programs_version():
    assert f"version: '{api.__version__}'" in (SOURCE / "meson.build").read_text()


def test_a_type_checker_sees_through_the_blocking_interface(snapfs):
    (snapfs.top / "user.py").write_text(
        """import snapfs
with snapfs.Store().workspace("app").fork() as fork:
    reveal_type(fork.start("a").wait())
    reveal_type(fork.files.read("a"))
    fork.run("a", timeout=[])
    fork.restore()
"""
    )
    checker = f"MYPYPATH='{PACKAGE}' {sys.executable} -m mypy --enable-incomplete-feature=Unpack"
    printed = snapfs.sh(f"{checker} --cache-dir /dev/null user.py || true")
    found = re.findall(r"^(\S+:\d+): (?:error|note: Revealed type is (.*))", printed, re.M)
    assert found == [
        ("user.py:3", '"snapfs.results.Run"'),
        ("user.py:4", '"builtins.str"'),
        ("user.py:5", ""),
        ("user.py:6", ""),
    ]


@pytest.fixture
def retry(snapfs, sample):
    snapfs.sh(f"cp '{PACKAGE}/examples/retry.py' .")
    snapfs.env["PYTHONPATH"] = str(PACKAGE)


def test_the_retry_example_rolls_a_miss_back_and_lands_the_fix(snapfs, retry):
    command = example("docs/python.md", "retry.py bookings").strip()
    printed = snapfs.sh(f"{command} --apply 2>&1")
    assert printed.startswith("attempt 1 failed\nattempt 2 passed\n") and FIXED_LINE in printed
    assert "key=lambda" not in printed and snapfs.names() == []
    snapfs.sh(SAMPLE_TEST, snapfs.top / "bookings")


def test_the_retry_example_gives_up_and_leaves_nothing(snapfs, retry):
    options = f"--test '{SAMPLE_TEST}' --attempts 2 --apply --model 'cat > prompt; echo Sorry'"
    assert snapfs.sh(f"python3 retry.py bookings {options} || echo $?") == "1\n"
    assert "taken back:\nSorry" in (snapfs.top / "prompt").read_text() and snapfs.names() == []
