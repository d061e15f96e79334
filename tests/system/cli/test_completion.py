"""Tab, in the real shells, with the files that are installed; and the man pages."""

import fcntl
import os
import pty
import re
import select
import shlex
import subprocess
import termios
from contextlib import contextmanager

import pytest

from examples import adapted, example
from harness import TIMEOUT, write_files
from installation import commands, options, prefix

# What is typed, and what Tab adds.
LINES = {
    "snapfs snaps": "hot",
    "snapfs --json help rest": "",
    "snapfs run al": "pha",
    "snapfs run --timeout 5 -e A=b be": "ta-1",
    "snapfs run alpha --time": "out",
    "snapfs run alpha --net h": "ost",
    "snapfs run alpha --net=n": "one",
    "snapfs run alpha --ro some": "-file",
    "snapfs run alpha -- cat some": "-file",
    "snapfs restore alpha alpha@g": "ood",
    "snapfs diff alpha@base r1@a": "fter",
    "snapfs explore --test 'make test' al": "pha",
    "snapfs rm alpha b": "eta-1",
    "snapfs show ": "r1",
    "snapfs logs r": "1",
    "snapfs daemon sto": "p",
    "snapfs export alpha some": "-file",
    "snapfs stop some": "",
    "snapfs fork alpha al": "",
}


@pytest.fixture
def store(snapfs):
    snapfs.init("alpha")
    snapfs("fork", "alpha", "beta-1")
    snapfs("run", "alpha", "true")
    snapfs.snapshot("alpha", "good")
    write_files(snapfs.top, {"some-file": ""})
    snapfs.env["XDG_DATA_DIRS"] = f"{prefix()}/share:/usr/share"
    return snapfs


@contextmanager
def at_prompt(snapfs, *shell):
    """Gives a function that types a line and Tab, and gives the line as it then is."""
    ours, theirs = pty.openpty()

    def read_until(pattern):
        shown = b""
        while not (found := re.search(pattern, shown, re.DOTALL)):
            assert select.select([ours], [], [], TIMEOUT)[0], shown
            shown += os.read(ours, 4096)
        return found

    def press_tab(line):
        os.write(ours, f"{line}\t\x01printf '<%s>' BEGIN \x05 END\r".encode())
        words = read_until(rb"<BEGIN><(.*)><END>.*ready% ")[1]
        return words.decode().split("><")

    with subprocess.Popen(
        shell, stdin=theirs, stdout=theirs, stderr=theirs, cwd=snapfs.top, start_new_session=True,
        env={**snapfs.env, "TERM": "vt100"}, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
    ) as process:
        try:
            read_until(b"ready% ")
            yield press_tab
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def check_lines(press_tab):
    completed = {line: press_tab(line) for line in LINES}
    assert completed == {line: shlex.split(line + added) for line, added in LINES.items()}


def test_bash_completes(store):
    startup = ". /usr/share/bash-completion/bash_completion; PS1='ready% '\n"
    write_files(store.home, {".bashrc": startup})
    with at_prompt(store, "bash", "-i") as press_tab:
        check_lines(press_tab)


def test_zsh_completes(store):
    startup = adapted(
        example("docs/install.md", "compinit"),
        {"~/.local": prefix(), "&& compinit": "&& compinit -u"},  # the files may be another user's
    )
    write_files(store.home, {".zshrc": startup + "bindkey -e; PS1='ready%% '\n"})
    with at_prompt(store, "zsh", "--no-globalrcs", "-i") as press_tab:
        check_lines(press_tab)


def test_fish_completes(store):
    # With this directory there, fish does not start to read every man page in the background.
    (store.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    script = "for line in $argv; complete --do-complete $line; echo END; end"
    said = store.sh(shlex.join(["fish", "-c", script, *LINES]))
    for (line, added), offered in zip(LINES.items(), said.split("END\n"), strict=False):
        typed = line.split(" ")[-1]
        words = [row.split("\t")[0] for row in offered.splitlines() if row.startswith(typed)]
        assert (words if len(words) == 1 else [typed]) == [typed + added], (line, offered)
    assert said.count("END\n") == len(LINES)


def offered(snapfs, *words):
    return [line.split("\t")[0] for line in snapfs.text("__complete", *words).splitlines()]


def test_every_command_and_option_is_offered_and_no_store_is_made(snapfs):
    assert offered(snapfs, "") == commands(snapfs)
    for command in commands(snapfs):
        assert offered(snapfs, command, "--") == [*options(snapfs, command), "--help"]
    assert offered(snapfs, "run", "") == offered(snapfs, "nonsense", "") == []
    assert not snapfs.store.exists()


def test_the_directory_and_its_labels_are_offered_where_a_command_takes_them(snapfs):
    snapfs.init("app")
    snapfs("fork", "app", "fix")
    (snapfs.top / "app/new").touch()
    snapfs.snapshot("app.origin", "good")
    for command in ("snapshot", "restore", "undo", "log", "diff", "cat", "fork", "bisect"):
        assert offered(snapfs, command, "") == ["app", "app.origin", "fix"]
        assert offered(snapfs, command, "app.") == ["app.origin"]
    for command in ("run", "mount", "update", "merge", "rm"):
        assert offered(snapfs, command, "") == ["app", "fix"]
    assert offered(snapfs, "restore", "app.origin", "app.origin@g") == ["app.origin@good"]
    assert offered(snapfs, "restore", "app", "app@g") == []


def test_a_description_cannot_add_a_candidate_or_act_on_the_terminal(snapfs):
    snapfs.init("a\nrm\t\x1b[2J")
    said = snapfs.text("__complete", "run", "")
    assert said.count("\n") == said.count("\t") == 1 and "\x1b" not in said


def test_each_command_has_a_man_page_with_all_its_options(snapfs):
    pages = prefix() / "share/man/man1"
    names = ["snapfs", "snapfsd", *(f"snapfs-{command}" for command in commands(snapfs))]
    assert sorted(os.listdir(pages)) == sorted(f"{name}.1" for name in names)
    assert snapfs.sh("groff -man -ww -z -Tutf8 *.1 2>&1", pages) == ""
    text = snapfs.sh("groff -man -Tutf8 -P-cbou -rLL=300n *.1", pages)
    text = re.sub(r"--\[no-\](\S+)", r"--\1 --no-\1", text)
    shown = dict(re.findall(r"^NAME\n +(\S+) (.*?)^SEE ALSO", text, re.MULTILINE | re.DOTALL))
    for command in commands(snapfs):
        usage = snapfs.text(command, "--help").splitlines()[0].removeprefix("usage: ")
        for words in (usage, *options(snapfs, command)):
            assert words in shown[f"snapfs-{command}"]
        assert f"snapfs-{command}(1)" in shown["snapfs"]
    assert "--until-fail" in snapfs.sh("man snapfs run")
