"""What --record costs: the whole of a command, beside the same run without it."""

import json
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..command import run
from ..lab import Lab
from ..results import Comparison
from ..sampling import interleave
from ..store import BASE, Store

_MODULES = 10

_PYTHON_TESTS = """
import json, random, sqlite3, subprocess, uuid
import pytest

@pytest.mark.parametrize("size", range(100, 2100, 100))
def test_rows_survive_a_file_and_a_database(size, tmp_path):
    rows = [[str(uuid.uuid4()) if n < 5 else str(n), random.random()] for n in range(size)]
    (tmp_path / "rows").write_text(json.dumps(rows))
    base = sqlite3.connect(":memory:")
    base.execute("create table t (name, value)")
    base.executemany("insert into t values (?, ?)", json.loads((tmp_path / "rows").read_text()))
    assert [list(row) for row in base.execute("select * from t order by name")] == sorted(rows)

def test_a_command_answers():
    assert subprocess.check_output(["echo", "yes"]) == b"yes\\n"
"""

_NODE_TESTS = """
const assert = require("assert"), crypto = require("crypto"), fs = require("fs");
const test = require("node:test"), zlib = require("zlib");

for (let size = 100; size <= 2000; size += 100)
    test(`${size} rows survive a file`, async () => {
        const rows = Array.from({length: size}, () => [crypto.randomUUID(), Math.random()]);
        const path = `/tmp/${crypto.randomBytes(8).toString("hex")}`;
        await fs.promises.writeFile(path, zlib.gzipSync(JSON.stringify(rows)));
        assert.deepEqual(JSON.parse(zlib.gunzipSync(await fs.promises.readFile(path))), rows);
    });
"""

_GO_TESTS = """
package rows

import ("compress/gzip"; "encoding/json"; "fmt"; "os"; "testing")

func TestRowsAreWritten(t *testing.T) {
    for size := 100; size <= 20000; size += 100 {
        rows := make([]float64, size)
        t.Run(fmt.Sprint(size), func(t *testing.T) {
            t.Parallel()
            file, _ := os.Create(t.TempDir() + "/rows")
            defer file.Close()
            packed := gzip.NewWriter(file)
            if json.NewEncoder(packed).Encode(rows) != nil || packed.Close() != nil {
                t.Fail()
            }
        })
    }
}
"""

_MAKEFILE = """
CFLAGS = -O2 -D_GNU_SOURCE -I.
base.a: $(patsubst %.c,%.o,$(wildcard fs/base/*.c))
\t$(AR) rc $@ $^
"""

_CLOCK_LOOP = """
#include <time.h>
int main(void)
{
    struct timespec now;
    for (int i = 0; i < 5000000; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}
"""


def _write_project(top: Path) -> None:
    shutil.copytree(Path(__file__).parents[3] / "fs/base", top / "fs/base")
    files = {"Makefile": _MAKEFILE, "clock.c": _CLOCK_LOOP, "go/rows_test.go": _GO_TESTS}
    files["config.h"] = "#define ASSERTIONS 0\n"
    for number in range(_MODULES):
        files[f"python/test_{number}.py"] = _PYTHON_TESTS
        files[f"node/{number}.test.js"] = _NODE_TESTS
    for name, content in files.items():
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_text(content)
    run("cc", "-O2", "-o", top / "clock", top / "clock.c")


def _time(store: Store, script: str, *options: str) -> float:
    return store("run", BASE, "--discard", *options, "--", "sh", "-c", script).seconds


def _record(store: Store, script: str) -> str:
    done = store("run", BASE, "--discard", "--record", "--json", "--", "sh", "-c", script)
    return str(json.loads(done.output)["run"])


def _time_replay(store: Store, run_id: str) -> float:
    return store("replay", run_id).seconds


def _compare_ways(lab: Lab, work: str, script: str, has_goals: bool = True) -> Iterator[Comparison]:
    with lab.temporary_path() as project, lab.temporary_store() as store:
        _write_project(project)
        store.init(project)
        if script.startswith("go "):
            store("run", BASE, "--", *script.split())  # fills Go's cache
        trials = {
            "plain": partial(_time, store, script),
            "pinned": partial(_time, store, f"taskset -c {min(os.sched_getaffinity(0))} {script}"),
            "exact": partial(_time, store, script, "--record"),
            "replay": partial(_time_replay, store, _record(store, script)),
            "parallel": partial(_time, store, script, "--parallel"),
        }
        lab.settle()
        took = interleave(trials, lab.plan.slowest_rounds)
    exact = Comparison(f"`run --record`: {work}", took["exact"], {"one CPU": took["pinned"]})
    replay = Comparison(f"`replay`: {work}", took["replay"], {"its recording": took["exact"]})
    yield exact.aiming(1.5) if has_goals else exact
    yield replay.aiming(1.2) if has_goals else replay
    yield Comparison(f"`run --parallel`: {work}", took["parallel"], {"a plain run": took["plain"]})


def pytest(lab: Lab) -> Iterator[Comparison]:
    """recording and replaying pytest"""
    return _compare_ways(lab, "pytest, 210 tests", "/usr/bin/python3 -m pytest -q python")


def node(lab: Lab) -> Iterator[Comparison]:
    """recording and replaying node --test"""
    return _compare_ways(lab, "`node --test`, 200 tests in 10 processes", "node --test node/*.js")


def go(lab: Lab) -> Iterator[Comparison]:
    """recording and replaying go test"""
    return _compare_ways(lab, "`go test`, 200 tests", "go test go/rows_test.go")


def make(lab: Lab) -> Iterator[Comparison]:
    """recording and replaying a build"""
    return _compare_ways(lab, "`make`, of snapfs's `fs/base`", "make")


def clock(lab: Lab) -> Iterator[Comparison]:
    """recording and replaying a loop that only reads the clock"""
    return _compare_ways(lab, "5 million readings of the clock, in C", "./clock", has_goals=False)
