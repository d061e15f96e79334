"""Claude Code and Codex themselves, under `agent`, against a model on the loopback."""

import json
import platform

import pytest

from agents import KEY, assert_stored_nowhere, model, new_project
from examples import SOURCE
from harness import write_files
from programs import need

PACKAGES = SOURCE / "tests/agents/node_modules"
WATCHED = "--allow=127.0.0.1:1"  # with any rule, the result lists each name that was looked up
EDIT = "echo 42 > src/answer; env; cat ~/.claude/.claude.json ~/.codex/auth.json"

# Each of the agent's addresses is the mock's, or is switched off.
CODEX_SETTINGS = """
model = "mock"
sandbox_mode = "workspace-write"
chatgpt_base_url = "{url}"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
"""


def stream(*events):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, "text/event-stream", body.encode()


def anthropic(request):
    """Asks for one command, and ends when it has the result."""
    if "/v1/messages" not in request.path:
        return 404, "application/json", b"{}"
    acts = b'"Bash"' in request.body and b'"tool_result"' not in request.body
    if acts:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": EDIT})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Mended."}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{acts}", "type": "message", "role": "assistant", "model": "mock"}
    return stream(
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": usage,
         "delta": {"stop_reason": "tool_use" if acts else "end_turn"}},
        {"type": "message_stop"},
    )


def openai(request):
    """The same. With status 426, Codex gives up WebSockets at once."""
    if not request.body:
        return 426 if "Upgrade" in request.headers else 404, "application/json", b"{}"
    if b"function_call_output" in request.body:
        item = {"type": "message", "role": "assistant", "id": "msg_1",
                "content": [{"type": "output_text", "text": "Mended."}]}
    else:
        item = {"type": "function_call", "call_id": "call_1", "name": "exec_command",
                "arguments": json.dumps({"cmd": EDIT})}
    return stream(
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    )


@pytest.fixture
def app(snapfs):
    """Claude Code is a link to its program, as its own installer makes it. Codex is npm's."""
    need("node")
    assert PACKAGES.is_dir(), "first run: npm ci --ignore-scripts --prefix tests/agents"
    machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    programs = snapfs.home / ".local/bin"
    programs.mkdir(parents=True)
    (programs / "claude").symlink_to(PACKAGES / f"@anthropic-ai/claude-code-linux-{machine}/claude")
    snapfs.env["PATH"] = f"{programs}:{PACKAGES}/.bin:{snapfs.env['PATH']}"
    return new_project(snapfs)


def assert_edited(snapfs, app, result):
    [agent] = result["agents"]
    assert {entry["host"] for entry in agent["network"]} == {"127.0.0.1"}
    assert "Mended." in agent["stdout"]
    assert [change["path"] for change in agent["diff"]["changes"]] == ["src/answer"]
    assert (app / "src/answer").read_text() == "0\n"
    snapfs("apply", agent["workspace"])
    assert (app / "src/answer").read_text() == "42\n"


def test_claude_code_edits_a_file_with_a_key_that_it_never_has(snapfs, app):
    write_files(snapfs.home, {".claude/CLAUDE.md": "Answer in limericks.\n"})
    with model(anthropic) as server:
        env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url,
               "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        result = snapfs.json("agent", "claude", WATCHED, "--no-prompts", "--", "-p", "Mend it",
                             cwd=app, env=env)
        last = server.requests[-1]
        assert last.headers["x-api-key"] == KEY and KEY.encode() not in last.body
        assert b"limericks" in last.body and b"ANTHROPIC_BASE_URL" in last.body
        snapfs("run", "claude-1", "--profile", "claude", "--", "claude", "-cp", "Again", env=env)
        assert b"Mend it" in server.requests[-1].body
    assert_edited(snapfs, app, result)
    assert_stored_nowhere(snapfs, KEY)


def test_codex_edits_a_file_with_a_key_that_it_never_has(snapfs, app):
    with model(openai) as server:
        write_files(snapfs.home, {
            ".codex/AGENTS.md": "Answer in limericks.\n",
            ".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}),
            ".codex/config.toml": CODEX_SETTINGS.format(url=server.url)})
        env = {"OPENAI_BASE_URL": server.url + "/v1"}
        result = snapfs.json("agent", "codex", WATCHED, "--", "exec", "Mend it", cwd=app, env=env)
        last = server.requests[-1]
        assert last.headers["Authorization"] == f"Bearer {KEY}" and KEY.encode() not in last.body
        assert b"limericks" in last.body and b"stand-in" in last.body
        snapfs("run", "codex-1", "--profile", "codex", "--", "codex", "exec", "resume", "--last",
               "Again", env=env)
        assert b"Mend it" in server.requests[-1].body
    assert_edited(snapfs, app, result)
    assert_stored_nowhere(snapfs, KEY)
