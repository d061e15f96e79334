"""The patches that `patch` reads."""

import random

import pytest

from changes import with_every_change
from projects import contents, lines, project, put


@pytest.mark.parametrize(
    "maker", ["snapfs diff ws", "git add -A; git diff --cached --binary",
              "git add -A; git commit -qm 'Do it'; git format-patch -1 --stdout"]
)
def test_patch_takes_every_kind_of_change(snapfs, maker):
    _, mount = with_every_change(snapfs)
    snapfs("fork", "ws@base", "other")
    snapfs.sh(f"({maker}) | snapfs patch other", mount)
    assert contents(snapfs.mount("other")) == contents(mount)


PATCH = "--- a/src/f\n+++ b/src/f\n@@ -1,4 +1,4 @@\n one\n\n-two\n+TWO\n three\n"
FORMS = {
    "crlf": PATCH.replace("\n", "\r\n"),
    "cr": PATCH.replace("\n", "\r"),
    "text around it": f"Here is the fix:\n---\n```diff\n{PATCH}```\nThat is all.\n",
    "a list after it": f"{PATCH}\n- shouts\n- is tested\n",
    "byte-order mark": PATCH.encode("utf-8-sig"),
    "utf-16": PATCH.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": PATCH.rstrip(),
    "a space after each line": PATCH.replace("\n", " \n"),
    "padded to a terminal's width": "".join(f"{line:80}\n" for line in PATCH.splitlines()),
    "spaces after a removed line": PATCH.replace("-two", "-two  "),
    "a line of spaces after it": PATCH + "   \n",
    "a line of spaces after a bare hunk": PATCH.replace(" -1,4 +1,4 @@", "") + "   \n",
    "no prefixes": PATCH.replace("a/", "").replace("b/", ""),
    "a backup and times": PATCH.replace("a/src/f", "src/f.orig\t2024-01-02 03:04:05 +0100")
    .replace("b/src/f", "src/f\t2024-01-02 03:04:06 +0100"),
    "two directories": PATCH.replace("a/", "old/").replace("b/", "new/"),
    "wrong line numbers": PATCH.replace("-1,4 +1,4", "-70,4 +70,4"),
    "utf-16 with the high byte first": ("\ufeff" + "\U0001f600" * 3000 + "\n" + PATCH)
    .encode("utf-16-be"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_patch_applies_as_people_leave_it_and_the_file_keeps_its_line_endings(snapfs, form):
    snapfs.init()
    for ending in ("\n", "\r\n"):
        text = "one\n\ntwo\nthree\n".replace("\n", ending)
        put(snapfs, "ws", {"src/f": text})
        snapfs("patch", "ws", input=FORMS[form])
        assert snapfs.text("cat", "ws", "src/f") == text.replace("two", "TWO")


def test_a_patch_with_stray_characters_is_refused_whole_with_the_cause(snapfs):
    origin = project(snapfs, {"src/f": "one\n\ntwo\nthree\n", "g": "old\n"})
    coloured = snapfs.sh("echo new > g; git diff --color", origin)
    for text, cause in [
        (coloured, "line 1 of the patch has a terminal's colour"),
        (PATCH + coloured, "line 9 of the patch has a terminal's colour"),
        (PATCH.replace("+TWO", "\x1b[32m+TWO\x1b[m"), "line 7 of the patch has a terminal's"),
        (PATCH.replace("b/src/f", "\x1b[32mb/src/f\x1b[0m"), "line 2 of the patch has a terminal"),
        ("--- /dev/null\n+++ b/n\x1b[m\n@@\n+x\n", "line 2 of the patch has a terminal's"),
        ("--- /dev/null\n+++ b/n\xa0\n@@\n+x\n", "line 2 of the patch has a no-break space"),
        (PATCH.replace("+++ ", "+++\xa0"), "line 2 of the patch has a no-break space"),
        (PATCH.replace(" one", "\xa0one"), "line 4 of the patch has a no-break space"),
        (PATCH.replace("src/f", "src/f\xa0g"), "its name has a no-break space"),
        (PATCH + "--- a/g\r+++ b/g\r@@ -1 +1 @@\r-old\r+new\r", "CR alone"),
    ]:
        assert cause in snapfs.error("patch", "ws", input=text)["message"]
    assert snapfs.json("diff", "ws")["changed"] == 0
    snapfs("patch", "ws", input=PATCH.replace("TWO", "\x1b[1m-TWO"))
    assert "\x1b[1m-TWO\n" in snapfs.text("cat", "ws", "src/f")


def test_a_recursive_plain_diff_adds_and_deletes(snapfs):
    origin = snapfs.init(files={"d/gone": "x\n", "kept": lines("kept")})
    snapfs.sh("cp -a ws new; rm new/d/gone; mkdir new/e; echo y > new/e/f; sed -i 2d new/kept")
    snapfs.sh("TZ=EST5 diff -ruN ws new | snapfs patch ws")
    assert contents(snapfs.mount()) == contents(snapfs.top / "new")
    snapfs("undo", "ws")
    assert contents(snapfs.mount()) == contents(origin)


def test_a_series_copies_a_file_as_the_patch_before_left_it(snapfs):
    project(snapfs, {"f": lines("f")})
    snapfs("fork", "ws", "other")
    snapfs.sh(
        """echo more >> f; git commit -qam edit; cp f g; git add g; git commit -qm copy
        git format-patch -2 --stdout --find-copies-harder | snapfs patch other""",
        snapfs.mount(),
    )
    assert contents(snapfs.mount("other")) == contents(snapfs.mount())


def test_a_log_of_commits_creates_a_file_and_then_edits_it(snapfs):
    origin = project(snapfs, {"f": "f\n"})
    snapfs.sh(
        """echo 1 > new; git add new; git commit -qm add; echo 2 >> new; git commit -qam edit
        git log -2 -p --reverse | snapfs patch ws""",
        origin,
    )
    assert snapfs.text("cat", "ws", "new") == "1\n2\n"


def test_a_commit_message_may_hold_lines_that_look_like_changes(snapfs):
    origin = project(snapfs, {"f": "a\n- \n-- x\nb\n"})
    snapfs("fork", "ws", "other")
    snapfs.sh(
        r"""printf 'a\n++ y\nb\n' > f; git commit -qam "$(printf 'One\n\n-a\n+b\n- c\n@@ d')"
        chmod +x f; git commit -qam "$(printf 'Two\n\n+x\n--- y\n...')"
        git format-patch -2 -U0 --cover-letter --stdout | snapfs patch ws
        git log -2 -p --stat --reverse | snapfs patch other""",
        origin,
    )
    assert contents(snapfs.mount()) == contents(snapfs.mount("other")) == contents(origin)


def test_a_moved_hunk_of_gits_goes_to_the_nearest_place_that_fits(snapfs):
    block = lines("same", 9)
    origin = project(snapfs, {"f": block * 2})
    put(snapfs, "ws", {"f": "new\n" + block * 2})
    snapfs.sh("sed -i 14d f; git diff | snapfs patch ws", origin)
    assert snapfs.text("cat", "ws", "f") == "new\n" + (origin / "f").read_text()


def test_a_patch_of_gits_that_is_cut_anywhere_within_a_hunk_is_whole_or_refused(snapfs):
    origin = project(snapfs, {"f": lines("f", 9)})
    wanted = lines("f", 9, l2="two", l7="seven")
    (origin / "f").write_text(wanted)
    patch = snapfs.sh("git diff", origin)
    for end in range(patch.index("\n"), len(patch), 3):
        if snapfs("patch", "ws", input=patch[:end], status=None).returncode == 0:
            assert snapfs.text("cat", "ws", "f") == wanted, patch[:end]
            snapfs("undo", "ws")
    assert snapfs.text("diff", "ws") == ""


def creation(name):
    return f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n"


BAD = {
    "does not match src/f": PATCH.replace("three", "four"),
    "does not exist": PATCH.replace("src/f", "src/g"),
    "exists already": creation("b/src/f"),
    "../out": creation("b/../out"),
    "/tmp/out": creation("/tmp/out"),
    ".git/hooks/x": creation("b/.git/hooks/x"),
    "in its way": creation("b/link/new"),
    "lacks its content": "Binary files a/x and b/x differ\n",
}


def test_a_bad_patch_changes_nothing_and_says_why(snapfs):
    project(snapfs, {"src/f": "one\n\ntwo\nthree\n"}, "ln -s src link")
    for words, patch in BAD.items():
        assert words in snapfs.error("patch", "ws", input=creation("b/fine") + patch)["message"]
    assert "no unified diff" in snapfs.error("patch", "ws", input="hello\n")["message"]
    assert "not valid UTF-16" in snapfs.error("patch", "ws", input=PATCH.encode("utf-16")[:-1])[
        "message"
    ]
    assert snapfs.text("diff", "ws") == ""


def test_a_damaged_patch_is_applied_or_refused_but_never_more(snapfs, long):
    with_every_change(snapfs)
    patch, generator = snapfs("diff", "ws").stdout, random.Random(2)
    snapfs("fork", "ws@base", "other")
    daemon = snapfs.daemon_pid()
    for _ in range(1000 if long else 20):
        at = generator.randrange(len(patch))
        damaged = patch[:at] + generator.choice([b"", b"\n", b"\0", b"9", b'"\\', b"@@ -"])
        damaged += generator.choice([b"", patch[at + 1:], patch[at + 40:]])
        result = snapfs.json("patch", "other", input=damaged, status=None)
        if "error" in result:
            assert result["error"]["code"] in ("invalid", "conflict"), result
        snapfs("restore", "other", "other@base")
    assert snapfs.daemon_pid() == daemon


def test_a_line_of_spaces_in_a_new_file_is_an_empty_line(snapfs):
    snapfs.init()
    snapfs("patch", "ws", input="--- /dev/null\n+++ b/n\n@@ -0,0 +1,3 @@\n+a\n  \n+b\n  \n")
    assert snapfs.text("cat", "ws", "n") == "a\n\nb\n"
