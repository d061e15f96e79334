"""diff, and the patches that it writes."""

import random

import pytest

from changes import with_every_change
from harness import write_files
from projects import contents, kinds, project, put


def test_git_applies_the_patch_in_both_directions(snapfs):
    origin, mount = with_every_change(snapfs)
    before = contents(origin)
    snapfs.sh("snapfs diff ws > ../p; git apply ../p", origin)
    assert contents(origin) == contents(mount)
    snapfs.sh("git apply -R ../p; git apply ../p; snapfs diff ws ws@base | git apply", origin)
    assert contents(origin) == before


def test_the_lists_and_counts_are_gits(snapfs):
    _, mount = with_every_change(snapfs)
    result = snapfs.json("diff", "ws", "--stat")
    assert kinds(result).items() >= {
        "edit": "modified", "gone": "deleted", "new place": "renamed", "redone": "renamed",
        "chmod": "mode", "retyped": "type", "link": "added", "dir": "added", "dir/a": "deleted",
    }.items()
    names = "edit gone moved 'new place' chmod retyped link dir"
    for ours, gits in (("--name-status", "--name-status"), ("--stat | tail -1", "--shortstat")):
        option, _, rest = ours.partition(" ")
        assert snapfs.sh(f"snapfs diff ws {option} -- {names} {rest}") == snapfs.sh(
            f"git add -A; git diff --cached {gits} -- {names}", mount
        )


def test_the_last_line_of_stat_counts_files_that_are_not_listed(snapfs, long):
    count = 200_005 if long else 5
    snapfs.init()
    mount = snapfs.mount("ws")
    write_files(mount, {f"d{n // 1000}/{n}": "a\n" for n in range(count)})
    *listed, last = snapfs.text("diff", "ws@base", "ws", "--stat").splitlines()
    assert sum("|" in line for line in listed) == min(count, 200_000)
    assert last == f" {count} files changed, {count} insertions(+), 0 deletions(-)"


def test_ignored_files_and_git_data_are_passed_over_unless_asked_for(snapfs):
    rules = {".gitignore": "*.o\n!keep.o\n/build/\n", "sub/.gitignore": "local\r\n"}
    project(snapfs, rules, "mkdir build; touch build/tracked; git add -f build/tracked")
    snapfs.run(
        "ws",
        """touch a.o keep.o build/out sub/local local forced.o sub/b.o; echo x > build/tracked
        git add -f forced.o; git init -q inner; echo local >> .gitignore""",
    )
    shown = {".gitignore", "keep.o", "build/tracked", "forced.o"}
    hidden = {"a.o", "build/out", "local", "sub/local", "sub/b.o"}
    assert set(kinds(snapfs.json("diff", "ws"))) == shown
    assert set(kinds(snapfs.json("diff", "ws", "--all"))) == shown | hidden
    named = snapfs.json("diff", "ws", "--", "a.o", "build/out", "sub")
    assert set(kinds(named)) == {"a.o", "build/out", "sub/local", "sub/b.o"}
    assert snapfs.error("diff", "ws", "--", "typo")["code"] == "not_found"


def test_random_rules_ignore_what_git_ignores(snapfs, long):
    chance = random.Random(3)
    parts = ["a", "b", "*", "**", "?", "[!a]", "a*", "*b", "\\a", "f", "f ", ".", ""]

    def rule():
        middle = "/".join(chance.choices(parts, k=chance.randint(1, 3)))
        return chance.choice(["", "", "!", "/"]) + middle + chance.choice(["", "", "/"]) + "\n"

    tops = range(1500 if long else 60)
    rules = {f"{top}/{below}.gitignore": rule() + rule() for top in tops for below in ("", "a/")}
    project(snapfs, {"f": "", **rules}, "git add -f .; git commit -qm rules --allow-empty")
    mount = snapfs.mount()
    names = ["f", "ab", "a/f", "a/b/f", "a/b/a", "b/a/b"]
    write_files(mount, {f"{top}/{name}": "" for top in tops for name in names})
    differing = set(kinds(snapfs.json("diff", "ws"))) ^ set(
        snapfs.sh("git ls-files --others --exclude-standard", mount).split()
    )
    wrong = {path.split("/")[0] for path in differing}
    assert not {name: text for name, text in rules.items() if name.split("/")[0] in wrong}


@pytest.mark.parametrize(
    "setup",
    ["git update-index --index-version 4", "git update-index --split-index", "git add -N extra",
     "rm -rf .git; git init -q --object-format=sha256; git add -f ."],
)
def test_a_tracked_file_is_never_ignored_whatever_the_index_format(snapfs, setup):
    files = {".gitignore": "*.o\n", "a/first.o": "", "a/second.o": ""}
    project(snapfs, files, f"git add -f a; touch extra; {setup}")
    put(snapfs, "ws", {"a/second.o": "x", "a/third.o": "x"})
    assert kinds(snapfs.json("diff", "ws")) == {"a/second.o": "modified"}


def test_a_terminal_gets_colour_and_none_of_a_files_control_characters(snapfs):
    snapfs.init(files={"f": "old\n"})
    put(snapfs, "ws", {"f": "new\t\x1b[2J\n"})
    shown = snapfs.on_terminal("diff", "ws")
    assert "\x1b[31m-old" in shown and "\x1b[32m+new\t\\x1b[2J" in shown
    snapfs.env["NO_COLOR"] = "1"
    assert "\x1b" not in snapfs.on_terminal("diff", "ws")
    assert snapfs.json("diff", "ws", "--patch")["patch"] == snapfs.text("diff", "ws")


def test_a_file_too_large_for_a_patch_is_refused_before_any_output(snapfs):
    snapfs.init()
    snapfs.run("ws", "echo x > a; truncate -s 1T huge")
    refused = snapfs("diff", "ws", status=2)
    assert refused.stdout == b"" and b"--stat" in refused.stderr
    assert "Bin" in snapfs.text("diff", "ws", "--stat")
