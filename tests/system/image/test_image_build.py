"""`init --dockerfile`, with the real buildah. No Dockerfile here names a registry but our own."""

import pytest

from debian_root import build_debian
from examples import example
from harness import wait_until, write_files
from images import build_rootfs, path_with_only_snapfs
from sandboxes import is_alive

BASE = "FROM scratch\nCOPY base /\n"


@pytest.fixture
def context(snapfs):
    build_rootfs(snapfs.top / "task/base")
    return snapfs.top / "task"


def test_a_dockerfile_is_built_as_docker_would_and_only_once(snapfs, context, sleeper):
    dockerfile = f"""\ufeff{BASE}ARG WHO=nobody
        ARG OWN
        WORKDIR /app
        COPY src .
        RUN echo $WHO $OWN > who; od -N8 /dev/urandom > random; \\
            chown -R app /home/app; {sleeper} > /dev/null 2>&1 &
        ENV COLOUR=blue
        """
    files = {".dockerignore": "**/*.log\n", "src/kept": "", "src/left.log": ""}
    write_files(context, {"Dockerfile": dockerfile.replace("\n", "\r\n"), **files})
    build = ["init", "--dockerfile", "task/Dockerfile", "--build-arg", "WHO=me too"]
    build += ["--build-arg", "OWN"]
    snapfs.env["OWN"] = "mine"
    assert "STEP 5/8: WORKDIR /app" in snapfs.on_terminal(*build)
    assert not is_alive(sleeper)
    shown = snapfs.run("task", "ls; cat who; echo $COLOUR $PWD")["stdout"]
    assert shown == "kept\nrandom\nwho\nme too mine\nblue /app\n"

    stored = snapfs.json("df")["stored"]
    snapfs(*build, "--name", "again")
    assert snapfs.text("cat", "again", "random") == snapfs.text("cat", "task", "random")
    usage = snapfs.json("df")
    assert usage["stored"] < stored + 50_000 and usage["images"] > 2_000_000
    assert snapfs.json("gc")["freed"] >= usage["images"]
    assert list((snapfs.store / "images").iterdir()) == []
    assert snapfs.run("again", "cat who")["stdout"] == "me too mine\n"


def test_a_bad_dockerfile_shows_the_failing_step_and_leaves_no_workspace(snapfs, context):
    command, *printed = example("docs/images.md", "$ snapfs init").splitlines()
    steps = "ARG VERSION\nRUN make all\nRUN true\nRUN true\n"
    make = f'#!/bin/sh\necho "{printed[0]}" >&2; exit 2\n'
    write_files(context, {"Dockerfile": BASE + steps, "base/usr/bin/make": make})
    (context / "base/usr/bin/make").chmod(0o755)
    shown = snapfs(*command.split()[2:], status=2).stderr.decode().splitlines()
    assert (shown[0], shown[-1]) == (printed[0], printed[1].replace("/home/me", str(snapfs.top)))
    for dockerfile, cause in [
        ("FROM scratch\nCOPY missing /\n", "STEP 2/2: COPY missing /"),
        ("FROM scratch\nRUNN true\n", "RUNN"),
    ]:
        write_files(context, {"Dockerfile": dockerfile})
        error = snapfs.error("init", "--dockerfile", context)
        assert error["code"] == "build" and cause in error["message"]
    write_files(context, {"Dockerfile": "FROM scratch\nCOPY <<END /a\nEND\nCOPY missing /\n"})
    error = snapfs.error("init", "--dockerfile", context)
    assert "here-document" in error["hint"] or "COPY missing" in error["message"]
    for arguments, cause in [
        (["--dockerfile", "home"], "home/Dockerfile: No such file"),
        (["--dockerfile", context, "--context", "nowhere"], "nowhere is not a directory"),
        (["--dockerfile", context, "--image", "oci:x"], "only one of"),
        (["--dockerfile", context, "--build-arg", "=1"], "has no name"),
        (["task", "--build-arg", "A=1"], "--build-arg needs --dockerfile"),
    ]:
        assert cause in snapfs.error("init", *arguments)["message"]
    missing = snapfs.error("init", "--dockerfile", context, env=path_with_only_snapfs(snapfs))
    assert missing["hint"] == "install the package buildah"
    assert snapfs.names() == []


def test_a_build_ends_with_its_client(snapfs, context, sleeper):
    write_files(context, {"Dockerfile": f"{BASE}RUN {sleeper}\n"})
    with snapfs.start("init", "--dockerfile", context) as client:
        wait_until(lambda: is_alive(sleeper), "the step runs")
        snapfs("gc")  # which must leave the build's files alone
        assert (snapfs.store / "images/buildah").exists()
        client.kill()
    wait_until(lambda: not is_alive(sleeper), "the step has ended", timeout=20)
    assert snapfs.names() == []


def test_a_debian_image_is_built_with_packages_and_users(snapfs, long):
    build_debian(snapfs.top / "task/base", long)
    steps = """SHELL ["/bin/bash", "-c"]
        RUN apt-get update && apt-get install -y --no-install-recommends cron
        RUN useradd -m worker && echo {a,b} > /home/worker/words
        USER worker
        """
    write_files(snapfs.top, {"task/Dockerfile": BASE + steps})
    snapfs("init", "--dockerfile", "task", timeout=600)
    shown = snapfs.run("task", "test -x /usr/sbin/cron; id -un; cat ~/words")["stdout"]
    assert shown == "worker\na b\n"
