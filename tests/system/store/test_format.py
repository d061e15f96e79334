"""Every build opens the stores that earlier versions of the format wrote."""

import json
import os
import struct

import pytest

from examples import SOURCE
from harness import manifest, write_files

FIXTURES = SOURCE / "tests/fixtures"


def as_far_as_known(answer, known):
    """Leaves out the fields that have been added to an answer since."""
    if isinstance(answer, dict) and isinstance(known, dict):
        return {key: as_far_as_known(answer[key], known[key]) for key in known if key in answer}
    if isinstance(answer, list) and isinstance(known, list) and len(answer) == len(known):
        return list(map(as_far_as_known, answer, known))
    return answer


@pytest.fixture
def expected(snapfs):
    snapfs.sh(f"tar -xzf - < '{FIXTURES}/store-1.tar.gz'")
    return json.loads((snapfs.top / "expected.json").read_text())


def test_an_image_of_version_1_runs_with_one_user_who_owns_every_file(snapfs, expected):
    program = '#include <stdio.h>\nint main(void) { return !fopen("/etc/release", "a"); }\n'
    write_files(snapfs.top, {"append.c": program})
    snapfs.sh("cc -static -o append append.c")
    snapfs("fork", "image", "copy")
    append = snapfs.top / "append"
    snapfs("run", "copy", "--user", "77", "--ro", append, "--", append)


@pytest.mark.parametrize("index", ["kept", "lost"])
def test_a_store_of_version_1_opens_whole(snapfs, expected, index):
    if index == "lost":
        (snapfs.store / "index.mdb").unlink()
    assert snapfs.names() == ["busy", "child", "image", "partial", "pulled", "ws"]
    assert snapfs.json("show", expected["lost"])["reason"] == "lost"
    device = (snapfs.store / "mnt/image/device").lstat()  # in a mount that has come back
    assert (device.st_rdev, device.st_uid, device.st_gid) == (os.makedev(300, 400), 1234, 2345)
    for _ in ("as found", "after a collection"):
        for question, answer in expected["answers"]:
            assert as_far_as_known(snapfs.json(*question), answer) == answer, question
        assert snapfs.json("fsck")["ok"]
        snapfs("gc")
    for number, (ref, files) in enumerate(expected["trees"].items()):
        snapfs("fork", ref, f"copy{number}")
        assert manifest(snapfs.mount(f"copy{number}")) == files, ref
    assert os.getxattr(snapfs.mount() / "notes", "user.colour") == b"blue"
    assert snapfs.run("ws", "cat ~/file")["stdout"] == "home\n"


@pytest.mark.parametrize("version, features", [(2, 0), (1, 1)])
def test_a_newer_version_or_an_unknown_feature_is_refused_untouched(
    snapfs, expected, version, features
):
    (snapfs.store / "format").write_bytes(b"snapfs\n\0" + struct.pack("<II", version, features))
    before = manifest(snapfs.store)
    for verb in (["ls"], ["gc"], ["fsck", "--repair"]):
        message = snapfs.error(*verb)["message"]
        assert f"has format {version}" in message and "upgrade snapfs" in message
    assert manifest(snapfs.store) == before


def test_a_store_that_has_lost_its_format_file_opens(snapfs):
    snapfs.init(files={"a": "text"})
    snapfs("daemon", "stop")
    (snapfs.store / "format").unlink()
    assert snapfs.text("cat", "ws", "a") == "text"


def test_a_directory_with_other_files_is_not_made_a_store(snapfs):
    write_files(snapfs.store, {"catalog": "mine", "logs/r1.out": "mine", "reserve": "mine"})
    snapfs.store.chmod(0o755)
    before = manifest(snapfs.store)
    said = snapfs("ls", status=2).stderr
    assert b"is not a snapfs store" in said and b"SNAPFS_HOME" in said
    assert manifest(snapfs.store) == before
