"""Every example in the manual is run by a test. Those of the general pages are run here."""

import ast
import json
import platform
import re
import shlex
import urllib.request
from functools import cache

import pytest

from daemons import exchange, frame
from examples import SOURCE, adapted, blocks, example
from harness import write_files
from installation import commands, main_job, options, sample_app
from programs import need, postgresql_programs
from sandboxes import await_output

PAGES = ["README.md", *sorted(str(p.relative_to(SOURCE)) for p in SOURCE.glob("docs/**/*.md"))]

# Examples that would change the machine that runs the tests, or need an engine that it lacks.
NOT_RUN = {
    ("docs/install.md", "systemctl --user enable"),
    ("docs/security.md", "apparmor_parser"),
    ("docs/security.md", "docker run"),
    ("docs/security.md", "mount fstype"),
    ("docs/security.md", "snapfs-bwrap"),
}


@cache
def fetched_by_tests():
    found = []
    for path in (SOURCE / "tests/system").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "example":
                found.append(tuple(ast.literal_eval(argument) for argument in node.args))
    return found


def forms(block):
    """The command lines of a block of plain text, each with the lines that continue it."""
    found = re.findall(r"^snapfs [a-z].*(?:\n +.*)*", block.text, re.MULTILINE)
    return found if block.language in ("", "text") else []


def is_example(block):
    """All are, but for synopses, whose lines have placeholders, diagrams, and sample output."""
    if forms(block):
        return not all(re.search(r" \[|\b[A-Z]{2,}\b|\w\|\w", form) for form in forms(block))
    is_picture = block.language == "text" or (not block.language and "─" in block.text)
    return not is_picture or bool(re.search(r"^\$ ", block.text, re.MULTILINE))


@pytest.mark.parametrize("page", PAGES)
def test_each_example_is_fetched_by_a_test(page):
    claims = [words for where, words in (*fetched_by_tests(), *NOT_RUN) if where == page]
    examples = [block.text for block in blocks(page) if is_example(block)]
    if page.startswith("docs/guides/"):  # test_guides.py follows their sessions
        assert page in (SOURCE / "tests/system/cli/test_guides.py").read_text()
        examples = [text for text in examples if not text.startswith("$ ")]
    left = [text for text in examples if not any(words in text for words in claims)]
    assert not left, "run each of these in a test, by way of examples.example()"
    assert [words for words in claims if sum(words in b.text for b in blocks(page)) != 1] == []


def test_each_synopsis_names_a_command_and_its_options(snapfs):
    for form in (form for page in PAGES for block in blocks(page) for form in forms(block)):
        named = re.findall(r"(?<![\w-])--[a-z][\w-]*", re.split(r" -- | #", form)[0])
        assert set(named) <= set(options(snapfs, form.split()[1])), form


def anchors(path):
    prose = re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_page_and_a_heading():
    for page in (SOURCE / name for name in (*PAGES, "CHANGELOG.md", "CONTRIBUTING.md")):
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            assert not anchor or anchor in anchors(target), (page, name, anchor)


def test_the_command_reference_is_the_help(snapfs):
    assert (SOURCE / "docs/reference.md").read_text() == snapfs.text("__reference"), (
        "run: snapfs __reference > docs/reference.md"
    )


def test_the_readme_lists_every_page_and_the_manual_every_command(snapfs):
    texts = {page: (SOURCE / page).read_text() for page in PAGES}
    assert [page for page in PAGES[1:] if f"]({page})" not in texts["README.md"]] == []
    whole = "".join(text for page, text in texts.items() if page != "docs/reference.md")
    assert set(commands(snapfs)) - set(re.findall(r"(?:`|snapfs )(?=(\w+))", whole)) == set()


@pytest.fixture
def origin(snapfs):
    """The directory of a workspace called app."""
    found = sample_app(snapfs)
    snapfs("init", found)
    return found


def test_the_readmes_tour(snapfs):
    origin = sample_app(snapfs)
    snapfs.sh(main_job())
    assert (origin / "src/answer").read_text() == "42\n"
    assert snapfs.sh("git status --short", origin) == " M src/answer\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")
def test_the_readmes_replay(snapfs, origin):
    catch, repeat, check = example("README.md", "--until-fail").splitlines()
    said = snapfs.sh(f"exec 2>&1; ! {catch}", origin)
    run = {"r7": re.search(r"snapfs replay (r\d+)", said)[1]}
    assert snapfs.sh(adapted(repeat, run), origin) == "identical\n"
    snapfs.sh("make fix", origin)
    assert "\nfixed: " in snapfs.sh("! " + adapted(check, run), origin)


def test_a_forks_life(snapfs):
    sample_app(snapfs)
    *work, removal = example("docs/commands.md", "snapfs undo trial").splitlines()
    snapfs.sh("\n".join(work))
    assert snapfs.text("cat", "trial", "src/answer") == "0\n"
    snapfs.sh(removal)
    assert snapfs.names() == ["app"]


def test_rolling_back_the_directory(snapfs):
    origin = sample_app(snapfs)
    write_files(origin, {"untracked": ""})
    snapfs.sh(example("docs/directory.md", "snapfs undo"))
    assert snapfs.sh("git status --short; cat src/answer", origin) == "0\n"


def test_the_readmes_scripts(snapfs, origin):
    """The tests cannot run themselves, so that line only asks for help."""
    script = example("README.md", "tools/demo")
    snapfs.env.update(SNAPFS_INSTALLED="1", TMPDIR=str(snapfs.top))
    said = snapfs.sh(adapted(script, {"[DIR]": origin, "tools/test": "tools/test --help"}), SOURCE)
    assert "is back" in said and "usage: tools/test" in said


def test_the_error_and_the_request_that_are_shown(snapfs, origin):
    shown = json.loads(example("docs/commands.md", '"error"'))
    assert snapfs.json("fork", "fix", "other", status=2) == shown
    [answer] = exchange(snapfs, frame(example("docs/protocol.md", '"verb": "fork"').encode()))
    assert answer["result"]["workspaces"] == ["fix"]


def test_landing_and_taking_it_back(snapfs, origin):
    write_files(origin, {"notes": "mine\n"})
    *landing, regret = example("docs/landing.md", "if you regret it").splitlines()
    assert "\n-0\n+42\n" in snapfs.sh("\n".join(landing))
    assert (origin / "src/answer").read_text() == "42\n"
    snapfs.sh(regret)
    assert snapfs.sh("git status --short", origin) == "?? notes\n"


def test_space_and_expiry(snapfs, origin):
    snapfs("fork", "app", "fix-1")
    command, *shown = example("docs/reliability.md", "$ snapfs df").splitlines()

    def shape(lines):
        return [re.sub(r"[\d.]+ (\wiB|bytes)", "SIZE", line).split() for line in lines]

    assert shape(snapfs.on_terminal(*command.split()[2:]).splitlines()) == shape(shown)
    unlabelled = snapfs.run("app", "touch a")["after"]
    snapfs.run("app", "touch b")
    snapfs.sh(example("docs/reliability.md", "--keep-for"))
    assert snapfs.json("config", "app")["config"]["keep"] == 100
    assert snapfs.error("cat", unlabelled, "a")["code"] == "not_found"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")
def test_catching_a_flaky_failure(snapfs):
    # Nine in ten fail, so that few attempts are needed.
    flaky = "import random\ndef test_it():\n    draw = random.random()\n    assert draw < 0.1\n"
    snapfs.init("app", {"test_it.py": flaky})
    session = example("docs/replay.md", "$ snapfs replay")
    catch, repeat, fixed = re.findall(r"^\$ snapfs (.*)", session, re.MULTILINE)
    said = snapfs(*shlex.split(catch), status=1).stderr.decode()
    run = re.search(r"failed after \d+ attempts?, .* repeat it with: snapfs replay (r\d+)", said)[1]
    assert snapfs.sh("snapfs " + adapted(repeat, {"r23": run})) == "identical\n"
    snapfs("put", "app", "test_it.py", input=flaky.replace("0.1", "1"))
    words = shlex.split(adapted(fixed, {"r23": run}), comments=True)
    said = snapfs.text(*words, "--attempts=1", status=1)
    assert said.startswith("diverged: stdout, line 1\n") and ": exit 0\nunsure: 0 of 1 " in said


SERVER = """
const server = require("http").createServer((_, response) => response.end("served"));
server.listen(3000, "127.0.0.1", () => console.log("listening"));
"""


def test_runs_a_shell_a_service_and_defaults(snapfs):
    need("npm")
    files = {
        "Makefile": "test:\n\t@echo tested\n",
        "package.json": '{"name": "app"}',
        "package-lock.json": '{"name": "app", "lockfileVersion": 3, "packages": {"": {}}}',
        ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n",
        "server.js": SERVER,
    }
    snapfs.init("app", files)
    script = example("docs/sandbox.md", "snapfs shell app")
    said = snapfs.sh(adapted(script, {"registry.example.com": "localhost", "3000": "0:3000"}))
    assert "tested" in said and "up to date" in said
    [service] = snapfs.json("ps")["runs"]
    await_output(snapfs, service["run"], "listening")
    url = f"http://127.0.0.1:{service['published'][0]['host_port']}"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        assert response.read() == b"served"
    assert snapfs.json("config", "app")["config"]["memory"] == "4G"


def test_taking_a_migration_back(snapfs):
    snapfs.env["PATH"] += ":" + postgresql_programs()
    query = "psql -h /run -d postgres -qAt -c"
    origin = snapfs.top / "app"
    write_files(origin, {"migrate": f"#!/bin/sh\n{query} 'create table mistake ()'\n"})
    (origin / "migrate").chmod(0o755)
    snapfs("init", origin)
    snapfs.run("app", "initdb --no-sync --locale=C -A trust ~/db")

    def mistakes():
        await_output(snapfs, snapfs.json("ps")["runs"][0]["run"], "ready to accept connections")
        count = "select count(*) from pg_tables where tablename = 'mistake'"
        return int(snapfs.run("app", f'{query} "{count}"')["stdout"])

    counts = []
    for line in example("docs/sandbox.md", "./migrate").splitlines():
        snapfs.sh(line)
        counts.append(mistakes())
    assert counts == [0, 0, 1, 0]
