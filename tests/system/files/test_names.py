"""A name is any 255 bytes but a slash and NUL, through every verb and in JSON."""

import base64
import os

import pytest

from harness import write_files
from workloads import describe, mounted_fork, workspace

EVERY_BYTE = bytes(byte for byte in range(1, 256) if byte != ord("/"))
NAMES = {
    "every byte": EVERY_BYTE + b"x",
    "255 bytes that are not UTF-8": b"\xff" * 255,
    "255 bytes of UTF-8": "語".encode() * 85,
    "a cut character": "語".encode()[:2],
    "a surrogate": b"\xed\xa0\x80",
    "control characters": b"a\n\t\x1b[31m\r",
    "quotes and patterns": b" \"'\\*?[a]%s%n$x ",
    "an option": b"--json",
}


@pytest.fixture(params=NAMES)
def name(request):
    return os.fsdecode(NAMES[request.param])


def whole(holder, field):
    """A field's bytes, from its twin where it has one."""
    value = holder.get(f"{field}_base64", holder[field])
    decode = base64.b64decode if f"{field}_base64" in holder else str.encode
    return [decode(item) for item in value] if isinstance(value, list) else decode(value)


def test_every_byte_alone_is_a_name_of_its_own(snapfs, mounted):
    files = {os.fsdecode(bytes([byte])): str(byte) for byte in EVERY_BYTE if byte != ord(".")}
    files |= {"\u00e9": "composed", "e\u0301": "decomposed", "...": "dots"}
    write_files(mounted, files)
    for place in mounted, mounted_fork(snapfs):
        assert {path.name: path.read_text() for path in place.iterdir()} == files


def test_a_name_survives_the_mount_a_fork_an_export_and_an_import(snapfs, mounted, name):
    write_files(mounted, {f"{name}/plain": "text"})
    os.rename(mounted / name / "plain", mounted / name / name)
    os.link(mounted / name / name, mounted / "twin")
    (mounted / "link").symlink_to(name)
    expected = describe(mounted)
    assert set(expected) == {name, f"{name}/{name}", "twin", "link"}
    assert describe(mounted_fork(snapfs)) == expected
    snapfs("export", "ws", snapfs.top / "copy")
    assert describe(snapfs.top / "copy") == expected
    snapfs("init", snapfs.top / "copy")
    assert describe(snapfs.mount("copy")) == expected


def test_an_attribute_takes_any_bytes_as_its_name(snapfs, mounted):
    key = b"user." + EVERY_BYTE[-250:]
    (mounted / "a").touch()
    os.setxattr(mounted / "a", key, b"value")
    assert describe(mounted_fork(snapfs))["a"]["attributes"] == {os.fsdecode(key): b"value"}


def test_put_and_cat_take_any_name_in_any_area(snapfs, mounted, name):
    for area in "./", "home:", "tmp:":
        snapfs("put", "ws", f"{area}{name}/{name}", input=area)
        assert snapfs.text("cat", "ws", f"{area}{name}/{name}") == area
    assert (mounted / name / name).read_text() == "./"


def test_restore_log_and_undo_take_any_name(snapfs, name):
    top = workspace(snapfs, {name: "old", "other": "old"})
    write_files(top, {name: "new", "other": "new"})
    snapfs("restore", "ws", "ws@base", "--", name)
    assert [(top / each).read_text() for each in (name, "other")] == ["old", "new"]
    latest = snapfs.json("log", "ws", "--", name)["entries"][0]
    assert (latest["kind"], whole(latest, "paths")) == ("restore", [os.fsencode(name)])
    snapfs("undo", "ws")
    assert (top / name).read_text() == "new"


def test_a_run_takes_any_name_as_an_argument_and_as_its_directory(snapfs, name):
    snapfs.init(files={f"{name}/{name}": ""})
    result = snapfs.json("run", "ws", "--cwd", f"./{name}", "--", "find", f"./{name}", "-print0")
    assert whole(result, "stdout") == b"./" + os.fsencode(name) + b"\0"
    command = whole(snapfs.json("log", "ws")["entries"][0], "command")
    assert command == [b"find", b"./" + os.fsencode(name), b"-print0"]


def test_an_origin_and_a_mount_point_can_have_any_name(snapfs, name):
    origin, point = snapfs.top / "origins" / name, snapfs.top / "points" / name
    write_files(origin, {"a": "text"})
    point.mkdir(parents=True)
    snapfs("init", origin, "--name", "ws")
    assert whole(snapfs.json("mount", "ws", point), "path") == bytes(point)
    (listed,) = snapfs.json("ls")["workspaces"]
    assert (whole(listed, "origin"), whole(listed, "mount")) == (bytes(origin), bytes(point))
    assert snapfs.text("cat", ".", "a", cwd=point) == "text"
    assert whole(snapfs.run("ws", "pwd"), "stdout") == bytes(origin) + b"\n"
    snapfs("unmount", "ws")
    assert os.listdir(point) == []


def test_an_error_names_the_path_whole(snapfs, name):
    snapfs.init()
    error = snapfs.error("cat", "ws", f"./{name}")
    assert error["code"] == "not_found"
    assert os.fsencode(name) in whole(error, "message")


def test_undo_tells_apart_names_that_differ_only_in_invalid_bytes(snapfs, mounted):
    snapfs.run("ws", r"""echo run > "$(printf '\376')" """)
    write_files(mounted, {"\udcff": "later"})
    snapfs("undo", "ws")
    assert os.listdir(bytes(mounted)) == [b"\xff"]


def test_a_name_that_looks_like_an_area_is_reached_with_a_leading_dot(snapfs, mounted):
    snapfs("put", "ws", "./home:a", input="project")
    snapfs("put", "ws", "home:a", input="home")
    assert (mounted / "home:a").read_text() == "project"
    assert snapfs.text("cat", "ws", "home:a") == "home"


def test_the_log_sends_no_control_character_of_a_name_to_the_terminal(snapfs):
    name = os.fsdecode(NAMES["control characters"])
    snapfs.init(files={name: ""})
    snapfs("restore", "ws", "ws@base", "--", name)
    lines = snapfs.text("log", "ws").split("\n")[:-1]
    assert len(lines) == 2 and all(line.isprintable() for line in lines)
