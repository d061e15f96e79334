"""The MCP tools status, patch and search, and the hints that any tool gives."""

import pytest

from harness import write_files
from mcp_client import serving

FILES = {
    "a.py": "one\nvalue = 42\n",
    "dos.txt": "\ufeffvalue = 7\r\n",
    "sub/b.js": "x" * 5000 + "VALUE(" + "é" * 5000,
    "binary": "\0value",
    "deps/c.py": "value = 1\n",
    ".gitignore": "deps\n",
}


@pytest.fixture
def client(snapfs):
    with serving(snapfs, snapfs.init(files=FILES), "--allow-apply") as client:
        yield client


def test_a_patch_is_one_step_that_status_shows_and_undo_takes_back(snapfs, client):
    patch = "--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n one\n-value = 42\n+value = 43\n"
    patch += "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+new\n"
    assert client("patch", workspace="ws", patch=patch)["changed"] == 2
    assert "a.py" in client.error("patch", workspace="ws", patch=patch.replace("4", "5"))["message"]
    client("fork", ref="ws@base", name="old")
    write_files(snapfs.top / "ws", {"theirs": ""})
    assert client("status", workspace="old")["behind"] == 1
    client("run", workspace="ws", command="sleep 600", background=True)
    status = client("status", workspace="ws")
    assert (status["unapplied"], status["behind"]) == (2, 0)
    assert [run["command"] for run in status["runs"]] == ["sleep 600"]
    assert [row["unapplied"] for row in client("workspaces")["workspaces"]] == [0, 2]
    client("undo", workspace="ws", stop=True)
    assert client("status", workspace="ws")["unapplied"] == 0


def test_search_finds_lines_of_text_that_git_would_see(snapfs, client):
    def found(pattern, ref="ws", **more):
        matches = client("search", ref=ref, pattern=pattern, **more)["matches"]
        return [f"{match['path']}:{match['line']}" for match in matches]

    assert found(r"^value = \d+$") == ["a.py:2", "dos.txt:1"]
    assert found("value", glob="*.{py,md}", all=True) == ["a.py:2", "deps/c.py:1"]
    assert found("value", path="deps") == found("value", path="deps/c.py") == ["deps/c.py:1"]
    client("write", workspace="ws", path="home:notes", content="value")
    assert found("value", path="home:") == ["home:notes:1"]
    assert found("value", path="home:", ref="ws@base") == []
    [long] = client("search", ref="ws", pattern="value(", literal=True, ignore_case=True)["matches"]
    assert "xVALUE(é" in long["text"] and len(long["text"]) < 400 and "\ufffd" not in long["text"]
    assert "literal" in client.error("search", ref="ws", pattern="value(")["hint"]
    assert client.error("search", ref="ws", pattern="a", path="missing")["code"] == "not_found"


def test_many_matches_come_in_pages(client):
    client("write", workspace="ws", path="many", content="line\n" * 6000)
    first = client("search", ref="ws", pattern="line")
    second = client("search", ref="ws", pattern="line", offset=first["next_offset"])
    assert first["truncated"] and second["matches"][0]["line"] == len(first["matches"]) + 1


def test_a_hint_names_only_arguments_that_its_tool_has(snapfs, client):
    client("fork", ref="ws", name="fix")
    client("snapshot", workspace="fix", label="good")
    client("write", workspace="fix", path="new", content="")
    client("run", workspace="fix", command="sleep 600", background=True)
    snapfs.sh("rm -r ws/*")
    hints = [
        client.error("restore", workspace="fix", ref="fix@good")["hint"],
        client.error("snapshot", workspace="fix", label="good")["hint"],
        client.error("remove", workspace="fix")["hint"],
        client.error("update", workspace="fix")["hint"],
        client.error("fork", ref="ws", name="fix")["hint"],
    ]
    assert not any("--" in hint or "snapfs " in hint for hint in hints), hints
    assert '"stop"' in hints[0] and '"restart"' in hints[0] and "live" not in hints[0]
    assert ["force" in hint for hint in hints] == [False, True, False, False, False]
    assert '"count"' in client.error("fork", ref="ws", name="none", count=0)["message"]
