"""snapfs.ray on a real cluster. It is slow to start, so ray_scenes.py plays all scenes on one."""

import json
import os
import shlex
from pathlib import Path

import pytest
from examples import SOURCE
from harness import write_files
from pythons import PACKAGE, copy_sample, sample_task, store_of
from snapfs import tasks

pytestmark = pytest.mark.conda

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: use the loopback's address
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_raylet_start_wait_time_s": "120",
    "RAY_worker_register_timeout_seconds": "120",
    "RAY_agent_register_timeout_ms": "120000",
    "RAY_TMPDIR": "/run/ray",  # short enough for the paths of its sockets
    "PYTHONPATH": f"{PACKAGE}:{SOURCE / 'tests/system/helpers'}",
    "PYTHONDONTWRITEBYTECODE": "1",
}

# The cluster has a loopback and no name server, and ends with the process that starts it.
NAMESPACES = "--net --uts --pid --kill-child --mount-proc"
ISOLATE = """
ip link set lo up
hostname localhost
[ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf
mount -t tmpfs none /run
"""


def test_a_cluster_of_two_nodes(snapfs, conda):
    copy_sample(snapfs)
    with tasks.build(sample_task(snapfs), store_of(snapfs)):
        pass  # which leaves its image in the store
    snapfs("daemon", "stop")
    write_files(snapfs.top / "ws", {"value": "0\n"})
    # Without this file Ray asks the clouds' metadata servers where it is, even with reporting off.
    write_files(snapfs.home, {"ray_bootstrap_config.yaml": "{}\n"})
    snapfs.env.update(SETTINGS)
    scenes = shlex.join(map(str, [conda / "bin/python", Path(__file__).with_name("ray_scenes.py")]))
    user = "--map-root-user" if os.geteuid() else ""
    script = shlex.quote(f"{ISOLATE}\nexec {scenes}")
    snapfs.sh(f"exec unshare {user} {NAMESPACES} sh -ec {script}", timeout=420)
    problems = json.loads((snapfs.top / "scenes.json").read_text())
    assert problems and not any(problems.values()), "\n".join(filter(None, problems.values()))
