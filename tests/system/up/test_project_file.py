"""What snapfs.yaml may say, and which of that needs trust."""

import os

from harness import write_files
from installation import options
from services import by_name, project

MISTAKES = [
    ("test: a\nsetpu: b", 'snapfs.yaml:2: unknown key "setpu" (did you mean "setup"?)'),
    ("services:\n a:\n  comand: b", ':3: unknown key "comand" (did you mean "command"?)'),
    ("\ntimout: 5", ':2: unknown key "timout" (did you mean "timeout"?)'),
    ("services:\n - a", ":2: services must be a mapping of keys, and this is a list"),
    ("services:\n a:\n  command: {b: c}", ":3: command must be text, and this is a mapping"),
    ("services:\n a:\n  ready: 1", ":2: a has no command"),
    ("services:\n a: {command: b,\n  ready: 70000}", ":3: ready: 70000 is not a port"),
    ("services:\n a: {command: b,\n  ports: [http]}", ':3: publish "http" is not a port'),
    ("services:\n a: {command: b, ports: [80]}\n c: {command: d, ports: ['81:80']}",
     ":3: port 80 is taken by a, on line 2"),
    ("services:\n web: {command: b,\n  depends_on: [wbe]}", ':3: web depends on "wbe", which is '
     'not a service (did you mean "web"?)'),
    ("services:\n a: {command: x, depends_on: b}\n b: {command: x, depends_on: c}\n"
     " c: {command: x, depends_on: b}", ":4: depends_on makes a cycle: b -> c -> b"),
    ("services:\n r1: {command: a}", ':2: "r1" cannot name a service'),
    ("test: a\ntest: b", ':2: "test" is on line 1 already'),
    ("memory: lots", ':1: memory "lots" is not a usable size'),
    ("pids: many", ":1: pids must be a whole number"),
    ("nested: perhaps", ":1: nested must be true or false"),
    ("detach: true", ":1: detach is not allowed here"),
    ("secret: [A=hidden]", ":1: secret takes a name, and no value"),
    ("inputs: [../a]", ':1: the input "../a" is not a path within the project'),
    ("test: ! grep bug file", ":1: text that starts with ! needs quotes"),
    ("test: a\n\tsetup: b", ":2: this is not YAML"),
    ("test: a\n---\ntest: b", ":3: this is a second document"),
    ("a: b\ntest: caf\udce9 a", ":2: this is not YAML"),
    ("test: " + "[" * 100000, ":1: this is nested over 32 deep"),
    ("services: &a\n <<: *a", "a mapping has at most 1000 keys"),
    ("#" * 2_000_000, "snapfs.yaml is over 1 MiB"),
]


def test_a_mistake_is_an_error_with_its_line(snapfs):
    origin = snapfs.init()
    assert "no snapfs.yaml" in snapfs.error("up", "ws")["message"]
    for text, message in MISTAKES:
        snapfs("put", "ws", "snapfs.yaml", input=text)
        error = snapfs.error("up", "ws")
        assert error["code"] == "invalid" and message in error["message"], text[:80]
    assert "over 1 MiB" in snapfs.run("ws", "rm snapfs.yaml")["file_problem"]
    snapfs("put", "ws", "Procfile", input="a: b\nno colon\n")
    assert snapfs.error("up", "ws")["message"].startswith("Procfile:2: ")
    write_files(snapfs.top, {"private": "password: 1"})
    (origin / "snapfs.yaml").symlink_to("../private")
    assert "leads out of the project" in snapfs.error("trust", origin)["message"]
    (origin / "snapfs.yaml").unlink()
    os.mkfifo(origin / "snapfs.yaml")
    assert "not a regular file" in snapfs.error("trust", origin)["message"]


def test_the_file_may_be_saved_as_windows_does(snapfs):
    text = "setup: |\n  echo é > out\n  echo b >> out\n".replace("\n", "\r\n")
    snapfs.init()
    for encoding in ("utf-8-sig", "utf-16"):
        snapfs("put", "ws", "snapfs.yaml", input=text.encode(encoding))
        snapfs("up", "ws", "--setup")
        assert snapfs.text("cat", "ws", "out") == "é\nb\n"


def test_options_reach_runs_and_services_and_the_users_own_come_last(snapfs):
    project(snapfs, """
        env: [A=top, B=top]
        timeout: 10m
        x-common: &common {working_dir: sub, ready: test -s out}
        services:
          a:
            <<: *common
            command: [sh, -c, "echo $A $B $C > out; sleep 600"]
            environment: {B: own, C: 007}
    """, {"sub/file": ""})
    run = snapfs.run("ws", "echo $A $B", "-e", "B=flag")
    assert (run["stdout"], run["limits"]["timeout_ms"]) == ("top flag\n", 600_000)
    snapfs("config", "ws", "-e", "A=config")
    service = by_name(snapfs.json("up", "ws"))["a"]["run"]
    assert snapfs.text("cat", "ws", "sub/out") == "config own 007\n"
    assert snapfs.json("show", service)["limits"]["timeout_ms"] is None


def test_every_option_is_a_grant_unless_it_is_known_to_stay_inside(snapfs):
    inside = dict(timeout="1m", memory="64M", cpus=1, pids=99, disk="1G", env="A=1", cwd="a",
                  user="a", scratch="/a", linger=True, record=True, seed=1, net="none",
                  nested=False, parallel=True, **{"keep-output": "1M"})
    outside = dict(timeout=0, memory=0, pids=0, disk="1T", env="A", secret="A", ro="/opt",
                   device="/dev/null", nested=True, net="host", allow="localhost", publish=80)

    def grants(name, value):
        write_files(snapfs.top / "app", {"snapfs.yaml": f"{name}: {value}"})
        return snapfs.json("trust", "app", "--dry-run", status=None)

    assert [name for name, value in inside.items() if grants(name, value)["grants"]] == []
    assert [name for name, value in outside.items() if not grants(name, value)["grants"]] == []
    for flag in options(snapfs, "shell"):
        if flag[2:] not in {*inside, *outside}:
            assert [] not in [grants(flag[2:], value).get("grants") for value in ("true", "a")]


def test_grants_need_trust_and_need_it_again_when_they_change(snapfs):
    write_files(snapfs.home, {"shown/a": "one\n", "more/a": "two\n"})
    snapfs.env["TOKEN"] = "sesame-sesame"
    text = "setup: cat ~/shown/a; echo ${#TOKEN}\nro: [~/shown]\nsecret: TOKEN\n"
    origin = project(snapfs, text)
    error = snapfs.error("up", "ws")
    assert error["code"] == "untrusted"
    assert f"--ro {snapfs.home}/shown, --secret TOKEN" in error["message"]
    assert snapfs.error("explore", "ws", "--test=true", "--try=true")["code"] == "untrusted"
    assert snapfs.error("bisect", "ws", "--test=true")["code"] == "untrusted"
    done = snapfs("run", "ws", "cat", snapfs.home / "shown/a", status=1)
    assert b"snapfs trust" in done.stderr
    snapfs("trust", origin, "--dry-run")
    assert snapfs.error("up", "ws")["code"] == "untrusted"
    listed = snapfs.text("trust", origin)
    assert listed == f"new      --ro {snapfs.home}/shown\nnew      --secret TOKEN\n"
    assert snapfs.text("logs", snapfs.json("up", "ws")["setup"]) == "one\n13\n"

    write_files(origin, {"snapfs.yaml": text + "test: anything\n"})
    snapfs("up", ".", cwd=origin)
    write_files(origin, {"snapfs.yaml": text.replace("~/shown]", "~/shown, ../home/more]")})
    message = snapfs.error("up", ".", cwd=origin)["message"]
    assert message.endswith(f"not trusted: --ro {snapfs.home}/more")
    assert [row["new"] for row in snapfs.json("trust", origin)["grants"]] == [False, True, False]
    assert snapfs.run("ws", "cat ~/more/a")["stdout"] == "two\n"
    assert len(snapfs.json("trust", origin, "--revoke")["dropped"]) == 3
    assert snapfs.run("ws", "echo $TOKEN")["stdout"] == "\n"


def test_a_workspace_cannot_grant_itself_anything(snapfs, other):
    snapfs.env["TOKEN"] = other.env["TOKEN"] = "sesame-sesame"
    origin = project(snapfs, "setup: echo [$TOKEN]\n")
    snapfs("config", "ws", "--timeout", "1m")
    snapfs.run("ws", "printf 'env: [TOKEN]\\nmemory: 0\\ntimeout: 20m\\n' >> snapfs.yaml")
    assert snapfs.json("trust", "ws", cwd=snapfs.home)["directory"] == str(origin)
    assert snapfs.error("trust", snapfs.mount())["code"] == "invalid"
    result = snapfs.json("up", "ws")
    assert "snapfs.yaml:2: --env TOKEN is left out" in result["notices"][0]
    setup = snapfs.json("show", result["setup"])
    assert setup["stdout"] == "[]\n"
    assert setup["limits"]["memory"] and setup["limits"]["timeout_ms"] == 60_000
    snapfs("apply", "ws")
    assert snapfs.error("up", "ws")["code"] == "untrusted"

    snapfs("push", "ws", snapfs.top / "remote", "--name", "sent")
    other("trust", origin)
    other("pull", snapfs.top / "remote", "sent", "--name", "pulled")
    assert other.text("logs", other.json("up", "pulled")["setup"]) == "[]\n"
