"""Real tools in a sandbox with no flags, and what of the caller's toolchains is shown."""

from subprocess import PIPE

import pytest

from harness import TIMEOUT, write_files
from programs import need, need_module
from sandboxes import need_limit, output, python
from toolchains import as_on_host, install, put_on_path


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
    assert output(snapfs, "touch ~/.cargo/registry; touch ~/.cargo/bin/rustup || echo no") == "no\n"


# By manager: a program on PATH, what it reads, what stays private, and the caller's variables.
MANAGERS = {
    "asdf": (
        "data/shims/tool",
        ["data/installs/node/20/bin/node", "data/plugins/node/bin/exec-env", ".tool-versions"],
        ["data/downloads/node.tgz"],
        {"ASDF_DATA_DIR": "{home}/data", "ASDF_NODEJS_VERSION": "20"},
    ),
    "volta": (
        ".volta/bin/tool",
        [".volta/tools/user/platform.json", ".volta/tools/image/node/20/x", ".volta/layout.v4"],
        [".volta/log/error.log"],
        {"VOLTA_HOME": "{home}/.volta"},
    ),
    "sdkman": (
        ".sdkman/candidates/java/21/bin/tool",
        [".sdkman/candidates/java/17/release", ".sdkman/etc/config", ".sdkman/var/platform"],
        [".sdkman/tmp/java.zip"],
        {"SDKMAN_DIR": "{home}/.sdkman"},
    ),
    "nvm": (
        ".nvm/versions/node/v20/bin/tool",
        [".nvm/versions/node/v18/bin/node", ".nvm/alias/default", ".nvm/nvm.sh"],
        [".nvm/.git/config"],
        {"NVM_DIR": "{home}/.nvm"},
    ),
    "homebrew": (
        "brew/bin/tool",
        ["brew/Cellar/jq/1/lib/libjq.so", "brew/opt/jq/x", "brew/etc/openssl/cert.pem"],
        ["brew/var/postgresql/PG_VERSION", "brew/.git/config"],
        {"HOMEBREW_PREFIX": "{home}/brew"},
    ),
    "nix": (
        "nix/store/a-profile/bin/tool",
        ["nix/store/b-glibc/lib/libc.so.6"],
        ["nix/var/nix/daemon-socket/socket"],
        {"NIX_STORE_DIR": "{home}/nix/store", "NIX_LDFLAGS": "-L/x"},
    ),
}


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_version_manager_finds_all_its_versions_and_settings(snapfs, manager):
    program, needed, private, variables = MANAGERS[manager]
    script = f"cd; cat {' '.join(needed)}; printenv {' '.join(variables)}"
    install(snapfs.home, {program: script}, needed + private)
    snapfs.env.update({name: value.format(home=snapfs.home) for name, value in variables.items()})
    put_on_path(snapfs, program.removesuffix("/tool"))
    snapfs.init()
    as_on_host(snapfs, "tool")
    assert output(snapfs, f"cd; ls -d {' '.join(private)} || true") == ""


def test_a_nix_profile_leads_to_the_whole_store(snapfs):
    store = snapfs.top / "nix/store"
    install(store, {"a-jq/bin/tool": f"cat {store}/b-glibc/lib"}, ["b-glibc/lib"])
    install(store, {}, links={"c-profile/bin/tool": store / "a-jq/bin/tool"})
    install(snapfs.home, {}, links={".nix-profile": "state/1", "state/1": store / "c-profile"})
    snapfs.env["NIX_STORE_DIR"] = str(store)
    put_on_path(snapfs, ".nix-profile/bin")
    snapfs.init()
    assert as_on_host(snapfs, "tool") == "b-glibc/lib\n"


@pytest.mark.conda
def test_mise_chooses_as_on_the_host_and_trusts_no_more(snapfs, conda):
    data = snapfs.home / "data/mise"
    nodes = {f"installs/node/{n}.1.0/bin/node": f"echo {n} $STAGE $API_TOKEN" for n in (18, 20, 22)}
    install(data, nodes)
    install(snapfs.home, {}, links={".local/bin/mise": conda / "bin/mise"})
    snapfs.env.update(XDG_DATA_HOME=str(data.parent), MISE_OFFLINE="1")
    put_on_path(snapfs, data / "shims", ".local/bin")
    settings = '[tools]\nnode = "18.1.0"\n[env]\nSTAGE = "global"\n'
    write_files(snapfs.home, {".config/mise/config.toml": settings})
    local = '[tools]\nnode = "22.1.0"\n[env]\nSTAGE = "local"\n'
    origin = snapfs.init(files={"trusted/mise.toml": local, "untrusted/mise.toml": local})
    snapfs.sh("mise reshim; mise trust -q trusted/mise.toml", origin)
    script = "node; cd trusted; node; cd ../untrusted; node 2>/dev/null || echo refused"
    assert as_on_host(snapfs, script) == "18 global\n22 local\nrefused\n"
    write_files(snapfs.top, {".tool-versions": "node 20.1.0\n"})
    snapfs.sh("mise trust -q --untrust trusted/mise.toml", origin)
    assert as_on_host(snapfs, "node; cd trusted; node || echo refused") == "20 global\nrefused\n"
    write_files(snapfs.home, {".config/mise/config.toml": f'{settings}API_TOKEN = "decoy"\n'})
    assert output(snapfs, "node") == "20 global\n"


def test_uvs_pythons_are_shown_and_a_run_can_add_its_own(snapfs):
    top = ".local/share/uv/python"
    install(snapfs.home, {".local/bin/uv": f"cat ~/{top}/*/lib"}, [f"{top}/cpython-3.12/lib"])
    install(snapfs.home, {}, [".local/share/uv/credentials/credentials.toml"])
    install(snapfs.home / top, {"cpython-3.12/bin/python": "readlink -f $0"})
    install(snapfs.home / top, {}, links={"3": snapfs.home / top / "cpython-3.12"})
    install(snapfs.top / "ws", {}, links={"env/bin/python": snapfs.home / top / "3/bin/python"})
    put_on_path(snapfs, ".local/bin")
    snapfs.init()
    as_on_host(snapfs, "uv; env/bin/python")
    script = f"cd ~/{top}; mkdir cpython-3.13; rm 3; ls . .."
    assert output(snapfs, script).split() == [".:", "cpython-3.12", "cpython-3.13", "..:", "python"]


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


def test_the_versions_that_corepack_and_pnpm_have_fetched_are_shown(snapfs):
    corepack, tools = ".cache/node/corepack", ".local/share/pnpm/.tools/pnpm"
    chosen = f"{corepack}/lastKnownGood.json"
    programs = {"bin/corepack": f"cat ~/{chosen} ~/{corepack}/v1/pnpm/9/cli"}
    programs["bin/pnpm"] = f"cat ~/{tools}/10/cli"
    files = [chosen, f"{corepack}/v1/pnpm/9/cli", f"{tools}/10_tmp/cli"]
    install(snapfs.home, programs, files, {f"{tools}/10": "10_tmp"})
    put_on_path(snapfs, "bin")
    snapfs.init()
    assert as_on_host(snapfs, "corepack; pnpm").split() == files
    output(snapfs, f"cd; mkdir {corepack}/v1/pnpm/8 {tools}/11 && echo 8 > {chosen}")
    assert output(snapfs, f"cd; ls {corepack}/v1/pnpm; cat {chosen}").split() == ["8", "9", "8"]
    assert (snapfs.home / chosen).read_text() == f"{chosen}\n"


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
    kernels = ("/dev/", "/proc/", "/sys/")
    assert {path for path in mounts if not path.startswith(kernels)} <= {"/", *kinds}
    names = [line.split("=")[0] for line in snapfs.text("run", "ws", "--", "env").splitlines()]
    assert listed["variables"] == names


@pytest.mark.parametrize("venv", [".venv", "services/api/env"])
def test_a_venvs_python_is_shown_though_it_is_not_on_path(snapfs, venv):
    for n in "34":
        script = f"cat ~/pythons/{n}/lib/os"
        install(snapfs.home, {f"pythons/{n}/bin/python3": script}, [f"pythons/{n}/lib/os"])
    links = {"python": "python3", "python3": snapfs.home / "pythons/3/bin/python3"}
    install(snapfs.top / f"ws/{venv}/bin", {}, links=links)
    origin = snapfs.init()
    assert output(snapfs, f"{venv}/bin/python") == "pythons/3/lib/os\n"
    install(origin, {}, links={"later/bin/python": snapfs.home / "pythons/4/bin/python3"})
    snapfs("update", "ws")
    assert output(snapfs, "later/bin/python") == "pythons/4/lib/os\n"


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
