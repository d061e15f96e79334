"""`snapfs serve` through E2B's own JavaScript SDKs. The scenes are in tests/e2b."""

import re

import pytest

from examples import example
from programs import need, need_module
from serving import serving


def test_the_manuals_program_leaves_a_workspace_that_other_commands_take(snapfs):
    with snapfs.start("serve", "--listen=127.0.0.1:0") as process:
        printed = b"".join(process.stdout.readline() for _ in range(3)).decode()
        process.terminate()
    shown = example("docs/serve.md", "$ snapfs serve").split("\n", 1)[1]
    assert re.fullmatch(shown.replace("49982", r"\d+").replace("...", "[0-9a-f]{40}"), printed)

    with serving(snapfs) as server:
        answer, name = server.script(example("docs/serve.md", "Sandbox.create()")).split()
    assert answer == "42" and server.key in printed
    assert "+print(6 * 7)" in snapfs.text("diff", name)
    assert "python3 hello.py" in snapfs.text("log", name)
    snapfs("report", name, "-o", "report.html")
    snapfs("undo", name)
    assert snapfs.text("diff", name) == ""


@pytest.mark.parametrize("scenes", ["scenes", "interpreter"])
def test_the_official_sdks_work(snapfs, scenes, long):
    need("node", "pgrep")
    if scenes == "interpreter":
        need_module("ipykernel")
    charts = {"CHARTS": "1"} if long else {}
    with serving(snapfs) as server:
        report = server.node("--test-reporter=tap", f"{scenes}.test.mjs", env=charts)
    assert re.search(r"^# pass [1-9].*\n# fail 0\n# cancelled 0$", report, re.MULTILINE)
