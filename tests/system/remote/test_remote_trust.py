"""What a pull makes of a remote that is damaged, or was written to mislead."""

import hmac
import json
import random
import shlex
import ssl
import stat
import struct
from hashlib import sha256

import pytest

from harness import write_files
from images import build_rootfs
from remotes import Proxy, from_directory, name_of, noise, read_name, write_name, write_pack
from sandboxes import output, web_server

DATA, NODE = 1, 2


@pytest.fixture
def remote(snapfs):
    """It has the run r1 of ws, under the name x."""
    snapfs.init(files={"a": noise(3000), "d/b": "text " * 500})
    snapfs.run("ws", "cat d/b")
    snapfs("push", "r1", "remote", "--name", "x")
    return snapfs.top / "remote"


def test_a_pulled_run_brings_no_host_path_network_or_secret(snapfs, other):
    snapfs.init()
    write_files(snapfs.top, {"private/key": "key\n", "tools/bin/tool": "tool\n"})
    path = f"{snapfs.top}/tools/bin:{snapfs.env['PATH']}"
    with web_server(snapfs.top / "private") as (port, requests):
        script = f"""cat {snapfs.top}/private/key {snapfs.top}/tools/bin/tool
            curl -s 127.0.0.1:{port}/key; echo "${{TOKEN:+token}}$PASSED"; echo $PATH"""
        rights = ["--ro", snapfs.top / "private", "--net", "host", "--secret", "TOKEN"]
        snapfs("config", "ws", *rights, "--env", "PASSED", "--pids", "0")
        env = {"TOKEN": "hush-1", "PASSED": "theirs", "PATH": path}
        seen = snapfs.text("run", "ws", "--", "sh", "-c", script, env=env)
        npms = f"{snapfs.home}/.local/share/npm-global/bin:"
        assert seen.replace(npms, "").split() == ["key", "tool", "key", "tokentheirs", path]
        told = snapfs("push", "r1", "remote", "--name", "x").stderr
        assert b"--net host" in told and b"--secret TOKEN" in told

        env = {"TOKEN": "hush-2", "PASSED": "mine"}
        dropped = other.json("pull", snapfs.top / "remote", env=env)["dropped"]
        assert {each.split()[0] for each in dropped} == {*rights[::2], "--env", "--pids"}
        for run in "r1", "r2":
            assert other.json("replay", run, env=env, status=1)["stdout"] == f"\n{path}\n"
        again = other.json("wait", other.json("restart", "r1", env=env)["run"])
        assert again["stdout"] == f"\n{path}\n"
        own = other.text("run", "x", "--", "sh", "-c", script, env=env)
        own = own.replace(f"{other.home}/.local/share/npm-global/bin:", "")
        assert own == f"\n{other.env['PATH']}\n" and len(requests) == 1


def test_a_pulled_run_brings_no_device_and_no_nesting(snapfs, other):
    snapfs.init()
    script = "test ! -e /dev/fuse || echo device; ! unshare --user true || echo nested"
    seen = snapfs.run("ws", script, "--nested", "--device", "/dev/fuse")["stdout"]
    snapfs("push", "r1", "remote", "--name", "x")
    dropped = other.json("pull", snapfs.top / "remote")["dropped"]
    assert seen == "device\nnested\n" and sorted(dropped) == ["--device /dev/fuse", "--nested"]
    assert other.json("replay", "r1", status=1)["stdout"] == ""


def test_a_forged_record_runs_no_program_of_the_host(snapfs, other, remote):
    planted = snapfs.top / "planted"
    write_files(planted, {"git": f"#!/bin/sh\ntouch {planted}/ran\n", ".gitconfig": ""})
    (planted / "git").chmod(0o755)
    forged = read_name(remote, "x")
    forged["run"].update(replay_of=1, command=["/bin/ls", str(planted)], surprise=1)
    forged["run"]["environment"] = [f"{name}={planted}" for name in ("PATH", "HOME", "GOROOT")]
    forged["run"]["options"] = {"pulled": False, "allow": ["localhost"], "linger": True}
    write_name(remote, "x", forged)
    assert other.json("pull", remote)["dropped"] == ["--allow localhost"]
    assert other.json("show", "r1")["options"] == {"pulled": True}
    assert "git" not in other.json("replay", "r1", status=1)["stdout"]
    assert not (planted / "ran").exists()


def test_what_the_host_has_at_a_pulled_projects_path_is_not_shown(snapfs, other, remote):
    write_files(snapfs.top, {"python/bin/python3": "", "python/lib/private": "", "ws/bin/tool": ""})
    snapfs.sh("chmod +x python/bin/python3; mkdir -p ws/.venv/bin")
    (snapfs.top / "ws/.venv/bin/python").symlink_to(snapfs.top / "python/bin/python3")
    script = f"ls {snapfs.top}/python/lib bin 2>/dev/null || true"
    snapfs("update", "ws")
    assert "private" in output(snapfs, script)
    other("pull", remote)
    path = f"{snapfs.top}/ws/bin:{other.env['PATH']}"
    assert output(other, script, name="x", env={"PATH": path}) == ""


def test_a_pulled_image_cannot_choose_a_repository_of_the_host_to_ask(snapfs, other):
    snapfs("init", "--image", f"rootfs:{build_rootfs(snapfs.top / 'rootfs')}", "--name", "ws")
    snapfs("push", "ws", "remote", "--name", "x")
    remote = snapfs.top / "remote"
    write_name(remote, "x", {**read_name(remote, "x"), "path": str(other.top / "work")})
    other.sh("git init -q work; git -C work config user.name Private")
    write_files(other.top, {"config": "[user]\nname = Public\n"})
    other("pull", remote)
    env = {"GIT_CONFIG_GLOBAL": str(other.top / "config")}
    other.env.pop("GIT_AUTHOR_NAME", None)
    assert output(other, "echo $GIT_AUTHOR_NAME", name="x", env=env) == "Public\n"


def test_lists_that_would_take_hours_to_go_through_are_refused(other, remote):
    good, many = read_name(remote, "x"), [f"V{n}=" for n in range(10_001)]
    for change in [
        {"config": {"env": many}},
        *({"run": {**good["run"], field: many}} for field in ["environment", "toolchain"]),
    ]:
        write_name(remote, "x", {**good, **change})
        assert "10,000" in other.error("pull", remote)["message"]
    write_name(remote, "x", {**good, "run": {**good["run"], "command": ["true", *many]}})
    other("pull", remote)


def test_a_description_of_the_wrong_form_is_refused(other, remote):
    good = read_name(remote, "x")
    wrong_runs = [
        {"command": []},
        {"options": {"git_config": '[user]\n\tname = "a"\n[core]\n\tfsmonitor = "b"\n'}},
        {"options": {"git_config": '[user] signingkey = "a"\n'}},
        {"command": ["a\0b"]},
        {"command": [1]},
        {"environment": ["PATH"]},
        {"reason": "running"},
        {"reason": "\x1b[2J"},
        {"limits": {"output": 1 << 50}},
        {"options": {"timeout": "soon"}},
        {"options": {"env": [None]}},
    ]
    for change in [
        *({"path": path} for path in ["/", "relative", "/a/../etc", "/proc/1", "/a\0", 7]),
        *({"run": {**good["run"], **change}} for change in wrong_runs),
        {"config": []},
        {"packs": []},
        {"packs": ["../../format"]},
        {"snapshot": {}},
        {"snapshot": {**good["snapshot"], "next": 2}},
        {"snapshot": {**good["snapshot"], "next": -1}},
    ]:
        write_name(remote, "x", {**good, **change})
        other("gc")
        assert other.error("pull", remote)["code"] == "damaged", change
    write_name(remote, "x", {**good, "version": 2})
    assert "newer" in other.error("pull", remote)["hint"]
    assert other.names() == []


def test_a_changed_byte_anywhere_is_refused_or_harmless(snapfs, other, remote, long):
    chance, refused = random.Random(1), 0
    for path in [remote / "names/x", *sorted(remote.glob("packs/*"))]:
        good = path.read_bytes()
        for at in chance.sample(range(len(good)), 100 if long else 8):
            path.write_bytes(good[:at] + bytes([good[at] ^ 1]) + good[at + 1:])
            result = other.json("pull", remote, status=None)
            if "error" in result:
                assert result["error"]["code"] == "damaged" and other.names() == []
                refused += 1
            else:
                assert other("cat", "x", "a").stdout == noise(3000) and other.json("fsck")["ok"]
                other("rm", "x")
            other("gc")
        path.write_bytes(good)
    assert refused >= 16


@pytest.mark.parametrize("suffix", ["pack", "index"])
def test_a_push_replaces_what_a_remote_has_lost(snapfs, other, remote, suffix):
    [lost] = remote.glob(f"packs/*.{suffix}")
    lost.write_bytes(lost.read_bytes()[:100])
    assert lost.name in other.error("pull", remote)["message"]
    snapfs("push", "r1", remote, "--name", "x")
    other("pull", remote)
    assert other("cat", "x", "a").stdout == noise(3000)


def item(number, kind, suffix=b"", value=b"", link=b""):
    key = struct.pack(">QB", number, kind) + suffix
    return key, struct.pack("<HH", len(key) | 0x8000 * bool(link), len(value)) + key + value + link


def node(items, level=0):
    return bytes([level, len(items)]) + b"".join(whole for _, whole in sorted(items))


def inode(number, mode, links, size, allocated=0):
    return item(number, 1, value=struct.pack("<8xI8xIQQ44x", mode, links, size, allocated))


def entry(directory, name, sequence, target, kind=stat.S_IFDIR):
    """Its items by name and by sequence, without the link back."""
    leads_to = struct.pack("<QB", target, kind >> 12)
    return [
        item(directory, 4, name, leads_to + struct.pack("<Q8x", sequence)),
        item(directory, 5, struct.pack(">Q", sequence), leads_to + name),
    ]


def two_directories(second):
    """The root has a and b. With `second` at 2, both lead to a, and a walk goes there twice."""
    items = [inode(1, stat.S_IFDIR, 4, 2), *entry(1, b"a", 2, 2), *entry(1, b"b", 3, second)]
    for number, name in (2, b"a"), (3, b"b"):
        items += [inode(number, stat.S_IFDIR, 2, 0), item(number, 2, struct.pack(">Q", 1) + name)]
    return items


def a_ring():
    """The root is empty, and two directories hold each other."""
    items = [inode(1, stat.S_IFDIR, 2, 0)]
    for number, parent in (2, 3), (3, 2):
        items += [inode(number, stat.S_IFDIR, 3, 1), *entry(parent, b"a", number, number)]
        items += [item(number, 2, struct.pack(">Q", parent) + b"a")]
    return items


def one_file(name=b"file", link=name_of(DATA, b"hello"), links=1, target=2):
    """The items of a tree, as docs/format.md has them."""
    return [
        inode(1, stat.S_IFDIR | 0o755, 2, 1),
        *entry(1, name, 2, target, stat.S_IFREG),
        inode(2, stat.S_IFREG | 0o644, links, 5, 5),
        item(2, 2, struct.pack(">Q", 1) + name),
        item(2, 6, bytes(8), struct.pack("<II", 0, 5), link),
    ]


def forge(remote, nodes):
    pack = write_pack(remote, [(DATA, b"hello"), *((NODE, each) for each in nodes)])
    tree = {"project": name_of(NODE, nodes[-1]).hex(), "next": 4}
    write_name(remote, "forged", {"version": 1, "path": "/p", "snapshot": tree, "packs": [pack]})


def test_a_remote_written_from_the_manual_is_read(other, remote):
    forge(remote, [node(one_file())])
    other("pull", remote, "forged")
    assert output(other, "cat /p/file", name="forged") == "hello"


def test_a_tree_that_no_store_could_have_made_is_refused(other, remote):
    other("pull", remote, "x")
    known_node = bytes.fromhex(read_name(remote, "x")["snapshot"]["project"])
    leaf = node(one_file())
    vast = [leaf]
    for level in range(1, 16):
        vast.append(node([item(n, 0, link=name_of(NODE, vast[-1])) for n in range(80)], level))
    for nodes in [
        [node(one_file(name=b"../out"))],
        [node(one_file(name=b".."))],
        [node(one_file(links=2))],
        [node(one_file(target=1))],
        [node(one_file(link=known_node))],
        [node(one_file(link=name_of(DATA, b"absent")))],
        [node(one_file()[1:])],
        [node(two_directories(2)[:-2])],
        [node(one_file() + entry(1, b"unlisted", 3, 2, stat.S_IFREG)[:1])],
        [node(one_file() + entry(1, b"unlisted", 0, 2, stat.S_IFREG))],
        [node(a_ring())],
        [node([])],
        [leaf[:-1]],
        [leaf, node([item(0, 0, link=name_of(NODE, leaf))], level=2)],
        vast,
    ]:
        forge(remote, nodes)
        assert other.error("pull", remote, "forged")["code"] == "damaged", nodes[-1]
    other("gc")
    assert other.names() == ["x"] and other.json("fsck")["ok"]


def test_a_state_is_not_trusted_for_being_like_another(other, remote):
    good, trees = read_name(remote, "x"), [node(two_directories(n)) for n in (3, 2)]
    good["packs"].append(write_pack(remote, [(NODE, tree) for tree in trees]))
    sound, forged = ({"project": name_of(NODE, tree).hex(), "next": 4} for tree in trees)
    write_name(remote, "x", {**good, "snapshot": sound, "before": forged})
    assert other.error("pull", remote)["code"] == "damaged"
    write_name(remote, "x", {**good, "snapshot": sound, "before": sound})
    other("pull", remote)


@pytest.mark.parametrize("damage", [b"changed", bytes(160), bytes(1000)], ids=len)
def test_a_damaged_bundle_is_not_cut_by_the_next_push(snapfs, other, remote, damage):
    bundle = snapfs.top / "b.snapfs"
    snapfs("push", "ws", bundle, "--name", "x")
    damaged = bytearray(bundle.read_bytes())
    header = damaged.index(b"packs/") - 16
    damaged[header:header + len(damage)] = damage
    bundle.write_bytes(damaged)
    assert f"damaged at byte {header}" in other.error("pull", bundle)["message"]
    assert snapfs.error("push", "ws", bundle, "--name", "y")["code"] == "damaged"
    assert bundle.read_bytes() == damaged


def test_logs_that_no_run_leaves_or_that_would_crowd_the_disk_are_refused(snapfs, other, remote):
    small = other.top / "small"
    small.mkdir()
    other.env["SNAPFS_HOME"] = str(small / "store")
    script = 'mount -t tmpfs -o size=40m none small; exec "$@"'
    good = read_name(remote, "x")
    for name, size, code in ("order", "5M", "damaged"), ("out", "21M", "no_space"):
        snapfs.run("ws", f"rm -f order; yes | head -c {size} >{name}")
        snapfs("push", "ws", remote, "--name", "logs")
        logs = read_name(remote, "logs")
        packs = good["packs"] + logs["packs"]
        write_name(remote, "x", {**good, "logs": logs["snapshot"], "packs": packs})
        pull = f"snapfs --json pull {remote} x; snapfs daemon stop >/dev/null; ls small/store/logs"
        said = other.sh(shlex.join(["unshare", "-rm", "sh", "-ec", script, "sh", "sh", "-c", pull]))
        assert json.loads(said)["error"]["code"] == code


def test_a_server_that_misbehaves_gets_a_clear_error(other, remote):
    stuck = b"<IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken>"
    for part, answer, words in [
        ("list-type", (200, b"<html>Welcome</html>"), "does not list it as S3 does"),
        ("list-type", (200, b"<ListBucketResult>%s</ListBucketResult>" % stuck), "does not list"),
        ("list-type", (200, b'<!DOCTYPE a [<!ENTITY b "c">]><ListBucketResult/>'), "does not list"),
        ("format", (301, b""), "301"),
        ("format", (400, b"<Error><Code>ExpiredToken</Code></Error>"), "renew AWS_SESSION_TOKEN"),
        ("format", (403, b"<Error><Code>RequestTimeTooSkewed</Code></Error>"), "clock"),
        ("format", (403, b"<Error><Code>No\xc2\x9b2J</Code></Error>"), "403 No"),
    ]:
        with Proxy(from_directory(remote)) as proxy:
            proxy.interfere = lambda request: answer if part in request.path else None
            said = other("pull", "s3://bucket", env=proxy.env, status=2).stderr
        assert words.encode() in said and b"\x9b" not in said and len(proxy.requests) <= 3


def test_a_server_is_trusted_only_with_its_certificate(other, remote):
    other.sh(
        "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(other.top / "cert.pem", other.top / "key.pem")
    proxy = Proxy(from_directory(remote))
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    env = {**proxy.env, "AWS_ENDPOINT_URL": f"https://127.0.0.1:{proxy.server_port}"}
    with proxy:
        assert "certificate" in other.error("pull", "s3://bucket", "x", env=env)["message"]
        assert not proxy.requests
        other("pull", "s3://bucket", "x", env={**env, "AWS_CA_BUNDLE": "cert.pem"})
    assert other.names() == ["x"]


def test_a_request_is_signed_as_amazon_checks_it(other):
    """With a + in the query, where libcurl's own signature is wrong in some versions."""
    first = b"<IsTruncated>true</IsTruncated><NextContinuationToken>a+/=</NextContinuationToken>"

    def answer(request):
        page = b"<ListBucketResult>%s</ListBucketResult>" % (first * ("token" not in request.path))
        return (200, page) if "?" in request.path else (404, b"")

    with Proxy(answer) as proxy:
        env = {**proxy.env, "AWS_SESSION_TOKEN": "session+token", "AWS_REGION": "eu-west-1"}
        assert "no names" in other.error("pull", "s3://bucket/c++ é", env=env)["message"]
    assert "continuation-token=a%2B%2F%3D&" in proxy.requests[2][1]
    for method, target, headers in proxy.requests:
        path, _, query = target.partition("?")
        names, now = sorted(n for n in headers if n.startswith("x-amz-")), headers["x-amz-date"]
        lines = [f"host:{headers['Host']}", *(f"{name}:{headers[name]}" for name in names)]
        names, scope = ";".join(["host", *names]), f"{now[:8]}/eu-west-1/s3/aws4_request"
        request = "\n".join([method, path, query, *lines, "", names, sha256(b"").hexdigest()])
        text = "\n".join(["AWS4-HMAC-SHA256", now, scope, sha256(request.encode()).hexdigest()])
        key = f"AWS4{env['AWS_SECRET_ACCESS_KEY']}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        said = f"Credential=tester/{scope}, SignedHeaders={names}, Signature={key.hex()}"
        assert headers["authorization"] == f"AWS4-HMAC-SHA256 {said}"


def test_settings_are_the_callers_and_may_be_untidy(other, remote):
    with Proxy(from_directory(remote)) as proxy, Proxy(from_directory(remote)) as gateway:
        by_gateway = {"http_proxy": gateway.env["AWS_ENDPOINT_URL"]}
        other("daemon", "start", env={**by_gateway, "AWS_SESSION_TOKEN": "stale"})
        untidy = {name: f" {value}\r" for name, value in proxy.env.items()}
        untidy["AWS_ENDPOINT_URL"] = proxy.env["AWS_ENDPOINT_URL"] + "/\r"
        other("pull", "S3://bucket//", "x", env={**untidy, "AWS_DEFAULT_REGION": "eu-west-1"})
        assert not gateway.requests and "stale" not in str(proxy.requests)
        assert "/eu-west-1/s3/" in proxy.requests[0][2]["authorization"]
        proxy.requests.clear()
        env = {**proxy.env, **by_gateway, "AWS_SESSION_TOKEN": "fresh"}
        other("pull", "s3://bucket", "x", "--name", "y", env=env)
        assert gateway.requests[0][2]["x-amz-security-token"] == "fresh" and not proxy.requests
        for address, change, words in [
            ("s3://", {}, "no valid bucket"),
            ("s3://bucket/../up", {}, "cannot hold"),
            ("s3://bucket", {"AWS_SESSION_TOKEN": "a\r\nInjected: b"}, "control character"),
            ("s3://bucket", {"AWS_SECRET_ACCESS_KEY": ""}, "only one of"),
            ("s3://bucket", {"AWS_REGION": "a:b"}, "AWS_REGION"),
            ("s3://bucket", {"AWS_MAX_ATTEMPTS": "many"}, "AWS_MAX_ATTEMPTS"),
            ("s3://bucket", {"AWS_ENDPOINT_URL": f"file://{remote}"}, "not the URL of a server"),
        ]:
            assert words in other.error("pull", address, env={**proxy.env, **change})["message"]
        assert not proxy.requests
