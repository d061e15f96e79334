"""Task folders, run directly."""

import json
import sys

import pytest
from examples import adapted, example
from harness import write_files
from pythons import PACKAGE, api, sample_task, store_of
from snapfs import tasks


@pytest.fixture
def task(snapfs):
    launcher = f'#!/bin/sh\nexec {sys.executable} -B -m snapfs.tasks "$@"\n'
    write_files(snapfs.top, {"bin/snapfs-task": launcher})
    (snapfs.top / "bin/snapfs-task").chmod(0o755)
    snapfs.env.update(PYTHONPATH=str(PACKAGE), PATH=f"{snapfs.top}/bin:{snapfs.env['PATH']}")
    return sample_task(snapfs)


def test_the_manuals_examples(snapfs, task):
    for session in [
        example("docs/evaluations.md", "--check"),
        example("docs/evaluations.md", "--nothing"),
        example("docs/evaluations.md", "-n 3"),
        example("docs/evaluations.md", "--secret"),
        example("docs/evaluations.md", "--isolate"),
    ]:
        commands = [line[2:] for line in session.splitlines() if line.startswith("$ ")]
        script = "".join(f"cat <<'END'\n$ {each}\nEND\n{each} || [ $? = 1 ]\n" for each in commands)
        assert snapfs.sh(script) == session
    program = example("docs/evaluations.md", "tasks.build")
    program = adapted(program, {'"count-errors"': "task, store"})
    exec(program, {"task": task, "store": store_of(snapfs)})
    assert [name[:19] for name in snapfs.names()] == ["image-count-errors-"]
    assert json.loads(snapfs.sh("snapfs-task . --json"))["reward"] == 1  # a directory of tasks


SETTINGS = """\ufeff[agent]\r
timeout_sec = 30\r
[verifier]
env = { KEY = "${MINE}", OTHER = "${UNGIVEN:-usual}" }
[environment]
allow_internet = false
workdir = "/tmp"
healthcheck = { command = "test -e /tmp/served", interval_sec = 0.01, retries = 100 }
"""
GRADER = """#!/bin/bash\r
[[ $KEY$OTHER$PWD$FROM_COMPOSE$(cat /tests/built) = sesameusual/tmp/testsin ]] || exit\r
kill -0 "$(cat /tmp/served)" && kill -0 "$(cat job)" || exit\r
echo '{"reward": 0.5, "n": 2}' > /logs/verifier/reward.json\r
"""
ENTRY = "(echo $BASHPID > /tmp/s; mv /tmp/s /tmp/served; exec sleep 600) & exec \"$@\""


def test_a_task_gets_its_entrypoint_and_settings_and_is_graded_live(snapfs, task):
    dockerfile = (task / "environment/Dockerfile").read_text()
    dockerfile += f"COPY built /tests/\nENTRYPOINT {json.dumps(['bash', '-c', ENTRY, 'bash'])}\n"
    files = {
        "task.toml": SETTINGS,
        "tests/test.sh": GRADER,
        "environment/Dockerfile": dockerfile,
        "environment/built": "in",
        "environment/docker-compose.yaml": "services: {main: {environment: [FROM_COMPOSE=/tests]}}",
    }
    write_files(task, files)
    snapfs.env["UNGIVEN"] = "private"
    with pytest.raises(api.UntrustedError, match="your variable MINE"):
        tasks.build(task, store_of(snapfs))
    with tasks.build(task, store_of(snapfs), variables={"MINE": "sesame"}) as built:
        agent = built.agent("[[ $INSTRUCTION$KEY = *count.? ]] && { sleep 600 & echo $! > job; }")
        assert [(each.score, each.passed) for each in built.run(agent, 2)] == [(0.5, False)] * 2
        [idle] = built.run(built.nothing())
        assert idle.score == 0 and "wrote no /logs/verifier/reward" in built.why_unscored(idle)


def test_isolation_grades_the_working_directory_wherever_it_is_or_refuses(snapfs, task):
    grader = "#!/bin/bash\n[ ! -e done ] || [ -e /etc/done ] || echo 1 > /logs/verifier/reward.txt"
    write_files(task, {"tests/test.sh": grader})
    for workdir in "/app/new", "/root", "/tmp":
        write_files(task, {"task.toml": f"[environment]\nworkdir = '{workdir}'"})
        with tasks.build(task, store_of(snapfs), isolate=True, net="none") as built:
            [trial] = built.run(built.agent("echo > done; echo > /etc/done"))
            assert trial.score == 1, workdir
    for workdir in "/", "/srv":
        write_files(task, {"task.toml": f"[environment]\nworkdir = '{workdir}'"})
        with pytest.raises(api.UnavailableError, match=f"{workdir} cannot be isolated"):
            tasks.build(task, store_of(snapfs), isolate=True)

    write_files(task, {"task.toml": "[agent]\nuser = 'typo'"})
    with pytest.raises(api.NotFoundError, match='no user "typo"'):
        tasks.build(task, store_of(snapfs))
    check_an_agent_that_shuts_the_tests_out(snapfs, task)  # with the image that is built


def check_an_agent_that_shuts_the_tests_out(snapfs, task):
    """It scores 0, and no earlier reward stays in the logs."""
    grader = "#!/bin/bash\necho 0 > /logs/verifier/reward.txt"
    write_files(task, {"task.toml": "[verifier]\nuser = 'judge'", "tests/test.sh": grader})
    command = "snapfs-task . --json --output logs --agent '{}' || [ $? = 1 ]"
    reward = snapfs.top / "logs/count-errors/1/verifier/reward.txt"
    row = json.loads(snapfs.sh(command.format("echo judge:x:0:0::/: >> /etc/passwd")))
    assert (row["reward"], row["note"], reward.read_text()) == (0, None, "0\n")
    row = json.loads(snapfs.sh(command.format("rm /etc/passwd")))
    assert row["reward"] == 0 and 'no user "judge"' in row["note"] and not reward.exists()


def test_terminal_benchs_first_layout_is_scored_by_pytests_summary(snapfs, task):
    folder = task / "environment"
    summary = "echo = short test summary info =; echo PASSED a; [ -e done ] || echo FAILED b"
    files = {"task.yaml": "instruction: go", "run-tests.sh": summary, "solution.sh": "echo > done"}
    write_files(folder, files)
    with tasks.build(folder, store_of(snapfs), net="none") as built:
        for policy, score in (built.oracle(), 1), (built.nothing(), 0):
            assert [each.score for each in built.run(policy)] == [score]


COMPOSE = "environment/docker-compose.yaml"
REFUSALS = [
    (COMPOSE, "services: {main: {}, db: {image: x}}", r"several containers \(main, db\)"),
    (COMPOSE, "services: {db: {image: x}}", "several containers"),
    (COMPOSE, "services: {main: {privileged: true}}", "sets privileged"),
    (COMPOSE, "services: {main: {volumes: ['/:/host']}}", "volume /:/host"),
    (COMPOSE, "services: {main: {build: ../..}}", "outside that directory"),
    (COMPOSE, "services: [", "not YAML"),
    ("task.toml", "[environment]\ngpus = 1", "a GPU"),
    ("task.toml", "[environment]\nos = 'windows'", "Windows"),
    ("task.toml", "[[steps]]\nname = 'a'", "several steps"),
    ("task.toml", "[verifier.environment]", "container of its own"),
    ("task.toml", "[agent]\nnetwork_mode = 'allowlist'\nallowed_hosts = ['::1']", "allows ::1"),
    ("task.toml", "[agent]\ntimeout_sec = 'soon'", "soon"),
    ("task.toml", "[agent", "line 1|end of document"),
]


def test_a_task_that_needs_what_is_lacking_is_refused_with_the_reason(snapfs, task):
    for name, text, reason in REFUSALS:
        write_files(task, {"task.toml": "", COMPOSE: "services:", name: text})
        with pytest.raises(api.SnapfsError, match=reason):
            tasks.build(task, store_of(snapfs))
    write_files(task, {"task.toml": "[environment]\ngpus = 1"})
    said = snapfs.sh("snapfs-task --check count-errors 2>&1 || echo $?").splitlines()
    assert said[0].endswith("it needs a GPU") and said[2] == "2" and snapfs.names() == []
