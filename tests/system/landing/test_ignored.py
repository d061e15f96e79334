"""What diff, merge, apply and update carry is what git would stage."""

import pytest

from harness import write_files
from projects import FILES, conflicts, contents, kinds, lines, project, put


@pytest.fixture
def origin(snapfs):
    return project(snapfs, FILES)


def applied(snapfs, *paths, name="ws"):
    """The paths that an apply writes, which are those that diff has shown."""
    limit = ["--", *paths] if paths else []
    shown = kinds(snapfs.json("diff", name, *limit))
    assert kinds(snapfs.json("apply", name, *limit)) == shown
    return set(shown)


@pytest.mark.parametrize("where", [".config/git/ignore", "elsewhere"])
def test_the_global_ignore_file_counts_and_the_projects_rules_override_it(snapfs, where):
    write_files(snapfs.home, {where: "\ufeff.env\r\n*.tmp\n"})
    if where == "elsewhere":
        snapfs.sh("git config --global core.excludesFile '~/elsewhere'")
    origin = project(snapfs, {".gitignore": "!keep.tmp\n", ".env": "mine"})
    snapfs("fork", "ws", "other")
    put(snapfs, "ws", dict.fromkeys([".env", "a.tmp", "keep.tmp"], "new"))
    assert set(kinds(snapfs.json("diff", "ws@base", "ws"))) == {"keep.tmp"}
    assert set(kinds(snapfs.json("merge", "other", "ws"))) == applied(snapfs) == {"keep.tmp"}
    assert (origin / ".env").read_text() == "mine"


def test_one_package_of_a_repository_has_the_rules_and_the_index_above_it(snapfs):
    top = snapfs.top / "mono"
    rules = "node_modules\n/top-only\n/p[[]1]/app/dist/\n*.gen\n"
    write_files(top, {".gitignore": rules, "p[1]/.gitignore": "app/out\n!b.gen\n",
                      "p[1]/app/tracked.gen": ""})
    snapfs.sh("git init -q; git add -f .; echo excluded >> .git/info/exclude", top)
    assert f"is above this directory, in {top}," in snapfs.on_terminal("init", top / "p[1]/app")
    names = "node_modules/x top-only dist/x out a.gen b.gen tracked.gen excluded".split()
    put(snapfs, "app", dict.fromkeys(names, "new"))
    assert applied(snapfs, name="app") == {"top-only", "b.gen", "tracked.gen"}


def test_a_project_in_an_ignored_directory_is_not_ignored(snapfs):
    write_files(snapfs.top, {".gitignore": "*\n"})
    snapfs.sh("git init -q")
    snapfs.init(files={"f": "old"})
    put(snapfs, "ws", {"f": "new", "g": "new"})
    assert applied(snapfs) == {"f", "g"}


def test_the_rules_that_the_workspace_has_edited_count_at_once(snapfs, origin):
    put(snapfs, "ws", {".gitignore": "*.log\n", "a.o": "work", "a.log": "junk"})
    assert applied(snapfs) == {".gitignore", "a.o"}


ADMISSIONS = {
    "rule": lambda snapfs: put(snapfs, "ws", {".gitignore": ""}),
    "index": lambda snapfs: snapfs.run("ws", "git add -f lib/a.o"),
    "global": lambda snapfs: write_files(snapfs.home, {".config/git/ignore": ""}),
}


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("by", ADMISSIONS)
def test_a_file_that_was_passed_over_lands_once_it_is_no_longer_ignored(snapfs, by, update):
    write_files(snapfs.home, {".config/git/ignore": "lib/\n" * (by == "global")})
    origin = project(snapfs, {".gitignore": "lib/\n" * (by != "global"), "f": "old"})
    put(snapfs, "ws", {"lib/a.o": lines("a"), "f": "new"})
    assert applied(snapfs) == {"f"}
    ADMISSIONS[by](snapfs)
    snapfs("gc", "--older-than", "0")
    if update:
        assert snapfs.json("update", "ws")["changed"] == 0
    assert applied(snapfs) - {".gitignore"} == {"lib/a.o"}
    put(snapfs, "ws", {"lib/a.o": lines("a", l3="refined")})
    assert applied(snapfs) == {"lib/a.o"} and contents(origin) == contents(snapfs.mount())


def test_a_directory_that_ignores_itself_is_not_brought_removed_or_fought_over(snapfs):
    origin = project(snapfs, FILES, "mkdir .venv; echo '*' > .venv/.gitignore; touch .venv/x")
    write_files(origin, {".cache/.gitignore": "*\n", ".cache/v/last": "mine"})
    put(snapfs, "ws", {".cache/.gitignore": "*", ".cache/v/last": "theirs", "f": "new"})
    snapfs.run("ws", "rm -r .venv")
    assert applied(snapfs) == {"f"}
    assert (origin / ".venv/x").exists() and (origin / ".cache/v/last").read_text() == "mine"


def test_losing_a_rule_does_not_delete_what_it_protected(snapfs):
    origin = project(snapfs, {**FILES, ".gitignore": ".env\n", ".env": "mine"})
    snapfs.run("ws", "git clean -fdx; rm .gitignore")
    assert applied(snapfs) == {".gitignore"} and (origin / ".env").read_text() == "mine"


def test_a_file_that_only_the_origin_ignores_causes_no_conflict(snapfs, origin):
    write_files(origin, {".git/info/exclude": "out\n", "out": "mine"})
    put(snapfs, "ws", {"out": "theirs", "f": "new"})
    assert applied(snapfs) == {"f"} and (origin / "out").read_text() == "mine"
    assert conflicts(snapfs.json("apply", "ws", "--", "out", status=1)) == {"out": "add/add"}


@pytest.mark.parametrize("move", ["mv {0} {1}", "cp -r {0} {1}; rm -r {0}"])
def test_files_that_are_moved_into_an_ignored_directory_go_there(snapfs, move):
    origin = project(snapfs, {**FILES, ".gitignore": "old/\n"})
    snapfs.run("ws", f"mkdir -p old/1; cp g old/copy; mv g e; {move.format('f d', 'old/1')}")
    assert applied(snapfs) == {"old/1/f", "old/1/d/h", "e"}
    assert (origin / "old/1/f").read_text() == lines("f") and not (origin / "f").exists()


def test_a_move_is_followed_through_an_edit_but_not_to_where_nothing_is_written(snapfs):
    origin = snapfs.top / "ws"
    write_files(origin, {".gitignore": "old/\n", "f": "f\n", "g": "g\n"})
    snapfs("init", origin, "--exclude", "private")
    snapfs.run("ws", "mkdir old private; mv f old; echo more >> old/f; mv g private")
    snapfs("apply", "ws")
    assert set(contents(origin)) == {".gitignore", "old/f", "g"}


def test_a_move_replaces_no_ignored_file_and_loses_none(snapfs):
    files = {".gitignore": ".env\n", ".env": "mine", ".env.example": "blank"}
    origin = project(snapfs, files)
    snapfs.run("ws", "mv .env.example .env")
    assert applied(snapfs) == set()
    assert {name: (origin / name).read_text() for name in files} == files


@pytest.mark.parametrize("rules", ["data/\n", "data/*\n!data/README\n", "*.csv\n"])
def test_a_named_directory_lands_if_its_contents_alone_are_ignored(snapfs, rules):
    project(snapfs, {".gitignore": rules + "*.o\n", "src/f": ""})
    put(snapfs, "ws", {"data/2/a.csv": "1", "src/f": "new", "src/f.o": ""})
    assert applied(snapfs, "src") == {"src/f"}
    assert applied(snapfs) == set()
    for version in "23":
        put(snapfs, "ws", {"data/2/a.csv": version})
        assert applied(snapfs, "data") == {"data/2/a.csv"}


def test_new_files_that_are_passed_over_are_named(snapfs):
    project(snapfs, {".gitignore": "*.o\nbig/\nsmall/\n"}, "touch old.o")
    snapfs.run("ws", "mkdir big small; touch a.o big/1 big/2 big/3 big/4 small/1; echo x > old.o")
    result = snapfs.json("apply", "ws", "--dry-run")
    assert (result["passed_over"], result["skipped"]) == (["a.o", "big/", "small/1"], 7)
    assert b"skipped as ignored: a.o, big/, small/1 " in snapfs("apply", "ws").stderr
