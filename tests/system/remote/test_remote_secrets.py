"""What a push leaves out, and what becomes of it afterwards."""

import ctypes
import struct

import pytest

from examples import example
from remotes import another_store, noise

TOKEN = "hush-0123456789"
KEY = f"-----BEGIN PRIVATE KEY-----\n{TOKEN}\n-----END PRIVATE KEY-----\n"
GIT = "git -c user.name=T -c user.email=t@example.org"


def everything_in(remote):
    """Every byte of a directory remote, with its packs' records decompressed."""
    zstd = ctypes.CDLL("libzstd.so.1")
    found = b"".join(path.read_bytes() for path in remote.rglob("*") if path.is_file())
    for pack in remote.glob("packs/*.pack"):
        data = pack.read_bytes()
        while data:
            codec, stored, length = struct.unpack_from("<BII", data, 15)
            if codec:
                out = ctypes.create_string_buffer(length)
                sizes = ctypes.c_size_t(length), ctypes.c_size_t(stored)
                assert zstd.ZSTD_decompress(out, sizes[0], data[56:], sizes[1]) == length
                found += out.raw
            data = data[56 + stored:]
    return found


def push(snapfs, ref, *flags, name="x"):
    result = snapfs.json("push", ref, snapfs.top / "remote", "--name", name, *flags)
    return {each["name"]: each["kind"] for each in result["left_out"]}


def is_sent(snapfs, secret=TOKEN):
    return secret.encode() in everything_in(snapfs.top / "remote")


def test_untracked_credentials_stay_behind_and_the_rest_travels(snapfs, other):
    whole = {name: f"KEY={TOKEN}\n" for name in [".env", "api/.env.local", "prod.env", ".envrc"]}
    whole |= {".netrc": f"machine h password {TOKEN}", ".git-credentials": f"https://u:{TOKEN}@h"}
    whole |= {"deploy": KEY, "tls/both.pem": f"subject=x\n{KEY}", "linked.cfg": TOKEN}
    whole |= {"account.json": '{"private_key": "%s"}' % KEY.replace("\n", "\\n")}
    whole |= dict.fromkeys([".ENV.prod", ".envs/.production/.django", "auth.json", "a.tfvars"],
                           TOKEN)
    settings = {
        ".npmrc": ("registry=https://r/\n", f"//r/:_authToken={TOKEN}\n"),
        "web/.npmrc": ("//r/:_authToken=${NPM_TOKEN}\n", f"_auth = {TOKEN}"),
        ".pypirc": ("[pypi]\nusername = __token__\n", f"password: {TOKEN}\n"),
        ".yarnrc.yml": ("nodeLinker: pnp\n", f'npmAuthToken: "{TOKEN}"\n'),
    }
    public = KEY.replace(TOKEN, "public")
    kept = {".env.example": "KEY=\n", "test.py": f'KEY = """\n{public}"""', "env/.env/bin": "x"}
    tracked = {".env.test": "KEY=dummy\n", "fixture.pem": public, "sub/.env": "A=1\n"}
    kept["locales/en/auth.json"] = "{}"
    files = {**whole, **kept, **tracked, **{name: rest for name, (rest, _) in settings.items()}}
    snapfs.init(files=files)
    script = f"""git init -q; git add .env.test fixture.pem .npmrc; git init -q sub
        git -C sub add .env; ln .env copy; ln -s linked.cfg .env.production
        git remote add origin https://{TOKEN}@example.org/a; git remote add b ssh://git@h/b
        git config http.https://h/.extraheader 'AUTHORIZATION: basic {TOKEN}'
        {GIT} commit -qm first; git update-ref -m 'pull https://u:{TOKEN}@h/a' refs/heads/a HEAD
        cp .netrc deploy ~; cp .env /tmp"""
    script += "".join(f"; printf %s '{line}' >>{name}" for name, (_, line) in settings.items())
    snapfs.run("ws", script)
    assert push(snapfs, "ws", "--with-home") == {
        **dict.fromkeys([*whole, "copy", "home:.netrc", "home:deploy", "tmp:.env"], "file"),
        **dict.fromkeys([*settings, ".git/config", ".git/logs/refs/heads/a"], "tokens"),
    }
    assert not is_sent(snapfs)
    assert snapfs.json("push", "ws", "remote", "--name", "x", "--with-home")["objects"] == 0
    told = other("pull", snapfs.top / "remote").stderr.decode()
    assert "api/.env.local" in told and "the tokens in .npmrc" in told and "snapfs put x" in told
    for name in files.keys() - whole.keys():
        assert other.text("cat", "x", name) == files[name]
    urls = other.run("x", "git remote get-url origin; git remote get-url b")["stdout"]
    assert urls.split() == ["https://example.org/a", "ssh://git@h/b"]
    assert other.json("fsck")["ok"] and snapfs.text("cat", "ws", ".env") == whole[".env"]
    assert push(snapfs, "ws", "--with-secrets") == {} and is_sent(snapfs)


def test_a_tracked_credential_file_stays_behind_if_git_lacks_its_secret(snapfs):
    dummy = "SECRET_KEY=dummy-0123456789\n"
    snapfs.init(files={".env": "API_KEY=\n", "port.env": "PORT=1\n", "crlf.env": dummy,
                       "same.env": dummy, "tls.pem": "placeholder\n", ".npmrc": "_auth=dummy\n"})
    snapfs.run("ws", f"""git init -q; git add .; {GIT} commit -qm first
        echo API_KEY={TOKEN} | tee .env >.env.local; git add -N .env.local
        printf %s '{KEY}' >tls.pem; echo PORT=2 >port.env; sed -i 's/$/\\r/' crlf.env
        mkdir -p .git/git-crypt/keys; printf '\\0{TOKEN}' >.git/git-crypt/keys/default""")
    secret = [".env", ".env.local", "tls.pem", ".git/git-crypt/keys/default"]
    assert push(snapfs, "ws") == dict.fromkeys(secret, "file")
    assert not is_sent(snapfs)


def test_overwritten_bytes_stay_behind(snapfs, other):
    data = bytearray(noise(300_000))
    for at in 1000, 70_000, 140_000, 299_000:
        data[at:at + len(TOKEN)] = TOKEN.encode()
    snapfs.init(files={"data": bytes(data), "source": TOKEN.encode() + noise(9000, 1)})
    script = """import os
fd = os.open("data", os.O_RDWR)
for at in 1000, 70_000: os.pwrite(fd, bytes(15), at)
os.pwrite(fd, bytes(15), 299_000); os.ftruncate(fd, 299_500)
os.copy_file_range(os.open("source", 0), os.open("part", os.O_CREAT | os.O_RDWR), 4096, 4096)
os.system("fallocate -po 140000 -l 15 data; rm source")"""
    snapfs("run", "ws", "--", "python3", "-c", script)
    assert snapfs.json("push", "ws", "remote", "--name", "x")["overwritten"] >= 1
    assert not is_sent(snapfs)
    assert snapfs.json("push", "ws", "remote", "--name", "x")["objects"] == 0
    other("pull", snapfs.top / "remote")
    for name in "data", "part":
        assert other("cat", "x", name).stdout == snapfs("cat", "ws", name).stdout
    assert other.json("fsck")["ok"]


def test_a_variable_stays_behind_and_a_replay_can_be_given_it(snapfs, other):
    snapfs.init()
    snapfs("config", "ws", "--env", "CI")
    script = f"""echo $CI $MODE $TOKEN; echo e$TOKEN >&2; cat; echo $TOKEN >written; echo 1 >plain
        test $TOKEN = {TOKEN}"""
    env = {"TOKEN": TOKEN, "CI": "1"}
    options = ["--record", "--env", "TOKEN", "--env", "MODE=fast", "--env", "PATH"]
    snapfs("run", "ws", *options, "--", "sh", "-c", script, env=env, input=f"in {TOKEN}\n")
    assert push(snapfs, "r1") == {"CI": "variable", "TOKEN": "variable", "written": "file"}
    assert not is_sent(snapfs)
    assert b"replay r1 --env CI --env TOKEN" in other("pull", snapfs.top / "remote").stderr
    assert other.json("show", "r1")["stdout"] == "1 fast [secret:TOKEN]\nin [secret:TOKEN]\n"
    assert b"replay r1 --env CI --env TOKEN" in other("replay", "r1", env=env, status=1).stderr
    mine = {"TOKEN": "one-of-mine"}
    given = other.json("replay", "r1", "--env", "TOKEN", "--env", "CI=1", env=mine)
    assert given["identical"] and given["missing"] == []
    assert "not in your environment" in other.error("replay", "r1", "--env", "TOKEN")["message"]
    assert "no variable HOME" in other.error("replay", "r1", "--env", "HOME")["message"]
    assert push(other, given["run"]) == {"CI": "variable", "TOKEN": "variable", "written": "file"}
    assert not is_sent(other, "one-of-mine")
    assert push(snapfs, "r1", "--with-secrets") == {}
    assert other.json("replay", other.json("pull", snapfs.top / "remote", "--name", "y")["run"])[
        "identical"
    ]


@pytest.mark.parametrize("value", [TOKEN, f"postgres://u:{TOKEN}@h/d"])
def test_a_variable_that_an_earlier_run_wrote_to_a_file_stays_behind(snapfs, other, value):
    snapfs.init(files={"source": "a", "had": "postgres\n"})
    env = {"GH": value, "MODE": "production", "DB_PASSWORD": "postgres"}
    script = """echo $GH >saved; ln -s $GH link; echo $MODE >source; echo more >>had
        truncate -s $((200 * 1024 * 1024 - 5)) large; echo $GH >>large"""
    snapfs.run("ws", script, *(f"--env={name}" for name in env), env=env)
    snapfs("fork", "ws", "later")
    snapfs.run("later", "cat saved; cp saved copy")
    written = dict.fromkeys(["saved", "link", "large", "copy"], "file")
    assert push(snapfs, "r2", name="run") == push(snapfs, "later") == written
    assert not is_sent(snapfs)
    other("pull", snapfs.top / "remote", "x")
    assert other.run("x", "cat source had")["stdout"] == "production\npostgres\nmore\n"
    other("push", "x", snapfs.top / "remote", "--name", "back")
    snapfs("pull", "remote", "back")
    assert snapfs.json("merge", "later", "back")["changes"] == []


def test_output_gives_away_no_part_of_a_variable_or_a_file(snapfs):
    words = ["q7Lm2Xv9Rt4Kp8Wz", "b3Nc6Hd1Jf5Gs0Ya", "e8Uo4Ti2Pr7Mw3Qx"]
    snapfs.init(files={".env": f"STRIPE={words[2]}\n"})
    script = "import os; print(os.environ, open('.env').read())"
    env = {"PAIR": f'{words[0]}\n"\\{words[1]}'}
    snapfs("run", "ws", "--env", "PAIR", "--", "python3", "-c", script, env=env)
    push(snapfs, "r1")
    assert not any(is_sent(snapfs, word) for word in words)


def test_a_typed_variable_stays_behind_if_it_is_plainly_a_credential(snapfs, other):
    snapfs.init()
    snapfs("config", "ws", "--env", f"DB=postgres://u:{TOKEN}@h/d")
    typed = [f"--env=API_TOKEN={TOKEN}", "--env=AUTH_MODE=disabled"]
    snapfs.run("ws", "echo $API_TOKEN $AUTH_MODE", "--record", *typed)
    assert push(snapfs, "r1") == {"DB": "variable", "API_TOKEN": "variable"}
    assert not is_sent(snapfs) and TOKEN in snapfs.run("ws", "echo $DB")["stdout"]
    other("pull", snapfs.top / "remote")
    assert other.json("replay", "r1", "--env", "DB=x", "--env", "API_TOKEN=my-own")["identical"]


def test_credentials_stay_behind_however_they_were_saved(snapfs):
    line = f"_authToken={TOKEN}\n"
    whole = dict.fromkeys(["..env.swp", "#.env#", "prod.env.bak", ".netrc~"], line)
    whole |= {"wide/.npmrc": line.encode("utf-16"), "deploy": f"# for CI\n{KEY}"}
    whole |= {"mac.pem": f"subject=x\n{KEY}".replace("\n", "\r"), "tls.yaml": f"key: |\n  {KEY}"}
    settings = {".npmrc.bak": line, ".npmrc": f"a=b\r{line}"}
    snapfs.init(files={**whole, **settings, ".env.example.bak": "A=\n"})
    listed = {**dict.fromkeys(whole, "file"), **dict.fromkeys(settings, "tokens")}
    assert push(snapfs, "ws") == listed and not is_sent(snapfs)


def test_no_part_of_a_variable_is_left_in_output_whose_middle_was_dropped(snapfs, other):
    snapfs.init()
    script = "echo start; for n in $(seq 9000); do printf $TOKEN; done; echo end"
    options = ["--keep-output", "64K", "--env", "TOKEN"]
    snapfs("run", "ws", *options, "--", "sh", "-c", script, env={"TOKEN": TOKEN})
    push(snapfs, "r1")
    other("pull", snapfs.top / "remote")
    kept = other.json("show", "r1")["stdout"]
    assert kept.replace("[secret:TOKEN]", " ").split() == ["start", "end"]
    assert not is_sent(snapfs)


def test_a_replay_can_be_given_a_file_and_its_output_does_not_give_that_away(snapfs, other):
    content = f"API_KEY={TOKEN}\nMODE=production\n"
    snapfs.init(files={".env": content})
    snapfs.run("ws", "cat .env && mv .env .env.old", "--env", "API_TOKEN", env={"API_TOKEN": "1"})
    assert push(snapfs, "r1") == {"API_TOKEN": "variable", ".env": "file", ".env.old": "file"}
    assert not is_sent(snapfs)
    other("pull", snapfs.top / "remote")
    assert other.json("show", "r1")["stdout"] == "API_KEY=[secret:file]\nMODE=production\n"
    lacking = other.json("replay", "r1", "--env", "API_TOKEN=1", status=1)
    assert lacking["missing"] == [{"kind": "file", "name": ".env"}]
    (other.top / ".env").write_text(content)
    said = other.sh("export API_TOKEN=1\n" + example("docs/remote.md", "--on mine"))
    assert said.split()[-1] == "identical"


NPMRC = f"//r/:_authToken={TOKEN}\n\n\nfund=true\n"
SECRETS = {".env": "A=1\n", "keys/deploy": KEY, ".npmrc": NPMRC}


@pytest.mark.parametrize("ignored", ["", ".env\nkeys\n"])
@pytest.mark.parametrize("flags", [[], ["--with-secrets"]])
def test_work_that_comes_back_deletes_nothing_that_was_left_out(snapfs, other, ignored, flags):
    origin = snapfs.init(files={**SECRETS, ".gitignore": ignored, "gone": "", "code": "1"})
    remote = snapfs.top / "remote"
    push(snapfs, "ws")
    other("pull", remote)
    other.run("x", "echo 2 >code; rm gone; sed -i s/true/false/ .npmrc")
    other("push", "x", remote, "--name", "relayed", *flags)
    with another_store(snapfs, "third") as third:
        third("pull", remote, "relayed")
        third("push", "relayed", remote, "--name", "back", *flags)
    snapfs("pull", remote, "back")
    snapfs("pull", remote, "x")
    snapfs.sh("""snapfs merge ws x; snapfs merge ws back -- .env keys || test $? = 2
        snapfs merge ws back; snapfs put ws more </dev/null; snapfs merge back ws
        snapfs gc; snapfs merge ws back; snapfs apply ws""")
    expected = {**SECRETS, ".npmrc": NPMRC.replace("true", "false"), "code": "2\n"}
    assert {name: (origin / name).read_text() for name in expected} == expected
    assert not (origin / "gone").exists()


@pytest.mark.parametrize("paths", [[], ["--", "."]])
def test_a_restore_from_pulled_work_deletes_nothing_that_was_left_out(snapfs, other, paths):
    origin = snapfs.init(files={**SECRETS, "code": "1"})
    push(snapfs, "ws")
    other("pull", snapfs.top / "remote")
    other.run("x", "echo 2 >code")
    other("push", "x", snapfs.top / "remote", "--name", "back")
    snapfs("pull", "remote", "back")
    snapfs("restore", "ws", "back", *paths)
    snapfs("apply", "ws")
    expected = {**SECRETS, "code": "2\n"}
    assert {name: (origin / name).read_text() for name in expected} == expected


def test_a_credential_that_the_other_store_untracked_is_not_deleted(snapfs, other):
    snapfs.init(files={".env": "A=1\n", "old.env": "A=1\n"})
    snapfs.run("ws", "git init -q; git add .")
    assert push(snapfs, "ws") == {}
    other("pull", snapfs.top / "remote")
    other.run("x", "git rm -qf --cached .env; git rm -qf old.env")
    other("push", "x", snapfs.top / "remote", "--name", "back")
    snapfs("pull", "remote", "back")
    assert snapfs.json("merge", "ws", "back")["changes"] == [{"path": "old.env", "kind": "deleted"}]


def test_a_credential_that_is_deleted_here_is_merged_as_deleted(snapfs):
    snapfs.init(files={".env": "A=1\n", "code": "1"})
    push(snapfs, "ws")
    snapfs.sh("""snapfs pull remote; snapfs run x -- touch new; snapfs merge ws x
        snapfs fork ws tidy; snapfs run tidy -- rm .env""")
    assert snapfs.json("merge", "ws", "tidy")["changes"] == [{"path": ".env", "kind": "deleted"}]


def test_a_credential_that_was_moved_or_copied_stays_behind(snapfs):
    snapfs.init(files={".env": f"KEY={TOKEN}\n", "web/.env.local": f"KEY={TOKEN}2\n"})
    snapfs.run("ws", "cp .env env.copy; mv web/.env.local /tmp/aside;"
                     "echo A=1 >defaults; cp defaults web/.env")
    assert push(snapfs, "ws", "--with-home").keys() == {".env", "env.copy", "tmp:aside", "web/.env"}
    snapfs("put", "ws", "late.env", input=f"KEY={TOKEN}3\n")
    snapfs.run("ws", "mv late.env settings")
    assert "settings" in push(snapfs, "r2", name="run")
    assert not is_sent(snapfs)


def test_a_credential_that_an_update_brought_stays_behind_once_moved(snapfs):
    origin = snapfs.init()
    (origin / ".env").write_text(f"KEY={TOKEN}\n")
    snapfs("update", "ws")
    snapfs.run("ws", "mv .env saved")
    assert push(snapfs, "ws") == {"saved": "file"} and not is_sent(snapfs)


def test_a_passed_value_in_a_name_that_was_refused_is_not_pushed(snapfs):
    snapfs.init()
    value = "k3v9x2m7q8w4z6r1t5y0"
    script = "getent hosts $API_TOKEN.invalid"  # in a private network, which has no name server
    result = snapfs.run("ws", script, "--env", "API_TOKEN", env={"API_TOKEN": value}, status=2)
    assert result["network"][0]["allow"] == f"{value}.invalid"
    snapfs("push", result["run"], snapfs.top / "remote", "--name", "failed")
    assert value.encode() not in everything_in(snapfs.top / "remote")


def test_a_file_that_a_run_wrote_a_secret_to_is_left_out(snapfs):
    snapfs.init()
    secrets = {"PHRASE": "open the pod bay", "URL": "postgres://me:k3v9x2m7q8w4z6@db/app"}
    script = 'echo "a $PHRASE." > one; echo "$URL" | cut -d@ -f1 > two; echo open the door > other'
    snapfs.run("ws", script, "--secret", "PHRASE", "--secret", "URL", env=secrets)
    snapfs.run("ws", "mv two moved")
    pushed = snapfs.json("push", "ws", snapfs.top / "remote", "--name", "work")
    assert sorted(entry["name"] for entry in pushed["left_out"]) == ["moved", "one"]
