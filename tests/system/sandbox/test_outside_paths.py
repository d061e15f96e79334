"""What a project names outside itself is reported, and only the user can have it shown."""

import os

from examples import adapted, example
from harness import write_files
from sandboxes import output
from toolchains import install, put_on_path


def named(result):
    return {each["named_by"]: each["path"] for each in result.get("outside", [])}


def test_init_names_links_editable_installs_and_path_dependencies(snapfs):
    site = "api/.venv/lib/python3.11/site-packages"
    files = {
        "web/package.json": '{"dependencies": {"a": "file:../../to 0"}}',
        "Cargo.toml": '[dependencies]\r\na = { path = "../to 1" }\r\n# b = "../unused"',
        "go.mod": "replace example.org/a => ../to2\n",
        "requirements-dev.txt": "\ufeffpytest\n-e ../to3[test]\n",
        f"{site}/a.pth": f"{snapfs.top}/to 4\n",
        f"{site}/__editable___b_finder.py": f"MAPPING = {{'b': '{snapfs.top}/to 5'}}",
    }
    targets = ["to 0", "to 1", "to2", "to3", "to 4", "to 5", "to6"]
    write_files(snapfs.top, {f"{name}/file": "" for name in [*targets, "unused"]})
    ignored = {"node_modules/a/package.json": '"../../../unused"', "web/go.mod": "a => ../api"}
    write_files(snapfs.top / "ws", {**files, **ignored})
    links = {"vendor/a": "../../to6", "in": "web", "system": "/usr/lib", "dangling": "../missing"}
    install(snapfs.top / "ws", {}, links=links)
    expected = {name: f"{snapfs.top}/{to}" for name, to in zip([*files, "vendor/a"], targets)}
    assert named(snapfs.json("init", "ws")) == expected


def test_a_failed_run_gives_the_command_that_shows_the_path(snapfs):
    write_files(snapfs.top, {"my lib/file": "text\n", "later/file": ""})
    install(snapfs.top / "ws", {}, links={"lib": "../my lib"})
    command = f"snapfs config ws --ro '{snapfs.top}/my lib'"
    assert command in os.fsdecode(snapfs("init", "ws").stderr)
    assert snapfs("run", "ws", "true").stderr == b""
    assert command in os.fsdecode(snapfs("run", "ws", "--discard", "false", status=1).stderr)
    snapfs.sh(command)
    result = snapfs.run("ws", "cat lib/file; false", status=1)
    assert (result["stdout"], named(result)) == ("text\n", {})
    snapfs("config", "ws", "--reset")
    snapfs.sh("rm ws/lib; ln -s ../later ws/new; snapfs update ws --force")
    assert named(snapfs.run("ws", "false", status=1)) == {"new": f"{snapfs.top}/later"}


def test_the_manuals_example_prints_what_it_shows(snapfs):
    write_files(snapfs.home, {"lib/README": ""})
    install(snapfs.top / "app", {}, links={"vendor/lib": snapfs.home / "lib"})
    snapfs.init("app")
    shown = adapted(example("docs/toolchains.md", "vendor/lib"), {"/home/ada": snapfs.home})
    command, printed = shown.removeprefix("$ ").split("\n", 1)
    assert snapfs.sh(f"{command} 2>&1 || true") == printed


def test_a_run_gains_nothing_by_writing_a_link_even_once_it_is_applied(snapfs):
    install(snapfs.home, {"decoy/bin/python3": "", "decoy/bin/tool": ""}, ["decoy/lib/key"])
    origin = snapfs.init(files={"cli/tool": ""})
    links = {"bin/direct": origin / "cli/tool", "bin/aliased": "../alias/tool"}
    install(snapfs.home, {}, links={**links, "alias": origin / "cli", "tools": origin / "tools"})
    put_on_path(snapfs, "bin", "tools", origin / ".venv/bin")
    script = """mkdir -p .venv/bin a/venv/bin; ln -s ~/decoy/bin tools
        echo home = ~/decoy/bin > a/venv/pyvenv.cfg; ln -sf ~/decoy/bin/tool cli/tool
        ln -s ~/decoy/bin/python3 .venv/bin/python; ln -s ~/decoy/bin/python3 a/venv/bin/python"""
    output(snapfs, script)
    for verb in "snapshot", "apply", "update":
        snapfs(verb, "ws")
        result = snapfs.run("ws", "ls ~/decoy ~/tools/", status=2)
        assert (result["stdout"], named(result)) == ("", {})
    assert (origin / ".venv/bin/python").exists()
