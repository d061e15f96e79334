"""Push and pull on a real S3 server, straight or through a proxy that makes trouble."""

import collections
import subprocess
import tempfile
import threading

import pytest

from examples import adapted, example
from harness import TIMEOUT, wait_until, write_files
from remotes import (
    KEYS,
    MIB,
    Proxy,
    Seaweed,
    Stranger,
    another_store,
    exported,
    from_server,
    record_in_image,
)
from remotes import noise

pytestmark = pytest.mark.conda


@pytest.fixture(scope="module")
def server(conda):
    with tempfile.TemporaryDirectory() as top:
        started = Seaweed(conda / "bin/weed", top)
        try:
            started.await_bucket()
            yield started
        finally:
            started.close()


@pytest.fixture
def proxy(server):
    with Proxy(from_server(server.port)) as started:
        yield started


@pytest.fixture
def bucket(snapfs):
    return f"s3://builds/{snapfs.top.name}"


def test_the_manuals_example_works_and_no_secret_is_kept(snapfs, server):
    snapfs.init("app", {"a": noise(200_000)})
    ours = {"=KEY ": "={AWS_ACCESS_KEY_ID} ", "=SECRET ": "={AWS_SECRET_ACCESS_KEY} "}
    ours["https://s3.example.com"] = "{AWS_ENDPOINT_URL}"
    snapfs.sh(adapted(example("docs/remote.md", "export AWS_"), ours).format(**server.env))
    assert exported(snapfs, "copy") == exported(snapfs, "app")
    snapfs("daemon", "stop")
    search = ["grep", "-rq", KEYS["AWS_SECRET_ACCESS_KEY"], snapfs.store]
    assert subprocess.run(search).returncode == 1


@pytest.mark.root
def test_a_failure_in_an_image_replays_for_another_user(snapfs, server, bucket):
    recorded = record_in_image(snapfs)
    remote = f"{bucket}/a b+é&=%/"
    snapfs("push", "r1", remote, "--name", "ci", env=server.env)
    with another_store(snapfs, "stranger", Stranger) as stranger:
        replayed = stranger.json("replay", stranger.json("pull", remote, env=server.env)["run"])
    assert replayed["identical"] and replayed["stdout"] == recorded["stdout"]


def test_a_second_push_of_200_mb_sends_under_200_kb(snapfs, server, proxy, bucket):
    files = {f"d{n % 40}/{n}": noise(100_000, n) for n in range(2000)}
    snapfs.init(files={**files, "main.c": "int line;\n" * 2000})
    first = snapfs.json("push", "ws", bucket, "--name", "x", env=server.env)
    assert first["bytes"] > 200_000_000
    snapfs.run("ws", "sed -i '7s/line/changed/' main.c")
    snapfs("push", "ws", bucket, "--name", "x", env=proxy.env)
    print(f"the second push sent {sum(proxy.received)} bytes, and received {sum(proxy.sent)}")
    assert sum(proxy.received) + sum(proxy.sent) < 200_000


def test_every_request_is_tried_again(snapfs, other, proxy, bucket):
    snapfs.init(files={"a": noise(MIB)})
    seen = collections.Counter()
    faults = [[(503, b""), "cut"], ["drop", (429, b"")], [(400, b"<Code>RequestTimeout</Code>")]]

    def fail_at_first(request):
        key = request.command, request.path, request.headers["Range"]
        seen[key] += 1
        return dict(enumerate(faults[list(seen).index(key) % 3], 1)).get(seen[key])

    proxy.interfere = fail_at_first
    snapfs("push", "ws", bucket, "--name", "x", env=proxy.env)
    other("pull", bucket, "x", env=proxy.env)
    assert exported(other, "x") == exported(snapfs, "ws") and min(seen.values()) > 1


def test_both_directions_go_in_parallel_and_resume(snapfs, other, server, proxy, bucket):
    snapfs.init(files={"big": noise(40 * MIB)})
    env, together, passed = {**proxy.env, "AWS_MAX_ATTEMPTS": "1"}, threading.Barrier(3), []
    indexed = threading.Event()

    def pass_one_pack(request):
        if request.command == "PUT" and request.path.endswith(".pack"):
            if together.wait(TIMEOUT):
                return indexed.wait(TIMEOUT) and (500, b"")
            passed.append(len(request.body))
        elif request.path.endswith(".index"):
            answer = proxy.answer(request)
            indexed.set()
            return answer

    proxy.interfere = pass_one_pack
    error = snapfs.error("push", "ws", bucket, "--name", "x", env=env, status=3)
    assert error["code"] == "unreachable" and "status 500" in error["message"]
    assert other.error("pull", bucket, "x", env=server.env)["code"] == "not_found"
    rest = snapfs.json("push", "ws", bucket, "--name", "x", env=server.env)["bytes"]
    assert 40 * MIB < rest + passed[0] < 41 * MIB

    def fail_once_some_has_come(request):
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        if request.path.endswith(".pack") and last - first > MIB and first > 4 * MIB:
            wait_until(lambda: other.json("stats")["stored"] > 15 * MIB, "some has come")
            return "cut"

    proxy.interfere = fail_once_some_has_come
    assert other.error("pull", bucket, "x", env=env, status=3)["code"] == "unreachable"
    assert other.names() == []
    assert other.json("pull", bucket, "x", env=server.env)["bytes"] < 26 * MIB
    assert other("cat", "x", "big").stdout == noise(40 * MIB)


def test_a_listing_of_several_pages_is_read_to_its_end(snapfs, server, proxy, bucket):
    snapfs.init(files={"a": "1"})
    snapfs("push", "ws", bucket, "--name", "x", env=server.env)
    assert server.put(f"{bucket.removeprefix('s3://')}/packs/-[1-1001]")
    assert snapfs.json("push", "ws", bucket, "--name", "y", env=proxy.env)["objects"] == 0
    assert sum("list-type" in path for _, path, _ in proxy.requests) == 2


def test_a_profiles_key_signs_for_a_virtual_host(snapfs, proxy, bucket):
    snapfs.init(files={"a": noise(200_000)})
    lines = [f"{name.lower()} = {value}" for name, value in KEYS.items()]
    lines += [f"endpoint_url = http://localhost:{proxy.server_port}"]
    write_files(snapfs.home, {".aws/config": "\n".join(["[default]", *lines])})
    proxy.interfere = lambda request: request.headers["Host"].startswith("localhost") and (400, b"")
    snapfs("push", "ws", bucket, "--name", "x")
    snapfs("pull", bucket)
    assert exported(snapfs, "x") == exported(snapfs, "ws")


def test_two_stores_push_at_once(snapfs, other, server, bucket):
    stores = {"mine": snapfs, "theirs": other}
    for name, store in stores.items():
        store.init(files={"shared": noise(MIB), "own": noise(MIB, name)})
    pushers = [stores[n].start("push", "ws", bucket, "--name", n, env=server.env) for n in stores]
    assert [pusher.communicate(timeout=TIMEOUT)[1] for pusher in pushers] == [b"", b""]
    for name, store in zip(stores, [other, snapfs]):
        store("pull", bucket, name, env=server.env)
        assert exported(store, name) == exported(stores[name], "ws")


def test_a_refusal_is_explained_and_not_tried_again(snapfs, proxy, bucket):
    snapfs.init()
    for change, words in [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        (dict.fromkeys(KEYS, ""), "export AWS_ACCESS_KEY_ID"),
    ]:
        error = snapfs.error("push", "ws", bucket, "--name", "x", env={**proxy.env, **change})
        assert error["code"] == "permission" and words in error["message"] + error["hint"]
    assert "NoSuchBucket" in snapfs.error("pull", "s3://absent", "x", env=proxy.env)["message"]
    assert len(proxy.requests) == 3
