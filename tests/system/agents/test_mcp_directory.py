"""The MCP server that is given a directory: always up to date with it, and never writing to it."""

import shutil

import pytest

from harness import manifest, wait_until, write_files
from mcp_client import serving


@pytest.fixture
def app(snapfs):
    write_files(snapfs.top / "app", {"a": "first", "sub/b": ""})
    return snapfs.top / "app"


@pytest.mark.parametrize("name", ["app", "."])
def test_each_tool_sees_the_latest_save(snapfs, app, name):
    def read(ref):
        return snapfs.text("cat", ref, "a")

    with serving(snapfs, "..", cwd=app / "sub") as mcp:
        trial = {"test": "cat a", "commands": ["true"]}
        looks = {
            "read": lambda: mcp("read", ref=name, path="a")["content"],
            "search": lambda: mcp("search", ref=name, pattern=".")["matches"][0]["text"],
            "run": lambda: mcp("run", workspace=name, command="cat a")["stdout"],
            "fork": lambda: read(mcp("fork", ref=name, name="f")["snapshot"]),
            "snapshot": lambda: read(mcp("snapshot", workspace=name)["snapshot"]),
            "explore": lambda: mcp("explore", ref=name, **trial)["candidates"][0]["stdout"],
        }
        for text, look in looks.items():
            (app / "a").write_text(text)
            assert look() == text
        assert mcp("read", ref="f", path="a")["content"] == "fork"
    assert snapfs.json("status", "app")["tracking"]["state"] == "watching"


def test_a_background_run_follows_saves_in_each_import_of_the_directory(snapfs, app):
    snapfs("init", app, "--no-track")
    snapfs("init", app, "--no-track", "--name", "second")
    with serving(snapfs, app) as mcp:
        for name in ("app", "second"):
            command = f"until [ -e {name} ]; do sleep 0.01; done"
            run = mcp("run", workspace=name, command=command, background=True)["run"]
            (app / name).touch()
            wait_until(lambda: mcp("output", run=run).get("exit") == 0, "the run sees the save", 20)


def test_a_conflict_names_its_path_and_the_tools_can_settle_it(snapfs, app):
    with serving(snapfs, app) as mcp:
        mcp("write", workspace="app", path="a", content="the model's")
        (app / "a").write_text("the user's")
        assert mcp.error("run", workspace="app", command="true")["message"].endswith("changed a")
        mcp("restore", workspace="app", ref="app.origin", paths=["a"])
        assert mcp("read", ref="app", path="a")["content"] == "the user's"


@pytest.mark.parametrize("flags", [["."], [".", "--allow-apply"], []])
def test_no_tool_but_apply_writes_to_the_directory(snapfs, app, flags):
    snapfs("init", app)
    good = snapfs.json("snapshot", ".", "good", cwd=app)["snapshot"]
    snapfs("fork", "app.origin", "fix")
    (app / "a").write_text("second")
    snapfs("restore", "app.origin", "app.origin@good")
    (app / "c").touch()
    before = manifest(app)
    with serving(snapfs, *flags, cwd=app) as mcp:
        for name in ("app.origin", "..origin", "fix.origin", "app.origin.origin"):
            assert mcp.error("restore", workspace=name, ref=f"{name}@good")["code"] == "permission"
            assert mcp.error("undo", workspace=name)["code"] == "permission"
            mcp.error("write", workspace=name, path="a", content="")
            mcp.error("run", workspace=name, command="rm a")
            mcp.error("merge", workspace=name, ref="fix")
            mcp.error("remove", workspace=name)
        for name in ("app", "."):
            for ref in (good, ".@good", "app.origin@good", "..origin@good"):
                mcp("write", workspace=name, path="mine", content="")
                assert "origin" not in mcp("restore", workspace=name, ref=ref)
                assert "origin" not in mcp("undo", workspace=name)
    assert manifest(app) == before


def test_the_directorys_history_and_its_forks_are_within_the_projects_bounds(snapfs, app):
    snapfs.init("other", {"a": "private"})
    snapfs("fork", "other.origin", "theirs")
    snapfs("init", app)
    snapfs("config", "app", "--timeout", "1m")
    with serving(snapfs, app, cwd=snapfs.top / "other") as mcp:
        for ref in ("other.origin", "other.origin@base", "other.origin@x", "theirs.origin"):
            assert mcp.error("read", ref=ref, path="a")["code"] == "permission"
        assert mcp.error("read", ref="theirs", path="a")["code"] == "permission"
        assert mcp("read", ref="..origin", path="a")["content"] == "first"
        assert "no label" in mcp.error("list", ref="app.origin@labl")["message"]
        mcp("fork", ref="..origin", name="mine")
        assert [row["name"] for row in mcp("workspaces")["workspaces"]] == ["app", "mine"]
        longer = {"test": "true", "commands": ["true"], "timeout_seconds": 61}
        for ref in ("app.origin", "..origin", "mine.origin", "mine", "."):
            assert "1m at most" in mcp.error("explore", ref=ref, **longer)["message"]
        mcp("remove", workspace="mine")
        shutil.rmtree(app)
        assert mcp("log", workspace="app.origin")["entries"]
