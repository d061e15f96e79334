"""
What has been released, and so must be kept: commands, options, and the fields of requests and
results. A release may add to the tables here. Taking from them breaks somebody's script.
"""

import json
import platform
import re
import shlex

import pytest

from daemons import exchange, frame
from examples import SOURCE
from harness import write_files
from installation import commands

# An option has its letter after a slash, and an = if it takes a value.
RUN_OPTIONS = """
    timeout= memory= cpus= pids= disk= keep-output= env/e= secret= cwd= user= ro= net= allow=
    device= [no-]nested profile= private=
    publish/p= [no-]detach/d [no-]linger [no-]discard [no-]record [no-]parallel seed= scratch="""
REWIND_OPTIONS = "stop restart live"
COMMANDS = {
    "init [DIR]": "name= exclude= no-track home= image= project= max-size="
    " dockerfile= context= build-arg= target= no-cache no-image",
    "fork REF NAME...": "count=",
    "snapshot WS [LABEL]": "message/m= force/f",
    "restore WS REF [-- PATH...]": REWIND_OPTIONS,
    "undo WS": f"{REWIND_OPTIONS} force/f step=",
    "mount WS [EMPTYDIR]": "allow-other",
    "unmount WS": "force/f",
    "ls": "",
    "log [WS] [-- PATH...]": "graph limit/n=",
    "status [WS] [SERVICE]": "",
    "prune": "dry-run/n older-than= force/f",
    "rm WS|@ID...": "force/f discard",
    "cat REF PATH": "",
    "put WS PATH": "",
    "export REF DIR|FILE.tar|FILE.tar.zst": "",
    "run WS -- CMD...": f"{RUN_OPTIONS} no-services until-fail=",
    "shell WS": RUN_OPTIONS,
    "replay RUN [GDB-ARG]...": "on= attempts= env/e= gdb program= shell",
    "ps [WS]": "",
    "show RUN": "",
    "logs RUN|WS [SERVICE]": "follow/f",
    "wait RUN": "",
    "kill RUN|WS [SERVICE]": "signal/s=",
    "restart RUN|WS [SERVICE]": "",
    "stop WS": "",
    "up [WS] [SERVICE]...": f"{RUN_OPTIONS} setup",
    "down [WS] [SERVICE]...": "",
    "trust [DIR]": "dry-run/n revoke",
    "config WS": f"{RUN_OPTIONS} checkpoint= keep= keep-for= reset track no-track origin=",
    "diff REF [REF] [-- PATH...]": "patch/p stat name-status all",
    "explore REF": f"""{RUN_OPTIONS} no-services until-fail= test=
        try= patch= jobs/j= first protect= score=
        merge keep name=""",
    "bisect WS": f"{RUN_OPTIONS} no-services until-fail= test= good= jobs/j=",
    "merge WS REF [-- PATH...]": "markers force/f",
    "apply REF [-- PATH...]": "dry-run/n markers force/f branch= revert",
    "update WS": "markers force/f",
    "patch WS": "",
    "push REF|RUN REMOTE": "name= with-home with-secrets",
    "pull REMOTE [NAME]": "name=",
    "gc": "older-than=",
    "df": "",
    "fsck": "repair",
    "stats": "prometheus",
    "doctor [WS]": "sandbox",
    "daemon start|stop|status": "force/f",
    "mcp [DIR]": f"{RUN_OPTIONS} allow-apply max-output=",
    "serve": f"{RUN_OPTIONS} listen= template= max-sandboxes= tls-cert= tls-key=",
    "hook": "",
    "agent [NAME] -- [ARG]...": f"{RUN_OPTIONS} name= count= from= no-prompts no-services",
    "attach RUN": "",
    "report WS|RUN": "output/o=",
}

# After the colon: s is a string, which is the default, i an integer, f any number, b a flag, l a
# list of strings, a any list, and o an object. With ? it may be null.
RUN_FIELDS = """
    scratch:l private:l
    timeout memory cpus pids:i disk keep_output env:l secret:l cwd user ro:l net allow:l publish:l
    detach:b linger:b discard:b record:b parallel:b seed:i device:l nested:b profile"""
STREAMS = "capture:b merge_errors:b terminal:b rows:i columns:i"
REQUESTS = {
    "init": "path name exclude:l home:l image project max_size track:b"
    " dockerfile context target build_arg:l no_cache:b no_image:b unasked:b",
    "fork": "ref names:l count:i",
    "snapshot": "workspace label message force:b",
    "restore": "workspace ref paths:l stop:b restart:b live:b",
    "undo": "workspace step force:b stop:b restart:b live:b",
    "mount": "workspace path allow_other:b",
    "unmount": "workspace force:b",
    "ls": "standing:b",
    "log": "workspace paths:l graph:b limit:i",
    "standing": "workspace",
    "prune": "dry_run:b older_than force:b",
    "search": "ref pattern path glob literal:b ignore_case:b all:b",
    "rm": "targets:l force:b discard:b",
    "cat": "ref path capture:b",
    "put": "workspace path message",
    "mkdir": "workspace path message",
    "remove": "workspace path message",
    "rename": "workspace path to message",
    "bisect": f"workspace good test jobs:i until_fail:i services:b {RUN_FIELDS}",
    "explore": "ref candidates:l score protect:l name first:b merge:b keep:b test jobs:i "
    f"until_fail:i services:b {RUN_FIELDS}",
    "export": "ref path",
    "run": f"workspace command:l attachable:b until_fail:i {STREAMS} {RUN_FIELDS}",
    "shell": f"workspace {STREAMS} {RUN_FIELDS}",
    "replay": f"run on attempts:i env:l shell:b gdb:b program arguments:l {STREAMS}",
    "agent_forks": f"ref agent arguments:l name count:i no_prompts:b {RUN_FIELDS}",
    "attach": f"run {STREAMS}",
    "ps": "workspace",
    "show": "run capture:b",
    "logs": "run follow:b capture:b",
    "wait": "run capture:b",
    "kill": "run signal capture:b",
    "restart": "run",
    "stop": "workspace",
    "up": f"workspace services:l setup:b only_setup:b for_test:b optional:b {RUN_FIELDS}",
    "down": "workspace services:l",
    "trust": "path dry_run:b revoke:b",
    "project": "ref service",
    "image": "ref",
    "config": f"workspace checkpoint keep:i keep_for reset:b track:b origin {RUN_FIELDS}",
    "diff": "ref other paths:l all:b patch:b stat:b name_status:b capture:b",
    "merge": "workspace ref paths:l markers:b",
    "apply": "ref paths:l markers:b dry_run:b revert:b branch",
    "update": "workspace markers:b",
    "patch": "workspace",
    "push": "ref remote name with_home:b with_secrets:b",
    "pull": "remote name workspace",
    "gc": "older_than",
    "df": "",
    "fsck": "repair:b",
    "stats": "",
    "doctor": "workspace sandbox:b",
    "list": "ref path depth:i skip_ignored:b",
    "edited": "workspace message",
    "protect": "workspace globs:l",
    "match": "ref globs:l",
    "status": "",
    "shutdown": "force:b",
}

# A dot leads into an object, or into each item of a list, which must not be empty.
RUN = """
    run workspace command:l cwd started options:o environment:l reason exit:i? signal:i? live:b
    before after:s? changed:i? wall_ms:i cpu_ms:i? peak_memory:i? pids_exhausted:b linger_limit:s?
    recording:o? network:a wanted_network:b published:a limits.timeout_ms:i? limits.memory:i?
    wanted_options:a wanted_users:s? limits.cpus:f? limits.pids:i? limits.disk:i? limits.output:i"""
OUTPUT = "stdout stderr truncated:b"
LANDED = "changed:i skipped:i conflicts:a changes:a truncated:b"
REWOUND = "workspace snapshot previous restarted:a"
MOVED = "remote name snapshot run:s? objects:i bytes:i needs_home:b dropped:l left_out:a"
SERIES = "count:i errors:i total_ms:f max_ms:f buckets.up_to_ms:f buckets.count:i"


def within(lead, fields):
    return " ".join(f"{lead}.{field}" for field in fields.split())


# One session, in a repository whose `file` has ten lines: a command, its status, and its result.
SESSION = [
    ("init .", 0, "workspace snapshot origin files:i bytes:i outside:a"),
    ("daemon status", 0, "running:b pid:i version store"),
    ("fork .@base other", 0, "workspaces:l snapshot"),
    ("run . -- sh -c 'echo 11 >> file; mv old new; touch .envrc'", 0, f"{RUN} {OUTPUT}"),
    ("show r1", 0, f"{RUN} {OUTPUT} changes.path changes.kind"),
    ("logs r1", 0, f"{RUN} {OUTPUT}"),
    ("wait r1", 0, f"{RUN} {OUTPUT}"),
    ("snapshot . good -m note", 0, "workspace snapshot label:s?"),
    ("ls", 0, within("workspaces", "name origin mount:s? parent:s? base snapshot created")),
    ("ls", 0, within("workspaces", "unapplied:i? runs:l")),
    ("status", 0,
     "workspace parent:s? origin:s? origin_error:s? unfinished:s? tracking.state "
     "tracking.reason:s? mount:s? snapshot unapplied:i behind:i "
     "changes.path changes.kind conflicts:a incoming:a truncated:b runs:a services:a"),
    ("prune --dry-run", 0, "removed.workspace removed.snapshot kept:a"),
    ("log . --graph", 0,
     within("entries", "workspace time kind snapshot previous:s? labels:l") + " "
     + within("snapshots", "snapshot parents:l time workspace:s? kind labels:l heads:l removed:b")),
    ("diff . --stat", 0,
     "changed:i truncated:b insertions:i deletions:i "
     + within("changes", "path kind insertions:i deletions:i binary:b")),
    ("diff r1@before r1@after --patch -- old new", 0, "patch changes.from changes.similarity:i"),
    ("put other file", 0, "path size:i"),
    ("cat other file", 0, "path size:i content"),
    ("merge other .", 1, f"{LANDED} workspace snapshot conflicts.path conflicts.kind"),
    ("apply .", 0, f"{LANDED} origin changes.path changes.kind review.path review.reason"),
    ("apply --revert .", 0, f"{LANDED} origin"),
    ("apply . --branch work", 0, f"{LANDED} origin branch commit"),
    ("update .", 0, f"{LANDED} workspace snapshot unreadable:i kept_head:b"),
    ("patch .", 0, f"{LANDED} workspace snapshot"),
    ("undo .", 0, f"{REWOUND} undone command:l? changed:i?"),
    ("explore . --test true --try 'touch a' --try false --score 'echo 1' --merge", 0,
     f"winner snapshot interrupted:b unmatched_protect:l {within('merge', LANDED)} "
     "removed.workspace removed.snapshot "
     + within("candidates", """workspace try state passed:b reason:s? changed:i? protected:i
         insertions:i? deletions:i?
         score:f? wall_ms:i snapshot:s? run:s? exit:i? stdout stderr""")),
    ("bisect other --test '! grep mine file'", 0,
     "verdict first_bad last_good tests:i snapshots:i skipped:l patch patch_is_whole:b changed:i "
     "changes.path " + within("tested", "snapshot time kind state run exit:i stdout stderr")),
    ("replay r1 --on other", 1,
     f"""{RUN} {OUTPUT} original.run identical:b divergence.kind toolchain_changed:l used_network:b
     overlapped:b missing:a"""),
    ("shell .", 0, f"{RUN} {OUTPUT}"),
    ("run other -d -p 0:80 -- sleep 600", 0,
     f"{RUN} {OUTPUT} published.host_port:i published.port:i"),
    ("ps other", 0, within("runs", RUN)),
    ("restore other other@base --restart", 0,
     f"{REWOUND} restarted.previous restarted.run restarted.error:o?"),
    ("stop other", 0, "workspace stopped:l"),
    ("restart r1", 0, f"{RUN} previous"),
    ("kill r1", 0, f"{RUN} {OUTPUT}"),
    ("stop .", 0, "workspace stopped:l"),
    ("put other Procfile", 0, "path size:i"),
    ("up other", 1,
     "workspace started:l setup:s? notices:l " + within("services", "name state run ports:o") + " "
     + within("failure", "service run message hint log")),
    ("down other", 0, "workspace stopped:l services.name services.state"),
    ("trust --revoke", 0, "directory grants:a dropped:l"),
    ("config . --timeout 30s --pids 50 --env A=1 --no-detach", 0,
     "workspace config.timeout config.pids:i config.env:l config.detach:b"),
    ("mount .", 0, "workspace path"),
    ("stats", 0,
     f"""uptime_ms:i workspaces:i mounts:i live_runs:i stored:i memory:i fuse_requests:o
     {within('requests.run', SERIES)} {within('runs.exit', SERIES)}"""),
    ("unmount .", 0, "workspace"),
    ("export . ../copy", 0, "path files:i bytes:i skipped_devices:i setuid_files:i"),
    ("report . -o ../page.html", 0, "workspace run:s? path"),
    ("push r1 ../remote --name sent", 0, f"{MOVED} overwritten:i"),
    ("pull ../remote sent --name pulled", 0, f"{MOVED} workspace"),
    ("rm other", 0, "removed.workspace removed.snapshot"),
    ("gc", 0, "expired:i freed:i stored:i"),
    ("df", 0,
     """logical:i stored:i reclaimable:i available:i index:i output:i images:i workspaces.name
     workspaces.logical:i workspaces.exclusive:i"""),
    ("fsck", 0, "ok:b catalog_ok:b objects:i bytes:i damaged_objects:i damaged:a repaired:b"),
    ("doctor --sandbox", 0,
     """ok:b checks.name checks.ok:b checks.message checks.hint limits.memory:b limits.pids:b
     limits.cpus:b limits.hint:s? sandbox.paths.path sandbox.paths.kind sandbox.variables:l
     sandbox.net sandbox.allow:l"""),
    ("cat . missing", 2, "error.code error.message error.hint"),
    ("agent -- touch by-agent", 0, f"workspaces:l runs:l {within('agents', RUN)} agents.diff:o"),
    ("daemon stop", 0, "running:b pid:i?"),
    ("--version", 0, "version"),
]
UNTIL_FAIL = """failed:b could_not_start:b attempts:i seed:i
    recording.seed:i recording.uncontrolled:l"""
FOR_PROGRAMS = [
    ({"verb": "list", "ref": "ws"},
     "workspace origin prefix truncated:b entries.path entries.kind entries.size:i entries.mode:i"),
    ({"verb": "edited", "workspace": "ws", "message": "by hand"}, "workspace snapshot added:b"),
    ({"verb": "protect", "workspace": "ws", "globs": ["*"]}, f"{LANDED} workspace snapshot"),
    ({"verb": "image", "ref": "ws"}, "workdir:s? project:s? home:s? entrypoint:l cmd:l"),
    ({"verb": "match", "ref": "ws", "globs": ["none"]}, "unmatched:l"),
]

ERROR_CODES = """
    not_found exists busy conflict invalid limit permission no_space io damaged unavailable protocol
    untrusted build service timeout stopped unreachable disconnected"""

PAGES = ["protocol", "landing", "bisect"]  # which list them
TYPES = {"s": [str], "i": [int], "f": [int, float], "b": [bool], "l": [list], "a": [list],
         "o": [dict], "?": [type(None)]}


def typed(fields):
    return [(*field.split(":"), "s")[:2] for field in fields.split()]


def holds(value, path, kind):
    if not path:
        items_fit = "l" not in kind or all(isinstance(item, str) for item in value or [])
        return any(type(value) in TYPES[letter] for letter in kind) and items_fit
    if isinstance(value, list):
        return bool(value) and all(holds(item, path, kind) for item in value)
    return isinstance(value, dict) and path[0] in value and holds(value[path[0]], path[1:], kind)


def assert_has(result, fields):
    wrong = [name for name, kind in typed(fields) if not holds(result, name.split("."), kind)]
    assert wrong == [], result


def test_the_commands_and_their_options_are_the_released_ones(snapfs):
    found = {}
    for command in commands(snapfs):
        text = snapfs.text(command, "--help")
        usage = text.splitlines()[0].removeprefix("usage: snapfs ").replace(" [OPTIONS]", "")
        listed = re.findall(r"^  (?:-(\w),| {3}) --(\S+)( [A-Z[/n])?", text, re.MULTILINE)
        found[usage] = {
            f"{name}{letter and '/'}{letter}{value and '='}" for letter, name, value in listed
        }
    assert found == {usage: {*options.split(), "json"} for usage, options in COMMANDS.items()}


def test_the_daemon_takes_each_verb_with_each_of_its_fields(snapfs):
    """Whatever is named does not exist, so the verbs get no further than their names."""
    samples = {"s": "nothing", "i": 1, "b": False, "l": ["nothing"]}
    snapfs("daemon", "start")
    for verb, fields in REQUESTS.items():
        request = {name: samples[kind] for name, kind in typed(fields)}
        request |= {"protocol": 1, "verb": verb, "directory": str(snapfs.top), "environment": []}
        request |= {"client_version": "0", "may_replace": False}
        [answer] = exchange(snapfs, frame(request))
        error = answer.get("error", {"code": "", "message": ""})
        assert error["code"] != "protocol" and "the request's" not in error["message"], verb


def test_each_result_has_its_fields_with_their_types(snapfs):
    origin = snapfs.top / "ws"
    write_files(origin, {"file": "".join(f"{n}\n" for n in range(10)), "old": "renamed\n"})
    snapfs.sh("git init -q; git add .; git commit -qm first", origin)
    inputs = {"put": "mine\n", "patch": "--- /dev/null\n+++ b/patched\n@@ -0,0 +1 @@\n+x\n"}
    for line, status, fields in SESSION:
        words = shlex.split(line)
        text = "job: false" if "Procfile" in words else inputs.get(words[0], "")
        done = snapfs("--json", *words, status=status, cwd=origin, input=text)
        assert done.stderr == b"" and done.stdout.count(b"\n") == 1, line
        assert_has(json.loads(done.stdout), fields)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is recorded")
def test_a_recorded_run_has_its_fields(snapfs):
    snapfs.init()
    assert_has(snapfs.run("ws", "true", "--until-fail=1"), f"{RUN} {OUTPUT} {UNTIL_FAIL}")
    done = snapfs("run", "ws", "--until-fail=1", "true")
    assert done.stdout + done.stderr == b""


def test_the_verbs_that_no_command_has_give_their_fields(snapfs):
    snapfs.init(files={"file": ""})
    for request, fields in FOR_PROGRAMS:
        [answer] = exchange(snapfs, frame({"protocol": 1, **request}))
        assert_has(answer["result"], fields)


def test_the_error_codes_are_the_released_ones_in_the_product_and_in_the_manual():
    """The product's are read from its one table, since some take a broken disk to provoke."""
    wire = (SOURCE / "client/proto/wire.c").read_text()
    made = re.findall(r'\{"(\w+)", \{E', wire) + re.findall(r'\.code;\s+return "(\w+)";', wire)
    table = (SOURCE / "docs/commands.md").read_text().split("| code | meaning |")[1]
    cells = re.findall(r"^\| (`.*?) \|", table.split("\n\n")[0], re.MULTILINE)
    assert set(made) == set(re.findall(r"\w+", " ".join(cells))) == set(ERROR_CODES.split())


def test_the_manual_names_every_verb_and_field():
    pages = "".join((SOURCE / f"docs/{page}.md").read_text() for page in PAGES)
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", pages))))
    results = [row[-1] for row in SESSION + FOR_PROGRAMS if not str(row[0]).startswith("config")]
    promised = re.findall(r"(?<![:\w])\w+", " ".join([*REQUESTS, *results, UNTIL_FAIL]))
    assert set(promised) - named == set()


@pytest.mark.parametrize(
    "script, reason, status",
    [
        ("exit 7", "exit", 7),
        ("kill -KILL $$", "signal", 137),
        ("/dev/null", "exit", 126),
        ("missing", "exit", 127),
    ],
)
def test_shell_and_wait_exit_as_run_does(snapfs, script, reason, status):
    snapfs.init()
    assert snapfs.run("ws", script, status=status)["reason"] == reason
    assert snapfs.json("shell", "ws", input=script, status=status)["reason"] == reason
    assert snapfs.json("wait", "r1", status=status)["reason"] == reason
    assert snapfs.json("show", "r1")["reason"] == reason


def test_the_failures_of_snapfs_itself_give_125_wherever_a_command_has_the_status(snapfs):
    for line in "run missing true", "shell missing", "wait r9", "shell --nonsense":
        assert snapfs.error(*line.split(), status=125)["code"] in ("not_found", "invalid")


def test_kill_gives_what_the_run_has_printed(snapfs):
    snapfs.init()
    with snapfs.running("ws", "echo printed; sleep 600"):
        killed = snapfs.json("kill", "r1")
    assert (killed["reason"], killed["stdout"]) == ("killed", "printed\n")


def test_a_name_may_have_128_bytes_of_every_allowed_kind(snapfs):
    snapfs.init()
    name = "_r1.A-" + "z" * 122
    assert snapfs.json("fork", "ws", name, "r", "r1a", "7")["workspaces"] == [name, "r", "r1a", "7"]
    assert snapfs.run(name, "echo ran", "--discard")["stdout"] == "ran\n"
    assert snapfs.mount(name).name == name


def test_a_timeout_gives_124_however_short_it_is(snapfs):
    snapfs.init()
    assert snapfs.run("ws", "sleep 600", "--timeout=1ms", status=124)["reason"] == "timeout"
    result = snapfs.json("shell", "ws", "--timeout=100ms", input="sleep 600", status=124)
    assert snapfs.json("wait", result["run"], status=124)["reason"] == "timeout"


def test_a_run_gets_the_selectors_of_toolchains(snapfs):
    snapfs.init()
    names = "VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT PYENV_VERSION RUSTUP_TOOLCHAIN LC_ALL"
    env = {name: "C" for name in names.split()}
    assert snapfs.run("ws", f"printenv {names}", env=env)["stdout"] == "C\n" * len(env)


def test_undo_names_a_live_run_and_goes_ahead_under_it_with_live(snapfs):
    snapfs.init()
    snapfs.run("ws", "touch file")
    service = snapfs.run("ws", "sleep 600", "--detach")["run"]
    error = snapfs.error("undo", "ws")
    assert error["code"] == "busy" and service in error["message"]
    assert snapfs.json("undo", "ws", "--live")["undone"] == "r1"
    assert snapfs.run("ws", "ls")["stdout"] == ""
    assert [row["run"] for row in snapfs.json("ps")["runs"]] == [service]


def test_update_writes_a_conflict_only_with_markers(snapfs):
    origin = snapfs.init(files={"file": "base\n"})
    write_files(origin, {"file": "theirs\n"})
    snapfs("put", "ws", "file", input="ours\n")
    conflicts = snapfs.json("update", "ws", status=1)["conflicts"]
    assert conflicts == [{"path": "file", "kind": "content"}]
    assert snapfs.text("cat", "ws", "file") == "ours\n"
    snapfs("update", "ws", "--markers", status=1)
    assert re.fullmatch(r"<{7}.*\nours\n={7}\ntheirs\n>{7}.*\n", snapfs.text("cat", "ws", "file"))
