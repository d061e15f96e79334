"""Work that goes from one store to another, and comes back to be merged."""

import pytest

from examples import adapted, example
from remotes import another_store


def test_work_that_comes_back_is_merged_and_applied(snapfs, other):
    origin, shared = snapfs.init("app", {"a": "1\n", "b": "1\n"}), snapfs.top / "shared"
    snapfs("config", "app", "--env", "MODE=fast", "--timeout", "2h")
    snapfs("push", "app", shared, "--name", "base")
    snapfs.run("app", "echo ours >a")
    other("pull", shared, "base")
    other("fork", "base", "try")
    other.run("try", "echo $MODE >b")
    other("push", "try", shared, "--name", "fix-7")
    snapfs.sh(adapted(example("docs/remote.md", "snapfs merge"), {"/srv/shared": shared}))
    assert [(origin / name).read_text() for name in "ab"] == ["ours\n", "fast\n"]


@pytest.mark.parametrize("pulls", ["b c", "c", "c b"])
def test_work_relayed_by_two_stores_is_merged(snapfs, other, pulls):
    shared = snapfs.top / "shared"
    snapfs.init("app", {name: "1" for name in "abc"})
    snapfs("push", "app", shared, "--name", "a")
    snapfs("put", "app", "a", input="2")
    with another_store(snapfs, "third") as third:
        for store, taken, given in (other, "a", "b"), (third, "b", "c"):
            store("pull", shared, taken)
            store("put", taken, "b", input=given)
            store("put", taken, given, input="2")
            store("push", taken, shared, "--name", given)
    for name in pulls.split():
        snapfs("pull", shared, name)
        snapfs("merge", "app", name)
    assert [snapfs.text("cat", "app", name) for name in "abc"] == ["2", "c", "2"]


@pytest.fixture
def pair(snapfs, other):
    """Two stores that each have ws, the second from the first."""
    snapfs.init(files={"a": "0", "b": "0"})
    snapfs("push", "ws", snapfs.top / "shared", "--name", "ws")
    other("pull", snapfs.top / "shared", "ws")

    def send(source, name):
        source("push", "ws", snapfs.top / "shared", "--name", name)

    def take(store, name):
        store("pull", snapfs.top / "shared", name)
        store("merge", "ws", name)
        store("rm", name)
        store("gc")

    for store in snapfs, other:
        store("config", "ws", "--keep", "1")
    return send, take


def files(store):
    return store.run("ws", "grep . *")["stdout"].split()


def test_what_is_done_to_merged_work_goes_back_to_its_author(snapfs, other, pair, long):
    send, take = pair
    other.run("ws", "echo 1 | tee gone > refined")
    send(other, "one")
    other.run("ws", "echo 1 > b")
    take(snapfs, "one")
    snapfs.run("ws", "rm gone; echo 2 > refined")
    snapfs.sh(f"for n in $(seq {260 if long else 2}); do snapfs run ws -- touch a; done")
    send(snapfs, "two")
    take(other, "two")
    assert files(other) == ["a:0", "b:1", "refined:2"]


@pytest.mark.parametrize("source", ["ws", "r1"])
def test_later_work_is_merged_from_what_was_pulled_before(snapfs, other, pair, source):
    send, take = pair
    snapfs.run("ws", "echo 1 | tee gone > refined")
    snapfs("push", source, snapfs.top / "shared", "--name", "one")
    take(other, "one")
    snapfs.run("ws", "rm gone; echo 2 > refined")
    send(snapfs, "two")
    take(other, "two")
    assert files(other) == ["a:0", "b:0", "refined:2"]


def test_pushes_that_cross_are_merged_round_after_round(snapfs, other, pair):
    send, take = pair
    snapfs.run("ws", "echo 1 > a")
    other.run("ws", "echo 1 > b")
    for n, (ours, theirs) in enumerate(["ba", "ab", "ba"], 2):
        send(snapfs, f"there{n}")
        send(other, f"back{n}")
        take(other, f"there{n}")
        take(snapfs, f"back{n}")
        assert files(snapfs) == files(other) == [f"a:{n - 1}", f"b:{n - 1}"]
        snapfs.run("ws", f"echo {n} > {ours}")
        other.run("ws", f"echo {n} > {theirs}")


def test_a_merge_that_was_undone_is_not_sent_back_as_a_removal(snapfs, other, pair):
    send, take = pair
    snapfs("config", "ws", "--keep", "0")
    other.run("ws", "echo 1 > new")
    send(other, "one")
    take(snapfs, "one")
    snapfs("put", "ws", "a", input="1")
    snapfs("undo", "ws")
    send(snapfs, "two")
    take(other, "two")
    assert files(other) == ["a:1", "b:0", "new:1"]


def test_what_was_pushed_stays_until_older_than_says_otherwise(snapfs):
    snapfs.init()
    snapfs("config", "ws", "--keep", "1")
    snapfs.run("ws", "echo pushed > a")
    pushed = snapfs.json("push", "ws", "b.snapfs", "--name", "x")["snapshot"]
    snapfs.sh("for n in 1 2 3; do snapfs run ws -- touch $n; done; snapfs gc")
    assert snapfs.text("cat", pushed, "a") == "pushed\n"
    snapfs("gc", "--older-than", "0")
    assert "expired" in snapfs.error("cat", pushed, "a")["message"]


def test_a_push_that_is_refused_keeps_nothing(snapfs):
    snapfs.init()
    snapfs("config", "ws", "--keep", "1")
    made = snapfs.run("ws", "echo made > a")["after"]
    (snapfs.top / "b.snapfs").write_text("no bundle")
    snapfs.error("push", "ws", "b.snapfs", "--name", "x")
    snapfs.sh("for n in 1 2 3; do snapfs run ws -- touch $n; done; snapfs gc")
    assert "expired" in snapfs.error("cat", made, "a")["message"]


def test_a_pull_that_a_later_one_continues_is_not_kept(snapfs, other):
    snapfs.init()
    pulled = []
    for name in "one", "two":
        snapfs.run("ws", f"echo {name} > a")
        snapfs("push", "ws", snapfs.top / "shared", "--name", name)
        pulled.append(other.json("pull", snapfs.top / "shared", name)["snapshot"])
    other("rm", "one")
    other("gc")
    assert "expired" in other.error("cat", pulled[0], "a")["message"]
