"""Every build replays what the first release recorded, and knows a later format for one.

The fixture holds the tape, stamps and output of the run in `witness`, and is never made again.
"""

import platform
import shutil

import pytest

from examples import SOURCE

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")

FIXTURE = SOURCE / "tests/fixtures/recording-1"
OUTPUT = FIXTURE / "out"


@pytest.fixture
def witness(snapfs):
    snapfs.sh(f"mkdir ws; cc -static -o ws/witness '{FIXTURE}/witness.c'")
    snapfs.init()
    return snapfs.json("run", "ws", "--seed", "1", "--parallel", "--", "./witness")


def test_a_recording_of_version_1_is_replayed_and_its_seed_gives_the_same_numbers(snapfs, witness):
    expected = OUTPUT.read_text()
    assert witness["stdout"].splitlines()[:2] == expected.splitlines()[:2]
    for part in "tape", "stamps":
        shutil.copyfile(FIXTURE / part, snapfs.store / f"logs/r1.{part}")
    assert snapfs.json("replay", "r1", status=1)["stdout"] == expected


def test_a_tool_installed_since_a_recording_adds_no_variable_to_its_replay(snapfs):
    snapfs.sh("mkdir -p tools/bin tools/lib")
    snapfs.env["PATH"] = f"{snapfs.top}/tools/bin:{snapfs.env['PATH']}"
    snapfs.init()
    command = ["run", "ws", "--record", "--parallel", "--", "/usr/bin/env"]
    recorded = snapfs.json(*command)
    (snapfs.top / "tools/bin/npm").touch(0o755)
    assert snapfs.json(*command)["stdout"] != recorded["stdout"]
    assert snapfs.json("replay", recorded["run"])["stdout"] == recorded["stdout"]


def test_a_recording_of_a_later_version_is_refused_as_such(snapfs):
    snapfs.init()
    snapfs.run("ws", "true", "--record")
    content = b"sfstape3" + bytes(4000)
    heading = b"\x28\xb5\x2f\xfd\x00\x50" + (len(content) << 3 | 1).to_bytes(3, "little")
    (snapfs.store / "logs/r1.tape").write_bytes(heading + content)  # a zstd frame of one raw block
    error = snapfs.error("replay", "r1")
    assert "newer snapfs" in error["message"] and error["hint"] == "upgrade snapfs"
