"""A real Debian system, for the long tests of images."""

import os
import subprocess

import pytest

from programs import need


def build_debian(top, long):
    """Bootstraps Debian from the mirror that $SNAPFS_TEST_MIRROR names, and returns that mirror."""
    mirror = os.environ.get("SNAPFS_TEST_MIRROR")
    if not (long and mirror and os.geteuid() == 0):
        pytest.skip("needs --long, root, and a Debian mirror in $SNAPFS_TEST_MIRROR")
    need("debootstrap")
    bootstrap = ["debootstrap", "--variant=minbase", "bookworm", top, mirror]
    subprocess.run(["unshare", "--mount", *bootstrap], check=True, capture_output=True)
    return mirror
