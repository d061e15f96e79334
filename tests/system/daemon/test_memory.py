"""The daemon's memory, as the kernel counts it, with a very large file and very many files."""

import hashlib
import os
import random
import subprocess

from daemons import check_peak

MIB = 1 << 20


def check_upkeep(snapfs):
    for verb in (["fsck"], ["fsck", "--repair"], ["df"], ["gc"]):
        snapfs(*verb)
        check_peak(snapfs, " ".join(verb))


def test_a_file_larger_than_the_budget_is_written_read_and_recovered(snapfs, mounted, long):
    pattern, written, read = random.Random(7).randbytes(2 * MIB), hashlib.sha1(), hashlib.sha1()
    with open(mounted / "large", "wb") as file:
        for number in range(10_240 if long else 320):
            piece = pattern[number:number + MIB]
            written.update(piece)
            file.write(piece)
        file.flush()
        os.fsync(file)
    check_peak(snapfs, "writing")
    snapfs.kill_daemon()
    assert snapfs.names() == ["ws"]
    with open(mounted / "large", "rb") as file:
        while piece := file.read(MIB):
            read.update(piece)
    assert read.digest() == written.digest()
    check_peak(snapfs, "reading")
    if long:
        check_upkeep(snapfs)


def test_many_writers_share_the_budget(snapfs, long):
    snapfs.init()
    names = snapfs.json("fork", "ws", "fork", "--count", "8")["workspaces"]
    size = (1024 if long else 40) * MIB
    writers = [
        subprocess.Popen(["dd", "if=/dev/urandom", "of=file", "bs=1M", f"count={size // MIB}"],
                         cwd=mount, stderr=subprocess.DEVNULL)
        for mount in [snapfs.mount(name) for name in names]
    ]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert snapfs.json("df")["logical"] == 8 * size
    check_peak(snapfs, "writing")


def test_very_many_files_are_written_read_and_removed(snapfs, mounted, long):
    directories = range(1000 if long else 3)
    for directory in directories:
        os.mkdir(f"{mounted}/{directory}")
        for number in range(1000):
            with open(f"{mounted}/{directory}/{number}", "wb", 0) as file:
                file.write(b"%d/%d" % (directory, number))
    snapfs("fork", "ws", "copy")
    check_peak(snapfs, "writing")
    snapfs("unmount", "ws")
    copy = snapfs.mount("copy")
    for directory in directories:
        names = os.listdir(f"{copy}/{directory}")
        assert len(names) == 1000
        for name in names:
            with open(f"{copy}/{directory}/{name}", "rb", 0) as file:
                assert file.read(100).decode() == f"{directory}/{name}"
    check_peak(snapfs, "reading")
    check_upkeep(snapfs)
    snapfs.sh("rm -r *", copy, timeout=1200)
    snapfs("rm", "ws", "copy")
    snapfs("gc")
    check_peak(snapfs, "removing")


def test_very_many_changed_files_are_compared_merged_and_applied(snapfs, long):
    count = 300_000 if long else 1000
    origin = snapfs.top / "origin"

    def write_all(top, text):
        for number in range(count):
            directory = f"{top}/package-{number // 500}/src"
            if number % 500 == 0:
                os.makedirs(directory, exist_ok=True)
            with open(f"{directory}/module-{number}.js", "wb", 0) as file:
                file.write(b"%s %d\n" % (text, number))

    write_all(origin, b"old")
    snapfs("init", origin, "--name", "ws", timeout=600)
    for name in ("fix", "behind"):
        snapfs("fork", "ws", name)
    write_all(snapfs.mount("fix"), b"new")
    snapfs("unmount", "fix")
    for command in (["diff", "fix", "--stat"], ["diff", "ws", "fix", "--stat"],
                    ["merge", "ws", "fix"], ["apply", "fix"], ["update", "behind"],
                    ["apply", "--revert", "fix"]):
        assert snapfs.json(*command, timeout=600)["changed"] == count
        check_peak(snapfs, " ".join(command))
