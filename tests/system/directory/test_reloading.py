"""Real watchers, started through ".", hear what the user saves."""

import os

import pytest

from harness import wait_until, write_files
from programs import need

NODE = """
const fs = require("fs");
const text = (name) => { try { return fs.readFileSync(name, "utf8"); } catch { return ""; } };
fs.watch(".", (kind, name) => console.log(name, text(name)));
console.log("ready");
"""
INOTIFYWAIT = """
inotifywait -m -e close_write,moved_to,create --format %f . 2>&1 | while read -r name; do
    case $name in Watches*) echo ready ;; *) echo "$name $(cat "$name")" ;; esac
done
"""
WATCHERS = {"node": ["node", "-e", NODE], "inotifywait": ["sh", "-c", INOTIFYWAIT]}


def save_in_place(path, text):
    path.write_text(text)


def save_by_renaming_a_new_file(path, text):
    path.with_suffix(".tmp").write_text(text)
    os.replace(path.with_suffix(".tmp"), path)


def save_after_renaming_the_old_file(path, text):
    os.replace(path, path.with_suffix(".old"))
    path.write_text(text)
    path.with_suffix(".old").unlink()


@pytest.mark.parametrize(
    "watcher, importing, running",
    [
        ("node", [], []),
        ("inotifywait", [], []),
        ("node", [], ["--discard"]),
        ("inotifywait", ["--no-track"], []),
    ],
)
def test_a_watcher_hears_each_kind_of_save(snapfs, watcher, importing, running):
    need(watcher)
    source = snapfs.top / "app/src"
    write_files(source, {"page.js": "first"})
    snapfs("init", source.parent, *importing)
    run = snapfs.json("run", ".", "-d", *running, "--", *WATCHERS[watcher], cwd=source)["run"]

    def await_line(line):
        wait_until(lambda: line in snapfs.text("logs", run).splitlines(), f"it says {line}", 20)

    await_line("ready")
    for save in (save_in_place, save_by_renaming_a_new_file, save_after_renaming_the_old_file) * 2:
        text = os.urandom(4).hex()
        save(source / "page.js", text)
        await_line(f"page.js {text}")
    save_in_place(source / "new.js", "added")
    await_line("new.js added")
