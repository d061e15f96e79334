"""Real development tools, in a mount."""

import json
import os
import zipfile

import pytest

from harness import write_files
from programs import need, need_module
from workloads import describe, mounted_fork, workspace


def test_git_clones_switches_merges_and_collects(snapfs, mounted, long):
    need("git")
    snapfs.sh("git config --global gc.auto 0")  # it would go on in the background
    count = 10_000 if long else 300

    def sources(first, last):
        text = f"{first}\n" + "line\n" * 20 + f"{last}\n"
        return {f"d{number % 20}/{number}": f"{number}\n{text}" for number in range(count)}

    upstream = snapfs.top / "upstream"
    write_files(upstream, sources("old", "old"))
    snapfs.sh("git init -qb main; git add .; git commit -qm base; git switch -qc topic", upstream)
    write_files(upstream, sources("theirs", "old"))
    snapfs.sh("git commit -qam theirs; git switch -q main", upstream)

    snapfs.sh(f"git clone -q --no-local {upstream} .; git switch -q topic", mounted)
    assert (mounted / "d0/0").read_text() == sources("theirs", "old")["d0/0"]
    snapfs.sh("git switch -q main", mounted)
    write_files(mounted, sources("old", "ours"))
    snapfs.sh("git commit -qam ours", mounted)
    before = snapfs.snapshot()
    snapfs.sh("git merge -q --no-edit topic; git gc -q --prune=now", mounted)
    fork = mounted_fork(snapfs)
    snapfs.sh("git clone -q . .git/by-hard-links", mounted)
    snapfs("restore", "ws", before)
    for place, expected in (fork, sources("theirs", "ours")), (mounted, sources("old", "ours")):
        # diff-files trusts the index's inode numbers and times, and refreshes nothing.
        check = "git diff-files --name-only; git status -s; git fsck --strict --no-dangling 2>&1"
        assert snapfs.sh(check, place) == ""
        assert {name: (place / name).read_text() for name in expected} == expected


def test_npm_installs_a_package_that_then_runs_and_can_be_removed(snapfs):
    need("npm", "node", "tar")
    manifest = {"name": "answer", "version": "1.0.0", "bin": {"answer": "cli.js"}}
    package = {f"lib/{number % 10}/{number}.js": f"exports.n = {number}" for number in range(300)}
    package["cli.js"] = "#!/usr/bin/env node\nconsole.log(require('./lib/2/42.js').n)"
    write_files(snapfs.top / "package", package | {"package.json": json.dumps(manifest)})
    top = workspace(snapfs, {"package.json": "{}"})
    snapfs.sh(f"tar czf {top}/answer.tgz package")
    options = "--offline --no-audit --no-fund --no-update-notifier --cache .npm"
    snapfs.sh(f"npm install {options} ./answer.tgz", top)
    fork = mounted_fork(snapfs)
    snapfs.sh("rm -rf node_modules", top)
    assert not (top / "node_modules").exists()
    assert snapfs.sh("node_modules/.bin/answer", fork) == "42\n"
    assert {name: (fork / "node_modules/answer" / name).read_text() for name in package} == package


def test_rm_rf_costs_little_more_than_one_request_for_each_name(snapfs):
    """A request's time is the kernel's, so their count is the speed. tools/bench has the time."""
    top = workspace(snapfs, {f"node_modules/{n % 10}/{n}.js": "text" for n in range(500)})
    snapfs.sh("rm -rf node_modules", top)
    counts = snapfs.json("stats")["fuse_requests"]
    # A forget has no answer. Some kernels ask for the directory's mode after each unlink.
    answered = sum(n for kind, n in counts.items() if "forget" not in kind and kind != "getattr")
    assert os.listdir(top) == [] and counts["unlink"] == 500 and answered < 1.25 * 500


def test_a_venv_is_made_installed_into_and_used_in_a_fork(snapfs):
    need_module("ensurepip")
    origin = snapfs.top / "ws"
    origin.mkdir()
    with zipfile.ZipFile(origin / "answer-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("answer.py", "def main(): print(42)")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nanswer = answer:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"answer-1.dist-info/{name}", text)
    snapfs.init()
    snapfs.run("ws", "/usr/bin/python3 -m venv venv; venv/bin/pip install -q --no-index *.whl")
    fork = mounted_fork(snapfs)
    assert snapfs.run("fork", "venv/bin/answer")["stdout"] == "42\n"
    assert snapfs.sh("venv/bin/python -c 'import answer; answer.main()'", fork) == "42\n"


def test_a_parallel_make_builds_a_program_that_a_fork_need_not_rebuild(snapfs):
    need("make", "cc", "ar")
    numbers = range(12)
    files = {f"f{n}.c": f"int f{n}(void) {{ return {n}; }}\n" for n in numbers}
    files["main.c"] = (
        "#include <stdio.h>\n"
        + "".join(f"int f{n}(void);\n" for n in numbers)
        + f'int main(void) {{ printf("%d", {" + ".join(f"f{n}()" for n in numbers)}); }}\n'
    )
    files["Makefile"] = (
        "main: main.o lib.a\nlib.a: $(patsubst %.c,%.o,$(wildcard f*.c))\n\tar rcs $@ $^\n"
    )
    top = workspace(snapfs, files)
    assert snapfs.sh("TMPDIR=$PWD make -s -j8; ./main", top) == str(sum(numbers))
    assert snapfs.sh("make -q; ./main", mounted_fork(snapfs)) == str(sum(numbers))


@pytest.fixture
def varied(snapfs):
    """A host directory with each kind of thing that an archiver keeps."""
    top = snapfs.top / "varied"
    write_files(top, {"empty": "", "\udcff\n": "odd", "d/large": os.urandom(300_000), "ro/a": "a"})
    os.setxattr(top / "d/large", "user.note", b"\0kept")
    script = """
        ln d/large twin; ln -s d/large link; ln -s nowhere dangling; mkfifo pipe; mkdir hollow
        truncate -s 5M sparse; echo end >> sparse; chmod 751 twin; chmod 444 ro/a; chmod 555 ro
        find . -exec touch -h -d '2001-02-03 04:05:06.123456789' {} +
    """
    snapfs.sh(script, top)
    return top


def test_rsync_copies_in_updates_and_then_finds_nothing_to_do(snapfs, mounted, varied):
    need("rsync")
    rsync = f"rsync -aHXS --delete --itemize-changes {varied}/ ."
    snapfs.sh(rsync, mounted)
    snapfs.sh("echo more >> twin; rm empty", varied)
    snapfs.sh(f"{rsync} --inplace --no-whole-file --modify-window=-1", mounted)
    for place in mounted, mounted_fork(snapfs):
        assert describe(place, times=True) == describe(varied, times=True)
        assert snapfs.sh(f"{rsync} --checksum", place) == ""


def test_tar_unpacks_and_packs_faithfully(snapfs, mounted, varied):
    need("tar")
    tar = "tar --format=posix --xattrs --sparse --preserve-permissions"
    snapfs.sh(f"{tar} -cf in.tar -C {varied} .; {tar} -xf in.tar -C {mounted}")
    fork = mounted_fork(snapfs)
    snapfs.sh(f"{tar} -cf out.tar -C {fork} .; mkdir out; {tar} -xf out.tar -C out")
    for place in mounted, snapfs.top / "out":
        assert describe(place, times=True) == describe(varied, times=True)


@pytest.mark.parametrize(
    "job",
    [
        "--ioengine=psync --rw=randwrite --bsrange=512-128k --fsync=64",
        "--ioengine=mmap --rw=randwrite --bs=4k",
        "--ioengine=libaio --iodepth=16 --direct=1 --rw=randwrite --bs=16k",
    ],
    ids=["psync", "mmap", "direct"],
)
def test_fio_verifies_what_it_wrote_also_in_a_fork(snapfs, mounted, job, long):
    need("fio")
    size = 256 if long else 8
    fio = f"fio --name=job --numjobs=2 --size={size}M --verify=crc32c --output-format=json {job}"

    def verified(place, options=""):
        jobs = json.loads(snapfs.sh(f"{fio} {options}", place))["jobs"]
        return [(each["error"], each["read"]["io_bytes"] >> 20) for each in jobs]

    assert verified(mounted) == [(0, size)] * 2
    assert verified(mounted_fork(snapfs), "--verify_only") == [(0, size)] * 2
