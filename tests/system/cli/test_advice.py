"""What snapfs tells somebody who mistyped, or whose machine forbids a sandbox; and colour."""

import re

import pytest


@pytest.mark.parametrize(
    "typed, meant",
    [
        ("rnu app true", '"run"'),
        ("help sanpshot", '"snapshot"'),
        ("ls --jsno", "--json"),
        ("run app --tiemout=5 true", "--timeout"),
        ("run pap true", '"app"'),
        ("diff APP", '"app"'),
        ("diff app@bsae", '"base"'),
    ],
)
def test_the_nearest_name_is_suggested(snapfs, typed, meant):
    snapfs.init("app")
    assert f"(did you mean {meant}?)" in snapfs(*typed.split(), status=None).stderr.decode()


def test_only_a_label_that_the_workspace_sees_is_suggested(snapfs):
    snapfs.init()
    snapfs.snapshot("ws", "good")
    snapfs("fork", "ws", "child")
    snapfs("put", "ws", "later")
    snapfs.snapshot("ws", "goods")
    assert 'did you mean "good"' in snapfs.error("diff", "child@goodz")["message"]
    assert 'did you mean "good"' in snapfs.error("diff", "child@goods")["message"]


@pytest.mark.parametrize(
    "typed, hint",
    [
        ("restore ws good", "WS@good"),
        ("fork good new", "WS@good"),
        ("diff ws good", "WS@good"),
        ("diff ws main.c", "a path goes after --"),
        ("log src/main", "a path goes after --"),
    ],
)
def test_a_label_or_a_path_in_place_of_a_workspace_is_told_how_to_write_it(snapfs, typed, hint):
    snapfs.init()
    snapfs.snapshot("ws", "good")
    assert hint in snapfs.error(*typed.split())["hint"]


def test_messages_markers_and_the_log_name_the_workspace_that_a_dot_stood_for(snapfs):
    origin = snapfs.init(files={"file": "old\n"})
    assert snapfs.error("cat", ".", "gone", cwd=origin)["message"] == "no file gone in ws"
    snapfs("restore", ".", ".@base", cwd=origin)
    assert snapfs.json("log", "ws")["entries"][0]["from"] == "ws@base"
    snapfs("put", "ws", "file", input="ours\n")
    (origin / "file").write_text("theirs\n")
    snapfs("apply", ".", "--markers", cwd=origin, status=1)
    assert (origin / "file").read_text().endswith(">>>>>>> ws\n")
    assert "not in any workspace" in snapfs.error("diff", ".@base")["message"]


def test_a_run_and_a_workspace_in_each_others_place_lead_to_the_right_command(snapfs):
    snapfs.init()
    assert "snapfs kill r1" in snapfs.error("stop", "r1")["hint"]
    assert "snapfs stop ws" in snapfs.error("kill", "ws")["hint"]
    assert "snapfs ps ." in snapfs.error("logs", ".")["hint"]


def test_progress_is_erased_before_the_result_is_shown(snapfs):
    origin = snapfs.init(files={"file": "old\n"})
    (origin / "file").write_text("new\n")
    assert "\r\x1b[KM\tfile" in snapfs.on_terminal("update", "ws")


@pytest.mark.parametrize(
    "command", ["diff ws", "diff ws --stat", "explore ws --test true --try true --try false"]
)
def test_colour_obeys_no_color(snapfs, command):
    snapfs.init(files={"file": "old\n"})
    snapfs("put", "ws", "file", input="new\n")
    for value, coloured in ("", True), ("1", False), ("0", False):
        snapfs.env["NO_COLOR"] = value
        assert bool(re.search(r"\x1b\[[\d;]*m", snapfs.on_terminal(*command.split()))) == coloured


# Each is set up in namespaces of the daemon's own.
NO_NAMESPACES = "echo 0 > /proc/sys/user/max_user_namespaces"
APPARMOR = """
    mount -t tmpfs none /proc/sys/kernel
    echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns"""


@pytest.mark.root
@pytest.mark.parametrize(
    "namespaces, obstacle, cure",
    [
        ("-m", "mount --bind /dev/null /proc/version", "systempaths=unconfined"),
        ("-rm", NO_NAMESPACES + APPARMOR, "snapfs.apparmor /etc/apparmor.d"),
    ],
    ids=["masked-proc", "apparmor"],
)
def test_a_sandbox_that_is_forbidden_names_the_cure(snapfs, namespaces, obstacle, cure):
    snapfs.start_daemon_through("unshare", namespaces, "sh", "-ec", f'{obstacle}\nexec "$@"', "sh")
    snapfs.init()
    assert cure in snapfs.error("run", "ws", "true", status=125)["hint"]
    assert cure in snapfs.text("doctor", status=1)
