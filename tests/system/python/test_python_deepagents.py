"""The backend for deepagents. No distribution has that, so what we import of it is stood in for."""

import asyncio
import importlib
import sys
from dataclasses import make_dataclass
from types import SimpleNamespace

import pytest
from examples import example
from images import build_rootfs
from pythons import api, store_of, workspace_of

RESPONSES = {
    "ExecuteResponse": ["output", ("exit_code", int, None), ("truncated", bool, False)],
    "FileDownloadResponse": ["path", ("content", bytes, None), ("error", str, None)],
    "FileUploadResponse": ["path", ("error", str, None)],
}


@pytest.fixture
def ws(snapfs, monkeypatch):
    protocol = {name: make_dataclass(name, fields) for name, fields in RESPONSES.items()}
    for name, content in {"protocol": protocol, "sandbox": {"BaseSandbox": object}}.items():
        monkeypatch.setitem(sys.modules, f"deepagents.backends.{name}", SimpleNamespace(**content))
    return workspace_of(snapfs, {"a": "one\n"})


@pytest.fixture
def backend(ws):
    return importlib.import_module("snapfs.deepagents").SnapfsSandbox(ws, keep_output="1K")


def test_the_manuals_example(ws):
    exec(example("docs/python.md", "SnapfsSandbox(fork"), {"app": ws})


def test_commands_run_in_bash_with_one_stream_and_may_leave_a_server(ws, backend):
    done = backend.execute("[[ -e a ]] && echo out; echo err >&2; cat; sleep 600 & exit 3")
    assert (done.output, done.exit_code, done.truncated) == ("out\nerr\n", 3, False)
    assert len(ws.processes()) == 1 and backend.id == "ws"
    assert backend.execute("seq 10000").truncated
    assert backend.execute(f"echo {'x' * 200_000} | wc -c").output == "200001\n"
    assert backend.execute("echo \0").exit_code == 2
    late = asyncio.run(backend.aexecute("sleep 600", timeout=2))
    assert late.exit_code == 124 and "timeout" in late.output


def test_files_travel_by_absolute_paths_and_fail_one_by_one(snapfs, backend):
    data = bytes(range(256)) * 1000
    errors = {
        f"{snapfs.top}/ws/new dir/$x": None,
        "/tmp/it's": None,
        "relative": "invalid_path",
        "/tmp": "is_directory",
        "/usr/no-such-file": "permission_denied",
    }
    sent = backend.upload_files([(path, data) for path in errors])
    assert {each.path: each.error for each in sent} == errors
    errors["/usr/no-such-file"] = "file_not_found"
    fetched = backend.download_files(list(errors))
    assert {each.path: each.error for each in fetched} == errors
    assert [each.content for each in fetched] == [data, data, None, None, None]


@pytest.mark.parametrize("in_image", [False, True])
def test_long_results_and_history_can_be_put_where_deepagents_puts_them(snapfs, backend, in_image):
    if in_image:
        image = f"rootfs:{build_rootfs(snapfs.top / 'image')}"
        box = store_of(snapfs).init(image=image, name="box", project="/testbed")
        backend = type(backend)(box, user="app")
    files = {"/large_tool_results/call_1": b"long ", "/conversation_history/media/a.png": b"old"}
    assert [each.error for each in backend.upload_files(list(files.items()))] == [None, None]
    assert [each.content for each in backend.download_files(list(files))] == [b"long ", b"old"]
    assert backend.execute(f"cat {' '.join(files)}").output == "long old"
    assert backend.workspace.diff().changes == []


def test_an_asyncio_workspace_serves_both_kinds_of_call(snapfs, backend):
    other = type(backend)(asyncio.run(store_of(snapfs, api.AsyncStore).workspace("ws")))
    assert other.upload_files([("/tmp/x", b"x")])[0].error is None
    assert asyncio.run(other.aexecute("cat /tmp/x")).output == "x"
