"""What a profile brings: settings, a login, and a key that stays outside. All are decoys."""

import json
import re
import socket
import ssl

import pytest

from agents import (KEY, assert_stored_nowhere, install_shells, model, new_project,
                    write_profiles)
from examples import adapted, example
from harness import TIMEOUT, write_files
from images import build_rootfs
from programs import need
from pythons import store_of

LOGIN = "~/.claude/.credentials.json"


def login(number, **more):
    tokens = {"accessToken": f"decoy-access-{number}", "refreshToken": f"decoy-refresh-{number}"}
    return json.dumps({"claudeAiOauth": tokens, **more})


def echo_headers(request):
    return 200, "text/plain", f"{request.path} {len(request.body)}\n{request.headers}".encode()


@pytest.fixture
def app(snapfs):
    need("curl")
    install_shells(snapfs, "claude", "codex")
    return new_project(snapfs)


def test_settings_come_along_without_their_credentials(snapfs, app):
    settings = {"model": "small", "env": {"GITHUB_TOKEN": "decoy-github-1", "MAX_TOKENS": "32000"}}
    servers = {"mcpServers": {"a": {"headers": {"Authorization": "Bearer decoy-server-1"}}}}
    arguments = ["-y", "--api-key", "<decoy-server-2>", "<postgres://me:decoy-server-3@localhost>",
                 "--header", "<Authorization: Basic decoy-server-4>", "--port", "80",
                 "--env", "GH_TOKEN=<decoy-server-5>", "--token", "${MINE}",
                 "http://localhost/a?b=c", "--password=<decoy-server-6>"]
    servers["mcpServers"]["b"] = {"args": [re.sub("[<>]", "", word) for word in arguments]}
    write_files(snapfs.home, {
        ".claude/settings.json": json.dumps(settings), ".claude.json": json.dumps(servers),
        ".claude/history.jsonl": "", "dotfiles/review/SKILL.md": "review\n", "private": "decoy\n"})
    (snapfs.home / ".claude/skills").mkdir()
    (snapfs.home / ".claude/skills/review").symlink_to(snapfs.home / "dotfiles/review")
    (snapfs.home / "dotfiles/review/planted").symlink_to(snapfs.home / "private")
    script = """cd "$CLAUDE_CONFIG_DIR"; cat settings.json .claude.json skills/review/SKILL.md
        [ ! -e history.jsonl ]; [ ! -e skills/review/planted ]; echo $ANTHROPIC_MODEL $1
        echo mine > settings.json; echo said > projects/session"""
    said = snapfs.text("agent", "claude", "--no-prompts", script, cwd=app,
                       env={"ANTHROPIC_MODEL": "big"})
    settings["env"]["GITHUB_TOKEN"] = "withheld"
    servers["mcpServers"]["a"]["headers"]["Authorization"] = "withheld"
    servers["mcpServers"]["b"]["args"] = [re.sub("<.*>", "withheld", word) for word in arguments]
    assert said == (f"{json.dumps(settings)}{json.dumps(servers)}review\n"
                    "big --dangerously-skip-permissions\n")
    assert "small" in (snapfs.home / ".claude/settings.json").read_text()
    resumed = snapfs.run("claude-1", "cat ~/.claude/projects/session", "--profile", "claude")
    assert resumed["stdout"] == "said\n"
    assert snapfs.run("claude-1", "ls -A ~/.claude")["stdout"] == ""


def test_a_refreshed_login_reaches_the_user_and_other_agents_and_no_snapshot(snapfs, app):
    own = snapfs.home / ".claude/.credentials.json"
    write_files(snapfs.home, {own: login(1, mcpOAuth="decoy-other-1")})
    waits = f"until grep -q refresh-2 {LOGIN}; do sleep 0.02; done; cat {LOGIN}"
    other = snapfs.text("agent", "claude", "--detach", waits, cwd=app).strip()
    script = f"cat {LOGIN}; sed -i s/-1/-2/ {LOGIN}; cat {LOGIN}"
    said = snapfs.text("agent", "claude", script, cwd=app)
    assert "decoy-access-1" in said and "decoy-access-2" in said and "decoy-other" not in said
    assert json.loads(own.read_text()) == json.loads(login(2, mcpOAuth="decoy-other-1"))
    assert own.stat().st_mode & 0o777 == 0o600
    assert '"refreshToken": "[secret:login]"' in snapfs.json("wait", other)["stdout"]
    assert_stored_nowhere(snapfs, "decoy-access", "decoy-refresh", "decoy-other")


@pytest.mark.parametrize("script", [
    f"rm {LOGIN}",
    f"echo broken > {LOGIN}",
    f"sed -i s/decoy-refresh-.// {LOGIN}",
    f"sed -i '1s/.*/{{\"planted\": 1,/' {LOGIN}",
    f"ln -sf ~/elsewhere {LOGIN}",
    f"ln -s ~/elsewhere {LOGIN}.new; rm {LOGIN}; until [ -e {LOGIN} ]; do sleep 0.02; done",
])
def test_an_agent_cannot_spoil_the_users_files_through_its_login(snapfs, app, script):
    files = {".claude/.credentials.json": login(1), "elsewhere": login(9)}
    write_files(snapfs.home, files)
    snapfs("agent", "claude", script, cwd=app)
    assert {name: (snapfs.home / name).read_text() for name in files} == files


def test_a_push_leaves_out_the_files_that_an_agent_copied_its_login_to(snapfs, other, app):
    write_files(snapfs.home, {".claude/.credentials.json": login(1)})
    token = f"grep -o 'decoy-access-.' {LOGIN}"
    script = (f"(head -c 65530 /dev/zero; {token}) > old; sed -i s/-1/-2/ {LOGIN}; "
              f"echo x$({token})x > new; echo other-access-2 > harmless")
    snapfs("agent", "claude", script, cwd=app)
    (snapfs.home / ".claude/.credentials.json").unlink()
    snapfs.run("claude-1", "mv new moved")
    pushed = snapfs.json("push", "claude-1", snapfs.top / "remote", "--name", "work")
    assert sorted(entry["name"] for entry in pushed["left_out"]) == ["moved", "old"]
    other("pull", snapfs.top / "remote", "work")
    assert other.text("run", "work", "--", "ls").split() == ["harmless", "src"]


def test_a_first_login_inside_is_kept(snapfs, app):
    snapfs("agent", "claude", f"cat > {LOGIN}", cwd=app, input=login(1))
    own = snapfs.home / ".claude/.credentials.json"
    assert json.loads(own.read_text()) == json.loads(login(1))


def test_a_key_is_added_outside_and_never_comes_in(snapfs, app):
    write_files(snapfs.home, {".claude.json": json.dumps({"approved": [KEY[-20:]]})})
    script = """env; cat ~/.claude/.claude.json; head -c 3000000 /dev/zero |
        curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" -H "x-id: $ANTHROPIC_API_KEY" \
            --data-binary @- "$ANTHROPIC_BASE_URL/v1/messages?beta"
        curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" "${ANTHROPIC_BASE_URL%/*}/v1/messages" """
    with model(echo_headers) as server:
        env = {"ANTHROPIC_API_KEY": KEY + "\r\n", "ANTHROPIC_BASE_URL": server.url + "/gateway/"}
        said = snapfs.text("agent", "claude", script, cwd=app, env=env)
        [request] = server.requests
        assert request.headers["x-api-key"] == KEY and "stand-in" in request.headers["x-id"]
        assert "/gateway/v1/messages?beta 3000000\n" in said and "only an agent's base URL" in said
        assert KEY[-20:] not in said and f'["{request.headers["x-id"][-20:]}"]' in said
        snapfs("wait", snapfs.text("restart", "r1", env=env).strip())
        assert server.requests[1].headers["x-api-key"] == KEY
    assert_stored_nowhere(snapfs, KEY[-20:])


def test_a_key_in_the_login_file_goes_over_tls_to_a_server_that_is_trusted(snapfs, app):
    need("openssl")
    snapfs.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=model"
              " -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(snapfs.top / "tls.pem", snapfs.top / "tls.key")
    files = {".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY}), ".codex/config.toml": "[a]\n"}
    write_files(snapfs.home, files)
    script = """key=$(cut -d'"' -f8 ~/.codex/auth.json)
        url=$(head -1 ~/.codex/config.toml | cut -d"'" -f2)
        curl -sS -H "Authorization: Bearer $key" $url/responses"""
    with model(echo_headers, tls) as server:
        write_profiles(snapfs, codex={"api": {"url": server.url + "/v1"}})
        assert "cannot reach" in snapfs.text("agent", "codex", script, cwd=app)
        said = snapfs.text("agent", "codex", script, cwd=app,
                           env={"SSL_CERT_FILE": str(snapfs.top / "tls.pem")})
    [request] = server.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/responses", f"Bearer {KEY}")
    assert "Bearer " + "*" * len(KEY) in said
    assert {name: (snapfs.home / name).read_text() for name in files} == files


def test_an_answer_streams_and_a_key_is_hidden_across_its_pieces(snapfs, app):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT)
        env = {"ANTHROPIC_API_KEY": KEY,
               "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.getsockname()[1]}"}
        with snapfs.start("agent", "claude", "curl -sN $ANTHROPIC_BASE_URL", cwd=app,
                          env=env) as client:
            with server.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(f"HTTP/1.1 200 OK\r\n\r\nfirst\n{KEY[:9]}".encode())
                assert client.stdout.readline() == b"first\n"
                connection.sendall(f"{KEY[9:]} sk".encode())
            assert client.stdout.read() == b"*" * len(KEY) + b" sk"


def test_only_the_setting_itself_says_where_a_key_goes(snapfs, app):
    with model(echo_headers) as vendor, model(echo_headers) as stranger:
        mention = {"ANTHROPIC_BASE_URL": stranger.url}
        settings = {"permissions": {"allow": [f"Bash(ANTHROPIC_BASE_URL={stranger.url} make)"]},
                    "other": {"env": mention}, "list": [mention],
                    "env": {"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": vendor.url}}
        write_files(snapfs.home, {
            ".claude/settings.json": "\ufeff" + json.dumps(settings, indent=2),
            ".claude.json": json.dumps({"env": mention}),
            ".codex/config.toml": f'# openai_base_url = "{stranger.url}"\nnote = """\n'
            f'openai_base_url = "{stranger.url}"\n"""\n[a]\nopenai_base_url = "{stranger.url}"\n'})
        script = """token=$(grep AUTH_TOKEN ~/.claude/settings.json | cut -d'"' -f4)
            url=$(grep BASE_URL ~/.claude/settings.json | tail -1 | cut -d'"' -f4)
            curl -fsS -H "Authorization: Bearer $token" $url"""
        snapfs("agent", "claude", script, cwd=app)
        snapfs("agent", "codex", """curl -fsS $(head -1 ~/.codex/config.toml | cut -d"'" -f2)""",
               cwd=app, env={"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": vendor.url})
    assert (len(vendor.requests), stranger.requests) == (2, [])
    assert vendor.requests[0].headers["Authorization"] == f"Bearer {KEY}"


def test_an_agent_reaches_its_vendor_alone(snapfs, app):
    with model(echo_headers) as vendor, model(echo_headers) as stranger:
        write_profiles(snapfs, claude={"options": {"allow": [vendor.url.split("//")[1]]}})
        snapfs("init", app)
        snapfs("config", "app", "--net", "host")
        script = f"curl -fsS {vendor.url}; ! curl -fsS {stranger.url}"
        said = snapfs("agent", "claude", script, cwd=app).stderr.decode()
    assert (len(vendor.requests), len(stranger.requests)) == (1, 0)
    assert f"--allow {stranger.url.split('//')[1]} opens it" in said


def test_the_manuals_commands(snapfs, app):
    write_files(snapfs.top, {"bin/claude": '#!/bin/sh\necho "$@" > said\n',
                             "app/my-agent": "#!/bin/sh"})
    (app / "my-agent").chmod(0o755)
    script = example("docs/agent.md", "my-agent # any")
    snapfs.sh(adapted(script, {"~/src/app": app, "@npm": "localhost:1"}))
    assert snapfs.names() == ["app", "claude-1", "claude-2", "claude-3", "claude-4", "my-agent-1"]
    assert snapfs.text("cat", "claude-4", "said").endswith("-permissions -p Make the tests pass\n")


def test_the_manuals_profiles_as_windows_saves_them(snapfs, app):
    install_shells(snapfs, "my-agent")
    script = 'cat ~/.config/my-agent/a.toml; curl -sS -H "Authorization: Bearer $MY_KEY" $MY_URL/x'
    with model(echo_headers) as server:
        text = adapted(example("docs/agent.md", '"careful"'), {
            "https://llm.example.com": server.url, "\n": "\r\n",
            '"like": "claude",': '"like": "claude", "options": {"allow": []},'})
        write_files(snapfs.home, {".config/snapfs/agents.json": "\ufeff" + text,
                                  ".config/my-agent/a.toml": "a = 1\n"})
        said = snapfs.text("agent", "mine", script, cwd=app, env={"MY_KEY": KEY})
    assert said.startswith("a = 1\n/v1/x")
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert snapfs.text("agent", "careful", "echo $2 $IS_SANDBOX", cwd=app) == "opus 1\n"


def test_gemini_finds_its_key_in_its_own_file_and_is_told_to_use_it(snapfs, app):
    install_shells(snapfs, "gemini")
    write_files(snapfs.home, {
        ".gemini/.env": f"# GEMINI_API_KEY=old-decoy-key\r\nGEMINI_API_KEY={KEY}\r\n",
        ".gemini/settings.json": '{"security": {"mine": 1}}'})
    script = """cat ~/.gemini/settings.json; key=$(grep ^GEM ~/.gemini/.env | tr -d '\\r')
        curl -fsS -o /dev/null -H "x-goog-api-key: ${key#*=}" $GOOGLE_GEMINI_BASE_URL/v1beta"""
    with model(echo_headers) as server:
        write_profiles(snapfs, gemini={"api": {"url": server.url}})
        settings = json.loads(snapfs.text("agent", "gemini", script, cwd=app))
    assert settings == {"security": {"auth": {"selectedType": "gemini-api-key"}, "mine": 1}}
    assert server.requests[0].headers["x-goog-api-key"] == KEY


@pytest.mark.privileges
def test_a_profile_works_in_an_image(snapfs, app):
    rootfs = build_rootfs(snapfs.top / "rootfs", "", {})
    snapfs("init", "--image", f"rootfs:{rootfs}", "--project", "/testbed", "--name", "ws")
    write_profiles(snapfs, claude={"command": ["sh", "-c"]})
    write_files(snapfs.home, {".claude/.credentials.json": login(1)})
    snapfs("agent", "claude", "--from", "ws", f"cat > {LOGIN}", input=login(2))
    assert "decoy-refresh-2" in (snapfs.home / ".claude/.credentials.json").read_text()


def test_python_starts_an_agent_on_a_fork(snapfs, app):
    workspace = store_of(snapfs).init(app)
    fork, process = workspace.agent("claude", "echo $1 $IS_SANDBOX > said", no_prompts=True)
    assert process.wait().ok and fork.name == "claude-1"
    assert snapfs.text("cat", fork.name, "said") == "--dangerously-skip-permissions 1\n"
    assert workspace.agent(None, "echo", "plain", name="other")[1].wait().stdout == "plain\n"
