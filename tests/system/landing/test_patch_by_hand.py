"""Patches as models and people write them: each applies whole, or is refused with the cause."""

import difflib
import random
import re

from examples import example
from projects import contents, put

CODE = """class A:
    def f(self):
        return 1

    def g(self):
        return 1


class B:
    def f(self):
        return 1
"""
FILES = {"f": "one\ntwo\nthree\n\nfour\nfive\n", "g": "old\n", "c.py": CODE, "list": "- a\n b\n"}
F, G, C = (f"--- a/{name}\n+++ b/{name}\n" for name in ("f", "g", "c.py"))
NEW = "--- /dev/null\n+++ b/n\n"
TWO, FOUR, OLD = " one\n-two\n+TWO\n three\n", "\n-four\n+FOUR\n five\n", "-old\n+new\n"
RETURN = "-        return 1\n+        return 2\n"
WITH_TWO = {"f": FILES["f"].replace("two", "TWO")}
WITH_BOTH = {"f": WITH_TWO["f"].replace("four", "FOUR")}


def enclosed(text):
    return f"*** Begin Patch\n{text}*** End Patch\n"


def returning(*values):
    return {"c.py": CODE.replace("return 1", "return {}").format(*values)}


# Each patch, and the files that it changes. None stands for a removal.
ACCEPTED = [
    (F + "@@ -1,9 +1,12 @@\n" + TWO, WITH_TWO),
    (F + "@@ -1,3 +1,3 @@\n" + TWO + FOUR, WITH_BOTH),
    (F + "@@ -1,3 +1,3 @@\n" + TWO + "\n+late\n", {"f": WITH_TWO["f"].replace("fo", "late\nfo")}),
    (F + "@@ -1,4 +1,4 @@\n" + TWO + G + "@@ -1 +1 @@\n" + OLD, {**WITH_TWO, "g": "new\n"}),
    (G + "@@ -1,2 +1,2 @@\n" + OLD + "\nThat is all.\n", {"g": "new\n"}),
    (F + "@@ -1,7 +1,7 @@\n one\n-two\n+TWO\n", WITH_TWO),
    (F + TWO, WITH_TWO),
    ("diff --git a/f b/f\n" + TWO, WITH_TWO),
    (F + "@@ ... @@\n" + FOUR + "\n@@\n" + TWO, WITH_BOTH),
    (F + "@@\n" + TWO + "\n four\n@@\n three\n" + FOUR, WITH_BOTH),
    (F + "@@\n" + FOUR + F + "@@\n" + TWO, WITH_BOTH),
    (F + "@@\n" + TWO.replace("one", "one  "), WITH_TWO),
    (f"Fix:\n+ it\n```diff\n{F}@@\n{TWO}```\n\n```diff\n@@\n{FOUR}```\n- shouts\n---\n", WITH_BOTH),
    (F + "@@\n" + TWO + "\n- shouts\n", WITH_TWO),
    ("--- a/list\n+++ b/list\n@@ -1 +1 @@\n-- a\n+* a\n- b\n", {"list": "* a\n"}),
    (NEW + "+a\n\n+b\n", {"n": "a\n\nb\n"}),
    (NEW + "@@ -0,0 +1,5 @@\n+a\n" + G + "@@\n" + OLD, {"n": "a\n", "g": "new\n"}),
    (NEW + "@@\n+a\n--- a/n\n+++ b/n\n@@\n a\n+b\n", {"n": "a\nb\n"}),
    ("diff --git a/n b/n\nnew file mode 100644\n" + G + OLD, {"n": "", "g": "new\n"}),
    ("--- a/g\n+++ /dev/null\n", {"g": None}),
    ("--- a/g\n+++ b/h\n@@\n" + OLD, {"g": None, "h": "new\n"}),
    (C + "@@ -6 +6 @@\n" + RETURN, returning(1, 2, 1)),
    (C + "@@ def g\n" + RETURN, returning(1, 2, 1)),
    (C + "@@ -1,3 +1,3 @@ class B:\n" + RETURN, returning(1, 1, 2)),
    (enclosed("*** Update File: c.py\n@@ class A\n@@   def f\n" + RETURN), returning(2, 1, 1)),
    (enclosed("*** Update File: c.py\n" + RETURN + "*** End of File\n"), returning(1, 1, 2)),
    (enclosed("*** Update File: c.py\n@@\n class B:\n@@\n" + RETURN), returning(1, 1, 2)),
    (enclosed("*** Update File: g\n@@\n+more\n*** End of File\n"), {"g": "old\nmore\n"}),
    (enclosed("*** Update File: g\n*** Move to: a/h\n"), {"g": None, "a/h": "old\n"}),
    (
        "apply_patch <<'EOF'\n"
        + enclosed("*** Delete File: f\n*** Add File: f/n\n+x\n\n*** Update File: g\n"
                   f"*** Move to: b/h\n@@\n{OLD}*** Update File: f/n\n x\n+y\n")
        + "EOF\n",
        {"f": None, "f/n": "x\ny\n", "g": None, "b/h": "new\n"},
    ),
]

REFUSED = [
    (C + "@@\n" + RETURN, "hunk 1, at line 8 of the patch, is ambiguous: it matches c.py at "
                          "line 3 and at line 6"),
    (C + "@@ -4 +4 @@\n" + RETURN, "ambiguous"),
    (C + "@@ def f\n" + RETURN, "ambiguous"),
    (C + "@@ class A\n" + RETURN, "ambiguous"),
    (enclosed("*** Update File: c.py\n" + RETURN), "ambiguous"),
    (F + "@@\n+where\n", "does not say where in f"),
    (F + "@@\n" + TWO + "@@\n" + TWO, "change the same place in f"),
    (F + "@@\n" + TWO + "@@\n-six\n", "hunk 2, at line 13 of the patch, does not match f"),
    (F + "@@ -1,3 +1,3 @@\n" + TWO + "...\n" + FOUR, "has ... in place of lines"),
    (F + "@@ -1,3 +1,3 @@\n" + TWO + "and then\n" + FOUR, "outside any hunk"),
    (F + "@@ -1,3 +1,3 @@\n" + TWO + "```\n- five\n", "outside any hunk"),
    (F + "@@ -1,3 +1,3 @@\n" + TWO + "In g:\n@@\n" + OLD, "follows no file's header"),
    (F + "@@ -1,3 +1,3 @@\n one\n-two\n", "cut off"),
    (F + "@@ -1,3 +1,3 @@\n one\n-two\n+TW", "cut off"),
    (F + "@@ -1,3 +1,3 @@\n one\n", "cut off"),
    (NEW + "@@ -0,0 +1,5 @@\n+a\n", "cut off"),
    (NEW + "+a\n\nb\n", "has no + or - prefix"),
    (NEW + "content\n", "has no + or - prefix"),
    (F, "no change follows"),
    (F + "@@\n one\n", "no change follows"),
    ("diff --git a/f b/f\n", "no change follows"),
    ("diff --git a/n b/n\nnew file mode 100644\nindex 0000000..1234567\n", "no change follows"),
    ("diff --git a/f b/f\ndeleted file mode 100644\nindex 1234567..0000000\n", "other content"),
    ("--- a/f\n", "outside any hunk"),
    ("So:\nrename from f\nrename to h\n", "part of a file's header"),
    ("So:\n  " + (F + "@@ -1,3 +1,3 @@\n" + TWO).replace("\n", "\n  "), "indented"),
    ("diff f h\n2c2\n< two\n---\n> TWO\n", "not in the unified format"),
    ("f\n<<<<<<< SEARCH\ntwo\n=======\nTWO\n>>>>>>> REPLACE\n", "not in the unified format"),
    ("*** Begin Patch\n*** Update File: f\n" + TWO, "cut off before *** End Patch"),
    (enclosed("*** Remove File: f\n"), "nor a known *** line"),
    (enclosed("*** Add File: f\n+x\n"), "f exists already"),
    (enclosed("*** Update File: f\n*** Move to: list\n"), "list exists already"),
    (enclosed("*** Delete File: ../f\n"), "not a file in the project"),
]


def texts(mount):
    return {name: content.decode() for name, (content, _) in contents(mount).items()}


def test_a_patch_applies_wherever_its_meaning_is_clear(snapfs):
    snapfs.init(files=FILES)
    mount = snapfs.mount()
    for patch, changed in ACCEPTED:
        assert "error" not in snapfs.json("patch", "ws", input=patch, status=None), patch
        wanted = {name: text for name, text in {**FILES, **changed}.items() if text is not None}
        assert texts(mount) == wanted, patch
        snapfs("undo", "ws")


def test_any_other_patch_changes_nothing_and_says_why(snapfs):
    snapfs.init(files=FILES)
    for patch, words in REFUSED:
        result = snapfs.json("patch", "ws", input=f"{G}@@ -1 +1 @@\n{OLD}{patch}", status=None)
        assert words in result.get("error", {}).get("message", ""), (patch, result)
    assert "outside any hunk" in snapfs.error("patch", "ws", input=OLD + F + TWO)["message"]
    assert snapfs.text("diff", "ws") == ""


def random_versions(generator):
    """Every third line is unique, so that each hunk matches in one place."""
    def line():
        return generator.choice(["", "", "}", "    x", "- item", "-- sql", "+", "@@", "```", "é"])

    old = [line() if n % 3 else f"line {n}" for n in range(generator.randrange(1, 60))]
    new = list(old)
    for number in range(generator.randint(1, 5)):
        at = generator.randint(0, len(new))
        new[at:at + generator.randrange(3)] = [line(), f"new {number}"][generator.randrange(2):]
    return old, new


def mangled_hunks(generator, old, new, numbered):
    hunks = []
    for line in list(difflib.unified_diff(old, new, lineterm=""))[2:]:
        if line.startswith("@@"):
            wrong = re.sub(r"(?<=,)\d+", lambda count: str(max(int(count[0]) - 1, 1)), line)
            hunks.append([generator.choice([line, wrong, "@@", "@@ def x"]) if numbered else "@@"])
        else:
            hunks[-1].append("" if line == " " and generator.random() < 0.5 else line)
    generator.shuffle(hunks)
    return [line for hunk in hunks for line in hunk]


def test_random_edits_apply_however_mangled_and_no_stray_line_loses_one(snapfs, long):
    snapfs.init()
    generator = random.Random(15)
    for _ in range(3000 if long else 40):
        old, new = random_versions(generator)
        ending, in_envelope = generator.choice(["\n", "\r\n"]), generator.random() < 0.3
        patch = mangled_hunks(generator, old, new, not in_envelope)
        changes = [at for at, line in enumerate(patch) if line.startswith("+new")]
        damaged = changes and generator.random() < 0.3
        if damaged:
            patch.insert(generator.choice(changes), generator.choice(["...", "more", "```"]))
        text = "\n".join(patch) + "\n"
        text = enclosed("*** Update File: f\n" + text) if in_envelope else F + text
        text = generator.choice(["{}", "Here:\n\n```diff\n{}```\n\n- done\n"]).format(text)
        put(snapfs, "ws", {"f": ending.join(old) + ending})
        result = snapfs.json("patch", "ws", input=text, status=None)
        assert ("error" in result) == bool(damaged), (text, result)
        assert snapfs.text("cat", "ws", "f") == ending.join(old if damaged else new) + ending, text


def test_the_example_in_the_manual_applies(snapfs):
    snapfs.init(files={"src/app.py": 'def greet():\n    print("hi")\n', "old.py": "x\n"})
    snapfs("patch", "ws", input=example("docs/patches.md", "*** Begin Patch"))
    found = snapfs.run("ws", "find . -type f | sort; cat src/main.py NOTES")["stdout"]
    assert found == './NOTES\n./src/main.py\ndef greet():\n    print("hello")\none line\n'


def test_a_section_that_both_creates_and_deletes_a_file_is_checked_as_a_deletion(snapfs):
    snapfs.init(files={"file": "text\n"})
    deletion = "--- {}\t1970-01-01 00:00:00 +0000\n+++ /dev/null\n@@ {}\n".format
    for patch in deletion("missing", ""), "--- missing\n+++ /dev/null\n@@ -0,0 +0,0 @@\n":
        error = snapfs.error("patch", "ws", input=patch, status=None)
        assert "missing does not exist" in error["message"]
    snapfs.error("patch", "ws", input=deletion("file", "-1 +0,0 @@\n-other"), status=None)
    assert snapfs.text("cat", "ws", "file") == "text\n"
    snapfs("patch", "ws", input=deletion("file", "-1 +0,0 @@\n-text"))
    assert snapfs.error("cat", "ws", "file")["code"] == "not_found"
