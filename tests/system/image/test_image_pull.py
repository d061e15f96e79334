"""`init --image docker://`, from a real registry."""

import gzip
import os
import threading

import pytest

from harness import processes_naming, wait_until, write_files
from images import Layout, entry, layer, path_with_only_snapfs
from pythons import api, store_of
from registry import running_registry
from terminals import at_terminal


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry


@pytest.fixture
def registry(server, snapfs):
    server.introduce(snapfs)
    server.log_in(snapfs)
    return server


def publish(registry, snapfs, name, **files):
    """An image with a layer for each file. Gives its name and its layout."""
    layout = Layout(snapfs.top / name.replace(":", "-"))
    layers = [layer(entry(path, content)) for path, content in files.items()]
    layout.index(layout.image(*layers, compress=lambda tar: gzip.compress(tar, mtime=0)))
    return registry.push(layout, name), layout


def test_a_pull_uses_the_callers_login_and_names_what_is_wrong(snapfs, server):
    server.introduce(snapfs)
    snapfs("daemon", "start", env={"HOME": "/nonexistent", "XDG_RUNTIME_DIR": "/nonexistent"})
    image, layout = publish(server, snapfs, "team/app:1", hello=b"hi")
    refused = snapfs.error("init", "--image", image)
    assert refused["code"] == "permission" and "skopeo login" in refused["hint"]
    server.log_in(snapfs)
    assert snapfs.error("init", "--image", image + "0")["code"] == "not_found"
    assert snapfs.error("init", "--image", image + " x")["code"] == "invalid"
    missing = snapfs.error("init", "--image", image, env=path_with_only_snapfs(snapfs))
    assert missing["code"] == "unavailable" and missing["hint"] == "install the package skopeo"
    assert snapfs.names() == []

    assert snapfs.text("init", "--image", f"{image}@{layout.manifest['digest']}") == "app\n"
    assert snapfs.text("cat", "app", "root:hello") == "hi"


def test_layers_are_fetched_and_unpacked_once_until_gc(snapfs, registry):
    base = os.urandom(300_000)
    first, one = publish(registry, snapfs, "first", base=base, top=b"1")
    second, two = publish(registry, snapfs, "second", base=base, top=b"2")
    imported = snapfs.json("init", "--image", first)
    assert snapfs.json("df")["images"] > len(base)

    # A blob that is emptied can only be done without.
    registry.fetched.clear()
    (snapfs.store / "images/blobs" / one.layers[0]["digest"].replace(":", "/")).write_bytes(b"")
    assert snapfs.json("init", "--image", first, "--name", "again")["bytes"] == imported["bytes"]
    snapfs("init", "--image", second)
    assert set(registry.fetched) & {each["digest"] for each in one.layers + two.layers} == {
        two.layers[1]["digest"]
    }
    assert snapfs("cat", "second", "root:base").stdout == base
    assert [snapfs.text("cat", name, "root:top") for name in ("again", "second")] == ["1", "2"]

    snapfs("rm", "first", "again", "second")
    assert snapfs.json("gc")["freed"] > len(base)
    usage = snapfs.json("df")
    assert usage["images"] == 0 and usage["stored"] < len(base)
    snapfs("init", "--image", first)
    assert snapfs("cat", "first", "root:base").stdout == base


def test_a_pull_that_is_cut_off_resumes(snapfs, registry):
    image, layout = publish(registry, snapfs, "cut", a=os.urandom(99_000), b=os.urandom(99_000))
    whole, broken = (each["digest"] for each in layout.layers)
    kept = snapfs.store / "images/blobs" / whole.replace(":", "/")
    registry.cut[broken] = lambda: wait_until(kept.exists, "the first layer is there")
    error = snapfs.error("init", "--image", image)
    assert error["code"] == "unreachable" and "repeat the command" in error["hint"]

    # The user's interrupt ends skopeo too.
    registry.fetched.clear()
    done = threading.Event()
    registry.cut[broken] = done.wait
    with snapfs.start("init", "--image", image) as client:
        wait_until(lambda: broken in registry.fetched, "the download has begun")
        client.kill()
    wait_until(lambda: not processes_naming(f"oci:{snapfs.store}"), "skopeo has ended")
    done.set()
    assert snapfs.names() == []

    registry.cut.clear()
    snapfs("init", "--image", image)
    assert whole not in registry.fetched
    assert len(snapfs("cat", "cut", "root:b").stdout) == 99_000


def test_a_terminal_shows_how_much_has_come(snapfs, registry):
    image, layout = publish(registry, snapfs, "slow", a=os.urandom(1_200_000))
    seen = threading.Event()
    registry.cut[layout.layers[0]["digest"]] = seen.wait
    with at_terminal(snapfs, "init", "--image", image, status=2) as person:
        person.types("", then_sees=" KiB")
        seen.set()
        person.types("", then_sees="cannot pull")


def test_a_blob_that_was_damaged_in_the_cache_is_fetched_again(snapfs, registry):
    image, layout = publish(registry, snapfs, "mended", a=b"sound")
    path = "images/blobs/" + layout.layers[0]["digest"].replace(":", "/")
    snapfs("daemon", "start")
    write_files(snapfs.store, {path: "damaged"})
    snapfs("init", "--image", image)
    assert snapfs.text("cat", "mended", "root:a") == "sound"


def test_only_the_users_own_init_pulls_what_a_project_names_untrusted(snapfs, registry):
    image, _ = publish(registry, snapfs, "named", marker=b"here")
    name = image.removeprefix("docker://")
    write_files(snapfs.top, {"a/snapfs.yaml": f"image: {name}", "a/.git/HEAD": ""})
    write_files(snapfs.top, {"b/.devcontainer.json": f'{{"image": "{name}"}}', "b/.git/HEAD": ""})
    assert snapfs.error("snapshot", ".", cwd=snapfs.top / "a")["code"] == "untrusted"
    assert b"not trusted" in snapfs("snapshot", ".", cwd=snapfs.top / "b").stderr
    assert registry.fetched == []
    for project in "ab":
        snapfs("init", project, "--name", project * 2)
        assert snapfs.text("cat", project * 2, "root:marker") == "here"


def test_python_pulls_and_builds_on_a_base_that_needs_the_login(snapfs, registry, long):
    image, _ = publish(registry, snapfs, "base", marker=b"here")
    dockerfile = "ARG BASE\nFROM $BASE\nCOPY note /\n"
    write_files(snapfs.top, {"task/Dockerfile": dockerfile, "files/note": "hi"})
    store, arguments = store_of(snapfs), {"BASE": image.removeprefix("docker://")}
    assert store.init(image=image).name == "base"
    with pytest.raises(api.BuildError, match="STEP 2/2: COPY note /"):
        store.init(dockerfile=snapfs.top / "task", build_args=arguments)
    store.init(dockerfile=snapfs.top / "task", context=snapfs.top / "files", build_args=arguments)
    assert [snapfs.text("cat", "files", path) for path in ("/marker", "/note")] == ["here", "hi"]
    if long:
        publish(registry, snapfs, "base", marker=b"newer")
        build = dict(dockerfile=snapfs.top / "task", context=snapfs.top / "files")
        for name, no_cache in [("here", False), ("newer", True)]:
            store.init(name=name, no_cache=no_cache, build_args=arguments, **build)
            assert snapfs.text("cat", name, "/marker") == name
