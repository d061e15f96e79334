"""The ways to install snapfs, each followed by the main job, outside the checkout."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from examples import SOURCE, adapted, example
from harness import write_files
from installation import main_job, sample_app
from programs import missing

pytestmark = pytest.mark.privileges

BUILD_TIMEOUT = 3600
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

# All that dpkg writes goes to memory, and no profile can reach the kernel.
PRIVATE_SYSTEM = """
mkdir layers
mount -t tmpfs none layers
for top in usr etc var; do
    mkdir layers/$top layers/$top.work
    mount -t overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work none /$top
done
test ! -d /sys/kernel/security || mount -t tmpfs none /sys/kernel/security
rm -f /var/lib/man-db/auto-update /etc/dpkg/dpkg.cfg.d/*
trap 'test ! -x /usr/bin/snapfs || snapfs daemon stop' EXIT
"""


def clone(snapfs):
    """Commits the source to a repository, and clones that by its URL."""
    ignored = shutil.ignore_patterns(".git", "build", "build-*", "node_modules", "__pycache__")
    shutil.copytree(SOURCE, snapfs.top / "upstream", symlinks=True, ignore=ignored)
    snapfs.sh("git init -q; git add .; git -c gc.auto=0 commit -qm all", snapfs.top / "upstream")
    snapfs.sh(f"git clone -q file://{snapfs.top}/upstream clone; rm -rf upstream")
    return snapfs.top / "clone"


def test_meson_installs_from_a_clone(snapfs, long):
    """The short form ends before the build: the programs under test came from `meson install`."""
    checkout = clone(snapfs)
    setup, install = example("docs/install.md", "meson setup").splitlines()
    snapfs.sh(setup, checkout)
    planned = snapfs.sh("meson introspect --installed build/local", checkout)
    assert f"{snapfs.home}/.local/bin/snapfs" in planned
    default_store = snapfs.home / ".local/share/snapfs"
    assert f"{default_store}/" not in planned
    if long:
        snapfs.store = default_store
        del snapfs.env["SNAPFS_HOME"]
        snapfs.sh(f"{install}; rm -rf {checkout}", checkout, timeout=BUILD_TIMEOUT)
        snapfs.env["PATH"] = f"{snapfs.home}/.local/bin:{SYSTEM_PATH}"
        origin = sample_app(snapfs)
        snapfs.sh(main_job())
        assert (origin / "src/answer").read_text() == "42\n"


@pytest.fixture
def install(snapfs, long):
    """A script that installs the package. The short form takes the one that tools/test built."""
    script = example("docs/install.md", "tools/deb")
    if long:
        script = adapted(script, {"sudo apt": "apt --yes --no-install-recommends"})
        return f"(cd {clone(snapfs)}\n{script})"
    if "SNAPFS_TEST_DEB" not in os.environ:
        missing("the package that tools/test builds")
    [package] = Path(os.environ["SNAPFS_TEST_DEB"]).glob("snapfs_*.deb")
    return f"dpkg --install {package}"


def in_private_system(snapfs, script):
    if subprocess.run("grep -qw overlay /proc/filesystems", shell=True).returncode:
        pytest.skip("the kernel has no overlay filesystem")
    command = shlex.join(["unshare", "--mount", "sh", "-ec", PRIVATE_SYSTEM + script])
    return snapfs.sh(f"PATH={SYSTEM_PATH} {command}", timeout=BUILD_TIMEOUT)


@pytest.mark.root
def test_the_package_installs_does_the_main_job_and_leaves_nothing(snapfs, install):
    origin = sample_app(snapfs)
    write_files(snapfs.top, {"hello.c": example("docs/library.md", "int main")})
    script = f"""
        rm -rf /etc/apparmor.d /etc/mtab
        {install}
        test "$(readlink /etc/mtab)" = ../proc/self/mounts
        test ! -L /etc/apparmor.d/snapfs
        test -z "$(dpkg --verify snapfs)"
        {example("docs/library.md", "cc hello.c").splitlines()[0]}
        {main_job()}
        snapfs daemon stop
        ./hello
        readlink /proc/$(snapfs daemon status | tr -dc 0-9)/exe
        man snapfs fork
        snapfs daemon stop

        mkdir -p /etc/apparmor.d/abi && touch /etc/apparmor.d/abi/4.0
        touch /etc/apparmor.d/bwrap-userns-restrict
        dpkg-trigger --by-package apparmor --no-await /etc/apparmor.d/abi
        dpkg --triggers-only snapfs
        cat /etc/apparmor.d/snapfs
        cmp /usr/bin/bwrap /usr/libexec/snapfs-bwrap
        dpkg --purge snapfs
        find layers/usr layers/etc -iname '*snapfs*' -printf 'left: %p\\n'
    """
    said = in_private_system(snapfs, script)
    assert (origin / "src/answer").read_text() == "42\n"
    assert "\nMakefile\n" in said and "\n/usr/bin/snapfsd\n" in said and "--count" in said
    assert 'profile "/usr/libexec/snapfs-init"' in said and "left: " not in said
