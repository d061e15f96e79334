"""Real tools in a sandbox with no flags, and what of the caller's toolchains is shown."""

from subprocess import PIPE

import pytest

from harness import TIMEOUT, write_files
from programs import need, need_module
from sandboxes import need_limit, output, python


def install(top, programs, files=(), links=None):
    write_files(top, {name: f"#!/bin/sh\n{script}\n" for name, script in programs.items()})
    write_files(top, {name: f"{name}\n" for name in files})
    for name in programs:
        (top / name).chmod(0o755)
    for name, target in (links or {}).items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).symlink_to(target)


def put_on_path(snapfs, *directories):
    added = [str(snapfs.home / directory) for directory in directories]
    snapfs.env["PATH"] = ":".join([*added, snapfs.env["PATH"]])


def test_version_managers_show_what_they_installed_and_no_credential(snapfs):
    snapfs.init()
    node = ".nvm/versions/node/v20"
    programs = {
        ".pyenv/shims/py": "exec ~/.pyenv/libexec/pyenv",
        ".pyenv/libexec/pyenv": "cat ~/.pyenv/version ~/.pyenv/versions/3/lib/os.py",
        ".cargo/bin/rustup": "cat ~/.rustup/settings.toml ~/.rustup/toolchains/stable/lib/std",
        f"{node}/lib/node_modules/npm/cli.js": f"cat ~/{node}/include/node.h",
        ".local/share/pipx/venvs/black/bin/black": "cat ~/.local/share/pipx/venvs/black/lib/black",
        "src/secret/bin/script": "echo script",
    }
    needed = [
        ".pyenv/version",
        ".pyenv/versions/3/lib/os.py",
        ".rustup/settings.toml",
        ".rustup/toolchains/stable/lib/std",
        f"{node}/include/node.h",
        ".local/share/pipx/venvs/black/lib/black",
    ]
    private = [".pyenv/.git/config", ".cargo/credentials.toml", ".rustup/tmp/x", ".nvm/.npmrc"]
    private += [".local/lib/x", ".local/share/keyrings/x", ".ssh/id", "lib/x"]
    private += ["src/secret/.git/config", "src/secret/lib/x", ".pyenv/pyenv.d/exec/pip-rehash/pip"]
    links = {
        ".cargo/bin/cargo": "rustup",
        f"{node}/bin/npm": "../lib/node_modules/npm/cli.js",
        ".local/bin/black": snapfs.home / ".local/share/pipx/venvs/black/bin/black",
        "bin/script": "../src/secret/bin/script",
        "bin/key": "../.ssh/id",
        "self": ".",
    }
    install(snapfs.home, programs, needed + private, links)
    put_on_path(snapfs, ".pyenv/shims", ".cargo/bin", f"{node}/bin", ".local/bin", "bin", "self")
    put_on_path(snapfs, "", "..", ".local", ".cargo", "../store", "missing")
    assert output(snapfs, "py; cargo; npm; black; script").split() == [*needed, "script"]
    hidden = " ".join([*private, f"{snapfs.store}/format"])
    assert output(snapfs, f"cd; for path in {hidden}; do test ! -e $path || echo $path; done") == ""
    assert output(snapfs, "touch ~/.cargo/registry; touch ~/.cargo/bin/x || echo no") == "no\n"


def test_pnpms_home_is_shown_but_its_store_is_the_workspaces(snapfs):
    top = snapfs.home / ".local/share/pnpm"
    programs = {"pnpm": f"cat {top}/.tools/pnpm.js", "nodejs/20/bin/node": "echo node"}
    links = {"node": "nodejs/20/bin/node", "key": snapfs.home / ".npmrc", "all": "."}
    install(top, programs, [".tools/pnpm.js", "store/cached", "../../../.npmrc"], links)
    put_on_path(snapfs, top)
    snapfs("init", snapfs.init(), "--name", "cached", "--home", top / "store")
    assert output(snapfs, "pnpm; node").split() == [".tools/pnpm.js", "node"]
    assert output(snapfs, f"ls {top}").split() == ["node", "nodejs", "pnpm"]
    output(snapfs, f"mkdir {top}/store; touch {top}/store/new", name="ws")
    assert output(snapfs, f"ls {top}/store") == "new\n"
    assert output(snapfs, f"cd {top}/store; touch new; ls", name="cached") == "cached\nnew\n"


def test_doctor_lists_all_that_a_run_sees(snapfs):
    origin = snapfs.init()
    install(snapfs.home, {"bin/tool": ""})
    put_on_path(snapfs, "bin")
    listed = snapfs.json("doctor", "--sandbox", "ws")["sandbox"]
    kinds = {each["path"]: each["kind"] for each in listed["paths"]}
    assert (kinds[str(origin)], kinds[f"{snapfs.home}/bin"]) == ("workspace", "toolchain")
    pruned = " -o ".join(f"-path {path}" for path in kinds)
    assert output(snapfs, f"find / \\( {pruned} \\) -prune -o ! -type d -print") == ""
    mounts = {line.split()[1] for line in output(snapfs, "cat /proc/mounts").splitlines()}
    assert {path for path in mounts if not path.startswith(("/dev/", "/proc/"))} <= {"/", *kinds}
    names = [line.split("=")[0] for line in snapfs.text("run", "ws", "--", "env").splitlines()]
    assert listed["variables"] == names


def test_a_venvs_python_is_shown_though_it_is_not_on_path(snapfs):
    install(snapfs.home, {"pythons/3/bin/python3": "cat ~/pythons/3/lib/os"}, ["pythons/3/lib/os"])
    links = {"python": "python3", "python3": snapfs.home / "pythons/3/bin/python3"}
    install(snapfs.top / "ws/.venv/bin", {}, links=links)
    snapfs.init()
    assert output(snapfs, ".venv/bin/python") == "pythons/3/lib/os\n"


def test_an_editable_install_in_the_origin_leads_to_the_forks_code(snapfs):
    need_module("pip")
    origin = snapfs.top / "ws"
    project = "[project]\nname = 'answer'\nversion = '1'\n"
    write_files(origin, {"pyproject.toml": project, "src/answer.py": "print('origin')"})
    snapfs.sh(
        """/usr/bin/python3 -m venv --without-pip --system-site-packages .venv
        .venv/bin/python -m pip install -q --no-index --no-build-isolation -e .""",
        origin,
    )
    snapfs.init()
    snapfs("fork", "ws", "fix")
    snapfs("put", "fix", "src/answer.py", input="print('fork')")
    put_on_path(snapfs, origin / ".venv/bin")
    assert output(snapfs, "cd /; python -c 'import answer'", name="fix") == "fork\n"


def test_what_was_built_in_the_origin_is_not_built_again_in_a_fork(snapfs, repository):
    snapfs.sh("make", repository)
    snapfs("init", repository)
    snapfs("fork", "repo", "fork")
    result = snapfs.run("fork", "make")
    assert "up to date" in result["stdout"] and result["changed"] == 0


def test_thirteen_forks_commit_at_once(snapfs, repository):
    snapfs("init", repository)
    names = snapfs.json("fork", "repo", "f", "--count", "13")["workspaces"]
    # git holds the lock of the index while the editor runs, and each editor waits for the others.
    editor = "GIT_EDITOR='echo editing; read subject; echo $subject >'"
    commit = f"echo >> value.c; {editor} git commit -qa; git log --format=%s"
    clients = [snapfs.start("run", name, "sh", "-ec", commit, stdin=PIPE) for name in names]
    assert [client.stdout.readline() for client in clients] == [b"editing\n"] * 13
    for name, client in zip(names, clients):
        line = f"{name}\n".encode()
        assert client.communicate(line, timeout=TIMEOUT) == (line + b"first\n", b"")


def test_asyncio_threads_and_multiprocessing_work(snapfs):
    snapfs.init()
    program = """
        import asyncio, multiprocessing
        with multiprocessing.Pool(2) as pool:
            print(pool.map(abs, [-1, -2]), asyncio.run(asyncio.to_thread(abs, -3)))"""
    assert python(snapfs, program)["stdout"] == "[1, 2] 3\n"


def test_gpg_signs_with_its_agent(snapfs):
    need("gpg", "gpg-agent")
    snapfs.init()
    script = """gpg -q --batch --passphrase '' --quick-generate-key test@localhost ed25519
        echo signed | gpg --sign | gpg --decrypt"""
    assert output(snapfs, script) == "signed\n"


def test_headless_chromium_renders_a_page(snapfs):
    need("chromium")
    snapfs.init(files={"page.html": "<body><script>document.write(6 * 7)</script>"})
    assert "</script>42" in output(snapfs, "chromium --headless --dump-dom page.html")


@pytest.mark.privileges
def test_the_jvm_starts_and_collects_under_a_memory_limit(snapfs):
    need("javac")
    source = """class Main { public static void main(String[] arguments) {
        byte[][] ring = new byte[200][];
        for (int i = 0; i < 20000; i++) ring[i % 200] = new byte[100000];
        System.out.println(Runtime.getRuntime().maxMemory() <= 256 << 20); } }"""
    snapfs.init(files={"Main.java": source})
    need_limit(snapfs, "memory")
    assert output(snapfs, "javac Main.java; java Main", "--memory", "256M") == "true\n"


def test_go_builds_and_runs(snapfs):
    need("go")
    source = 'package main\nimport "fmt"\nfunc main() { fmt.Println(6 * 7) }'
    snapfs.init(files={"main.go": source, "go.mod": "module answer\n"})
    assert output(snapfs, "go run .") == "42\n"
