"""The ways to name a workspace, a snapshot and a path."""

import time
from datetime import datetime, timedelta, timezone

import pytest


@pytest.fixture(autouse=True)
def origin(snapfs):
    return snapfs.init(files={"file": "base", "sub/inner": ""})


def write(snapfs, content, name="ws"):
    snapfs("put", name, "file", input=content)


def read(snapfs, ref, **options):
    return snapfs.text("cat", ref, "file", **options)


def test_each_form_of_ref_names_its_own_state(snapfs):
    write(snapfs, "labelled")
    snapshot = snapfs.snapshot("ws", "good")
    write(snapfs, "before")
    snapfs.run("ws", "printf after > file")
    write(snapfs, "now")
    expected = {
        "ws": "now",
        "ws@base": "base",
        "ws@good": "labelled",
        snapshot: "labelled",
        snapshot[:10]: "labelled",
        "r1@before": "before",
        "r1@after": "after",
    }
    assert {ref: read(snapfs, ref) for ref in expected} == expected


def test_the_base_of_a_fork_is_where_it_was_forked(snapfs):
    write(snapfs, "forked")
    snapfs("fork", "ws", "child")
    write(snapfs, "later", "child")
    assert read(snapfs, "child@base") == "forked"


def test_a_fork_sees_its_ancestors_earlier_labels_even_after_their_removal(snapfs):
    snapfs.snapshot("ws", "early")
    snapfs("fork", "ws", "child")
    snapfs("fork", "child", "grandchild")
    write(snapfs, "late")
    snapfs.snapshot("ws", "late")
    snapfs("rm", "ws", "child")
    assert read(snapfs, "grandchild@early") == "base"
    assert snapfs.error("cat", "grandchild@late", "file")["code"] == "not_found"


def test_a_forks_own_label_hides_its_parents(snapfs):
    snapfs.snapshot("ws", "good")
    snapfs("fork", "ws", "child")
    write(snapfs, "own", "child")
    snapfs.snapshot("child", "good")
    assert (read(snapfs, "ws@good"), read(snapfs, "child@good")) == ("base", "own")


def test_a_label_moves_only_with_force(snapfs):
    snapfs.snapshot("ws", "good")
    write(snapfs, "new")
    assert snapfs.error("snapshot", "ws", "good")["code"] == "exists"
    assert read(snapfs, "ws@good") == "base"
    snapfs.snapshot("ws", "good", "--force")
    assert read(snapfs, "ws@good") == "new"


def test_a_prefix_that_fits_two_snapshots_is_refused(snapfs):
    seen = set()
    while (prefix := snapfs.snapshot()[:2]) not in seen:
        seen.add(prefix)
        write(snapfs, prefix)
    error = snapfs.error("cat", prefix, "file")
    assert error["code"] == "invalid" and "more digits" in error["hint"]


def test_a_live_run_has_no_after_yet(snapfs):
    with snapfs.running("ws", "echo; sleep 600"):
        assert read(snapfs, "r1@before") == "base"
        assert snapfs.error("cat", "r1@after", "file")["code"] == "busy"


def test_dot_is_the_workspace_whose_mount_or_origin_holds_the_directory(snapfs, origin):
    snapfs("fork", "ws", "child")
    write(snapfs, "child", "child")
    assert read(snapfs, ".", cwd=origin / "sub") == "base"
    assert read(snapfs, ".", cwd=snapfs.mount("child") / "sub") == "child"
    assert read(snapfs, ".@base", cwd=snapfs.mount("child")) == "base"


def test_dot_lists_the_workspaces_if_several_were_made_from_the_directory(snapfs, origin):
    snapfs("init", origin, "--name", "second")
    message = snapfs.error("snapshot", ".", cwd=origin)["message"]
    assert "ws" in message.replace(",", "").split() and "second" in message


def test_a_path_may_be_untidy_or_absolute_within_the_origin(snapfs, origin):
    for path in ("./file", "sub/../file", "sub//.././file", origin / "file"):
        assert snapfs.text("cat", "ws", path) == "base"


def test_no_path_or_symlink_leads_out_of_the_workspace(snapfs):
    outside = snapfs.top / "outside"
    outside.write_text("host")
    snapfs.run("ws", f"ln -s {outside} absolute; ln -s ../outside relative; ln -s .. up")
    for path in (outside, "../outside", "home:../outside", "absolute", "relative", "up/outside"):
        assert snapfs.error("cat", "ws", path)["code"] == "invalid"
        assert snapfs.error("put", "ws", path, input="overwritten")["code"] == "invalid"
    assert outside.read_text() == "host"


def ago(moment):
    return f"ws@{{{time.time() - moment:.4f}s}}"


@pytest.mark.parametrize("expired", [True, False])
def test_an_age_names_the_state_of_that_time_or_says_that_it_has_expired(snapfs, expired):
    snapfs("config", "ws", "--keep", "1")
    snapfs.run("ws", "printf early > file")
    snapfs.run("ws", "printf then > file")
    then, pause = time.time(), 0.3
    time.sleep(pause)
    snapfs.run("ws", "printf now > file")
    snapfs("gc", *["--older-than", "0"] * expired)
    asked = time.time()
    answer = snapfs("cat", ago(then), "file", status=None)
    too_late = time.time() - asked > pause and answer.stdout == b"now"
    assert too_late or (b"has expired" in answer.stderr if expired else answer.stdout == b"then")
    assert read(snapfs, "ws@{0s}") == "now"


def test_the_time_of_a_step_names_its_snapshot_in_the_callers_zone(snapfs):
    for content in ("first", "second"):
        write(snapfs, content)
        snapfs.snapshot()
    stamp = snapfs.json("log", "ws")["entries"][1]["time"]
    assert read(snapfs, f"ws@{{{stamp}}}") == "first"
    for zone, hours in (("EAST-13", 13), ("WEST+9:30", -9.5)):
        local = datetime.fromisoformat(stamp).astimezone(timezone(timedelta(hours=hours)))
        for form in ("%F %T.%f", "%T.%f", "%a %T.%f"):
            assert read(snapfs, f"ws@{{{local:{form}}}}", env={"TZ": zone}) == "first"


@pytest.mark.parametrize(
    "text, words",
    [
        ("yesterday", "as old as"),
        ("2020-02-29 09:00", "as old as"),
        ("2999-01-01", "in the future"),
        ("2021-02-29", "not an age or a time"),
        ("25:00", "not an age or a time"),
    ],
)
def test_a_time_that_names_no_snapshot_says_why(snapfs, text, words):
    assert words in snapfs.error("cat", f"ws@{{{text}}}", "file")["message"]


@pytest.mark.parametrize("path", ["~", "~/file"])
def test_nothing_called_tilde_is_made_by_accident(snapfs, path):
    assert "home:PATH" in snapfs.error("put", "ws", path)["hint"]
