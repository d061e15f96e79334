"""Package managers in a run: the user's settings without their tokens, and installs in the home."""

import json
import os
import tomllib
from xml.etree import ElementTree

import pytest

from examples import adapted, example
from harness import manifest, write_files
from programs import need, need_module
from sandboxes import output
from toolchains import as_on_host, install, put_on_path

RANDOM = "decoy7Kq2Zx9Lm4Vb8Nc3Rt6"
NPM = "npm --global --offline --no-update-notifier --no-audit --no-fund"

SETTINGS = {
    ".npmrc": f"""registry=https://me:decoy@npm.example/
        @passport:registry=https://npm.example/{RANDOM}/private/
        @query:registry=https://npm.example/a?token=decoy
        //npm.example/:_authToken=decoy
        //npm.example/:_password="decoy"
        ; //npm.example/:_authToken=decoy
        _auth = decoy
        https-proxy=http://decoy.example:3128
        cache=/decoy/cache
        save-exact=true # decoy
        init-author-name=Ada""".replace("        ", ""),
    ".config/pip/pip.conf": """[global]
index-url = https://decoy@pypi.example/simple
extra-index-url =
    https://me:decoy/with#marks@a.example/simple
    https://b.example/simple
password:
    decoy
timeout: 7""",
    ".yarnrc.yml": """npmRegistries:
  "//npm.example":
    npmAuthToken: decoy
npmScopes:
  acme:
    npmAuthIdent: "me:decoy"
    npmRegistryServer: "https://npm.example"
""",
    ".cargo/config.toml": f"""[registries]
mine = {{ index = "sparse+https://cargo.example/" }}
other.token = '''
decoy'''
[build] # decoy
rustflags = [
    "-C", # decoy
    "target-cpu=x86-64-v3",
]
[env]
STAGE = "test"
STRIPE = "{RANDOM}"
OPTIONS = "-Dpassword=decoy"
API_KEY = {{ value = "decoy", force = true }}
[env.DB_PASSWORD]
value = "decoy"
""",
    ".config/mise/config.toml": """[tools]
gopass = "1.15"
zig = "ref:0a1b2c3d4e5f6a7b8c9d0a1b"
"http:tool" = { version = "2", token = "decoy" }
""",
    ".config/mise/github_tokens.toml": 'github = "decoy"',
    ".cargo/credentials.toml": 'token = "decoy"',
    ".m2/settings.xml": """<?xml version="1.0"?><settings><!-- decoy -->
<servers><server><id>corp</id><username>decoy</username><password><![CDATA[decoy]]></password>
<configuration><httpHeaders><property><name>X</name><value>decoy</value></property></httpHeaders>
</configuration></server></servers><proxies><proxy><host>decoy</host></proxy></proxies>
<mirrors><mirror><url>https://me:decoy@maven.example/?a&amp;b</url></mirror></mirrors>
<profiles><profile><properties><gpg.passphrase>decoy</gpg.passphrase></properties></profile>
</profiles></settings>""",
}


def test_settings_arrive_without_their_tokens_however_they_were_saved(snapfs):
    snapfs.init()
    copies = []
    for start, newline in ("", "\n"), ("\ufeff", "\r\n"):
        saved = {name: start + text.replace("\n", newline) for name, text in SETTINGS.items()}
        write_files(snapfs.home, saved)
        script = "cd; find . -type f | sort | while read f; do printf '\\f%s\\f' $f; cat $f; done"
        parts = output(snapfs, script).split("\f")
        copies.append(dict(zip(parts[1::2], parts[2::2])))
    seen = copies[0]
    assert copies[1] == seen and "decoy" not in json.dumps(seen)
    assert snapfs.sh(f"grep -rl {RANDOM} {snapfs.store} || test $? = 1") == ""
    assert seen["./.npmrc"].split() == [
        "registry=https://npm.example/",
        "@passport:registry=https://npm.example/withheld/private/",
        "@query:registry=https://npm.example/a",
        "save-exact=true",
        "init-author-name=Ada",
    ]
    assert seen["./.config/pip/pip.conf"].splitlines() == [
        "[global]",
        "index-url = https://pypi.example/simple",
        "extra-index-url =",
        "    https://a.example/simple",
        "    https://b.example/simple",
        "timeout: 7",
    ]
    yarn = 'npmScopes:\n  acme:\n    npmRegistryServer: "https://npm.example"\n'
    assert seen["./.yarnrc.yml"] == yarn
    assert tomllib.loads(seen["./.cargo/config.toml"]) == {
        "registries": {"mine": {"index": "sparse+https://cargo.example/"}},
        "build": {"rustflags": ["-C", "target-cpu=x86-64-v3"]},
        "env": {"STAGE": "test", "DB_PASSWORD": {}},
    }
    mise = tomllib.loads(SETTINGS[".config/mise/config.toml"].replace("decoy", ""))
    assert tomllib.loads(seen["./.config/mise/config.toml"]) == mise
    maven = ElementTree.fromstring(seen["./.m2/settings.xml"])
    assert maven.findtext("mirrors/mirror/url") == "https://maven.example/?a&b"


def test_settings_that_only_look_like_tokens_arrive(snapfs):
    cargo = f"""[alias]
auth-test = "test -p auth"
[env]
KEYCLOAK_URL = "http://localhost:8080"
[patch.crates-io]
jwt = {{ git = "https://git.example/jwt", rev = "{'9fceb02d0a' * 4}" }}
"""
    files = {".cargo/config.toml": cargo, ".config/go/env": f"GOSUMDB=sum.example+1+{RANDOM}\n"}
    files[".npmrc"] = f'ca[]="{RANDOM}"\nkeycloak-version=21\nonload=${{JAVA_HOME}}/x\n'
    secrets = 'hook-secret-url=https://a.example/decoy\nca="PRIVATE KEY decoy"\n'
    write_files(snapfs.home, {**files, ".npmrc": files[".npmrc"] + secrets})
    snapfs.env["JAVA_HOME"] = "/usr/jdk"
    snapfs.init()
    assert output(snapfs, f"cd; cat {' '.join(files)}") == "".join(files.values())


def test_a_file_of_settings_within_an_installation_keeps_its_token(snapfs):
    install(snapfs.home, {"env/bin/tool": "cat ~/env/lib/a"}, ["env/lib/a"])
    write_files(snapfs.home, {"env/npmrc": "a=1\n_authToken=decoy\n"})
    snapfs.env["NPM_CONFIG_USERCONFIG"] = str(snapfs.home / "env/npmrc")
    put_on_path(snapfs, "env/bin")
    snapfs.init()
    assert output(snapfs, "tool; ! cat ~/env/npmrc ~/.npmrc") == "env/lib/a\na=1\n"


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write any cache")
def test_a_cache_that_is_read_only_on_the_host_too_is_used(snapfs):
    settings = "<settings><localRepository>/usr/share</localRepository></settings>"
    write_files(snapfs.home, {".m2/settings.xml": settings})
    snapfs.init()
    assert "".join(output(snapfs, "cat ~/.m2/settings.xml").split()) == settings


def test_pips_constraints_are_shown_unless_they_hold_a_password(snapfs):
    files = {"a.txt": "six<2\n", "b.txt": "six @ https://me:decoy@pypi.example/six.whl\n"}
    write_files(snapfs.home, {**files, ".pip/pip.conf": "[install]\nconstraint = ~/b.txt\n"})
    snapfs.env["PIP_CONSTRAINT"] = str(snapfs.home / "a.txt")
    snapfs.init()
    assert output(snapfs, "cat $PIP_CONSTRAINT; ls ~") == "six<2\na.txt\n"


def test_settings_follow_the_host_until_a_run_changes_them(snapfs):
    write_files(snapfs.home, {".npmrc": "a=1\n", ".yarnrc": "a 1\n", ".asdfrc": "a=1\n"})
    snapfs.init()
    first = snapfs.run("ws", "cat ~/.npmrc")
    assert (first["stdout"], first["changed"]) == ("a=1\n", 0)
    output(snapfs, "echo b=own >> ~/.asdfrc")
    write_files(snapfs.home, {".npmrc": "a=2\n", ".asdfrc": "a=2\n"})
    (snapfs.home / ".yarnrc").unlink()
    assert output(snapfs, "cd; ls -A; cat .*rc").split() == ".asdfrc .npmrc a=1 b=own a=2".split()
    assert snapfs.json("replay", first["run"])["stdout"] == "a=1\n"


def test_a_token_that_is_a_variable_works_with_secret(snapfs):
    write_files(snapfs.home, {".npmrc": "a=1\n"})
    snapfs.env["NPM_TOKEN"] = "decoy"
    snapfs.init("app")
    script = adapted(example("docs/toolchains.md", "--secret"), {"npm ci": "cat ~/.npmrc"})
    assert snapfs.sh(script) == "a=1\n//npm.example.com/:_authToken=${NPM_TOKEN}\n"
    assert output(snapfs, "cat ~/.npmrc", name="app") == "a=1\n"


def test_settings_in_variables_and_the_files_that_they_name_arrive(snapfs):
    files = {"ca.pem": "CERTIFICATE\n", "both.pem": "PRIVATE KEY\n", "wheels/a.whl": "wheel\n"}
    pip = f"[global]\ncert = {snapfs.home}/ca.pem\nfind-links = ~/wheels\n"
    write_files(snapfs.home, {**files, "etc/pip/pip.conf": pip, ".npmrc": "cafile=~/both.pem"})
    snapfs.env["XDG_CONFIG_HOME"] = str(snapfs.home / "etc")
    snapfs.env.update(PIP_INDEX_URL="https://me:decoy@pypi.example/", UV_PUBLISH_TOKEN="decoy")
    snapfs.init()
    result = snapfs.run("ws", "cd; cat .config/pip/pip.conf *.pem wheels/*; echo $PIP_INDEX_URL")
    assert result["stdout"] == f"{pip}CERTIFICATE\nwheel\nhttps://pypi.example/\n"
    assert "decoy" not in json.dumps(result) + output(snapfs, "env")


def test_a_project_that_holds_the_settings_cannot_name_a_file_of_the_host(snapfs):
    origin = snapfs.init(files={"npmrc": "a=1\n", "pip.conf": ""})
    install(snapfs.home, {}, ["decoy/key"], {".npmrc": origin / "npmrc"})
    install(snapfs.home, {}, links={".pip/pip.conf": origin / "pip.conf"})
    assert output(snapfs, "cat ~/.npmrc") == "a=1\n"
    output(snapfs, "ln -sf ~/decoy/key npmrc; echo 'find-links = ~/decoy' > pip.conf")
    snapfs("apply", "ws")
    assert output(snapfs, "cat ~/.npmrc ~/decoy/key || true") == ""


def package(snapfs, name, says):
    source = snapfs.top / "sources/package"
    install(source, {"main": f"echo {says}"})
    description = {"name": f"@acme/{name}", "version": "1.0.0", "bin": {name: "main"}}
    write_files(source, {"package.json": json.dumps(description)})
    snapfs.sh(f"mkdir -p ws; tar -C sources -czf ws/{says}.tgz package")


def test_npm_installs_globally_beside_and_over_the_hosts_packages(snapfs):
    need("npm")
    for name, says in ("kept", "kept"), ("tool", "old"), ("tool", "new"):
        package(snapfs, name, says)
    write_files(snapfs.home, {".npmrc": "prefix=~/npm\n"})
    put_on_path(snapfs, "npm/bin")
    snapfs.sh(f"{NPM} install ./kept.tgz ./old.tgz", snapfs.init())
    before = manifest(snapfs.home / "npm")
    assert output(snapfs, f"tool; {NPM} install -s ./new.tgz; tool") == "old\nnew\n"
    assert output(snapfs, "kept; tool") == "kept\nnew\n"
    assert manifest(snapfs.home / "npm") == before


def test_npm_installs_globally_though_its_own_prefix_is_read_only(snapfs):
    need("npm")
    package(snapfs, "tool", "new")
    snapfs.init()
    assert output(snapfs, f"{NPM} install -s ./new.tgz; tool") == "new\n"
    assert output(snapfs, "command -v tool").startswith(f"{snapfs.home}/")


def test_the_packages_and_settings_of_nodes_own_prefix_are_kept(snapfs):
    script = 'cat "$NPM_CONFIG_GLOBALCONFIG" ~/.local/share/npm-global/lib/*/*/*'
    install(snapfs.home / "node", {"bin/node": "", "bin/npm": script}, ["lib/node_modules/a/b"])
    write_files(snapfs.home, {"node/etc/npmrc": "a=1\n_authToken=decoy\n"})
    put_on_path(snapfs, "node/bin")
    snapfs.init()
    seen = output(snapfs, "npm; cat ~/node/etc/npmrc || true").split()
    assert seen == ["a=1", "prefix=~/.local/share/npm-global", "lib/node_modules/a/b"]


def test_pip_installs_for_the_user_beside_the_hosts_packages(snapfs):
    need_module("pip")
    metadata = {
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1\n",
        "entry_points.txt": "[console_scripts]\ntool = tool:main\n",
        "RECORD": "",
    }
    write_files(snapfs.top / "wheel/tool-1.dist-info", metadata)
    write_files(snapfs.top / "wheel", {"tool.py": "from kept import main"})
    snapfs.sh("mkdir ws; cd wheel; python3 -m zipfile -c ../ws/tool-1-py3-none-any.whl *")
    site = snapfs.sh("python3 -m site --user-site").strip()
    write_files(site, {"kept.py": "def main(): print('new')"})
    install(snapfs.home, {".local/bin/tool": "echo old", ".local/bin/kept": "python3 -m kept"})
    put_on_path(snapfs, ".local/bin")
    snapfs.init()
    assert as_on_host(snapfs, "kept; tool") == "old\n"
    pip = "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install -q --no-index --user *.whl"
    assert output(snapfs, f"{pip}; kept; tool") == "new\n"
    assert (output(snapfs, "tool"), snapfs.sh("tool")) == ("new\n", "old\n")


def test_a_directory_of_programs_follows_the_host_and_cannot_change_it(snapfs):
    install(snapfs.home, {"bin/a": "echo a", "bin/b": "echo b"})
    plain = dict(snapfs.env)
    put_on_path(snapfs, "bin")
    snapfs.init()
    before = manifest(snapfs.home)
    assert output(snapfs, "cd ~/bin; echo x >> a || chmod 0 a || a; touch own") == "a\n"
    assert manifest(snapfs.home) == before
    (snapfs.home / "bin/a").rename(snapfs.home / "bin/c")
    assert output(snapfs, "ls ~/bin").split() == ["b", "c", "own"]
    assert output(snapfs, "~/bin/b", "--ro", snapfs.home / "bin/b", env=plain) == "b\n"
    assert output(snapfs, "b") == "b\n"


def test_a_store_within_a_directory_of_programs_is_hidden(snapfs):
    snapfs.store = snapfs.home / "bin/store"
    snapfs.env["SNAPFS_HOME"] = str(snapfs.store)
    install(snapfs.home, {"bin/tool": "ls -A ~/bin/store/"})
    put_on_path(snapfs, "bin")
    snapfs.init()
    assert output(snapfs, "tool") == ""


def test_settings_that_one_run_had_mounted_are_copied_for_the_next(snapfs):
    write_files(snapfs.home, {".npmrc": "fund=false\n"})
    snapfs.init("project")
    snapfs.run("project", "true", "--ro", snapfs.home / ".npmrc")
    assert snapfs.run("project", "cat ~/.npmrc")["stdout"] == "fund=false\n"
