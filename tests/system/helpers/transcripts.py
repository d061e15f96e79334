"""Typing a guide's commands at a terminal, and comparing what they print with what it shows."""

import os
import pty
import re
import select
import subprocess
from contextlib import suppress

from examples import SOURCE, blocks
from harness import TIMEOUT

# These differ from one reader to the next. A later command gets the one that was really printed.
NAME = r"\br\d+\b|127\.0\.0\.1:\d+|\b(?=\w*\d)[0-9a-f]{7,}\b"
MEASURE = r"\d[\d.,:-]*(?: ?(?:ms|s|bytes|[KM]iB)\b| attempts?\b)?"


def steps(block):
    """Each command of a console block, with the output that is shown for it."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)


def pattern(shown):
    """A line of three dots stands for any lines."""
    pieces = re.findall(rf"({NAME})|({MEASURE})|^(\.\.\.\n)|( +)|(.|\n)", shown, re.MULTILINE)
    return "".join(
        r"([\w.:]+)" if name else MEASURE if measure else r"(?:.*\n)*" if gap else " +" if space
        else re.escape(other)
        for name, measure, gap, space, other in pieces
    )


class Terminal:
    def __init__(self, snapfs):
        self.snapfs, self.directory, self.names = snapfs, SOURCE, {}

    def type(self, command):
        ours, theirs = pty.openpty()
        command = re.sub(NAME, lambda name: self.names.get(name[0], name[0]), command)
        said = b""
        with subprocess.Popen(
            ["bash", "-c", f"{command}\necho \"$PWD\""], cwd=self.directory, stdout=theirs,
            stderr=theirs, stdin=subprocess.DEVNULL,
            env={**self.snapfs.env, "TERM": "dumb", "PAGER": "cat"},
        ):
            os.close(theirs)
            with suppress(OSError):  # EIO, once the shell has closed its side
                while select.select([ours], [], [], TIMEOUT)[0]:
                    said += os.read(ours, 4096)
        os.close(ours)
        *lines, self.directory = said.decode().replace("\r", "").splitlines()
        text = "".join(line.rstrip() + "\n" for line in lines)
        return text.replace(str(self.snapfs.home), "/home/you")

    def follow(self, block):
        for command, shown in steps(block):
            said = self.type(command)
            found = re.fullmatch(pattern(shown), said)
            assert found, f"$ {command}\n{said}but the guide shows:\n{shown}"
            self.names.update(zip(re.findall(NAME, shown), found.groups()))


def sessions(page):
    return [block for block in blocks(page) if block.language == "console"]
