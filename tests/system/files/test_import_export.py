"""Getting files in and out: init, export, cat and put."""

import base64
import os
import random
import re
import tarfile

import pytest

from harness import manifest, mounts_below, write_files

pytestmark = pytest.mark.privileges

MIB = 1 << 20


def round_trip(snapfs, origin):
    """Gives the export of an import, which a new daemon has had to read from disk."""
    snapfs("init", origin, "--name", "trip")
    snapfs("daemon", "stop")
    snapfs("export", "trip", "copy")
    return snapfs.top / "copy"


@pytest.fixture
def origin(snapfs):
    (snapfs.top / "origin").mkdir()
    return snapfs.top / "origin"


def test_a_git_repository_comes_back_the_same_and_its_origin_is_untouched(snapfs, repository):
    before = manifest(repository)
    copy = round_trip(snapfs, repository)
    assert manifest(copy) == before == manifest(repository)
    assert snapfs.sh("git fsck --strict 2>&1; git status --porcelain", copy) == ""


def test_bytes_come_back_at_every_size_around_a_boundary(snapfs, origin):
    generator = random.Random(1)
    for size in {0, *(2**power + step for power in range(22) for step in (-1, 0, 1))}:
        write_files(origin, {f"noise{size}": generator.randbytes(size), f"zero{size}": bytes(size)})
    assert manifest(round_trip(snapfs, origin)) == manifest(origin)


def test_modes_come_back(snapfs, origin):
    for mode in (0o400, 0o600, 0o644, 0o666, 0o755):
        write_files(origin, {f"file{mode:o}": "x"})
        (origin / f"file{mode:o}").chmod(mode)
    for mode in (0o500, 0o700, 0o777, 0o1777, 0o2775):
        write_files(origin, {f"directory{mode:o}/file": "x"})
        (origin / f"directory{mode:o}").chmod(mode)
    assert manifest(round_trip(snapfs, origin)) == manifest(origin)


def test_no_exported_file_runs_as_its_owner(snapfs):
    snapfs.init()
    snapfs.run("ws", "touch user group; chmod 4755 user; chmod 2750 group; ln user twin")
    for name in ("copy", "out.tar"):
        assert snapfs.json("export", "ws", name)["setuid_files"] == 2
    expected = {"user": 0o755, "twin": 0o755, "group": 0o750}
    copied = {path.name: path.stat().st_mode & 0o7777 for path in (snapfs.top / "copy").iterdir()}
    with tarfile.open(snapfs.top / "out.tar") as archive:
        assert copied == expected == {member.name: member.mode for member in archive}


@pytest.mark.parametrize("mtime", [1, 1_234_567_890_123_456_789, -1_500_000_001, 2**32 * 10**9 + 7])
def test_mtimes_come_back_to_the_nanosecond(snapfs, origin, mtime):
    snapfs.sh("mkdir directory; touch directory/file; ln -s nowhere link", origin)
    for name in ("directory/file", "directory", "link", "."):
        os.utime(origin / name, ns=(0, mtime), follow_symlinks=False)
    assert manifest(round_trip(snapfs, origin)) == manifest(origin)


def test_hard_links_come_back_as_one_file(snapfs, origin):
    snapfs.sh("mkdir d; echo x > a; ln a b; ln a d/c; echo x > twin", origin)
    copy = round_trip(snapfs, origin)
    assert manifest(copy) == manifest(origin)
    assert (copy / "a").samefile(copy / "b") and (copy / "a").samefile(copy / "d/c")


def test_symlinks_are_kept_and_never_followed(snapfs, origin):
    write_files(snapfs.top, {"outside/secret": "x"})
    targets = ["../outside", snapfs.top / "outside/secret", "nowhere", "3", ".", "x/" * 2000]
    for number, target in enumerate(targets):
        os.symlink(target, origin / str(number))
    assert manifest(round_trip(snapfs, origin)) == manifest(origin)


def test_holes_stay_holes(snapfs, origin):
    size, places = 1 << 40, (0, 5 * MIB + 3, 1 << 33)
    with open(origin / "sparse", "wb") as file:
        for place in places:
            os.pwrite(file.fileno(), b"data", place)
        file.truncate(size)
    with open(round_trip(snapfs, origin) / "sparse", "rb") as file:
        status = os.fstat(file.fileno())
        assert [os.pread(file.fileno(), 5, place) for place in places] == [b"data\0"] * 3
    assert status.st_size == size
    assert status.st_blocks <= 2 * (origin / "sparse").stat().st_blocks


def test_odd_names_and_kinds_of_file_come_back(snapfs, origin):
    names = ["a b", "line\nbreak", "-rf", "é日本", os.fsdecode(b"\xff\xfe"), "n" * 255, "home:x"]
    write_files(origin, {name: name for name in [*names, "deep/" * 100 + "file"]})
    snapfs.sh("mkdir empty; mkfifo pipe", origin)
    assert manifest(round_trip(snapfs, origin)) == manifest(origin)


def test_user_xattrs_come_back(snapfs, origin):
    write_files(origin, {"file": "x"})
    os.setxattr(origin / "file", "user.note", b"\0\xff")
    assert os.getxattr(round_trip(snapfs, origin) / "file", "user.note") == b"\0\xff"


def test_a_workspace_does_not_need_its_origin(snapfs):
    origin = snapfs.init(files={"file": "kept"})
    snapfs.sh(f"rm -r {origin}")
    assert snapfs.run("ws", "cat file")["stdout"] == "kept"
    assert not origin.exists()


def test_exclude_leaves_out_what_matches(snapfs, origin):
    kept = {"a.c", "src/b.c", "src/out/c", "src/cache"}
    write_files(origin, dict.fromkeys([*kept, "a.o", "src/b.o", "out/c", "cache/d"], ""))
    snapfs("init", origin, "--exclude", "*.o", "--exclude", "/out", "--exclude", "cache/")
    snapfs("export", "origin", "copy")
    assert set(manifest(snapfs.top / "copy")) == {".", "src", "src/out", *kept}


@pytest.mark.parametrize("directory, name", [("my app", "my-app"), (".x", "x"), ("r17", "r17_")])
def test_init_makes_a_valid_name_from_the_directory(snapfs, directory, name):
    (snapfs.top / directory).mkdir()
    assert snapfs.text("init", ".", cwd=snapfs.top / directory) == name + "\n"


def test_init_shows_progress_on_a_terminal_only(snapfs, origin):
    write_files(origin, {"a": "x", "b": "y"})
    shown = snapfs.on_terminal("init", origin)
    assert re.match(r"\r\x1b\[K\d+ files, ", shown)
    assert "imported 2 files" in shown
    assert snapfs("init", origin, "--name", "quiet").stderr == b""


def test_a_store_inside_the_origin_is_not_imported(snapfs, origin):
    snapfs.store = origin / "data/store"
    snapfs.env["SNAPFS_HOME"] = str(snapfs.store)
    write_files(origin, {"file": "x"})
    snapfs("init", origin)
    assert snapfs.run("origin", "find . | sort")["stdout"].split() == [".", "./data", "./file"]


def test_a_mount_point_inside_the_origin_is_not_imported(snapfs):
    origin = snapfs.init(files={"file": "x"})
    snapfs("mount", "ws", origin / "view")
    snapfs("init", origin, "--name", "again")
    assert snapfs.run("again", "ls")["stdout"] == snapfs.run("ws", "ls")["stdout"] == "file\n"
    assert os.listdir(origin / "view") == ["file"]


def test_export_takes_the_project_alone_as_of_its_ref(snapfs):
    snapfs.init(files={"file": "old"})
    snapfs.run("ws", "printf new > file; touch ~/in-home /tmp/in-tmp")
    for ref, content in (("ws@base", "old"), ("ws", "new")):
        snapfs("export", ref, content)
        assert os.listdir(snapfs.top / content) == ["file"]
        assert (snapfs.top / content / "file").read_text() == content


def test_put_and_cat_carry_any_bytes_without_a_mount(snapfs):
    origin = snapfs.init()
    content = random.Random(2).randbytes(5 * MIB + 1)
    snapfs("put", "ws", "new/directory/file", input=content)
    assert snapfs("cat", "ws", "new/directory/file").stdout == content
    assert not mounts_below(snapfs.top) and not os.listdir(origin)


def test_put_keeps_the_mode_and_the_other_names_of_a_file(snapfs):
    snapfs.init()
    snapfs.run("ws", "echo a long text > a; chmod 750 a; ln a b; ln -s a link")
    snapfs("put", "ws", "link", input="new\n")
    assert snapfs.run("ws", "cat b; stat -c %a a; readlink link")["stdout"] == "new\n750\na\n"


def test_put_and_cat_reach_home_and_tmp(snapfs):
    snapfs.init()
    snapfs("put", "ws", "home:.rc", input="from put")
    snapfs.run("ws", "cp ~/.rc /tmp/copy")
    assert snapfs.text("cat", "ws", "tmp:copy") == "from put"


def test_a_put_that_is_cut_off_changes_nothing(snapfs):
    snapfs.init(files={"file": "old"})
    reader, writer = os.pipe()
    with snapfs.start("put", "ws", "file", stdin=reader) as put, open(writer, "wb") as pipe:
        os.close(reader)
        pipe.write(bytes(MIB))
        assert snapfs.text("cat", "ws", "file") == "old"
        put.kill()
        put.wait()
    snapfs("daemon", "stop")
    assert snapfs.text("cat", "ws", "file") == "old"


def test_cat_as_json_gives_other_bytes_than_utf8_in_base64(snapfs):
    snapfs.init(files={"text": "é\n", "binary": b"\xff\0a"})
    assert snapfs.json("cat", "ws", "text")["content"] == "é\n"
    assert base64.b64decode(snapfs.json("cat", "ws", "binary")["content_base64"]) == b"\xff\0a"


@pytest.mark.parametrize("name", ["out.tar", "out.tar.zst"])
def test_an_archive_unpacks_to_the_same_files(snapfs, origin, name):
    write_files(origin, {"café ü/-a b": "x", "latin\udce9": "y", "d/" + "n" * 200: "z", "run": "!"})
    snapfs.sh(
        """chmod 755 run; ln run again; ln -s nowhere link; mkdir empty; mkfifo pipe
        truncate -s 20M hole; printf end >> hole; printf start > tail; truncate -s 1M tail void""",
        origin,
    )
    snapfs("init", origin)
    assert snapfs.json("export", "origin", name)["files"] == 10
    packed = (snapfs.top / name).read_bytes()
    assert len(packed) < MIB and packed.startswith(b"\x28\xb5\x2f\xfd") == name.endswith("zst")
    snapfs.sh(f"mkdir copy; tar -C copy -xpf {name}; touch -r origin copy")
    assert manifest(snapfs.top / "copy") == manifest(origin)


def test_an_archive_replaces_nothing(snapfs):
    snapfs.init()
    write_files(snapfs.top, {"out.tar": "mine"})
    assert snapfs.error("export", "ws", "out.tar")["code"] == "exists"
    assert (snapfs.top / "out.tar").read_text() == "mine"


def test_an_export_to_a_full_disk_leaves_nothing_and_does_not_blame_the_store(snapfs):
    small = 'mkdir small; mount -t tmpfs -o size=64k none small; "$@"'
    snapfs.start_daemon_through("unshare", "-rm", "sh", "-ec", small, "sh")
    snapfs.init(files={"file": random.Random(0).randbytes(MIB)})
    for name in ("copy", "out.tar", "out.tar.zst"):
        error = snapfs.error("export", "ws", f"small/{name}")
        assert error["code"] == "no_space" and "space there" in error["hint"]
    assert os.listdir(f"/proc/{snapfs.daemon_pid()}/root{snapfs.top}/small") == []


def test_another_kind_of_archive_is_not_taken_for_a_directory(snapfs):
    snapfs.init(files={"file": "x"})
    for name in ("out.tar.gz", "out.zip"):
        assert ".tar.zst" in snapfs.error("export", "ws", name)["hint"]
        assert not (snapfs.top / name).exists()
    snapfs("export", "ws", "out.zip/")
    assert os.listdir(snapfs.top / "out.zip") == ["file"]


def test_chosen_parts_of_the_home_are_copied_to_the_same_place(snapfs, origin):
    write_files(snapfs.home, {".cache/pip/a": "a", ".cache/b": "b", "dots/rc": "rc", ".key": "k"})
    (snapfs.home / ".rc").symlink_to("dots/rc")
    before = manifest(snapfs.home)
    homes = [snapfs.home / ".cache/pip", "~/.rc", "home/.cache/pip/a"]
    snapfs("init", origin, *(f"--home={path}" for path in homes))
    seen = snapfs.run("origin", "cd; find . -type f | sort; cat .rc; echo new > .cache/pip/a")
    assert seen["stdout"] == "./.cache/pip/a\n./.rc\nrc"
    assert manifest(snapfs.home) == before


def test_a_home_that_holds_the_project_and_the_store_is_copied_without_them(snapfs):
    write_files(snapfs.top, {"ws/code": "c", "note": "n"})
    snapfs("init", "ws", "--home", "~", env={"HOME": str(snapfs.top)})
    assert snapfs.text("cat", "ws", "home:note") == "n"
    for path in ("home:ws/code", "home:store/daemon.log"):
        assert snapfs.error("cat", "ws", path)["code"] == "not_found"


@pytest.mark.parametrize("path", ["origin", "~/missing", "~/../origin", ""])
def test_a_home_path_must_exist_in_the_home(snapfs, origin, path):
    assert snapfs.error("init", origin, "--home", path)["code"] in ("invalid", "not_found")
    assert snapfs.names() == []


LINKED = {
    "worktree": "git -C main worktree add -q ../work",
    "worktree of a bare clone": "git clone -q --bare main b; git -C b worktree add -q ../work",
    "worktree with a submodule": "git -C main worktree add -q ../work; cd work; $SUB update --init",
    "clone with a submodule": "git clone -q main work; cd work; $SUB update --init",
    "submodule alone": "ln -s main/sub work",
    "shared clone": "git clone -q --shared main work",
    "separate directory": "git clone -q --separate-git-dir data main work",
}


@pytest.mark.parametrize("kind", LINKED)
def test_git_works_inside_wherever_the_repository_keeps_its_data(snapfs, kind):
    snapfs.sh(
        """SUB='git -c protocol.file.allow=always submodule -q'
        for r in lib main; do git init -q $r; (cd $r; echo $r > f; git add f; git commit -qm $r)
        done
        (cd main; $SUB add ../lib sub; git commit -qm sub)
        """ + LINKED[kind]
    )
    look = "git status -sb; git log --oneline; git submodule foreach -q git log --oneline"
    expected = snapfs.sh(look, snapfs.top / "work")
    hosts = [path for path in snapfs.top.iterdir() if path != snapfs.home]
    before = [manifest(path) for path in hosts]
    snapfs("init", "work", "--name", "ws")
    assert snapfs.run("ws", look)["stdout"] == expected
    change = "echo more >> f; git commit -qam more; git fsck --strict"
    snapfs.run("ws", f"git submodule foreach '{change}'; {change}", "--env=GIT_AUTHOR_NAME")
    assert snapfs.sh("git log -1 --format=%s; git status -s", snapfs.mount()) == "more\n"
    assert [manifest(path) for path in hosts] == before


def test_a_git_file_that_leads_to_no_repository_is_only_a_file(snapfs):
    write_files(snapfs.home, {"key": "secret"})
    snapfs.init(files={".git": f"gitdir: {snapfs.home}\n"})
    assert snapfs.text("cat", "ws", ".git").startswith("gitdir")


def test_a_linked_worktree_with_a_reftable_is_not_given_the_main_trees_head(snapfs):
    snapfs.sh(
        """git init -q main; cd main; git commit -qm 0 --allow-empty; git worktree add -q ../work
        mkdir .git/reftable .git/worktrees/work/reftable"""
    )
    assert "reftable" in snapfs.error("init", "work")["message"]
    assert snapfs.text("init", "work", "--exclude", ".git") == "work\n"
