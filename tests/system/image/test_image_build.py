"""`init --dockerfile`, with the real buildah. No Dockerfile here names a registry but our own."""

import pytest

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
    snapfs.on_terminal(*build)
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
    write_files(context, {"Dockerfile": BASE + "RUN echo no such $((1+1))nd thing; exit 7\n"})
    output, summary = snapfs("init", "--dockerfile", context, status=2).stderr.decode().split(
        "snapfs: cannot build"
    )
    assert output.startswith("no such 2nd thing\n") and "STEP 3/3: RUN echo no such" in summary
    for dockerfile, cause in [
        ("FROM scratch\nCOPY missing /\n", "STEP 2/2: COPY missing /"),
        ("FROM scratch\nRUNN true\n", "RUNN"),
    ]:
        write_files(context, {"Dockerfile": dockerfile})
        error = snapfs.error("init", "--dockerfile", context)
        assert error["code"] == "build" and cause in error["message"]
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
