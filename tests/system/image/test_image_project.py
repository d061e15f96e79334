"""The image that a project's own files name, and the command that an image brings."""

import shlex

from examples import example
from harness import wait_until, write_files
from images import Layout, build_oci, build_rootfs, entry, layer, path_with_only_snapfs
from mcp_client import serving

DEVCONTAINER = """\ufeff// What the editor starts, with a "quote
{
    "name": "a // b /* c */ \\",}",
    /* "image": "not this one", */
    "build": {
        "dockerfile": "Dockerfile", "context": "..", "target": "first",
        "args": {"WHO": "${localEnv:WHO}-${localEnv:UNSET:plain}", "N": 18, "V": 3.11,
            "ON": true, }, // the last
    },
    "features": {"node": {}},
    "workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}",
}"""
DOCKERFILE = """FROM scratch AS first
ARG WHO
ARG N
ARG V
ARG ON
COPY answer /$WHO-$N-$V-$ON
FROM scratch
COPY missing /
"""


def test_a_devcontainers_dockerfile_is_built_only_once_it_is_trusted(snapfs):
    files = {"devcontainer.json": DEVCONTAINER.replace("\n", "\r\n"), "Dockerfile": DOCKERFILE}
    write_files(snapfs.top / "app/.devcontainer", files)
    write_files(snapfs.top / "app", {"answer": "42"})
    snapfs.env["WHO"] = "me"
    assert b"which you have not trusted" in snapfs("init", "app", "--name", "host").stderr
    assert not (snapfs.store / "images").exists()

    grant = "--dockerfile .devcontainer/Dockerfile --context . with your $WHO $UNSET"
    assert [row["grant"] for row in snapfs.json("trust", "app")["grants"]] == [grant]
    assert "features is not used" in snapfs.json("init", "app")["notices"][1]
    assert snapfs.text("cat", "app", "root:me-plain-18-3.11-true") == "42"
    assert snapfs.text("cat", "app", "root:workspaces/app/answer") == "42"

    write_files(snapfs.top / "app", {"snapfs.yaml": "test: 'true'\n"})
    assert snapfs.json("init", "app", "--name", "plain")["notices"] == []


def test_a_project_file_gets_no_build_and_no_host_path_untrusted(snapfs):
    layout = Layout(snapfs.top / "image")
    layout.index(layout.image(layer(entry("marker", b"here"))))
    app = snapfs.top / "app"
    write_files(app, {"Dockerfile": "FROM scratch\n", ".git/HEAD": "ref: refs/heads/main\n"})
    for setting in ["dockerfile: Dockerfile", f"image: {layout}"]:
        write_files(app, {"snapfs.yaml": f"{setting}\nproject: /src\n"})
        assert snapfs.error("init", app)["code"] == "untrusted"
        assert snapfs.error("snapshot", ".", cwd=app)["code"] == "untrusted"
        with serving(snapfs, app) as mcp:
            assert mcp.error("run", workspace="app", command="true")["code"] == "untrusted"
    assert snapfs.names() == [] and not (snapfs.store / "images").exists()
    snapfs("init", app, "--no-image", "--name", "host")
    snapfs("trust", app)
    snapfs("init", app)
    assert snapfs.text("cat", "app", "root:marker") == "here"
    assert snapfs.text("cat", "app", "root:src/Dockerfile") == "FROM scratch\n"

    (app / "link").symlink_to(snapfs.home)
    for setting in ["image: rootfs:link", "dockerfile: Dockerfile\ncontext: link"]:
        write_files(app, {"snapfs.yaml": setting})
        snapfs("trust", app)
        assert "leads out of the project" in snapfs.error("init", app, "--name", "x")["message"]
    write_files(app, {"snapfs.yaml": "image: oci:a\ndockerfile: b\n"})
    assert "snapfs.yaml:2: give only one" in snapfs.error("init", app, "--name", "x")["message"]


def test_the_project_file_of_the_manual(snapfs):
    dockerfile = "FROM scratch AS dev\nARG VERSION\nCOPY answer /v$VERSION\n\nFROM dev\nRUN x\n"
    settings = example("docs/images.md", "build_args:")
    files = {"snapfs.yaml": settings, "docker/Dockerfile": dockerfile, "answer": "42"}
    write_files(snapfs.top / "app", files)
    snapfs("trust", "app")
    snapfs("init", "app")
    assert [snapfs.text("cat", "app", path) for path in ("/v3", "/app/answer")] == ["42", "42"]


def test_up_runs_the_images_command_unless_there_are_services(snapfs):
    build_oci(build_rootfs(snapfs.top / "root"), snapfs.top / "server", workdir="/home/app")
    script = 'echo $0 $1 $PWD; exec sleep 600'
    settings = ["--config.entrypoint=sh", "--config.entrypoint=-c", f"--config.entrypoint={script}"]
    snapfs.sh(shlex.join(["umoci", "config", "--image", "server:latest", *settings]))
    snapfs.sh("umoci config --image server:latest --config.cmd=one --config.cmd='and two'")
    write_files(snapfs.top, {"app/file": ""})
    snapfs("init", "app", "--image", "oci:server")
    (service,) = snapfs.json("up", "app")["services"]
    assert (service["name"], service["state"]) == ("main", "running")
    wait_until(lambda: snapfs.text("logs", "app", "main") == "one and two /home/app\n", "it prints")
    snapfs("down", "app")
    for user in "root", "root", "70":  # a recording leaves nothing in the image's /run
        waiting = "until [ -s /dev/shm/.snapfs-services/main ]; do sleep 0.01; done"
        run = snapfs.run("app", waiting, "--record", "--user", user, "--timeout", "20s")
        assert snapfs.text("logs", run["run"], "main") == "one and two /home/app\n"
    assert "root:run" not in snapfs.text("diff", "app", "--name-status", "--", "root:")
    snapfs("put", "app", "snapfs.yaml", input="services: {}")
    assert snapfs.json("up", "app")["services"] == []

    snapfs.sh("umoci config --image server:latest --clear=config.entrypoint --config.cmd=sh")
    snapfs("init", "--image", "oci:server", "--name", "shell")
    assert snapfs.json("up", "shell")["services"][0]["state"] in ("exited", "running")


def test_doctor_names_the_packages_that_images_need(snapfs):
    assert all(program["found"] for program in snapfs.json("doctor")["programs"])
    shown = snapfs.text("doctor", env=path_with_only_snapfs(snapfs))
    assert "install the package skopeo" in shown and "install the package buildah" in shown
