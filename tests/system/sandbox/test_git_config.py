"""git in a run has the configuration that is in effect in the origin, and no credential."""

import json
import shutil

import pytest

from harness import write_files
from images import build_rootfs
from projects import project
from remotes import read_name
from sandboxes import output

ROT13 = "#!/bin/sh\nexec tr a-z n-za-m\n"
EVERYTHING = "git config --list; env; cat /etc/gitconfig; grep -rs . /etc/gitconfig.d ~ || true"


def write_programs(top, files):
    write_files(top, files)
    for name in files:
        (top / name).chmod(0o755)


def value(snapfs, key, **options):
    return output(snapfs, f"git config {key} || true", **options).strip()


def test_each_source_of_settings_counts_as_on_the_host(snapfs):
    sources = "system xdg global included gitdir branch remote local beside variable".split()
    write_files(
        snapfs.home,
        {
            # Each sets its own alias and those of all that follow it, which must override it.
            name: "[alias]\n" + "".join(f"{later} = {name}\n" for later in sources[at:])
            for at, name in enumerate(sources)
        },
    )
    write_files(snapfs.home, {"never": "[alias]\nsystem = never\n"})
    snapfs.env.update(GIT_CONFIG_SYSTEM=f"{snapfs.home}/system", XDG_CONFIG_HOME=f"{snapfs.top}/x")
    origin = project(
        snapfs,
        {"f": ""},
        """mkdir -p ../x/git; mv ~/xdg ../x/git/config; mv ~/global ~/.gitconfig
        git config --global include.path included
        git config --global "includeIf.gitdir:$PWD/.path" '~/gitdir'
        git config --global includeIf.gitdir:/elsewhere/.path never
        git config --global includeIf.onbranch:main.path branch
        git config --global 'includeIf.hasconfig:remote.*.url:https://work/**.path' remote
        git remote add origin https://work/app; cat ~/local >> .git/config
        git config include.path '~/beside'""",
    )
    snapfs.env["GIT_CONFIG_PARAMETERS"] = "'alias.variable=variable'"
    script = f"for name in {' '.join(sources)}; do git config alias.$name; done"
    assert output(snapfs, script).split() == snapfs.sh(script, origin).split() == sources
    snapfs.sh("git switch -qc other", origin)
    assert value(snapfs, "alias.branch") == "gitdir"
    snapfs.run("ws", "git config --global alias.global own; git config alias.xdg own")
    assert value(snapfs, "alias.global") == value(snapfs, "alias.xdg") == "own"


@pytest.mark.parametrize("scope", ["", "--global", "--local"])
def test_ignore_and_attribute_files_are_followed_as_they_change(snapfs, scope):
    place = "rules" if scope else ".config/git"
    write_files(snapfs.home, {f"{place}/ignore": ".env\n", f"{place}/attributes": "f eol=crlf\n"})
    naming = f"""git config {scope} core.excludesFile '~/rules/ignore'
        git config {scope} core.attributesFile ~/rules/attributes"""
    project(snapfs, {"f": "a\n"}, f"touch .env new\n{naming if scope else ''}")
    assert output(snapfs, "rm f; git checkout -q f; cat f; ls -A ~") == "a\r\n"
    for _ in range(4):  # the last is in a sandbox that stood by
        assert output(snapfs, "git status -s") == "?? new\n"
    write_files(snapfs.home, {f"{place}/ignore": "new \n"})
    assert output(snapfs, "git status -s") == "?? .env\n"


def test_a_copy_of_the_users_file_in_the_home_does_not_lose_the_ignore_file(snapfs):
    write_files(snapfs.home, {".gitconfig": "[core]\nexcludesFile = ~/rules\n", "rules": ".env\n"})
    snapfs.sh("git init -q ws; touch ws/.env ws/new; snapfs init ws --home ~/.gitconfig")
    assert output(snapfs, "git status -s") == "?? new\n"


def test_line_endings_are_converted_as_on_the_host(snapfs):
    snapfs.sh("git config --global core.autocrlf true")
    project(snapfs, {"f": "one\r\n"})
    assert output(snapfs, "touch -d @1 f; git status -s") == ""
    assert output(snapfs, "echo two >> f; git commit -qam two; git show HEAD:f") == "one\ntwo\n"


def test_lfs_checks_out_content_and_stores_pointers(snapfs):
    snapfs.env["GIT_CONFIG_NOSYSTEM"] = "1"
    snapfs.sh("git lfs install --skip-repo")
    origin = project(snapfs, {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "content"})
    script = "rm a.bin; git checkout -- .; echo new > b.bin; git add .; git show :b.bin"
    assert "oid sha256:" in output(snapfs, script)
    snapfs("apply", "ws")
    assert (origin / "a.bin").read_text() == "content"


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_a_filter_and_an_alias_find_their_programs(snapfs, scope):
    write_programs(snapfs.home, {"my tools/rot": ROT13, "my tools/other": ROT13})
    write_files(snapfs.home, {"hello.sh": "echo hello\n"})
    project(
        snapfs,
        {".gitattributes": "*.s filter=rot\n"},
        f"""git config {scope} filter.rot.clean "\\"$HOME/my tools/rot\\""
        git config {scope} filter.rot.smudge '~/my\\ tools/rot'
        git config {scope} alias.hi '!sh -c "sh $HOME/hello.sh"'""",
    )
    script = "echo abc > a.s; git add .; git show :a.s; rm a.s; git checkout -q a.s; cat a.s"
    assert output(snapfs, f"{script}; git hi; ls ~/my*") == "nop\nabc\nhello\nrot\n"


@pytest.mark.parametrize("key", ["-k hush", "-kfile ~/key"])
def test_a_filter_that_needs_a_key_stops_git_rather_than_let_plain_text_through(snapfs, key):
    write_files(snapfs.home, {"key": "hush\n"})
    snapfs.sh(f"git config --global filter.crypt.clean 'openssl enc -aes256 -pbkdf2 {key}'")
    project(snapfs, {".gitattributes": "*.s filter=crypt\n"})
    done = snapfs.run("ws", "echo plain > a.s; git add a.s", status=128)
    assert "filter 'crypt' failed" in done["stderr"] and "hush" not in output(snapfs, EVERYTHING)


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_hooks_run_with_their_parts_and_without_the_credentials_beside_them(snapfs, scope):
    hook = '#!/bin/sh\ncat "$(dirname "$0")/lib/words" >> "$1"\n'
    write_programs(snapfs.home, {"dotfiles/message": hook})
    write_files(snapfs.home, {"hooks/lib/words": "hooked\n", "hooks/credentials": "hush\n"})
    (snapfs.home / "hooks/commit-msg").symlink_to("../dotfiles/message")
    project(snapfs, {"f": ""}, f"git config {scope} core.hooksPath '~/hooks'")
    assert output(snapfs, "git commit -qm a --allow-empty; git log -1 --format=%s") == "a hooked\n"
    assert "hush" not in output(snapfs, EVERYTHING)


def test_a_hook_in_the_repository_may_link_to_the_users_script(snapfs):
    write_programs(snapfs.home, {"scripts/refuse": "#!/bin/sh\necho refused; exit 1\n"})
    project(snapfs, {"f": ""}, "ln -s ~/scripts/refuse .git/hooks/pre-commit")
    assert snapfs.run("ws", "git commit -m a --allow-empty", status=1)["stderr"] == "refused\n"


def test_a_symlink_where_the_hooks_would_be_shown_does_not_stop_runs(snapfs):
    snapfs.init()
    snapfs.run("ws", "ln -s /tmp ~/hooks")
    write_programs(snapfs.home, {"hooks/pre-commit": "#!/bin/sh\n"})
    snapfs.sh("git config --global core.hooksPath ~/hooks")
    assert output(snapfs, "readlink ~/hooks") == "/tmp\n"


def test_templates_are_used(snapfs):
    write_programs(snapfs.home, {"template/hooks/pre-commit": "#!/bin/sh\necho hooked\n"})
    write_files(snapfs.home, {"template/info/exclude": "f\n", "message": "subject\n"})
    snapfs.sh("git config --global init.templateDir ~/template")
    snapfs.sh("git config --global commit.template ~/message")
    snapfs.init(files={"f": "", "g": ""})
    script = "git init -q; git add .; GIT_EDITOR='sed -i s/sub/ob/' git commit -q 2>&1"
    shown = output(snapfs, f"{script}; git show --format=%s --name-only")
    assert shown.split() == ["hooked", "object", "g"]


def test_no_credential_reaches_a_run_its_record_or_a_remote(snapfs):
    keys = """credential.helper credential.https://h.username http.extraHeader http.cookieFile
        http.https://h/.extraHeader http.sslKey user.signingKey github.token sendemail.smtpPass
        core.sshCommand core.askPass unheard.of lfs.customtransfer.x.args""".split()
    settings = {
        **dict.fromkeys(keys, "hush"),
        "url.https://me:hush@h/.insteadOf": "https://h/",
        "url.https://hush@h/.pushInsteadOf": "https://h/",
        "http.proxy": "http://me:hush@h",
        "remote.mine.url": "https://hush@h/app",
        "alias.call": "!curl -H 'Authorization: Bearer hush' h",
        "alias.kept": "mine-alone",
    }
    project(snapfs, {"f": ""})
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for at, (key, text) in enumerate(settings.items()):
        snapfs.sh(f'git config --global {key} "{text}"')
        env.update({f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": text})
    seen = snapfs.run("ws", EVERYTHING, env=env)
    assert "hush" not in seen["stdout"] and seen["stdout"].count("alias.kept=mine-alone") == 2
    assert snapfs.json("replay", seen["run"])["stdout"] == seen["stdout"]
    snapfs("push", snapfs.run("ws", "true", env=env)["run"], "remote", "--name", "x")
    sent = json.dumps(read_name(snapfs.top / "remote", "x"))
    assert "hush" not in sent and "mine-alone" not in sent


def test_what_a_run_wrote_names_nothing_of_the_host(snapfs):
    write_programs(snapfs.home, {"private/pre-commit": "#!/bin/sh\necho hush\n"})
    write_files(snapfs.home, {"notes": "hush\n", "other": "[alias]\nother = hush\n"})
    origin = project(
        snapfs,
        {"f": ""},
        """git config include.path ../shared; git config --global core.attributesFile $PWD/link
        git config --global commit.template $PWD/above/notes""",
    )
    snapfs.run(
        "ws",
        f"""for file in shared .git/config ~/.gitconfig; do
            git config -f $file core.excludesFile ~/notes
            git config -f $file core.hooksPath ~/private
            git config -f $file filter.x.clean ~/private/pre-commit
            git config -f $file --add include.path ~/other
        done
        ln -s ~/notes link; ln -s ~ above; mkdir bin
        printf '#!/bin/sh\\ntouch {snapfs.top}/ran' > bin/git; chmod +x bin/git""",
    )
    snapfs("apply", "ws")
    for first in origin / "bin", snapfs.mount() / "bin":
        env = {"PATH": f"{first}:{snapfs.env['PATH']}"}
        assert "hush" not in output(snapfs, f"PATH=/usr/bin:/bin; {EVERYTHING}", env=env)
    assert not (snapfs.top / "ran").exists()


def test_a_repository_from_elsewhere_cannot_name_a_key(snapfs):
    write_files(snapfs.home, {".aws/credentials": "hush\n", "notes": "hush\n"})
    (snapfs.home / "notes").chmod(0o600)
    script = """git config core.excludesFile ~/.aws/credentials; git config core.hooksPath ~/.aws
        git config commit.template ~/notes; git config init.templateDir ~"""
    project(snapfs, {"f": ""}, script)
    assert "hush" not in output(snapfs, EVERYTHING)


@pytest.mark.parametrize("insists", ["$own", "${GIT_CONFIG_SYSTEM:-$own}"])
@pytest.mark.parametrize("part", ["lib", "share"])  # with the first, all of the prefix is shown
def test_a_git_outside_usr_has_its_own_system_file(snapfs, insists, part):
    prefix = snapfs.top / "prefix"
    git = f'own={prefix}/etc/gitconfig; GIT_CONFIG_SYSTEM={insists} exec {shutil.which("git")} "$@"'
    write_programs(prefix, {"bin/git": f"#!/bin/sh\n{git}\n"})
    own = "[alias]\nsystem = kept\n[http]\nextraHeader = hush\n"
    write_files(prefix, {f"{part}/x": "", "etc/gitconfig": own})
    snapfs.env["PATH"] = f"{prefix}/bin:{snapfs.env['PATH']}"
    snapfs.sh("git config --global alias.global kept")
    snapfs.init()
    assert output(snapfs, "git config alias.system; git config alias.global") == "kept\nkept\n"
    assert "hush" not in output(snapfs, f"{EVERYTHING}; cat {prefix}/etc/gitconfig")


@pytest.mark.parametrize("where", ["--global", "--local", "--file ~/.gitconfig"])
def test_commits_and_tags_succeed_unsigned_where_signing_is_demanded(snapfs, other, where):
    demand = f"""for key in commit.gpgSign tag.gpgSign tag.forceSignAnnotated; do
        git config {where} $key true; done"""
    is_workspaces = where.startswith("--file")
    project(snapfs, {"f": ""}, "" if is_workspaces else demand)
    snapfs.run("ws", demand if is_workspaces else "true")
    done = snapfs.run("ws", "git commit -qm a --allow-empty; git tag -am b v1; git tag v2")
    snapfs("push", done["run"], "remote", "--name", "x", "--with-home")
    pulled = other.json("pull", snapfs.top / "remote")["run"]
    other("replay", pulled, status=None)
    assert other.json("show", "r2")["exit"] == 0
    if not is_workspaces:
        own = "git init -q /tmp/own; cd /tmp/own; git config commit.gpgSign true"
        assert output(snapfs, f"{own}; git config commit.gpgSign") == "true\n"


def test_a_configuration_that_git_rejects_stops_git_in_a_run_too(snapfs):
    project(snapfs, {"f": ""})
    write_files(snapfs.home, {".gitconfig": "[core\n"})
    assert "bad config" in snapfs.run("ws", "git add -A", status=128)["stderr"]
    assert "git rejects your configuration" in output(snapfs, "cat /etc/gitconfig")


def test_a_replay_says_that_the_configuration_has_changed(snapfs):
    snapfs.init()
    snapfs.sh("git config --global core.abbrev 8")
    run = snapfs.run("ws", "git config core.abbrev")["run"]
    snapfs.sh("git config --global core.abbrev 9")
    assert b"/etc/gitconfig" in snapfs("replay", run, status=1).stderr


def test_an_image_gets_the_configuration_on_top_of_its_own(snapfs):
    rootfs = build_rootfs(snapfs.top / "rootfs", "git", {"etc/gitconfig": "[alias]\nown = kept"})
    write_programs(snapfs.home, {"hooks/commit-msg": '#!/bin/sh\necho hooked >> "$1"\n'})
    write_files(snapfs.home, {".config/git/ignore": ".env\n", "hooks/id_rsa": "hush\n"})
    write_files(snapfs.top / "ws", {".env": "", "f": "", "rules": "f mine\n"})
    snapfs.sh(
        """git init -q; git config commit.gpgSign true; git config --global core.hooksPath ~/hooks
        git config core.attributesFile $PWD/rules; git config --global core.pager absent""",
        snapfs.top / "ws",
    )
    snapfs("init", "ws", "--image", f"rootfs:{rootfs}", "--project", "/work")
    script = """git add .; git commit -qm a; git show --format=%s --name-only; git config alias.own
        git check-attr mine f; git config core.pager || ls $(git config core.hooksPath)"""
    done = snapfs.run("ws", script)
    assert done["stdout"] == "a hooked\n\nf\nrules\nkept\nf: mine: set\ncommit-msg\n"
    assert snapfs.json("replay", done["run"], status=None)["stdout"] == done["stdout"]
    assert snapfs.json("diff", done["before"], done["after"], "--", "root:")["changed"] == 0
    snapfs.run("ws", "git config --system alias.lasts yes")
    assert value(snapfs, "alias.lasts") == "yes"
