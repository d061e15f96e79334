"""snapfs report, as a browser shows it."""

import os
import shlex
import shutil
import tempfile

import pytest

from browser import browsing
from examples import SOURCE, adapted, example
from programs import need

MARKUP = "</pre></div></style><script>document.title=1</script><img src=x onerror=alert(1)>'\"&lt;"


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with tempfile.TemporaryDirectory(prefix="b") as directory, browsing(directory) as driver:
        yield driver


@pytest.fixture
def show(snapfs, browser):
    def show(subject):
        page = snapfs.top / f"{len(os.listdir(snapfs.top))}.html"
        result = snapfs.json("report", subject, "-o", page)
        page.read_bytes().decode()
        browser.open(page)
        return result

    return show


def box(side):
    return f"e.getBoundingClientRect().{side}"


def test_the_documented_exploration_is_shown_side_by_side(snapfs, browser):
    shutil.copytree(SOURCE / "tools/sample", snapfs.top, dirs_exist_ok=True)
    snapfs.sh(adapted(example("docs/agents.md", "snapfs report"), {"tools/sample/": ""}))
    page = snapfs.top / "bookings.html"
    browser.open(page)
    assert browser.each(".card .badge") == ["failed", "winner", "failed"]
    lefts = browser.each(".card", box("left"))
    assert len(set(browser.each(".card", box("top")))) == 1 and lefts == sorted(set(lefts))
    added = browser.each(".card .added")
    assert "key=lambda" in added[0] and "max(" in added[1] and len(added) == 3
    endings = [text.split("\n")[-2][:6] for text in browser.each(".card .output")]
    assert endings == ["FAILED", "OK", "FAILED"]
    assert [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")] == [
        page.as_uri()
    ]
    assert browser.seen("Log.entryAdded") == []
    for width in (1280, 400):
        browser.resize(width)
        assert browser("document.documentElement.scrollWidth") <= width
    assert browser.screenshot().startswith(b"\x89PNG")


def test_the_tree_has_ancestors_and_forks_and_opens_each_step(snapfs, browser, show):
    snapfs.init(files={"a": "one\n"})
    snapfs("fork", "ws", "mid", "sibling")
    snapfs("fork", "mid", "leaf")
    run = snapfs.run("leaf", "echo two >a; echo said; exit 3", status=3)["run"]
    snapfs("merge", "mid", "leaf")
    snapfs.snapshot("mid", "good")
    assert show("mid")["steps"] == 6
    assert browser.each(".head b") == ["ws", "mid", "leaf", "leaf", "mid", "mid"]
    assert browser.each(".tree .badge") == ["exit 3", "good"]
    dots = browser.each(".dot", box("left"))
    assert dots[1] == dots[4] == dots[5] != dots[2] == dots[3]
    assert len(browser.each(".rightward, .leftward")) == 3
    assert browser.each(".tree .output", "e.checkVisibility()") == [False]
    browser.each(".tree summary", "e.click()")
    assert browser.each(".tree .output", "e.innerText.trim()") == ["said"]
    assert browser.each(".tree .added", "e.innerText") == ["+two", "+two"]

    assert show(run)["run"] == run
    assert browser.each(".card pre, .card .added") == [
        "sh -ec 'echo two >a; echo said; exit 3'", "said\n", "+two"
    ]


def test_all_text_from_a_workspace_stays_text(snapfs, browser, show):
    name = MARKUP.replace("/", "")
    origin = snapfs.top / name
    origin.mkdir()
    snapfs("init", origin, "--name", "ws")
    snapfs("put", "ws", name, input=MARKUP + "\n")
    snapfs.snapshot("ws", MARKUP, "-m", MARKUP)
    script = r"cat ./*; printf '\033[31mred\033[m \377\0\033]0;\342\200\256'; cat ./* >&2"
    run = snapfs.json("run", "ws", "--", "sh", "-c", script, MARKUP)["run"]
    test = f"cat ./*; false # {MARKUP}"
    snapfs("explore", "ws", "--test", test, "--try", f"# {MARKUP}", status=1)
    for subject in ("ws", run):
        show(subject)
        assert browser("document.title") == f"{subject} · snapfs"
        assert browser.each("script, img, [onerror], [src], [href]") == []
        for place in (".label", ".what", ".added", ".output", ".reason", ".card code"):
            assert any(MARKUP in text for text in browser.each(place)), place
        assert ["sh", "-c", script, MARKUP] in map(shlex.split, browser.each(".command"))
        assert browser.each(".top code") == [str(origin)]
        assert "<img" in browser.each(".file")[0]
        assert f"{MARKUP}\nred \ufffd␀␛]0;[U+202E]" in browser.each(".output")
        assert browser.seen("Log.entryAdded") == []


def test_what_is_huge_is_cut_and_what_has_expired_is_said_to_be(snapfs, browser, show):
    snapfs.init()
    snapfs("explore", "ws", "--test", "false", "--try", "touch a", status=1)
    snapfs.run("ws", "seq 300000 | tee numbers")
    snapfs("gc")
    show("ws")
    (output,) = browser.each(".tree .output")
    assert output.startswith("1\n") and output.endswith("300000\n") and "snapfs logs r" in output
    notes = " ".join(browser.each(".note"))
    assert "There is more: snapfs diff @" in notes and "Not shown" in notes
    assert browser.each(".card .badge") == ["failed"]
    assert len(snapfs("report", "ws", "-o", "-").stdout) < 1_000_000


def test_a_long_history_shows_its_latest_steps(snapfs):
    snapfs.init()
    snapfs("fork", "ws", "f", "--count", "230")
    page = snapfs.text("report", "ws", "-o", "-")
    assert page.count("<li>") == 200 and "31 older steps" in page


def test_a_report_that_cannot_be_made_leaves_the_file_alone(snapfs):
    origin = snapfs.init()
    page = snapfs.top / "page.html"
    page.write_text("earlier")
    for subject, words in [("wz", 'did you mean "ws"'), ("r9", "no run"), ("ws@base", "snapshot")]:
        assert words in snapfs.error("report", subject, "-o", page)["message"]
    assert page.read_text() == "earlier"
    assert "-o" in snapfs.error("report", "ws")["hint"]
    assert "cannot write no/page" in snapfs.error("report", "ws", "-o", "no/page")["message"]
    assert snapfs.json("report", ".", "-o", page, cwd=origin)["workspace"] == "ws"
