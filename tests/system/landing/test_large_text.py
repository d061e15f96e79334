"""diff, merge and patch of files that have too many lines to be compared at once."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from daemons import check_peak
from projects import conflicts, kinds, put

SHAPES = {
    "distinct": lambda generator, count: [b"%x\n" % n for n in range(count)],
    "digits": lambda generator, count: generator.choices([b"%d\n" % n for n in range(10)], k=count),
    "periodic": lambda generator, count: [b"%d\n" % (n % 7) for n in range(count)],
}


def edited(lines, *edits):
    """Each edit maps the index of a line to the bytes that take its place."""
    lines = list(lines)
    for edit in edits:
        for index, replacement in edit.items():
            lines[index] = replacement
    return b"".join(lines)


def fork_with(snapfs, name, content):
    snapfs("fork", "ws", name)
    put(snapfs, name, {"f": content})


@pytest.mark.parametrize("shape", SHAPES)
def test_scattered_edits_give_a_short_patch_and_a_clean_merge(snapfs, shape):
    generator = random.Random(3)
    lines = SHAPES[shape](generator, 200_000)
    places = generator.sample(range(0, len(lines), 500), 90)
    ours, theirs, both = (
        {at: generator.choice([b"", name, name + lines[at]]) for at in places[start::3]}
        for start, name in enumerate([b"ours\n", b"theirs\n", b"both\n"])
    )
    origin = snapfs.init(files={"f": edited(lines)})
    fork_with(snapfs, "ours", edited(lines, ours, both))
    fork_with(snapfs, "theirs", edited(lines, theirs, both))
    [change] = snapfs.json("diff", "ours", "--stat")["changes"]
    assert 60 <= change["insertions"] + change["deletions"] <= 200
    snapfs.sh("snapfs diff ours > ../p; git apply ../p; snapfs patch ws < ../p", origin)
    assert (origin / "f").read_bytes() == edited(lines, ours, both)
    assert snapfs("cat", "ws", "f").stdout == edited(lines, ours, both)
    snapfs("merge", "ours", "theirs")
    assert snapfs("cat", "ours", "f").stdout == edited(lines, ours, theirs, both)


def test_one_removal_from_a_run_of_equal_lines_is_merged_once(snapfs):
    lines = SHAPES["distinct"](None, 150_000) + [b"\n"] * 1000 + [b"end\n"]
    snapfs.init(files={"f": edited(lines)})
    fork_with(snapfs, "ours", edited(lines, {0: b"first\n", -5: b""}))
    fork_with(snapfs, "theirs", edited(lines, {-5: b""}))
    snapfs("merge", "theirs", "ours")
    assert snapfs("cat", "theirs", "f").stdout == edited(lines, {0: b"first\n", -5: b""})


def test_a_conflict_keeps_both_sides_however_long_it_is(snapfs):
    lines = SHAPES["distinct"](None, 150_000)
    snapfs.init(files={"f": edited(lines)})
    for name in (b"a", b"b"):
        line = name + b"!\n"
        fork_with(snapfs, name.decode(), edited(lines, {9: line, -9: line * 70_000}))
    assert conflicts(snapfs.json("merge", "a", "b", "--markers", status=None)) == {"f": "content"}
    merged = snapfs("cat", "a", "f").stdout.splitlines(keepends=True)
    markers = [line[:1] for line in merged if line[:1] in b"<=>"]
    assert markers == [b"<", b"=", b">"] * 2
    assert merged.count(b"a!\n") == merged.count(b"b!\n") == 70_001
    assert len(merged) == len(lines) - 2 + 2 * 70_001 + len(markers)


def test_a_small_change_to_a_large_binary_file_gives_a_small_patch(snapfs):
    content = b"\0" + random.Random(4).randbytes(7 << 20)
    changed = content[:99] + b"new" + content[99:-5000] + content[-4000:]
    origin = snapfs.init(files={"f": content})
    fork_with(snapfs, "other", changed)
    snapfs.sh("snapfs diff other > ../p; git apply ../p; snapfs patch ws < ../p", origin)
    assert (snapfs.top / "p").stat().st_size < 5000
    assert (origin / "f").read_bytes() == snapfs("cat", "ws", "f").stdout == changed
    snapfs.sh("git apply -R ../p", origin)
    assert (origin / "f").read_bytes() == content


def test_the_budget_holds_for_10_mb_of_short_lines_in_several_workspaces_at_once(snapfs, long):
    half = b"".join(SHAPES["digits"](random.Random(5), 2_500_000))
    snapfs.init(files={"f": b"a\n" + half + b"b\n" + half[::-1][1:] + b"\nc\n"})
    base = snapfs("cat", "ws", "f").stdout
    ours = base.replace(b"a", b"A").replace(b"c", b"C")
    fork_with(snapfs, "theirs", base.replace(b"b", b"B"))

    def work(name):
        fork_with(snapfs, name, ours)
        snapfs("fork", "ws", f"{name}-patched")
        snapfs.sh(f"snapfs diff {name} | snapfs patch {name}-patched")
        assert snapfs("cat", f"{name}-patched", "f").stdout == ours
        snapfs("merge", name, "theirs")
        assert snapfs("cat", name, "f").stdout == base.upper()

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, [f"fork{n}" for n in range(16 if long else 2)]))
    check_peak(snapfs, "merging")
    snapfs.sh("mv f g", snapfs.mount("theirs"))
    assert kinds(snapfs.json("diff", "theirs")) == {"g": "renamed"}
    check_peak(snapfs, "finding a rename")
