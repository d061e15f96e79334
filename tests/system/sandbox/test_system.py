"""A run sees the host's /etc and /sys as any user does, less credentials."""

import os
import socket

import pytest

from harness import write_files
from programs import need
from sandboxes import detach, output, python

pytestmark = pytest.mark.privileges

KEY = "-----BEGIN PRIVATE KEY-----\ndecoy\n-----END PRIVATE KEY-----\n"


@pytest.fixture
def etc(snapfs):
    """A directory that the daemon takes for /etc. As it is root there, no mode stops its runs."""
    top = snapfs.top / "etc"
    write_files(top, {"app/app.conf": "first\n"})
    script = 'mount --bind etc /etc && exec "$@"'
    as_root = ["--map-root-user"] if os.geteuid() else []
    snapfs.start_daemon_through("unshare", *as_root, "--mount", "sh", "-c", script, "sh")
    snapfs.init()
    return top


def test_any_programs_settings_are_there_with_their_modes_and_links(snapfs, etc):
    pam = "password required pam_unix.so\n"
    write_files(etc, {"new tool/a/b.ini": "x = 1\n", "hook": "#!/bin/sh\necho ran\n", "pam": pam})
    (etc / "hook").chmod(0o755)
    (etc / "link").symlink_to("/etc/app")
    script = "cat '/etc/new tool/a/b.ini' /etc/link/app.conf /etc/pam; /etc/hook; ! touch /etc/pam"
    assert output(snapfs, script) == f"x = 1\nfirst\n{pam}ran\n"


def test_no_private_file_and_no_known_credential_is_there(snapfs, etc):
    whole = ["shadow", "apt/auth.conf.d/a.conf", "ssh/ssh_host_rsa_key", "rancher/k3s/k3s.yaml"]
    whole += ["krb5.keytab", "ssl/private/a", "app/.env", "app/secrets", "closed/a", "mine", "ours"]
    write_files(etc, dict.fromkeys(whole, "decoy\n"))
    write_files(etc, {
        "nginx/site": f"certificate\n{KEY}",
        "maven/settings.xml": "<server><password>decoy</password></server>\n",
        "fstab": "//nas/a /a cifs password=decoy 0 0\n",
        "npmrc": "fund=false\r\n//example.org/:_authToken=decoy\r\n",
        "environment": "A=1\nGITHUB_TOKEN=decoy\n",
        "apt/sources.list": "deb https://me:decoy@example.org/ stable\n",
    })
    snapfs.sh("cd etc; chmod 711 closed; chmod 600 mine; chmod 640 ours; mkfifo pipe")
    (etc / "home").symlink_to(snapfs.home / "notes")
    (snapfs.home / "notes").write_text("decoy\n")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(etc / "socket"))
        script = """cd /etc; grep -Rsl decoy . || :; find . -type s -o -type p
                    cat npmrc environment apt/sources.list"""
        seen = output(snapfs, script)
    assert seen == "fund=false\r\nA=1\nGITHUB_TOKEN=\ndeb https://example.org/ stable\n"


def test_a_script_loses_the_value_of_a_token_and_still_works(snapfs, etc):
    script = 'if true; then\n  export API_TOKEN="decoy"\nfi\necho pass on: "[$API_TOKEN]"\n'
    write_files(etc, {"profile.d/company.sh": script})
    assert output(snapfs, ". /etc/profile.d/company.sh") == "pass on: []\n"


def test_a_file_that_git_includes_for_its_token_is_not_there(snapfs, etc):
    write_files(etc, {"company/vcs": "[http]\nextraHeader = Authorization: decoy\n"})
    write_files(snapfs.home, {".gitconfig": "[include]\npath = /etc/company/vcs\n"})
    assert output(snapfs, "grep -rl decoy /etc || test -e /etc/company/vcs") == ""


def test_the_next_run_sees_each_change_of_the_hosts(snapfs, etc):
    for change, seen in [
        ("true", "first"),
        ("echo again > app/app.conf", "again"),
        ("mkdir app/more; echo deep > app/more/a", "again deep"),
        ("echo deeper > app/more/a; chmod 600 app/app.conf", "deeper"),
        ("rm -r app/more; echo flat > app/more", "flat"),
        ("chmod 700 app", ""),
    ]:
        snapfs.sh(change, cwd=etc)
        script = "find /etc/app -type f | sort | xargs -r cat"
        assert output(snapfs, script).split() == seen.split(), change


def test_a_private_file_that_is_replaced_or_made_during_a_run_stays_out_of_sight(snapfs, etc):
    snapfs.sh("umask 077; echo decoy > app/key", cwd=etc)
    script = "echo up; until test -e go; do sleep 0.02; done; ! grep -r decoy /etc; id -un"
    run = detach(snapfs, script, until="up")
    snapfs.sh("umask 077; cp app/key new; mv new app/key; cp app/key app/other", cwd=etc)
    write_files(etc, {"passwd": "decoy:x:1000:1000::/:/bin/sh\n"})
    user = output(snapfs, "id -un; touch go")
    assert snapfs.json("wait", run)["stdout"] == f"up\n{user}"


def test_ro_shows_what_is_left_out_to_that_run_alone(snapfs, etc):
    write_files(etc, {"app/secrets/name": "asked\n", "npmrc": "_authToken=asked\n"})
    options = ["--ro", "/etc/app/secrets/name", "--ro", "/etc/npmrc"]
    seen = output(snapfs, "cd /etc; cat app/secrets/name npmrc app/app.conf", *options)
    assert seen == "asked\n_authToken=asked\nfirst\n"
    assert output(snapfs, "grep -rl asked /etc || find /etc -name name") == ""


@pytest.mark.parametrize("network", ["none", "host"])
def test_sys_describes_the_processors_and_nothing_private(snapfs, network):
    need("lscpu")
    snapfs.init()
    count = "cat /sys/devices/system/cpu/online; lscpu --parse"
    private = "ls /sys/fs/cgroup/* /sys/kernel/debug/* || head -qc1 /sys/firmware/acpi/tables/*"
    assert output(snapfs, f"{count}; {private} || :", "--net", network) == snapfs.sh(count)
    writable = "find /sys/devices/system/cpu -writable ! -type l"
    assert output(snapfs, writable, "--net", network) == ""


def test_root_has_a_name_and_other_ids_are_refused_as_on_the_host(snapfs):
    snapfs.init(files={"a": ""})
    program = """
        import errno, grp, os, pwd
        user, group = os.getuid(), os.getgid()
        os.chown("a", user, -1), os.chown("a", -1, group), os.setresuid(-1, user, user)
        calls = [(os.chown, "a", 0, -1), (os.lchown, "a", user, 0), (os.setuid, 0), (os.setgid, 0)]
        calls += [(os.fchown, os.open("a", 0), 0, 0), (os.seteuid, 0), (os.setregid, -1, 0)]
        for call, *arguments in calls:
            try:
                call(*arguments)
            except OSError as error:
                print(errno.errorcode[error.errno])
        print(pwd.getpwuid(0).pw_name, grp.getgrgid(0).gr_name)
    """
    result = python(snapfs, program, env={**snapfs.env, "USER": "ada"})
    assert result["stdout"].split() == ["EPERM"] * 7 + ["root", "root"]
