"""run --scratch."""

from sandboxes import output

DATA = "--scratch", "/scratch-data"


def test_a_scratch_directory_is_kept_in_tmp_and_only_for_runs_that_ask(snapfs):
    snapfs.init()
    for n in range(4):  # enough for a sandbox to be built in advance
        output(snapfs, f"echo {n} >>/scratch-data/log", *DATA)
    assert snapfs.text("cat", "ws", "tmp:scratch-data/log") == "0\n1\n2\n3\n"
    assert output(snapfs, "test -e /scratch-data || echo absent") == "absent\n"
    assert snapfs.json("replay", "r2")["identical"]


def test_a_run_that_removes_or_replaces_it_stops_no_later_run(snapfs):
    snapfs.init()
    snapfs("config", "ws", *DATA)
    output(snapfs, "rmdir /tmp/scratch-data")
    output(snapfs, "test -d /scratch-data && rmdir /tmp/scratch-data && echo a >/tmp/scratch-data")
    assert output(snapfs, "cat /scratch-data") == "a\n"


def test_it_is_a_new_name_directly_below_the_root(snapfs):
    snapfs.init()
    for words, paths in {
        "directly below /": ["", "data", "/", "/..", "/a/b", "/" + "x" * 256],
        "already exists in a run": ["/usr", "/tmp", "/etc", "/proc"],
    }.items():
        for path in paths:
            refused = snapfs("run", "ws", "--scratch", path, "--", "true", status=125)
            assert words.encode() in refused.stderr
