"""Bit rot: what reads give, what fsck says, and what a repair brings back."""

import errno
import os
import random

import pytest

from harness import manifest

FILES = {
    "victim": random.Random(1).randbytes(3000),
    "sub/bystander": random.Random(2).randbytes(200_000),
    **{f"many/{n}": f"file {n}" for n in range(300)},
}


def flip(path, offset, bit=0):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))


def rot(paths, pattern):
    """Flips a bit wherever the files hold `pattern`."""
    places = [(path, path.read_bytes().find(pattern)) for path in paths]
    assert any(offset >= 0 for _, offset in places)
    for path, offset in places:
        while offset >= 0:
            flip(path, offset + len(pattern) - 1)
            offset = path.read_bytes().find(pattern)


def packs(snapfs):
    return sorted((snapfs.store / "packs").iterdir())


def records(pack):
    """The offset, type and name of each record."""
    data, offset = pack.read_bytes(), 0
    while offset < len(data):
        yield offset, data[offset + 14], data[offset + 24:offset + 56]
        offset += 56 + int.from_bytes(data[offset + 16:offset + 20], "little")


def name_of_victim(snapfs):
    pack = packs(snapfs)[0]
    start = pack.read_bytes().index(FILES["victim"]) - 56
    return next(name for offset, _, name in records(pack) if offset == start)


def assert_whole(snapfs, origin, ref="ws"):
    copy = snapfs.top / f"copy{len(list(snapfs.top.iterdir()))}"
    snapfs("export", ref, copy)
    assert manifest(copy) == manifest(origin)
    assert snapfs.json("fsck")["ok"]


@pytest.fixture
def origin(snapfs):
    return snapfs.init(files=FILES)


def test_rotten_data_is_an_error_and_fsck_names_its_snapshots_and_paths(snapfs, origin):
    base = snapfs.snapshot()
    snapfs("fork", "ws", "linked", "clean")
    linked = snapfs.run("linked", "ln victim sub/link")["after"]
    snapfs.run("clean", "rm victim")
    rot(packs(snapfs), FILES["victim"][:32])
    with pytest.raises(OSError) as caught:
        (snapfs.mount() / "victim").read_bytes()
    assert caught.value.errno == errno.EIO
    assert "fsck" in snapfs.error("cat", "ws", "victim")["hint"]
    assert (snapfs.mount() / "sub/bystander").read_bytes() == FILES["sub/bystander"]
    report = snapfs.json("fsck", status=1)
    assert report["damaged_objects"] == 1
    assert {(s["workspace"], s["snapshot"]): sorted(s["paths"]) for s in report["damaged"]} == {
        ("ws", base): ["victim"],
        ("ws", None): ["victim"],
        ("linked", linked): ["sub/link", "victim"],
        ("linked", None): ["sub/link", "victim"],
    }
    assert f"damaged: {base} of ws\n  victim\n" in snapfs.text("fsck", status=1)


def test_importing_the_same_bytes_again_heals_every_snapshot(snapfs, origin):
    rot(packs(snapfs), FILES["victim"][:32])
    snapfs("fsck", "--repair", status=1)
    snapfs("init", origin, "--name", "again")
    snapfs("rm", "again")
    snapfs("gc")
    assert_whole(snapfs, origin)


def test_fsck_names_exactly_the_files_that_a_rotten_node_makes_unreadable(snapfs, origin):
    snapfs("daemon", "stop")
    (pack,) = packs(snapfs)
    nodes = [offset for offset, kind, _ in records(pack) if kind == 2]
    flip(pack, nodes[len(nodes) // 2] + 60)
    mount, unreadable = snapfs.mount(), set()
    for name, content in FILES.items():
        try:
            assert (mount / name).read_bytes() == (origin / name).read_bytes()
        except OSError as error:
            assert error.errno == errno.EIO
            unreadable.add(name)
    assert 0 < len(unreadable) < 50
    for state in snapfs.json("fsck", status=1)["damaged"]:
        assert unreadable <= set(state["paths"]) and len(state["paths"]) <= len(unreadable) + 1
    snapfs("rm", "ws")
    assert snapfs.json("gc")["stored"] < 1500  # the records that delete its keys
    assert snapfs.json("fsck")["ok"]


@pytest.mark.parametrize("loss", [
    "rm index.mdb",
    ": > index.mdb",
    "truncate -s 8192 index.mdb",
    "rm index.mdb catalog",
    "rm index.mdb; truncate -s 40 catalog",
    "rm index.mdb; cp ../old/catalog .",
    "cp ../old/index.mdb .",
    "cp ../old/index.mdb ../old/catalog .",
    "rm catalog; sed -i 's/\"parents\"/\"parentz\"/' index.mdb; snapfs gc",
])
def test_a_lost_index_is_rebuilt_even_after_collections(snapfs, origin, loss):
    snapfs("put", "ws", "tmp:garbage", input=random.Random(4).randbytes(100_000))
    snapfs("put", "ws", "tmp:garbage")
    snapfs.sh("snapfs gc --older-than 0s; snapfs daemon stop; cp -a store old")
    snapfs.snapshot("ws", "early")
    snapfs("fork", "ws", "removed", "kept")
    snapfs("put", "removed", "file", input=random.Random(3).randbytes(500_000))
    snapfs("rm", "removed")
    assert snapfs.json("gc")["freed"] > 400_000
    snapfs("put", "kept", "file", input="late")
    before = snapfs.json("log")
    snapfs("daemon", "stop")
    snapfs.sh(loss, snapfs.store)
    assert snapfs.json("log") == before and snapfs.text("cat", "kept", "file") == "late"
    snapfs("gc")
    assert_whole(snapfs, origin, "kept@early")


@pytest.mark.parametrize("loss", ["index", "entry"])
def test_with_every_copy_of_the_catalog_lost_no_pack_is_touched(snapfs, origin, loss):
    snapfs("put", "ws", "tmp:garbage", input=random.Random(3).randbytes(500_000))
    snapfs("put", "ws", "tmp:garbage")
    snapfs.sh("snapfs gc --older-than 0s; snapfs daemon stop; mv store/catalog .")
    rot(packs(snapfs), b"catalog-copy")
    if loss == "index":
        (snapfs.store / "index.mdb").unlink()
    else:
        rot([snapfs.store / "index.mdb"], b'"parents"')
    before = {pack: pack.read_bytes() for pack in packs(snapfs)}
    for command in (["gc"], ["fsck", "--repair"], ["gc"]):
        assert "no intact copy of its catalog" in snapfs.error(*command)["message"]
    assert all(pack.read_bytes().startswith(content) for pack, content in before.items())
    snapfs.sh("mv catalog store; snapfs fsck --repair")
    assert_whole(snapfs, origin)


@pytest.mark.parametrize("part", ["object", "catalog"])
def test_a_repair_mends_a_rotten_index(snapfs, origin, part):
    snapfs("daemon", "stop")
    rot([snapfs.store / "index.mdb"], name_of_victim(snapfs) if part == "object" else b'"parents"')
    snapfs("fsck", status=1)
    snapfs("fsck", "--repair")
    assert_whole(snapfs, origin)


@pytest.mark.parametrize("part", ["name", "location"])
def test_a_collection_takes_nothing_that_a_rotten_index_hides(snapfs, origin, part):
    snapfs("daemon", "stop")
    index, name = snapfs.store / "index.mdb", name_of_victim(snapfs)
    flip(index, index.read_bytes().index(name) + (31 if part == "name" else 39))
    snapfs("put", "ws", "tmp:garbage", input=random.Random(3).randbytes(500_000))
    snapfs("put", "ws", "tmp:garbage")
    snapfs("gc", status=None)
    snapfs("fsck", "--repair")
    assert_whole(snapfs, origin)


def test_no_flipped_bit_in_the_index_is_beyond_repair(snapfs, origin, long):
    snapfs("daemon", "stop")
    snapfs.sh("cp -a store sound")
    generator, size = random.Random(6), (snapfs.store / "index.mdb").stat().st_size
    for _ in range(400 if long else 12):
        snapfs.sh("rm -r store; cp -a sound store")
        # Half of the flips fall on the start of a page, where LMDB keeps its structure.
        offset = generator.randrange(size // 4096) * 4096
        offset += generator.randrange(generator.choice([24, 4096]))
        flip(snapfs.store / "index.mdb", offset, generator.randrange(8))
        read = snapfs("cat", "ws", "victim", status=None)
        assert read.returncode or read.stdout == FILES["victim"], offset
        snapfs("gc", status=None)
        assert any(snapfs("fsck", "--repair", status=None).returncode == 0 for _ in "12"), offset
        assert snapfs("cat", "ws@base", "victim").stdout == FILES["victim"], offset
        assert snapfs("cat", "ws", "many/7").stdout == b"file 7", offset
        snapfs("daemon", "stop")


def test_an_index_that_crashes_the_daemon_is_set_aside_and_rebuilt(snapfs, origin):
    snapfs("daemon", "stop")
    with open(snapfs.store / "index.mdb", "r+b") as index:
        # Past the two meta pages, every item now seems to lie beyond the end of the file.
        for page in range(2 * 4096, len(index.read()), 4096):
            os.pwrite(index.fileno(), b"\xf0\xff" * 8, page + 16)
    assert "died" in snapfs.error("ls")["message"]
    assert (snapfs.store / "index.mdb.damaged").exists()
    assert_whole(snapfs, origin)


def test_an_index_that_claims_more_pages_than_can_be_mapped_is_rebuilt(snapfs, origin):
    snapfs("daemon", "stop")
    for meta_page in (0, os.sysconf("SC_PAGE_SIZE")):
        flip(snapfs.store / "index.mdb", meta_page + 141, 3)  # in LMDB's mm_last_pg
    assert_whole(snapfs, origin)
