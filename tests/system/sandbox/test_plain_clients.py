"""--allow for programs that know of no proxy. All traffic stays on a loopback of the test's own."""

import pytest

from examples import adapted, example
from harness import write_files
from images import build_rootfs
from programs import need
from sandboxes import await_output, detach, output, python
from small_internet import BEHIND_PROXY, NEIGHBOUR, OWN, PRIVATE, PROXY, PUBLIC, small_internet

# Prints what the server at HOST:PORT says first, or why there is none.
GREET = """import socket, sys
for target in sys.argv[1:]:
    host, port = target.rsplit(":", 1)
    try:
        print(socket.create_connection((host, int(port))).recv(7).decode())
    except OSError as error:
        print(type(error).__name__)
"""
GREETED, REFUSED, UNKNOWN = "SSH-2.0", "ConnectionRefusedError", "gaierror"


@pytest.fixture
def log(snapfs):
    need("curl", "ip", "nsenter")
    with small_internet(snapfs) as path:
        snapfs.init(files={"greet.py": GREET})
        yield lambda: path.read_text().splitlines()


def greet(snapfs, targets, *arguments, **options):
    return output(snapfs, f"python3 greet.py {targets}", *arguments, **options).split()


def missing_rules(result):
    return [entry["allow"] for entry in result["network"] if "allow" in entry]


@pytest.mark.threads
def test_node_reaches_an_allowed_name_and_gets_its_records(snapfs, log):
    need("node")
    program = """fetch("http://www.site.test/").then(r => r.text()).then(async page => {
        const dns = require("dns").promises, [address] = await dns.resolve4("www.site.test")
        const texts = await dns.resolveTxt("www.site.test")
        console.log(page.trim(), address.startsWith("198.1"), texts.join("").length) })"""
    script = f"node -e '{program}'; getent ahostsv4 db.site.test | grep -c STREAM"
    result = snapfs.run("ws", script, "--allow", "www.site.test:80,db.site.test:22")
    assert result["stdout"] == "outside true 600\n1\n"
    assert [(each["host"], each["port"], each["verdict"]) for each in result["network"]] == [
        ("www.site.test", 80, "allowed")
    ]


def test_the_manuals_examples_work(snapfs, log):
    need("ssh-keyscan")
    write_files(snapfs.home, {".npmrc": "registry=http://www.site.test/\n"})
    own = {
        " app ": " ws ",
        "npm ci": "curl -sS www.site.test",
        "git.example.org": "db.site.test",
        "ssh-keyscan": "ssh-keyscan -t rsa",
        "\nsnapfs run ws --allow localhost": " || true\nsnapfs run ws --allow localhost",
        "psql -h localhost": "python3 greet.py localhost:5432",
    }
    shown = snapfs.sh("exec 2>&1\n" + adapted(example("docs/network.md", "--allow @npm"), own))
    assert shown.startswith("outside\n") and "SSH-2.0-decoy" in shown
    assert shown.endswith(f"{GREETED}\n")


def test_java_reaches_an_allowed_name(snapfs, log, long):
    if not long:
        pytest.skip("Java is slow to start")
    need("java")
    program = """class Get { public static void main(String[] words) throws Exception {
        new java.net.URL("http://www.site.test/").openStream().transferTo(System.out); } }"""
    snapfs("put", "ws", "Get.java", input=program)
    assert output(snapfs, "java Get.java", "--allow", "*.site.test") == "outside\n"


def test_a_name_that_is_not_allowed_reaches_no_name_server_and_the_cure_is_printed(snapfs, log):
    targets = f"other.test:22 db.site.test:5432 {PUBLIC}:22 127.0.0.1:5432 127.0.0.1:9"
    command = ["python3", "greet.py", *targets.split()]
    done = snapfs("run", "ws", "--allow", "db.site.test:22", "--", *command)
    assert done.stdout.decode().split() == [UNKNOWN, REFUSED, "OSError", REFUSED, REFUSED]
    assert set(log()) == {"dns db.site.test"}
    cures = ["other.test", "db.site.test:5432", f"{PUBLIC}:22", "127.0.0.1:5432"]
    assert done.stderr.decode().splitlines() == [
        f"snapfs: r1 was denied {cure}; --allow {cure} opens it" for cure in cures
    ]
    assert greet(snapfs, targets, "--allow", ",".join(cures)) == [GREETED] * 4 + [REFUSED]


def test_a_private_address_is_refused_until_it_is_named(snapfs, log):
    result = snapfs.run("ws", "python3 greet.py inner.site.test:22", "--allow", "*.site.test")
    assert result["stdout"].split() == [REFUSED] and "echo" not in log()
    assert missing_rules(result) == [f"{PRIVATE}:22"]
    targets = f"inner.site.test:22 {PRIVATE}:22 nothing.site.test:22"
    assert greet(snapfs, targets, "--allow", f"*.site.test,{PRIVATE}:22") == [
        GREETED,
        GREETED,
        UNKNOWN,
    ]


def test_a_port_of_the_hosts_loopback_is_reached_unless_the_workspace_listens_there(snapfs, log):
    for rule in "127.0.0.1:5432", "localhost:5432":
        targets = "127.0.0.1:5432 localhost:5432 ::ffff:127.0.0.1:5432 localhost:22"
        assert greet(snapfs, targets, "--allow", rule) == [GREETED] * 3 + [REFUSED]
    program = """
        import socket
        for port in 22, 5432:
            socket.socket().connect_ex(("127.0.0.1", port))
            server, client = socket.create_server(("", port)), socket.socket()
            client.connect(("127.0.0.1", port))
            server.accept()[0].sendall(b"own")
            print(client.recv(3).decode())"""
    result = python(snapfs, program, "--allow", "127.0.0.1:5432")
    assert result["stdout"] == "own\nown\n" and missing_rules(result) == []


@pytest.mark.threads
def test_the_grants_of_one_run_serve_no_other(snapfs, log):
    holder = """import socket, time
address = socket.gethostbyname("db.site.test")
held = socket.create_connection((address, 22)); held.recv(1)
resolver = socket.socket(type=socket.SOCK_DGRAM); resolver.connect(("127.0.0.53", 53))
open("/run/seen", "w").write(f"{address} {held.getpeername()[1]} {resolver.getsockname()[1]}")
resolver.close(); print("up", flush=True); time.sleep(600)"""
    snapfs("put", "ws", "holder.py", input=holder)
    detach(snapfs, "python3 holder.py", "--allow", "*.site.test,127.0.0.1:5432", until="up")
    before = log()
    program = r"""
        import socket
        address, relay, port = open("/run/seen").read().split()
        for target in ((address, 22), (address, int(relay)), ("127.0.0.1", 5432)):
            assert socket.socket().connect_ex(target), target
        with socket.socket() as proxy:
            if proxy.connect_ex(("127.0.0.1", 61000)) == 0:
                proxy.sendall(b"CONNECT db.site.test:22 HTTP/1.1\r\n\r\n")
                assert proxy.recv(12) == b"HTTP/1.1 403"
        resolver = socket.socket(type=socket.SOCK_DGRAM)
        resolver.bind(("127.0.0.1", int(port))); resolver.settimeout(0.1)
        query = b"ab\1\0\0\1" + bytes(6) + b"\3www\4site\4test\0\0\1\0\1"
        resolver.sendto(query, ("127.0.0.53", 53))
        try:
            assert resolver.recv(512)[3] & 15 == 3
        except TimeoutError:
            pass"""
    python(snapfs, program)
    python(snapfs, program, "--allow", "other.test")
    assert log() == before


@pytest.mark.threads
def test_connections_wait_succeed_and_carry_data_as_they_would_on_the_host(snapfs, log):
    program = """
        import asyncio, os, socket
        async def echo(size):
            reader, writer = await asyncio.open_connection("db.site.test", 5432)
            sent = os.urandom(size)
            writer.write(sent); writer.write_eof()
            assert (await reader.read()).partition(b"\\n")[2] == sent
        async def main():
            silent = asyncio.create_task(asyncio.open_connection("silent.site.test", 5432))
            await asyncio.gather(echo(5 << 20), *map(echo, range(60)))
            assert not silent.done()
        asyncio.run(main()); os.sync()"""
    result = python(snapfs, program, "--allow", "*.site.test")
    assert [(each["verdict"], each["count"]) for each in result["network"]] == [("allowed", 61)]


def test_a_secret_in_a_refused_name_is_masked(snapfs, log):
    script, env = "python3 greet.py $TOKEN.other.test:22", {"TOKEN": "Hunter2Hunter2"}
    result = snapfs.run("ws", script, "--secret", "TOKEN", "--allow", "db.site.test", env=env)
    assert [each["verdict"] for each in result["network"]] == ["denied"]
    assert "hunter" not in str(result).lower()


def test_a_run_without_a_network_is_told_which_names_it_wanted(snapfs, log):
    done = snapfs("run", "ws", "--", "curl", "-s", "http://www.site.test/", status=6)
    assert done.stderr == b"snapfs: r1 was denied www.site.test; --allow www.site.test opens it\n"
    assert log() == []


def test_an_image_resolves_allowed_names_whatever_its_own_name_server(snapfs, log):
    files = {"etc/resolv.conf": "nameserver 192.0.2.53\n"}
    rootfs = build_rootfs(snapfs.top / "rootfs", "bash", files)
    snapfs("init", "--image", f"rootfs:{rootfs}", "--name", "image")
    command = ["bash", "-c", "read -n7 line < /dev/tcp/db.site.test/22; echo $line"]
    result = snapfs.json("run", "image", "--allow", "db.site.test", "--", *command)
    assert (result["stdout"], result["changed"]) == (f"{GREETED}\n", 0)
    assert snapfs.text("cat", "image", "/etc/resolv.conf") == files["etc/resolv.conf"]


def test_a_recorded_run_and_its_replay_connect_too(snapfs, log):
    script = "getent hosts db.site.test; python3 greet.py db.site.test:22"
    result = snapfs.run("ws", script, "--record", "--allow", "db.site.test")
    assert GREETED in result["stdout"]
    assert snapfs.json("replay", result["run"], status=None)["stdout"] == result["stdout"]


def proxied(log):
    return [line.removeprefix("proxy ") for line in log() if line.startswith("proxy")]


def test_the_hosts_proxy_is_used_for_all_but_what_no_proxy_lists(snapfs, log):
    env = {"http_proxy": PROXY, "HTTPS_PROXY": f"http://{PROXY}/\r", "no_proxy": "x, .other.test"}
    script = f"""curl -sS -d ' twice' http://{BEHIND_PROXY}/a; curl -sSp http://{BEHIND_PROXY}:443/
        curl -sS http://other.test/; curl -s http://inner.site.test/; curl -s http://denied.test/
        python3 greet.py {BEHIND_PROXY}:5432 db.site.test:22 127.0.0.1:5432"""
    rules = f"{BEHIND_PROXY},other.test,*.site.test,127.0.0.1:5432"
    result = snapfs.run("ws", script, "--allow", rules, env=env)
    lines = result["stdout"].splitlines()
    assert lines[:3] + lines[5:] == ["by proxy twice", "outside", "outside", *[GREETED] * 3]
    assert missing_rules(result) == [f"{PRIVATE}:80", "denied.test:80"]
    assert proxied(log) == [
        f"POST http://{BEHIND_PROXY}/a",
        f"CONNECT {BEHIND_PROXY}:443",
        f"CONNECT {BEHIND_PROXY}:5432",
        "CONNECT db.site.test:22",
    ]


def test_a_shell_in_a_replay_uses_the_hosts_proxy(snapfs, log):
    run = snapfs.run("ws", "true", "--allow", BEHIND_PROXY)["run"]
    snapfs("replay", run, "--shell", input=f"curl -sS http://{BEHIND_PROXY}/\n", status=None,
           env={"http_proxy": PROXY})
    assert proxied(log) == [f"GET http://{BEHIND_PROXY}/"]


def test_no_second_request_gets_past_to_the_hosts_proxy(snapfs, log):
    program = r"""
        import socket
        second = b"GET http://other.test/ HTTP/1.1\r\n\r\n"
        for rest in (b"\r\n", b"Content-Length: 2\r\n\r\nab", b"A: b\n\n",
                     b"Content-Length: 0\r\nContent-Length: 34\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", 61000)) as proxy:
                proxy.sendall(b"GET http://www.site.test/ HTTP/1.1\r\n" + rest + second)
                proxy.shutdown(socket.SHUT_WR)
                proxy.makefile().read()"""
    python(snapfs, program, "--allow", "www.site.test", env={"http_proxy": PROXY})
    assert proxied(log) == ["GET http://www.site.test/"] * 2 + ["CONNECT www.site.test:80"] * 2


def test_the_proxys_password_serves_a_restart_and_is_neither_shown_nor_kept(snapfs, log):
    env = {"all_proxy": f"http://me:hunter%402@{PROXY}"}
    script = f"env; curl -sS http://{BEHIND_PROXY}/; sleep 600"
    run = detach(snapfs, script, "--allow", BEHIND_PROXY, env=env, until="outside")
    assert "hunter" not in snapfs.text("--json", "show", run) + snapfs.text("logs", run)
    await_output(snapfs, snapfs.json("restart", run)["run"], "outside")
    assert proxied(log) == [f"CONNECT {BEHIND_PROXY}:80 Basic bWU6aHVudGVyQDI="] * 2
    env = {"https_proxy": "ftp://me:hunter2@x"}
    error = snapfs.error("run", "ws", "--allow", "a.test", "true", env=env, status=125)
    assert "https_proxy" in error["message"] and "hunter" not in str(error)


def opened_by(snapfs, name, **env):
    """Which of the test's servers a set opens."""
    targets = ["www.site.test:443", "www.site.test:80", "other.test:443", "127.0.0.1:5432"]
    script = "".join(f"(: <>/dev/tcp/{each.replace(':', '/')}) && echo {each};" for each in targets)
    command = ["bash", "-c", f"{script} true"]
    return snapfs.json("run", "ws", "--allow", name, "--", *command, env=env)["stdout"].split()


def test_a_set_opens_the_registries_in_the_users_settings(snapfs, log):
    settings = {
        ".npmrc": "\ufeffregistry=https://me:a=b@www.site.test/npm/\r\n"
        "; registry=https://other.test\r\n@team:registry = ${LOCAL}\r\n"
        "//other.test/:_authToken=x\r\nproxy=https://other.test\r\n",
        ".config/pip/pip.conf": "[global]\nindex-url = http://www.site.test/simple\n"
        "extra-index-url =\n  http://localhost:5432/a\n  https://other.test/b\n",
        ".cargo/config.toml": '[registries]\nown = { index = "sparse+https://other.test/" }\n',
        ".m2/settings.xml": "<mirror><!-- <url>https://other.test</url> -->\n"
        "<url>https://www.site.test/m</url></mirror>",
    }
    write_files(snapfs.home, settings)
    local = "http://127.0.0.1:5432"
    assert opened_by(snapfs, "@npm", LOCAL=local) == ["www.site.test:443", "127.0.0.1:5432"]
    assert opened_by(snapfs, "@npm", NPM_CONFIG_REGISTRY="https://other.test") == ["other.test:443"]
    assert opened_by(snapfs, "@pip") == ["www.site.test:80", "other.test:443", "127.0.0.1:5432"]
    assert opened_by(snapfs, "@cargo") == ["other.test:443"]
    assert opened_by(snapfs, "@maven") == ["www.site.test:443"]
    assert opened_by(snapfs, "@go", GOPROXY=f"{local}|https://other.test,direct") == [
        "other.test:443",
        "127.0.0.1:5432",
    ]
    assert "@npm, @pip" in snapfs.error("config", "ws", "--allow", "@nmp")["hint"]


def test_a_set_takes_nothing_from_what_a_run_or_an_apply_can_write(snapfs, log):
    planted = "registry=https://other.test\n"
    tool = "#!/bin/sh\necho https://{}/\n"
    files = {"ws/.npmrc": planted, "ws/bin/npm": tool.format("other.test")}
    write_files(snapfs.top, {**files, "bin/npm": tool.format("www.site.test")})
    snapfs.sh("chmod +x bin/npm ws/bin/npm; ln -s ../ws/.npmrc home/.npmrc")
    snapfs("put", "ws", ".npmrc", input=planted)
    snapfs("put", "ws", "home:.yarnrc", input=planted)
    path = f"{snapfs.top}/ws/bin:{snapfs.top}/bin:{snapfs.env['PATH']}"
    assert opened_by(snapfs, "@npm", PATH=path) == ["www.site.test:443"]
    error = snapfs.error("run", "ws", "--allow", "@cargo", "true", status=125)
    assert "@cargo finds no registry" in error["message"]


def test_the_public_set_opens_every_public_address_and_no_other(snapfs, log):
    targets = f"other.test:22 {PUBLIC}:22 inner.site.test:22 localhost:5432 127.0.0.1:5432"
    assert greet(snapfs, targets, "--allow", "@public") == [GREETED] * 2 + [REFUSED] * 3
    assert greet(snapfs, f"{PRIVATE}:22", "--allow", "@public") != [GREETED]


def test_the_public_set_leaves_out_public_addresses_of_the_hosts_own_network(snapfs, log):
    targets = f"own.test:22 {OWN}:22 ::ffff:{OWN}:22 {NEIGHBOUR}:22"
    assert greet(snapfs, targets, "--allow", "@public") == [REFUSED] * 4
    assert "echo" not in log()
    assert greet(snapfs, targets, "--allow", f"@public,{OWN}:22") == [GREETED] * 3 + [REFUSED]
    assert greet(snapfs, targets, "--allow", "@public,own.test") == [GREETED] + [REFUSED] * 3
