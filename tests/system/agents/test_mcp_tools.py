"""What the MCP server's tools do, and how their results fit a model's context."""

import json
import random
import re
import urllib.request

import pytest

from harness import wait_until, write_files
from images import build_rootfs
from mcp_client import serving

BUDGET = 16 * 1024
GAP = re.compile(r"\n\[(\d+) bytes left out: call (.*) offset=(\d+)\]\n")


@pytest.fixture
def mcp(snapfs):
    snapfs.init(files={"a": "one\ntwo\nthree\n", "src/deep/b": "b", ".git/HEAD": "ref"})
    with serving(snapfs) as client:
        yield client


def size_of(result):
    return len(json.dumps(result, ensure_ascii=False, separators=",:").encode())


def pages(mcp, tool, key, offset=0, **arguments):
    while offset is not None:
        page = mcp(tool, offset=offset, **arguments)
        assert size_of(page) < BUDGET + 1024
        yield page[key]
        offset = page.get("next_offset")


def made_whole(mcp, shown, tool, key, **arguments):
    """Follows the directions in the gap of a shortened text."""
    head, omitted, again, offset, tail = GAP.split(shown)
    assert again.split()[0] == tool and head and tail
    arguments.update(word.split("=") for word in again.split() if "=" in word)
    rest = "".join(pages(mcp, tool, key, int(offset), **arguments))
    assert rest.encode()[int(omitted):].decode() == tail
    return head + rest


@pytest.mark.parametrize("alphabet", ["abcdefgh \n", "é€😀x", '"\\\x01\x1b\n', "x"])
def test_long_text_keeps_its_ends_and_the_rest_can_be_had(mcp, snapfs, alphabet):
    text = "".join(random.Random(1).choices(alphabet, k=40_000))
    mcp("write", workspace="ws", path="long", content=text)
    read = mcp("read", ref="ws", path="long")
    run = mcp("run", workspace="ws", command="cat long; cat long >&2")
    diff = mcp("diff", ref="ws")
    for result in (read, run, diff):
        assert result["truncated"] and BUDGET / 3 < size_of(result) < BUDGET + 1024
    assert made_whole(mcp, read["content"], "read", "content", ref="ws", path="long") == text
    for stream in ("stdout", "stderr"):
        assert made_whole(mcp, run[stream], "output", stream) == text
    assert made_whole(mcp, diff["patch"], "diff", "patch", ref="ws") == snapfs.text("diff", "ws")


def test_a_flood_of_bytes_is_still_a_small_result(mcp):
    run = mcp("run", workspace="ws", command="head -c 6M /dev/zero | tr '\\0' '\\377'; echo end")
    assert run["stdout"].endswith("\ufffdend\n") and run["output_lost"] is True
    assert size_of(run) < BUDGET + 1024


def test_long_lists_come_in_pages(mcp):
    run = mcp("run", workspace="ws", command="mkdir many; cd many; touch {1000..2099}")
    assert run["changed"] == 1100 == len(run["changes"]) + run["changes_omitted"]
    wanted = [f"many/{number}" for number in range(1000, 2100)]
    for found in (
        pages(mcp, "list", "entries", ref="ws", path="many"),
        pages(mcp, "diff", "changes", ref="ws", stat=True),
    ):
        assert [entry["path"] for page in found for entry in page] == wanted


def test_read_takes_lines_of_any_snapshot_and_spares_the_model_binaries(mcp):
    mcp("run", workspace="ws", command=r"rm a; printf 'x\0y' >binary; printf 'caf\351' >latin")
    assert mcp("read", ref="ws@base", path="a", line=2)["content"] == "two\nthree\n"
    page = mcp("read", ref="ws@base", path="a", line=2, lines=1.0, offset=None)
    assert (page["content"], page["next_offset"], page["size"]) == ("two\n", 8, 14)
    assert mcp("read", ref="ws@base", path="a", line=99)["content"] == ""
    assert mcp("read", ref="ws", path="binary") == {"path": "binary", "size": 3, "binary": True}
    latin = mcp("read", ref="ws", path="latin")
    assert (latin["content"], latin["not_utf8"]) == ("caf\ufffd", True) and "not_utf8" not in page
    missed = mcp.error("edit", workspace="ws", path="latin", old_text="caf\ufffd", new_text="")
    assert "not UTF-8" in missed["hint"]
    assert mcp.error("read", ref="ws", path="a")["code"] == "not_found"


def test_list_enters_an_ignored_directory_only_when_it_is_named(mcp):
    def listed(path):
        return {each["path"] for each in mcp("list", ref="ws", path=path, depth=3)["entries"]}

    script = "echo modules > .gitignore; mkdir -p modules/x/lib ~/modules/y; touch modules/x/lib/i"
    mcp("run", workspace="ws", command=script)
    assert {"modules", "src/deep/b"} <= listed(".") and "modules/x" not in listed(".")
    assert "modules/x/lib/i" in listed("modules") and "home:modules/y" in listed("home:")


def test_undo_tells_briefly_what_it_took_back_and_an_idle_edit_is_no_step(mcp):
    mcp("run", workspace="ws", command=f"touch ~/log # {'x' * BUDGET}")
    same = mcp.error("edit", workspace="ws", path="a", old_text="one", new_text="one")
    undone = mcp("undo", workspace="ws")
    assert "the same" in same["message"] and size_of(undone) < BUDGET
    assert undone["command"].startswith("touch ~/log #") and undone["changed"] == 0


def test_a_replay_names_no_fork_that_is_gone(mcp):
    replay = mcp("replay", run=mcp("run", workspace="ws", command="cat a")["run"])
    assert replay["identical"] and "workspace" not in replay


def test_list_goes_as_deep_as_asked_and_follows_no_link(mcp):
    mcp("run", workspace="ws", command="ln -s /etc out; ln -s src in; touch ~/note")
    assert mcp("list", ref="ws", depth=2)["entries"] == [
        {"path": ".git", "kind": "directory"},
        {"path": "a", "kind": "file", "size": 14},
        {"path": "in", "kind": "symlink", "target": "src"},
        {"path": "out", "kind": "symlink", "target": "/etc"},
        {"path": "src", "kind": "directory"},
        {"path": "src/deep", "kind": "directory"},
    ]
    assert mcp("list", ref="ws", path="./in/deep/")["entries"][0]["path"] == "in/deep/b"
    assert "home:note" in [each["path"] for each in mcp("list", ref="ws", path="home:")["entries"]]
    assert "leads out" in mcp.error("list", ref="ws", path="out")["message"]
    assert mcp.error("list", ref="ws", path="missing")["code"] == "not_found"


@pytest.mark.parametrize(
    "before, old, new, after",
    [
        (b"a\nb\nc\n", "a\nb", "x\ny", b"x\ny\nc\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nc", "a\nb", "x\ny", b"\xef\xbb\xbfx\r\ny\r\nc"),
        (b"a\r\nb\r\n", "a\r\n", "x\r\ny\n", b"x\r\ny\r\nb\r\n"),
        (b"a\r\nb\nc\n", "b\nc", "x\ny", b"a\r\nx\ny\n"),
        (b"a\nb\r\nc\n", "b", "x\ny", b"a\nx\r\ny\r\nc\n"),
        (b"a\r\nb\nc\r\n", "b", "x\ny", b"a\r\nx\ny\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nx", b"a\r\nx\r\n"),
        (b"\xff\0a\xe9", "a", "", b"\xff\0\xe9"),
    ],
)
def test_an_edit_keeps_all_else_of_the_file(mcp, snapfs, before, old, new, after):
    snapfs("put", "ws", "file", input=before)
    assert mcp("edit", workspace="ws", path="file", old_text=old, new_text=new)["replaced"] == 1
    assert snapfs("cat", "ws", "file").stdout == after


def test_an_edit_that_is_in_doubt_changes_nothing(mcp, snapfs):
    edit = {"workspace": "ws", "path": "a", "new_text": "T"}
    assert "2 times" in mcp.error("edit", old_text="t", **edit)["message"]
    assert "is not in a" in mcp.error("edit", old_text="four", **edit)["message"]
    assert "empty" in mcp.error("edit", old_text="", **edit)["message"]
    assert 'needs "old_text"' in mcp.error("edit", **edit)["message"]
    assert "true or false" in mcp.error("edit", old_text="t", replace_all="no", **edit)["message"]
    assert "empty" in mcp.error("restore", workspace="ws", ref="ws@base", paths=[])["message"]
    assert "home:" in mcp.error("write", workspace="ws", path="~/.npmrc", content="")["hint"]
    assert snapfs.json("diff", "ws")["changed"] == 0
    assert mcp("edit", old_text="t", replace_all=True, **edit)["replaced"] == 2


@pytest.mark.threads
def test_edits_that_are_sent_together_all_land(mcp):
    mcp("write", workspace="ws", path="a", content="".join(f"<{n}>" for n in range(12)))
    edit = {"workspace": "ws", "path": "a"}
    for number in [mcp.start("edit", old_text=f"<{n}>", new_text=".", **edit) for n in range(12)]:
        mcp.finish(number)
    assert mcp("read", ref="ws", path="a")["content"] == "." * 12


def test_undo_walks_back_through_writes_edits_and_runs(mcp, snapfs):
    mcp("run", workspace="ws", command="cat >a", input="ran")
    (snapfs.mount() / "mine").write_text("the user's")
    mcp("write", workspace="ws", path="a", content="written")
    mcp("edit", workspace="ws", path="a", old_text="written", new_text="edited")
    entries = mcp("log", workspace="ws", paths=["a"])["entries"]
    described = [entry.get("message") or entry.get("command") for entry in entries]
    assert described == ["edit a", "write a", "cat >a", None]
    for content in ("written", "ran"):
        mcp("undo", workspace="ws")
        assert mcp("read", ref="ws", path="a")["content"] == content
    assert snapfs.text("cat", "ws", "mine") == "the user's"


def test_undo_after_a_background_run_takes_back_one_step_at_a_time(mcp, snapfs):
    def added():
        return [change["path"] for change in mcp("diff", ref="ws")["changes"]]

    mcp("fork", ref="ws", name="side")
    mcp("write", workspace="side", path="merged", content="m")
    command = "trap 'echo >last; exit' TERM; echo up; sleep 600 & wait"
    service = mcp("run", workspace="ws", command=command, background=True)["run"]
    wait_until(lambda: mcp("output", run=service)["stdout"], "it is up")
    mcp("merge", workspace="ws", ref="side")
    mcp("write", workspace="ws", path="written", content="w")
    snapfs("kill", service, "--signal", "TERM")
    snapfs("wait", service, status=None)
    assert added() == ["last", "merged", "written"]
    for left in (["merged", "written"], ["merged"], []):
        mcp("undo", workspace="ws")
        assert added() == left


def test_forks_are_made_merged_restored_and_removed(mcp, snapfs):
    mcp("snapshot", workspace="ws", label="start")
    assert mcp("fork", ref="ws", name="f", count=2)["workspaces"] == ["f-1", "f-2"]
    for name in ("f-1", "f-2"):
        mcp("write", workspace=name, path="a", content=name)
    assert mcp("merge", workspace="ws", ref="f-1")["changed"] == 1
    assert mcp("merge", workspace="ws", ref="f-2")["conflicts"][0]["path"] == "a"
    mcp("restore", workspace="ws", ref="ws@start")
    write_files(snapfs.top / "ws", {"new": "from the user"})
    assert mcp("update", workspace="ws")["changes"] == [{"path": "new", "kind": "added"}]
    mcp("remove", workspace="f-1")
    for kept in ("ws", "ws@start"):
        assert "only forks" in mcp.error("remove", workspace=kept)["message"]
    snapfs.mount("f-2")
    assert mcp.error("remove", workspace="f-2")["code"] == "busy"
    assert snapfs.names() == ["f-2", "ws"]


def test_two_forks_serve_one_port_in_the_background(snapfs):
    snapfs.init()
    with serving(snapfs, "--publish", "0:8000") as mcp:
        services = {}
        for name in mcp("fork", ref="ws", name="f", count=2)["workspaces"]:
            command = f"echo {name} >name; exec python3 -um http.server -b 127.0.0.1"
            services[name] = mcp("run", workspace=name, command=command, background=True)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for name, service in services.items():
            wait_until(lambda: "Serving" in mcp("output", run=service["run"])["stdout"], "it is up")
            port = service["published"][0]["host_port"]
            assert direct.open(f"http://127.0.0.1:{port}/name").read().decode() == f"{name}\n"
            inside = mcp("run", workspace=name, command=": </dev/tcp/127.0.0.1/8000")
            assert inside["exit"] == 0 and "published" not in inside
        assert mcp("output", run=service["run"], wait_seconds=1)["reason"] == "running"
        assert mcp.error("undo", workspace=name)["code"] == "busy"
        killed = mcp("kill", run=service["run"])
        assert killed["reason"] == "killed" and "GET /name" in killed["stderr"]


def test_a_run_returns_though_a_child_holds_its_output(mcp):
    assert mcp("run", workspace="ws", command="sleep 600 & cat; echo done")["stdout"] == "done\n"


def test_explore_protects_scores_and_keeps_the_end_of_each_output(mcp, snapfs):
    mcp("write", workspace="ws", path="check", content="seq 5000; test -e n")
    result = mcp(
        "explore", ref="ws", test="sh check", score="cat n", protect=["check"], merge=True,
        patches=["not a patch"], commands=["echo true >check", "echo 1 >n", "echo 2 >n"],
    )
    assert [each["passed"] for each in result["candidates"]] == [False, False, True, True]
    assert result["winner"] == "try1-4" and snapfs.text("cat", "ws", "n") == "2\n"
    loser = result["candidates"][1]
    assert loser["stdout"].endswith("5000\n") and size_of(result) < BUDGET
    assert mcp("output", run=loser["run"])["stdout"].startswith("1\n2\n")
    assert "from 1 to 32" in mcp.error("explore", ref="ws", test="true")["message"]


def test_a_patch_need_not_tell_of_what_a_model_cannot_see(mcp, snapfs):
    forms = [(mark, end, last) for mark in ("", "\ufeff") for end in ("\n", "\r\n")
             for last in ("", end)]
    hunks = "@@ -1,2 +1,3 @@\n+0\n a\n-b\n+B\n@@ -3 +4,2 @@\n c\n+d\n"
    patch = "".join(f"--- a/{n}\n+++ b/{n}\n{hunks}" for n in range(len(forms)))
    for n, (mark, end, last) in enumerate(forms):
        mcp("write", workspace="ws", path=str(n), content=mark + end.join("abc") + last)
    result = mcp("explore", ref="ws", test="true", patches=[patch.replace(" c", " x"), patch])
    assert result["winner"] == "try1-2" and "does not match" in result["candidates"][0]["reason"]
    for n, (mark, end, last) in enumerate(forms):
        assert snapfs.text("cat", "try1-2", str(n)) == mark + end.join("0aBcd") + last


def test_a_recorded_run_is_replayed_also_on_a_fix(mcp):
    run = mcp("run", workspace="ws", command="cat a; mktemp -u", record=True)
    again = mcp("replay", run=run["run"])
    assert again["identical"] and again["stdout"] == run["stdout"]
    mcp("write", workspace="ws", path="a", content="fixed\n")
    assert mcp("replay", run=run["run"], on="ws")["divergence"]["replayed"].strip() == "fixed"


def test_a_flaky_failure_is_caught_and_repeated(mcp):
    run = mcp("run", workspace="ws", command="exit $(shuf -i 0-1 -n 1)", until_fail=60)
    assert run["failed"] and mcp("replay", run=run["run"])["exit"] == 1
    assert not run["could_not_start"]
    assert mcp("run", workspace="ws", command="nowhere", until_fail=1)["could_not_start"]


def test_the_tools_and_the_report_work_in_an_image_without_bash(snapfs):
    rootfs = build_rootfs(snapfs.top / "rootfs")
    snapfs("init", "--image", f"rootfs:{rootfs}", "--project", "/testbed", "--name", "ws")
    with serving(snapfs) as mcp:
        mcp("edit", workspace="ws", path="/testbed/answer", old_text="41", new_text="42")
        assert mcp("run", workspace="ws", command="echo $0; cat answer")["stdout"] == "sh\n42\n"
        listed = {each["path"] for each in mcp("list", ref="ws", path="/etc")["entries"]}
        assert "root:etc/release" in listed
        assert mcp("read", ref="ws", path="root:etc/release")["content"] == "small\n"
    assert "+42" in snapfs.text("report", "ws", "-o", "-")


def test_the_log_shows_the_whole_of_a_command_that_is_no_shell_script(mcp, snapfs):
    snapfs("run", "ws", "--", "wc", "-c", "a")
    snapfs("run", "ws", "--", "echo", "two words")
    commands = [entry.get("command") for entry in mcp("log", workspace="ws")["entries"]]
    assert commands[:2] == ["echo 'two words'", "wc -c a"]
