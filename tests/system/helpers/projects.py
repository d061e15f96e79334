"""Projects for the tests of diff, merge, apply, update and explore."""

import os
import stat
from pathlib import Path

from harness import write_files

# Files as people save them. Each text has the lines one, two and three, some way apart.
_TEXT = "one\nà\nb\ntwo\nc\nd\nthree\n"
SAVED = {
    "crlf.txt": lambda text: text.replace("\n", "\r\n").encode(),
    "bom.txt": lambda text: text.encode("utf-8-sig"),
    "latin-1.txt": lambda text: text.encode("latin-1"),
    "no newline.txt": lambda text: text.rstrip().encode(),
    "-dash/é ü\t\"q\".txt": str.encode,
    "caf\udce9.txt": str.encode,
}


def saved(*loud):
    """Those files, with some of their words in capitals."""
    text = _TEXT
    for word in loud:
        text = text.replace(word, word.upper())
    return {name: encode(text) for name, encode in SAVED.items()}


def lines(name, count=20, **changed):
    """A text of distinct lines. `l3="x"` replaces the third."""
    return "".join(changed.get(f"l{n}", f"{name} {n}") + "\n" for n in range(1, count + 1))


FILES = {".gitignore": "*.o\n", "f": lines("f"), "g": lines("g"), "d/h": lines("h")}


def contents(top):
    """What git would see of a directory: by path, the bytes or target, and whether executable."""
    found = {}
    for directory, names, files in os.walk(top):
        names[:] = [name for name in names if name != ".git"]
        for path in (Path(directory, name) for name in names + files if name != ".git"):
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                found[str(path.relative_to(top))] = os.readlink(path)
            elif stat.S_ISREG(mode):
                found[str(path.relative_to(top))] = (path.read_bytes(), bool(mode & stat.S_IXUSR))
    return found


def project(snapfs, files, script=""):
    """Commits the files in a new repository, runs a script there, and imports it as ws."""
    origin = snapfs.top / "ws"
    write_files(origin, files)
    snapfs.sh(f"git init -qb main; git add .; git commit -qm first\n{script}", origin)
    snapfs("init", origin)
    return origin


def put(snapfs, workspace, files):
    for name, content in files.items():
        snapfs("put", workspace, f"./{name}", input=content)


def conflicts(result):
    return {conflict["path"]: conflict["kind"] for conflict in result["conflicts"]}


def kinds(result):
    return {change["path"]: change["kind"] for change in result["changes"]}
