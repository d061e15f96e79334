"""merge, beside git's."""

import random
import subprocess

import pytest

from harness import write_files
from projects import conflicts, contents, lines, project, put, saved

FILES = {".gitignore": "*.o\n", "f": lines("f"), "g": lines("g"), "d/h": lines("h"), "bin": "\0"}


@pytest.fixture
def forks(snapfs):
    """ws and its fork, theirs."""
    project(snapfs, FILES, "ln -s f link")
    snapfs("fork", "ws", "theirs")


def diverge(snapfs, ours, theirs):
    snapfs.sh(theirs, snapfs.mount("theirs"))
    snapfs.sh(ours, snapfs.mount())
    return snapfs.mount()


CLEAN = {
    "edit/edit": ("sed -i 2cA f", "sed -i 9cB f", {"f": lines("f", l2="A", l9="B")}),
    "rename/edit": ("mv f e", "sed -i 9cB f", {"e": lines("f", l9="B"), "f": None}),
    "edit/rename": ("sed -i 2cA f", "mv f d/e; sed -i 9cB d/e",
                    {"d/e": lines("f", l2="A", l9="B"), "f": None}),
    "equal additions": ("echo x > n", "echo x > n", {"n": "x\n"}),
    "equal deletions": ("rm f", "rm f", {"f": None}),
    "directory to file": (":", "rm -r d; echo x > d", {"d": "x\n"}),
    "file to directory": (":", "rm f; mkdir f; echo x > f/a", {"f/a": "x\n"}),
    "addition in a deleted directory": ("echo x > d/n", "rm -r d", {"d/n": "x\n", "d/h": None}),
}


@pytest.mark.parametrize("case", CLEAN)
def test_changes_that_do_not_clash_are_joined(snapfs, forks, case):
    ours, theirs, expected = CLEAN[case]
    mount = diverge(snapfs, ours, theirs)
    assert snapfs.json("merge", "ws", "theirs")["conflicts"] == []
    for name, text in expected.items():
        assert ((mount / name).read_text() if (mount / name).exists() else None) == text


def test_a_mode_joins_an_edit_and_only_really_empty_directories_come(snapfs, forks):
    mount = diverge(snapfs, "echo x >> f", "chmod +x f; mkdir -p a/b c; touch c/x.o")
    result = snapfs.json("merge", "ws", "theirs")
    assert (result["changed"], result["skipped"]) == (1, 1)
    assert contents(mount)["f"] == (lines("f").encode() + b"x\n", True)
    assert (mount / "a/b").is_dir() and not (mount / "c").exists()


CLASHES = {
    "content": ("sed -i 2cOURS f", "sed -i 2cTHEIRS f", "f"),
    "add/add": ("echo OURS > n", "echo THEIRS > n", "n"),
    "edit/delete": ("echo OURS >> f; rm g", "rm f; echo THEIRS >> g", "f g"),
    "rename/rename": ("mv f a; echo OURS >> a", "mv f b; echo THEIRS >> b", "b"),
    "rename/delete": ("mv f a; echo OURS >> a; rm g", "rm f; mv g b; echo THEIRS >> b", "a b"),
    "file/directory": ("echo OURS > n; mkdir m; touch m/a.o",
                       "mkdir n; echo THEIRS > n/a; touch m", "m n"),
    "binary": ("echo OURS >> bin", "echo THEIRS >> bin", "bin"),
    "symlink": ("ln -sf OURS link", "ln -sf THEIRS link", "link"),
    "type": ("echo OURS >> f", "ln -sf THEIRS f", "f"),
    "mode": ("echo OURS THEIRS > n", "echo OURS THEIRS > n; chmod +x n", "n"),
}


@pytest.mark.parametrize("kind", CLASHES)
def test_a_conflict_writes_nothing_and_with_markers_loses_neither_side(snapfs, forks, kind):
    ours, theirs, paths = CLASHES[kind]
    mount = diverge(snapfs, ours, theirs + "; echo 1 > clean")
    before = contents(mount)
    result = snapfs.json("merge", "ws", "theirs", status=1)
    assert conflicts(result) == dict.fromkeys(paths.split(), kind)
    assert contents(mount) == before and result["changed"] == 0
    assert snapfs.json("merge", "ws", "theirs", "--markers", status=1)["conflicts"]
    assert all(word in repr(contents(mount)) for word in ("OURS", "THEIRS", "clean"))
    assert snapfs.json("merge", "ws", "theirs")["changed"] == 0


def test_files_as_people_save_them_are_merged_unharmed(snapfs):
    snapfs.init(files={**saved(), "wide": "one\n".encode("utf-16")})
    snapfs("fork", "ws", "theirs")
    put(snapfs, "ws", saved("one"))
    put(snapfs, "theirs", {**saved("three"), "wide": "two\n".encode("utf-16")})
    snapfs("merge", "ws", "theirs")
    expected = {**saved("one", "three"), "wide": "two\n".encode("utf-16")}
    assert {name: file[0] for name, file in contents(snapfs.mount()).items()} == expected


@pytest.mark.parametrize("paths", [[], ["--", "f"]])
def test_a_refined_line_is_no_conflict_and_a_revert_stays_even_after_gc(snapfs, forks, paths):
    put(snapfs, "theirs", {"f": lines("f", l2="draft", l9="unwanted"), "g": "later"})
    snapfs("merge", "ws", "theirs", *paths)
    put(snapfs, "ws", {"f": lines("f", l2="draft")})
    put(snapfs, "theirs", {"f": lines("f", l2="final", l9="unwanted")})
    snapfs.run("theirs", "touch a.o")
    snapfs("fork", "theirs", "heir")
    snapfs("rm", "theirs")
    snapfs("gc", "--older-than", "0")
    snapfs("merge", "ws", "heir")
    assert snapfs.text("cat", "ws", "f") == lines("f", l2="final")
    assert snapfs.text("cat", "ws", "g") == "later"


def test_an_ignored_file_comes_when_it_is_named_even_after_a_merge_passed_it_over(snapfs, forks):
    put(snapfs, "theirs", {"a.o": "1", "f": "new"})
    assert snapfs.json("merge", "ws", "theirs")["skipped"] == 1
    for version in "12":
        put(snapfs, "theirs", {"a.o": version})
        snapfs("merge", "ws", "theirs", "--", "a.o")
        assert snapfs.text("cat", "ws", "a.o") == version
    assert "git" in snapfs.error("merge", "ws", "theirs", "--", ".git/HEAD")["message"]


def test_sides_that_each_merged_the_same_two_forks_start_from_both(snapfs, forks):
    for name in "fg":
        snapfs("fork", "ws@base", f"fix-{name}")
        put(snapfs, f"fix-{name}", {name: "draft\n"})
        snapfs("merge", "ws", f"fix-{name}")
        snapfs("merge", "theirs", f"fix-{name}")
    put(snapfs, "theirs", {"f": "final\n", "g": "final\n"})
    snapfs("rm", "fix-f", "fix-g")
    snapfs("gc", "--older-than", "0")
    assert snapfs.json("merge", "ws", "theirs")["changed"] == 2


def test_gc_keeps_the_base_of_two_bases(snapfs, forks):
    snapfs("fork", "ws", "third")
    put(snapfs, "theirs", {"f": "first"})
    snapfs("merge", "third", "theirs")
    put(snapfs, "third", {"g": "third"})
    put(snapfs, "theirs", {"f": "second"})
    snapfs.sh("snapfs merge ws theirs; snapfs merge ws third; snapfs merge theirs third")
    put(snapfs, "theirs", {"f": "last"})
    snapfs("gc", "--older-than", "0")
    snapfs("merge", "ws", "theirs")
    assert snapfs.text("cat", "ws", "f") == "last"


@pytest.mark.parametrize("later", [{}, {"g": "mine"}])
def test_undo_takes_a_merge_back_so_that_it_can_be_made_again(snapfs, forks, later):
    put(snapfs, "theirs", {"f": "new"})
    snapfs("merge", "ws", "theirs")
    put(snapfs, "ws", later)
    assert snapfs.json("undo", "ws")["undone"] == "merge"
    assert snapfs.text("cat", "ws", "f") == lines("f")
    snapfs("merge", "ws", "theirs")
    assert snapfs.text("cat", "ws", "f") == "new"
    assert snapfs.text("cat", "ws", "g") == later.get("g", lines("g"))


def test_make_rebuilds_what_a_merge_changed(snapfs):
    snapfs.init(files={"Makefile": "out: in\n\tcp in out\n", "in": "old"})
    snapfs("fork", "ws", "theirs")
    put(snapfs, "theirs", {"in": "new"})
    snapfs.run("ws", "make")
    snapfs("merge", "ws", "theirs")
    assert snapfs.run("ws", "make -s; cat out")["stdout"] == "new"


def test_the_base_of_a_merge_is_given_up_when_nothing_can_start_from_it(snapfs, forks):
    put(snapfs, "theirs", {"big": random.Random(0).randbytes(4 << 20)})
    snapfs("merge", "ws", "theirs")
    snapfs.run("ws", "rm big")
    snapfs("rm", "theirs")
    assert snapfs.json("gc", "--older-than", "0")["freed"] > 3 << 20


def test_separate_imports_are_not_merged(snapfs):
    snapfs.init("a")
    snapfs.init("b")
    assert "share no history" in snapfs.error("merge", "a", "b")["message"]


def mutate(generator, tops):
    """Makes one random change, the same in each directory."""
    files = contents(tops[0])
    name = generator.choice(sorted(files))
    fresh = generator.choice(["", "a/", "b/", "a/c/"]) + f"n{generator.randrange(12)}"
    free = not any(f"{fresh}/".startswith(f"{other}/") for other in files)
    action = generator.choice("edit edit edit edit add delete move move chmod link".split())
    word, at, span = f"w{generator.random()}", generator.randrange(40), generator.randrange(3)
    for top in tops:
        path, new = top / name, top / fresh
        if action in ("add", "move", "link") and free:
            new.parent.mkdir(parents=True, exist_ok=True)
            if action == "move":
                path.rename(new)
            elif action == "link":
                new.symlink_to(word)
            else:
                new.write_text(lines(word, 40))
        elif action == "delete" and len(files) > 4:
            path.unlink()
        elif action == "chmod" and not path.is_symlink():
            path.chmod(path.stat().st_mode ^ 0o111)
        elif not path.is_symlink():
            text = path.read_text().splitlines(keepends=True)
            text[at:at + span] = [f"{word}\n", "}\n", "\n"][: at % 4]
            path.write_text("".join(text))


def test_random_histories_merge_as_in_git_wherever_that_is_clean(snapfs, long):
    names, compared = ("x", "y", "z"), 0
    seeds = range(60 if long else 2)
    for seed in seeds:
        generator, home = random.Random(seed), snapfs.top / f"git{seed}"
        write_files(home / "x", {f"{d}f{n}": lines(f"{d}{n}", 40) for d in ("", "a/")
                                 for n in range(5)})
        snapfs("init", home / "x")
        snapfs("fork", "x", "y", "z")
        snapfs.sh("git init -qb x; git add .; git commit -qm 0; git worktree add -q ../y;"
                  "git worktree add -q ../z", home / "x")
        mounts = {name: snapfs.mount(name) for name in names}
        for _ in range(8):
            ours, theirs = generator.sample(names, 2)
            for name in (ours, theirs):
                for _ in range(generator.randint(1, 2)):
                    mutate(generator, [home / name, mounts[name]])
                snapfs.sh("git add -A; git commit -qm step --allow-empty", home / name)
            merge = ["git", "-c", "merge.directoryRenames=false", "merge", "--no-edit", theirs]
            by_git = subprocess.run(merge, cwd=home / ours, env=snapfs.env, capture_output=True)
            if by_git.returncode:
                snapfs.sh("git merge --abort", home / ours)
                continue
            result = snapfs.json("merge", ours, theirs, status=None)
            assert result.get("conflicts") == [], seed
            assert contents(mounts[ours]) == contents(home / ours), seed
            compared += 1
        snapfs("rm", *names)
    print(f"compared {compared} merges")
    assert compared > 2 * len(seeds)


def test_sides_that_each_refine_their_own_file_never_conflict(snapfs, long):
    """However the work travels, each side then has the later of the two versions of a file."""
    for seed in range(150 if long else 2):
        chance, sides = random.Random(seed), ["origin", "x", "y", "z"]
        origin = snapfs.top / f"origin{seed}"
        write_files(origin, dict.fromkeys(sides, "0\n"))
        snapfs("init", origin, "--name", "x")
        snapfs("fork", "x", "y", "z")
        tops = {side: origin if side == "origin" else snapfs.mount(side) for side in sides}
        versions, story = {side: dict.fromkeys(sides, 0) for side in sides}, [seed]
        for step in range(1, 25):
            ours, theirs = chance.sample(sides, 2)
            if chance.random() < 0.7:
                versions[theirs][theirs] = step
                write_files(tops[theirs], {theirs: f"{step}\n"})
            paths = [] if theirs == "origin" else chance.choice([[], [], [], [theirs]])
            verb = (["apply", theirs] if ours == "origin" else
                    ["update", ours] if theirs == "origin" else ["merge", ours, theirs])
            story.append([*verb, *paths, versions[theirs][theirs]])
            result = snapfs.json(*verb, *(paths and ["--", *paths]), status=None)
            assert result.get("conflicts") == [], story
            if result["changed"] and chance.random() < 0.2:
                story.append(["apply", "--revert", theirs] if ours == "origin" else ["undo", ours])
                snapfs(*story[-1])
            else:
                for name in paths or sides:
                    versions[ours][name] = max(versions[ours][name], versions[theirs][name])
            if chance.random() < 0.1:
                story.append(["gc", "--older-than", "0"])
                snapfs(*story[-1])
            assert {name: int((tops[ours] / name).read_text()) for name in sides} == (
                versions[ours]
            ), story
        snapfs("rm", "--force", *sides[1:])
